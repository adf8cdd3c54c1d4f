//! The NodeManager's settings, read once at start.

use std::net::SocketAddr;
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use howdah_config::{
    Authentication, ClientSecurity, Configuration, Error, NodeIdentity, Result, keys,
};
use howdah_yarn_client::java::Installation;
use howdah_yarn_wire::{Node, NodeId, Resources};

use crate::machine;
use crate::sandbox::{self, Policy};
use crate::site::Site;

pub const DEFAULT_HTTP_PORT: u16 = 8042;
pub const SCRATCH_LIMIT: &str = "howdah.nodemanager.scratch.limit";
pub const MAX_FILE_SIZE: &str = "howdah.nodemanager.localizer.max-size";
const NODES_PER_MACHINE: &str = "howdah.nodemanager.per-machine";
const INHERITED_VARIABLES: &str = "yarn.nodemanager.env-whitelist";
const DEFAULT_INHERITED_VARIABLES: [&str; 7] =
    ["PATH", "LANG", "LC_ALL", "TZ", "JAVA_TOOL_OPTIONS", "SPARK_HOME", "HOWDAH_LOG"];

const MILLISECOND: Duration = Duration::from_millis(1);
const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(3600);

pub struct Settings {
    pub node: Node,
    pub shuffle_address: SocketAddr,
    /// Where Hadoop's masters start their containers.
    pub masters_address: SocketAddr,
    pub local_dirs: Vec<PathBuf>,
    pub log_dirs: Vec<PathBuf>,
    /// How long containers run on without a ResourceManager.
    pub resourcemanager_patience: Duration,
    pub check_memory: bool,
    /// The part of the NodeManager's own environment that containers get.
    pub inherited_variables: Vec<(String, String)>,
    pub java: Installation,
    pub site: Arc<Site>,
    pub sandbox: sandbox::Mode,
    pub policy: Arc<Policy>,
    pub space: Space,
    pub health: Health,
    pub logs: Logs,
}

/// Limits on the local and log folders.
#[derive(Clone, Copy)]
pub struct Space {
    pub limit_bytes: Option<u64>,
    pub min_free_bytes: u64,
    pub cache_bytes: u64,
    /// For one fetched file, folder or archive, unpacked.
    pub max_fetch_bytes: u64,
}

pub struct Health {
    pub interval: Duration,
    pub min_free_memory_bytes: u64,
    /// Percentages of time, in the order of [`machine::PRESSURES`].
    pub max_pressures: [f64; 3],
    pub script: Option<HealthScript>,
}

#[derive(Clone)]
pub struct HealthScript {
    pub path: PathBuf,
    pub arguments: Vec<String>,
    pub interval: Duration,
    pub timeout: Duration,
}

pub struct Logs {
    pub gather: bool,
    /// For one application on this node.
    pub max_gathered_bytes: u64,
    pub local_retention: Duration,
}

impl Settings {
    pub fn from_conf(conf: &Configuration) -> Result<Self> {
        let identity = NodeIdentity::from_conf(conf)?;
        let shuffle_address = conf.bind_address(keys::SHUFFLE_PORT, 13562)?;
        let masters_address = conf.bind_address(keys::NODEMANAGER_PORT, 8041)?;
        let sharers = conf.parse_or(NODES_PER_MACHINE, NonZero::<u32>::MIN)?;
        let node = Node {
            id: NodeId { host: identity.host, port: masters_address.port().into() },
            ip: identity.ip.to_string(),
            rack: identity.rack,
            shuffle_port: shuffle_address.port().into(),
            http_port: DEFAULT_HTTP_PORT.into(),
            capacity: Resources {
                memory_mb: amount(conf, keys::NODEMANAGER_MEMORY_MB)?
                    .map_or_else(|| machine::memory_mb(sharers), u64::from),
                vcores: amount(conf, keys::NODEMANAGER_VCORES)?
                    .unwrap_or_else(|| machine::vcores(sharers)),
            },
            incarnation: rand::random(),
        };
        let mut inherited = conf.list(INHERITED_VARIABLES);
        if inherited.is_empty() {
            inherited = DEFAULT_INHERITED_VARIABLES.map(String::from).into();
        }
        let with_value = |name: String| std::env::var(&name).ok().map(|value| (name, value));
        let patience = "howdah.nodemanager.resourcemanager.max-wait";
        let local_dirs = folders(conf, keys::NODEMANAGER_LOCAL_DIRS)?;
        let log_dirs = folders(conf, keys::NODEMANAGER_LOG_DIRS)?;
        // Where any name is believed, a job can do over the network what the sandbox forbids.
        let default_sandbox = match ClientSecurity::from_conf(conf)?.authentication {
            Authentication::Simple => sandbox::Mode::Off,
            Authentication::Token | Authentication::Kerberos => sandbox::Mode::Required,
        };
        Ok(Self {
            site: Site::new(conf)?.into(),
            sandbox: conf.parse_or(sandbox::SETTING, default_sandbox)?,
            policy: Policy::from_conf(conf, local_dirs.iter().chain(&log_dirs))?.into(),
            node,
            shuffle_address,
            masters_address,
            local_dirs,
            log_dirs,
            resourcemanager_patience: period(conf, patience, 10 * MINUTE, MILLISECOND)?,
            check_memory: conf.bool_or("yarn.nodemanager.pmem-check-enabled", true)?,
            inherited_variables: inherited.into_iter().filter_map(with_value).collect(),
            java: Installation::find(),
            space: Space::from_conf(conf)?,
            health: Health::from_conf(conf)?,
            logs: Logs::from_conf(conf)?,
        })
    }

