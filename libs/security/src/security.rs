//! What one process knows of its cluster's security.

use std::path::PathBuf;
use std::sync::Arc;

use howdah_config::{Authentication, ClientSecurity, Configuration, keys};
use rustls::{ClientConfig, ServerConfig};

use crate::reloading::Reloading;
use crate::{Credential, Error, Keys, Result, TokenKey, current_user};

/// Clones are cheap. A key folder is read again as it changes.
#[derive(Clone)]
pub struct Security {
    authentication: Authentication,
    encrypts: bool,
    keys: Option<Arc<Reloading<Keys>>>,
    credential: Credential,
    conf: Arc<Configuration>,
}

impl Security {
    /// Every name is believed, and nothing is encrypted.
    pub fn simple() -> Self {
        let credential = Credential::named(current_user());
        Self {
            authentication: Authentication::Simple,
            encrypts: false,
            keys: None,
            credential,
            conf: Arc::default(),
        }
    }

    /// Fails without a key folder, unless the settings ask for `simple`.
    pub fn for_daemon(conf: &Configuration) -> Result<Self> {
        let security = Self::for_client(conf)?;
        if security.is_enforced() && conf.trimmed(keys::KEYS_DIR).is_none() {
            return Err(Error::new(format!(
                "{} is not set. The operator and `howdah up` give each daemon its keys. To run \
                 without any, and let everybody in, set {}=simple",
                keys::KEYS_DIR,
                keys::AUTHENTICATION
            )));
        }
        Ok(security)
    }

    /// A daemon's settings give that daemon's keys here too.
    pub fn for_client(conf: &Configuration) -> Result<Self> {
        let ClientSecurity { authentication, encryption, ca, .. } =
            ClientSecurity::from_conf(conf)?;
        if authentication == Authentication::Simple {
            return Ok(Self::simple());
        }
        let keys = match (conf.trimmed(keys::KEYS_DIR).map(PathBuf::from), ca) {
            (Some(dir), _) => Some(Reloading::new(move || Keys::read(&dir))?),
            (None, Some(authorities)) => Some(Reloading::fixed(Keys::trusting(&authorities)?)),
            (None, None) => None,
        };
        let credential = Credential::from_conf(conf)?;
        Ok(Self {
            authentication,
            encrypts: encryption,
            keys: keys.map(Arc::new),
            credential,
            conf: conf.clone().into(),
        })
    }

    /// Token authentication with keys that are in no folder.
    pub fn with_keys(keys: Keys) -> Result<Self> {
        let credential = match keys.system_token.clone() {
            Some(token) => Credential::of(token)?,
            None => Credential::named(current_user()),
        };
        let keys = Some(Arc::new(Reloading::fixed(keys)));
        Ok(Self { authentication: Authentication::Token, keys, credential, ..Self::simple() })
    }

    pub fn with_encryption(self, encrypts: bool) -> Self {
        Self { encrypts, credential: self.credential.with_privacy(encrypts), ..self }
    }

    pub fn with_credential(self, credential: Credential) -> Self {
        Self { credential: credential.with_privacy(self.encrypts), ..self }
    }

    pub fn authentication(&self) -> Authentication {
        self.authentication
    }

    /// Whether callers must prove who they are.
    pub fn is_enforced(&self) -> bool {
        self.authentication != Authentication::Simple
    }

    /// Whether Hadoop's protocols and HTTP are encrypted. Our own always are, where there are keys.
    pub fn encrypts(&self) -> bool {
        self.encrypts
    }

    /// The settings that this was made from, for those of Kerberos.
    pub fn conf(&self) -> &Configuration {
        &self.conf
    }

    pub fn credential(&self) -> &Credential {
        &self.credential
    }

    /// Only a NameNode has it. Keep the result rather than ask for each call.
    pub fn token_key(&self) -> Option<TokenKey> {
        self.keys.as_ref()?.get().token_key.clone()
    }

    /// For one connection to a daemon. Shows this process's certificate, if it has one.
    pub fn client_tls(&self) -> Option<Arc<ClientConfig>> {
        Some(self.keys.as_ref()?.get().client.clone())
    }

    /// For one connection on our own protocols. Asks the peer for a certificate, and admits one without.
    pub fn server_tls(&self) -> Option<Arc<ServerConfig>> {
        self.keys.as_ref()?.get().server.clone()
    }

    /// For one connection of HTTPS. Asks for no certificate, since a browser would prompt for it.
    pub fn https_tls(&self) -> Option<Arc<ServerConfig>> {
        self.keys.as_ref()?.get().https.clone()
    }
}
