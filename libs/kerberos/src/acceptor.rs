//! A server's side: its keytab, and who its callers are.

use std::ffi::CString;
use std::fs::File;
use std::sync::Arc;

use howdah_config::Configuration;
use howdah_config::Error as BadSetting;
use howdah_config::keys::{KERBEROS_KEYTAB as KEYTAB, KERBEROS_PRINCIPAL as PRINCIPAL};

use crate::{Context, Error, Name, Result, Rules, gss};

const RULES: &str = "hadoop.security.auth_to_local";

/// Takes a ticket for any principal in the keytab, which is read anew for each caller.
#[derive(Clone, Debug)]
pub struct Acceptor {
    keytab: Arc<CString>,
    principal: Name,
    rules: Arc<Rules>,
}

impl Acceptor {
    /// Fails now for what would fail every caller later.
    pub fn from_conf(conf: &Configuration) -> Result<Self> {
        let principal: Name = conf.parse_required(PRINCIPAL)?;
        if matches!(principal.host(), "" | "_HOST") {
            let reason = "expected SERVICE/NAME@REALM, the same for the whole cluster";
            return Err(BadSetting::invalid(PRINCIPAL, principal, reason).into());
        }
        let rules = conf.trimmed(RULES).unwrap_or_else(|| "DEFAULT".into());
        let rules = Rules::parse(&rules, principal.realm())
            .map_err(|reason| BadSetting::invalid(RULES, &rules, reason))?;

        let path = conf.require(KEYTAB)?;
        let unusable = |reason: String| Error::from(BadSetting::invalid(KEYTAB, &path, reason));
        File::open(&path).map_err(|error| unusable(error.to_string()))?;
        let keytab =
            CString::new(format!("FILE:{path}")).map_err(|error| unusable(error.to_string()))?;
        gss::check_keytab(&keytab, &principal).map_err(|error| match error {
            Error::Failed { reason, .. } => unusable(reason),
            other => other,
        })?;
        Ok(Self { keytab: Arc::new(keytab), principal, rules: Arc::new(rules) })
    }

    /// The one that RPC clients are told to get a ticket for.
    pub fn principal(&self) -> &Name {
        &self.principal
    }

    /// For one caller, by plain Kerberos or by SPNEGO.
    pub fn context(&self) -> Result<Context> {
        Context::accepting(&self.keytab)
    }

    /// The user that a caller's principal stands for.
    pub fn short_name(&self, principal: &str) -> Result<String> {
        self.rules.short_name(&principal.parse()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistake_in_the_settings_is_named() {
        let complaint = |settings: &[(&str, &str)]| {
            let conf = Configuration::from_iter(settings.iter().copied());
            Acceptor::from_conf(&conf).unwrap_err().to_string()
        };
        let principal = (PRINCIPAL, "howdah/lake@A.COM");
        assert!(complaint(&[]).contains(PRINCIPAL));
        assert!(complaint(&[(PRINCIPAL, "howdah/_HOST@A.COM")]).contains("whole cluster"));
        assert!(complaint(&[principal, (RULES, "RULE")]).contains(RULES));
        assert!(complaint(&[principal]).contains(KEYTAB));
        assert!(complaint(&[principal, (KEYTAB, "/no/keytab")]).contains("No such file"));
    }
}