    /// With folders below `root`.
    #[cfg(test)]
    pub fn for_test(root: &std::path::Path) -> (Self, Configuration) {
        let mut conf = Configuration::new();
        conf.set(keys::DEFAULT_FS, "hdfs://127.0.0.1:1");
        conf.set(keys::NODEMANAGER_LOCAL_DIRS, root.join("local").display());
        conf.set(keys::NODEMANAGER_LOG_DIRS, root.join("logs").display());
        (Self::from_conf(&conf).unwrap(), conf)
    }
}

impl Space {
    fn from_conf(conf: &Configuration) -> Result<Self> {
        let megabytes =
            |key, default: u32| conf.parse_or(key, default).map(|mb| u64::from(mb) << 20);
        let min_free = "yarn.nodemanager.disk-health-checker.min-free-space-per-disk-mb";
        let limit_bytes = conf.bytes(SCRATCH_LIMIT)?.filter(|&limit| limit > 0);
        let limit = limit_bytes.unwrap_or(u64::MAX);
        Ok(Self {
            limit_bytes,
            min_free_bytes: megabytes(min_free, 128)?,
            cache_bytes: megabytes("yarn.nodemanager.localizer.cache.target-size-mb", 10240)?
                .min(limit / 4),
            max_fetch_bytes: conf.bytes_or(MAX_FILE_SIZE, 32 << 30)?.min(limit),
        })
    }
}

impl Health {
    fn from_conf(conf: &Configuration) -> Result<Self> {
        let percentage = |resource, default: f64| {
            let key = format!("howdah.nodemanager.overload.{resource}-pressure");
            match conf.parse_or(&key, default)? {
                percent @ 0.0..=100.0 => Ok(percent),
                other => Err(Error::invalid(&key, other, "it must be from 0 to 100")),
            }
        };
        let interval = "yarn.nodemanager.disk-health-checker.interval-ms";
        Ok(Self {
            interval: period(conf, interval, SECOND, MILLISECOND)?,
            min_free_memory_bytes: conf
                .bytes_or("howdah.nodemanager.overload.min-free-memory", 64 << 20)?,
            max_pressures: [
                percentage("memory", 40.0)?,
                percentage("io", 90.0)?,
                percentage("cpu", 100.0)?,
            ],
            script: HealthScript::from_conf(conf)?,
        })
    }
}

impl HealthScript {
    fn from_conf(conf: &Configuration) -> Result<Option<Self>> {
        let key = |name| format!("yarn.nodemanager.health-checker.{name}");
        let Some(path) = conf.trimmed(&key("script.path")) else { return Ok(None) };
        let arguments = conf.get(&key("script.opts")).unwrap_or_default();
        Ok(Some(Self {
            path: path.into(),
            arguments: arguments.split_whitespace().map(String::from).collect(),
            interval: period(conf, &key("interval-ms"), MINUTE, MILLISECOND)?,
            timeout: period(conf, &key("timeout-ms"), 2 * MINUTE, MILLISECOND)?,
        }))
    }
}

impl Logs {
    fn from_conf(conf: &Configuration) -> Result<Self> {
        Ok(Self {
            gather: conf.bool_or("yarn.log-aggregation-enable", true)?,
            max_gathered_bytes: conf.bytes_or("howdah.nodemanager.log.max-size", 256 << 20)?,
            local_retention: conf.duration_or(
                "yarn.nodemanager.log.retain-seconds",
                3 * HOUR,
                SECOND,
            )?,
        })
    }
}

fn period(conf: &Configuration, key: &str, default: Duration, unit: Duration) -> Result<Duration> {
    match conf.duration_or(key, default, unit)? {
        Duration::ZERO => Err(Error::invalid(key, 0, "it must be positive")),
        period => Ok(period),
    }
}

/// `None` when the setting is absent or -1, which is Hadoop's way to leave it to the machine.
fn amount(conf: &Configuration, key: &str) -> Result<Option<u32>> {
    match conf.parse::<i32>(key)? {
        None | Some(-1) => Ok(None),
        Some(amount @ 1..) => Ok(Some(amount.unsigned_abs())),
        Some(amount) => {
            Err(Error::invalid(key, amount, "it must be positive, or -1 to measure the machine"))
        }
    }
}

/// At least one folder, each absolute since containers start elsewhere.
fn folders(conf: &Configuration, key: &str) -> Result<Vec<PathBuf>> {
    let whole = conf.require(key)?;
    let absolute = |folder: &String| {
        std::path::absolute(folder.trim_start_matches("file://"))
            .map_err(|error| Error::invalid(key, folder, error))
    };
    let folders: Vec<PathBuf> = conf.list(key).iter().map(absolute).collect::<Result<_>>()?;
    if folders.is_empty() {
        Err(Error::invalid(key, whole, "it names no folder"))
    } else {
        Ok(folders)
    }
}
