//! The clients with which a request is served. They hold the caller's credential and no other.

use std::path::Path;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use howdah_admin_client::{Accounts, Nameservice};
use howdah_config::{Configuration, keys};
use howdah_hdfs_client::FileSystem;
use howdah_http::Gate;
use howdah_job::Jobs;
use howdah_security::{Keys, Principal, Refusal, Security};
use howdah_webhdfs::Callers;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::failure::{Failure, Result};

/// Somebody is looking at the page, so an outage is reported and not waited out.
const PATIENCE: [(&str, &str); 2] =
    [("howdah.client.retry.timeout", "8s"), ("yarn.resourcemanager.connect.max-wait.ms", "2000")];
/// Previews, job records and logs that are in memory at one time.
const MAX_LOADS: usize = 4;
/// Of a job's record or journals, for one request.
const MAX_RECORD_BYTES: u64 = 32 << 20;

pub struct Console {
    conf: Configuration,
    /// A NameNode without client settings still runs, and says why here.
    callers: howdah_hdfs_client::Result<Callers>,
    loads: Arc<Semaphore>,
}

impl Console {
    pub fn new(conf: &Configuration, gate: &Gate, accounts: Accounts) -> Self {
        let conf = impatient(conf);
        let callers = FileSystem::new(&conf).map(|own| Callers::new(own, gate, accounts));
        Self { conf, callers, loads: Arc::new(Semaphore::new(MAX_LOADS)) }
    }

    /// The daemon's settings without its keys, since a peer that saw its certificate would take us
    /// for a NameNode. The authorities are read anew, as they are replaced from time to time.
    fn client_conf(&self) -> Result<Configuration> {
        let mut conf = self.conf.clone();
        if let Some(folder) = conf.trimmed(keys::KEYS_DIR) {
            let authorities = std::fs::read_to_string(Path::new(&folder).join(Keys::TRUST))?;
            conf.set(keys::CERTIFICATE_AUTHORITY, authorities);
        }
        conf.unset(keys::KEYS_DIR);
        conf.unset(keys::DEFAULT_TOKEN_FILE);
        Ok(conf)
    }
}

pub fn impatient(conf: &Configuration) -> Configuration {
    let mut conf = conf.clone();
    conf.merge(&Configuration::from_iter(PATIENCE));
    conf
}

/// A caller who has passed the gate.
pub struct Visitor {
    console: Arc<Console>,
    pub principal: Principal,
    pub conf: Configuration,
    pub security: Security,
    pub fs: FileSystem,
}

impl FromRequestParts<Arc<Console>> for Visitor {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, console: &Arc<Console>) -> Result<Self> {
        let principal = parts.extensions.get::<Principal>().ok_or(Refusal::Missing)?.clone();
        let callers = console.callers.as_ref().map_err(Failure::unavailable)?;
        let fs = callers.client_for(&parts.extensions).await?.with_read_budget(MAX_RECORD_BYTES);
        let conf = console.client_conf()?;
        let security = Security::for_client(&conf)?.with_credential(fs.credential().clone());
        Ok(Self { console: console.clone(), principal, conf, security, fs })
    }
}

impl Visitor {
    pub fn nameservice(&self) -> Result<Nameservice> {
        Ok(Nameservice::with_security(&self.conf, self.security.clone())?)
    }

    pub fn jobs(&self) -> Result<Jobs> {
        Ok(Jobs::as_caller(self.conf.clone(), self.fs.clone(), self.security.clone())?)
    }

    /// Where names are believed, nothing is hidden.
    pub fn sees_everything(&self) -> bool {
        self.principal.is_admin || !self.security.is_enforced()
    }

    /// Waits for a turn to load something that a user has written.
    pub async fn turn(&self) -> Result<OwnedSemaphorePermit> {
        Ok(self.console.loads.clone().acquire_owned().await?)
    }
}
