//! What a client shows to say who it is.

use std::fmt::{self, Debug};
use std::path::PathBuf;
use std::sync::Arc;

use howdah_config::{Authentication, ClientSecurity, Configuration, keys};

use crate::reloading::Reloading;
use crate::site::hdfs_services;
use crate::user::{USER_VARIABLE, claimed_user};
use crate::{Error, Identifier, Result, Token, TokenFile, current_user};

/// Names the token file, for Hadoop's clients as for ours.
pub const TOKEN_FILE_VARIABLE: &str = "HADOOP_TOKEN_FILE_LOCATION";

/// A token, a Kerberos ticket in the system's cache, or only a name. Clones are cheap.
#[derive(Clone)]
pub struct Credential {
    user: Arc<str>,
    token: Option<Arc<Reloading<Option<Token>>>>,
    kerberos: bool,
    kerberos_server: Option<Arc<str>>,
    needs_privacy: bool,
}

impl Credential {
    /// Only `simple` believes it.
    pub fn named(user: impl Into<Arc<str>>) -> Self {
        let user = user.into();
        Self { user, token: None, kerberos: false, kerberos_server: None, needs_privacy: false }
    }

    pub fn of(token: Token) -> Result<Self> {
        Self::holding(Reloading::fixed(Some(token)))
    }

    /// This process's credential for the cluster that `fs.defaultFS` names.
    pub fn from_conf(conf: &Configuration) -> Result<Self> {
        let uri = conf.trimmed(keys::DEFAULT_FS).unwrap_or_default();
        let authority = uri.strip_prefix("hdfs://").and_then(|rest| rest.split('/').next());
        Self::for_cluster(conf, authority.unwrap_or_default())
    }

    /// This process's credential for `hdfs://authority`. A token for another cluster is never shown.
    pub fn for_cluster(conf: &Configuration, authority: &str) -> Result<Self> {
        let ClientSecurity { authentication, encryption, principal, .. } =
            ClientSecurity::from_conf(conf)?;
        let held = if let Some(dir) = conf.trimmed(keys::KEYS_DIR) {
            let dir = PathBuf::from(dir);
            Reloading::new(move || crate::keys::read_system_token(&dir))?
        } else if let Some(path) = token_path(conf) {
            let services = hdfs_services(conf, authority);
            let held = Reloading::new(move || Ok(select(&TokenFile::load(&path)?, &services)))?;
            held.get().iter().try_for_each(check_claim)?;
            held
        } else {
            Reloading::fixed(None)
        };
        let kerberos = authentication == Authentication::Kerberos;
        let kerberos_server = principal.map(Into::into);
        Ok(Self { kerberos, kerberos_server, ..Self::holding(held)?.with_privacy(encryption) })
    }

    pub fn with_privacy(self, needs_privacy: bool) -> Self {
        Self { needs_privacy, ..self }
    }

    /// The owner of the token, or else the name that this process goes by.
    pub fn user(&self) -> &str {
        &self.user
    }

    /// As its file has it now.
    pub fn token(&self) -> Option<Token> {
        Option::clone(&self.token.as_ref()?.get())
    }

    /// Whether to try the ticket cache, for want of a token.
    pub fn kerberos(&self) -> bool {
        self.kerberos
    }

    /// The only principal to which a ticket may be shown.
    pub fn kerberos_server(&self) -> Option<&str> {
        self.kerberos_server.as_deref()
    }

    /// Whether to refuse a connection that is not encrypted.
    pub fn needs_privacy(&self) -> bool {
        self.needs_privacy
    }

    fn holding(held: Reloading<Option<Token>>) -> Result<Self> {
        let Some(token) = &*held.get() else { return Ok(Self::named(current_user())) };
        let owner = Identifier::decode(&token.identifier)?.owner;
        Ok(Self { token: Some(held.into()), ..Self::named(owner) })
    }
}

/// The file that [`Credential::for_cluster`] reads, unless this is a daemon.
pub fn token_path(conf: &Configuration) -> Option<PathBuf> {
    let named = std::env::var_os(TOKEN_FILE_VARIABLE).filter(|path| !path.is_empty());
    // Those who cannot see the cluster owner's file simply have no token.
    let default = || conf.trimmed(keys::DEFAULT_TOKEN_FILE).map(PathBuf::from);
    named.map(PathBuf::from).or_else(|| default().filter(|path| path.exists()))
}

/// Hadoop ignores the variable here, and a command meant for a guest would run as an administrator.
fn check_claim(token: &Token) -> Result<()> {
    let owner = Identifier::decode(&token.identifier)?.owner;
    match claimed_user() {
        Some(claimed) if claimed != owner => Err(Error::new(format!(
            "{USER_VARIABLE} is {claimed}, but the token is {owner}'s. Unset it, or set \
             {TOKEN_FILE_VARIABLE} to a file from `howdah token issue --user {claimed}`"
        ))),
        _ => Ok(()),
    }
}

fn select(file: &TokenFile, services: &[String]) -> Option<Token> {
    let hdfs = || file.tokens.values().filter(|token| token.kind == Token::HDFS_KIND);
    services.iter().find_map(|service| hdfs().find(|token| token.service == *service)).cloned()
}

impl Debug for Credential {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "the credential of {}", self.user)
    }
}
