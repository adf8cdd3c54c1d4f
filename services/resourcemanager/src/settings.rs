//! The ResourceManager's settings, read once at start.

use std::net::SocketAddr;
use std::num::NonZero;
use std::time::Duration;

use howdah_config::{Configuration, Error, Result, keys};
use howdah_yarn_client::control;
use howdah_yarn_wire::Acl;

use crate::access::Access;
use crate::cluster::Limits;
use crate::scheduler::Policy;

const STATE_FOLDER: &str = "howdah.resourcemanager.state.dir";
const ADMINISTRATORS: &str = "howdah.resourcemanager.administrators";
const NODE_EXPIRY: &str = "yarn.nm.liveness-monitor.expiry-interval-ms";
const REGISTRATION_TIME: &str = "yarn.am.liveness-monitor.expiry-interval-ms";
const MAX_ATTEMPTS: &str = "yarn.resourcemanager.am.max-attempts";
const MAX_HISTORY: &str = "yarn.resourcemanager.max-completed-applications";
const MAX_UNFINISHED: &str = "yarn.scheduler.capacity.maximum-applications";
const INDEX: &str = "howdah.resourcemanager.index";
const TAKEOVER_TIME: &str = "howdah.resourcemanager.takeover-time";
const RECOVERY_TIME: &str = "yarn.resourcemanager.work-preserving-recovery.scheduling-wait-ms";
const START_TIME: &str = "yarn.resourcemanager.rm.container-allocation.expiry-interval-ms";

const MILLISECOND: Duration = Duration::from_millis(1);
const SECOND: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);

pub struct Settings {
    pub client_address: SocketAddr,
    pub control_address: SocketAddr,
    pub state_folder: String,
    pub access: Access,
    pub node_expiry: Duration,
    /// How long a standby waits for a silent active.
    pub takeover_time: Duration,
    pub limits: Limits,
    pub policy: Policy,
}

impl Settings {
    pub fn from_conf(conf: &Configuration, is_enforced: bool) -> Result<Self> {
        let mut users = conf.list(ADMINISTRATORS);
        // Where users are authenticated, one of them may have the name that this process runs under.
        users.extend((!is_enforced).then(howdah_security::current_user));
        let administrators = Acl { users, ..Acl::default() };
        let policy = Policy::from_conf(conf)?;
        let count = |key, default| {
            conf.parse::<NonZero<u32>>(key).map(|count| count.map_or(default, NonZero::get))
        };
        Ok(Self {
            client_address: own_address(conf, keys::RESOURCEMANAGER_ADDRESS, 8032)?,
            control_address: own_address(conf, keys::RESOURCEMANAGER_CONTROL_ADDRESS, 8031)?,
            state_folder: conf.trimmed(STATE_FOLDER).unwrap_or_else(|| "/system/yarn".into()),
            access: Access { administrators, queues: policy.acls(conf), is_enforced },
            node_expiry: wait(conf, NODE_EXPIRY, 10 * SECOND, 100 * MILLISECOND)?,
            takeover_time: wait(conf, TAKEOVER_TIME, 3 * SECOND, 500 * MILLISECOND)?,
            limits: Limits {
                max_attempts: count(MAX_ATTEMPTS, 2)?,
                max_unfinished: count(MAX_UNFINISHED, 10_000)? as usize,
                max_history: count(MAX_HISTORY, 1000)? as usize,
                registration_time: wait(conf, REGISTRATION_TIME, 600 * SECOND, MILLISECOND)?,
                start_time: wait(conf, START_TIME, 600 * SECOND, MILLISECOND)?,
                recovery_time: wait(conf, RECOVERY_TIME, 20 * SECOND, Duration::ZERO)?,
            },
            policy,
        })
    }

    /// A little less than nodes wait for an answer before they leave.
    pub fn longest_pause(&self) -> Duration {
        self.node_expiry.mul_f32(0.7).max(self.takeover_time)
    }
}

/// Where to listen: on the port of this ResourceManager's entry in the list `key`.
fn own_address(conf: &Configuration, key: &str, default_port: u16) -> Result<SocketAddr> {
    let index: usize = conf.parse_or(INDEX, 0)?;
    let port = match conf.trimmed(key) {
        None => default_port,
        Some(_) => {
            let no_entry = || Error::invalid(INDEX, index, format!("{key} has no such entry"));
            control::addresses(conf, key)?.get(index).ok_or_else(no_entry)?.port
        }
    };
    Ok(SocketAddr::new(conf.bind_host()?, port))
}

fn wait(
    conf: &Configuration,
    key: &str,
    default: Duration,
    shortest: Duration,
) -> Result<Duration> {
    let wait = conf.duration_or(key, default, MILLISECOND)?;
    if (shortest..=LONGEST_WAIT).contains(&wait) {
        Ok(wait)
    } else {
        Err(Error::invalid(
            key,
            format!("{wait:?}"),
            format!("it must be between {shortest:?} and a day"),
        ))
    }
}
