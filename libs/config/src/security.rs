//! The security settings that clients and daemons must agree on.

use std::fmt::{self, Display};
use std::str::FromStr;

use crate::{Configuration, Error, Result, keys};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Authentication {
    /// Any name is believed.
    Simple,
    #[default]
    Token,
    /// Kerberos, and tokens too.
    Kerberos,
}

impl Authentication {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Simple => "simple",
            Self::Token => "token",
            Self::Kerberos => "kerberos",
        }
    }
}

impl FromStr for Authentication {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let is_meant = |mode: &Self| mode.as_str().eq_ignore_ascii_case(text);
        let modes = [Self::Simple, Self::Token, Self::Kerberos];
        modes.into_iter().find(is_meant).ok_or("expected token, kerberos or simple")
    }
}

impl Display for Authentication {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ClientSecurity {
    pub authentication: Authentication,
    pub encryption: bool,
    /// The certificates of the cluster's authority, as PEM.
    pub ca: Option<String>,
    /// The daemons' one Kerberos name.
    pub principal: Option<String>,
}

impl ClientSecurity {
    pub const SIMPLE: Self = Self {
        authentication: Authentication::Simple,
        encryption: false,
        ca: None,
        principal: None,
    };

    pub fn from_conf(conf: &Configuration) -> Result<Self> {
        let authentication = conf.parse_or(keys::AUTHENTICATION, Authentication::default())?;
        let encryption = conf.bool_or(keys::ENCRYPTION, false)?;
        if encryption && authentication == Authentication::Simple {
            let reason = "encryption takes its keys from tokens or Kerberos, so `simple` has none";
            return Err(Error::invalid(keys::ENCRYPTION, encryption, reason));
        }
        let [ca, principal] =
            [keys::CERTIFICATE_AUTHORITY, keys::KERBEROS_PRINCIPAL].map(|key| conf.trimmed(key));
        Ok(Self { authentication, encryption, ca, principal })
    }

    /// Our own settings, and those that make a stock client act the same.
    pub(crate) fn add_to(&self, conf: &mut Configuration) {
        conf.set(keys::AUTHENTICATION, self.authentication);
        if let Some(ca) = &self.ca {
            conf.set(keys::CERTIFICATE_AUTHORITY, ca);
        }
        // Java has no mode for tokens alone. It proves one whenever it holds one.
        if self.authentication == Authentication::Kerberos {
            conf.set("hadoop.security.authentication", "kerberos");
        }
        if let Some(principal) = &self.principal {
            for key in [
                keys::KERBEROS_PRINCIPAL,
                "dfs.namenode.kerberos.principal",
                "dfs.datanode.kerberos.principal",
                "yarn.resourcemanager.principal",
                "mapreduce.jobhistory.principal",
            ] {
                conf.set(key, principal);
            }
        }
        if self.encryption {
            conf.set(keys::ENCRYPTION, true);
            conf.set("hadoop.rpc.protection", "privacy");
            conf.set("dfs.encrypt.data.transfer.cipher.suites", "AES/CTR/NoPadding");
        }
    }
}
