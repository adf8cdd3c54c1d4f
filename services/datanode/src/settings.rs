//! The DataNode's settings. `docs/settings/datanode.md` describes them.

use std::net::SocketAddr;
use std::num::{NonZeroU16, NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use howdah_config::{Configuration, Error, HostPort, NodeIdentity, Result, Voters, keys};
use howdah_security::Security;

use crate::store::StoreSettings;
use crate::upkeep::ScrubSettings;

const RESERVED: &str = "dfs.datanode.du.reserved";
const TOLERATED: &str = "dfs.datanode.failed.volumes.tolerated";
const SCAN_PERIOD: &str = "dfs.datanode.scan.period.hours";
const SCAN_RATE: &str = "dfs.block.scanner.volume.bytes.per.second";
const STOCKTAKING: &str = "dfs.datanode.directoryscan.interval";
const REPAIR_RATE: &str = "dfs.datanode.data.transfer.bandwidthPerSec";
const BALANCE_RATE: &str = "dfs.datanode.balance.bandwidthPerSec";
const SOCKET_TIMEOUT: &str = "dfs.client.socket-timeout";
const STALL_TIMEOUT: &str = "howdah.datanode.stall-timeout";
const WRITE_TIMEOUT: &str = "dfs.datanode.socket.write.timeout";
const DROP_BEHIND: &str = "dfs.datanode.drop.cache.behind.writes";
const MAX_TRANSFERS: &str = "dfs.datanode.max.transfer.threads";
const MAX_STRANGERS: &str = "howdah.datanode.max-unauthenticated";
const REQUEST_TIMEOUT: &str = "howdah.datanode.request-timeout";
const BUFFER_MEMORY: &str = "howdah.datanode.buffer-memory";

pub const HTTP_PORT: u16 = 9864;
const MAX_VOLUMES: usize = 256;
const DEFAULT_SCAN_PERIOD: Duration = Duration::from_hours(21 * 24);
const MIN_PERIOD: Duration = Duration::from_secs(1);
/// As good as for ever, and can be added to a point in time.
pub const NO_LIMIT: Duration = Duration::from_hours(365 * 24);

#[derive(Clone)]
pub struct Settings {
    pub security: Security,
    pub store: StoreSettings,
    /// `None` turns the scrubber off.
    pub scrubbing: Option<ScrubSettings>,
    /// How often the folders are compared with the index.
    pub stocktaking_interval: Duration,
    pub repair_bytes_per_second: NonZeroU64,
    pub balance_bytes_per_second: NonZeroU64,
    pub identity: NodeIdentity,
    pub namenodes: Vec<HostPort>,
    pub transfer_address: SocketAddr,
    pub ipc_address: SocketAddr,
    pub http_address: SocketAddr,
    /// The ports that others dial, where something forwards them to the three above.
    pub advertised_transfer_port: Option<NonZeroU16>,
    pub advertised_ipc_port: Option<NonZeroU16>,
    pub advertised_http_port: Option<NonZeroU16>,
    /// The port for HTTPS alone, as others dial it. 0 if there is none.
    pub https_port: u16,
    /// How long another DataNode may leave a ping unanswered. Clients have the same setting.
    pub peer_timeout: Duration,
    /// How long a DataNode that is alive may take over a packet.
    pub stall_timeout: Duration,
    /// How long a client may stall.
    pub client_timeout: Duration,
    /// How long a connection may take to be let in, and a request to arrive.
    pub request_timeout: Duration,
    pub max_transfers: usize,
    /// How many of those may be connections that have shown no good token yet.
    pub max_strangers: usize,
    /// For the packets that are on their way in.
    pub buffer_bytes: usize,
    /// Overrides each write's own choice of whether its replica leaves the page cache.
    pub drop_behind: Option<bool>,
}

impl Settings {
    pub fn from_conf(conf: &Configuration) -> anyhow::Result<Self> {
        let max_transfers = conf.parse(MAX_TRANSFERS)?.map_or(4096, NonZeroUsize::get);
        let https_port = conf.parse(keys::ADVERTISED_HTTPS_PORT)?.or(conf.parse(keys::HTTPS_PORT)?);
        Ok(Self {
            security: Security::for_daemon(conf)?,
            store: StoreSettings {
                folders: folders(conf)?,
                capacity_bytes: conf.bytes(keys::DATANODE_CAPACITY)?,
                reserved_bytes: conf.bytes(RESERVED)?,
                tolerated_failures: match is_minus_one(conf, TOLERATED) {
                    true => None,
                    false => conf.parse(TOLERATED)?,
                },
            },
            scrubbing: scrubbing(conf)?,
            stocktaking_interval: period(
                conf,
                STOCKTAKING,
                Duration::from_hours(1),
                Duration::from_secs(1),
            )?
            .unwrap_or(NO_LIMIT),
            repair_bytes_per_second: rate(conf.bytes_or(REPAIR_RATE, 200 << 20)?),
            balance_bytes_per_second: rate(conf.bytes_or(BALANCE_RATE, 50 << 20)?),
            identity: NodeIdentity::from_conf(conf)?,
            namenodes: Voters::from_conf(conf)?.namenodes().to_vec(),
            transfer_address: conf.bind_address(keys::DATANODE_TRANSFER_PORT, 9866)?,
            ipc_address: conf.bind_address(keys::DATANODE_IPC_PORT, 9867)?,
            http_address: conf.bind_address(keys::HTTP_PORT, HTTP_PORT)?,
            advertised_transfer_port: conf.parse(keys::ADVERTISED_TRANSFER_PORT)?,
            advertised_ipc_port: conf.parse(keys::ADVERTISED_IPC_PORT)?,
            advertised_http_port: conf.parse(keys::ADVERTISED_HTTP_PORT)?,
            https_port: https_port.unwrap_or(0),
            peer_timeout: timeout(conf, SOCKET_TIMEOUT, Duration::from_secs(4))?,
            stall_timeout: timeout(conf, STALL_TIMEOUT, Duration::from_mins(1))?,
            client_timeout: timeout(conf, WRITE_TIMEOUT, Duration::from_mins(8))?,
            request_timeout: timeout(conf, REQUEST_TIMEOUT, Duration::from_secs(30))?,
            max_transfers,
            max_strangers: conf
                .parse(MAX_STRANGERS)?
                .map_or(max_transfers.div_ceil(8), NonZeroUsize::get),
            buffer_bytes: conf.bytes_or(BUFFER_MEMORY, 512 << 20)?.try_into().unwrap_or(usize::MAX),
            drop_behind: conf
                .trimmed(DROP_BEHIND)
                .map(|_| conf.bool_or(DROP_BEHIND, false))
                .transpose()?,
        })
    }

    pub fn dialled_transfer_port(&self) -> u32 {
        dialled_port(self.advertised_transfer_port, self.transfer_address)
    }
}

pub fn dialled_port(advertised: Option<NonZeroU16>, bound: SocketAddr) -> u32 {
    advertised.map_or(bound.port(), NonZeroU16::get).into()
}

fn folders(conf: &Configuration) -> Result<Vec<PathBuf>> {
    let value = conf.require(keys::DATANODE_DIR)?;
    let invalid = |why| Err(Error::invalid(keys::DATANODE_DIR, &value, why));
    let items = conf.list(keys::DATANODE_DIR);
    if !(1..=MAX_VOLUMES).contains(&items.len()) {
        return invalid("expected from 1 to 256 folders");
    }
    let mut folders = Vec::<PathBuf>::new();
    for item in &items {
        let folder = item.strip_prefix("[DISK]").unwrap_or(item);
        let folder =
            folder.strip_prefix("file://").or(folder.strip_prefix("file:")).unwrap_or(folder);
        if folder.is_empty() || folder.starts_with('[') || folder.contains("://") {
            return invalid("only a local folder of storage type DISK is supported");
        }
        let folder = PathBuf::from(folder);
        if folders.iter().any(|other| other.starts_with(&folder) || folder.starts_with(other)) {
            return invalid("a folder is listed twice, or lies inside another");
        }
        folders.push(folder);
    }
    Ok(folders)
}

/// As in Hadoop, a rate of 0 turns it off.
fn scrubbing(conf: &Configuration) -> Result<Option<ScrubSettings>> {
    let rate = NonZeroU64::new(conf.bytes_or(SCAN_RATE, 32 << 20)?);
    let period = period(conf, SCAN_PERIOD, DEFAULT_SCAN_PERIOD, Duration::from_hours(1))?;
    Ok(period
        .zip(rate)
        .map(|(period, max_bytes_per_second)| ScrubSettings { period, max_bytes_per_second }))
}

/// As in Hadoop, -1 is never and 0 is the default.
fn period(
    conf: &Configuration,
    key: &str,
    default: Duration,
    bare_unit: Duration,
) -> Result<Option<Duration>> {
    if is_minus_one(conf, key) {
        return Ok(None);
    }
    match conf.duration_or(key, Duration::ZERO, bare_unit)? {
        Duration::ZERO => Ok(Some(default)),
        period if period >= MIN_PERIOD => Ok(Some(period)),
        _ => Err(Error::invalid(key, conf.require(key)?, "expected at least 1s")),
    }
}

fn is_minus_one(conf: &Configuration, key: &str) -> bool {
    conf.trimmed(key).is_some_and(|value| value == "-1")
}

/// Zero is no limit.
fn rate(bytes_per_second: u64) -> NonZeroU64 {
    NonZeroU64::new(bytes_per_second).unwrap_or(NonZeroU64::MAX)
}

/// Zero is no limit.
fn timeout(conf: &Configuration, key: &str, default: Duration) -> Result<Duration> {
    let timeout = conf.duration_or(key, default, Duration::from_millis(1))?;
    Ok(if timeout.is_zero() { NO_LIMIT } else { timeout.min(NO_LIMIT) })
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub fn with(settings: &[(&str, &str)]) -> anyhow::Result<Settings> {
        let required = [
            (keys::DATANODE_DIR, "/data"),
            (keys::NAMENODE_VOTERS, "127.0.0.1:1"),
            (keys::AUTHENTICATION, "simple"),
        ];
        Settings::from_conf(&Configuration::from_iter(required.iter().chain(settings).copied()))
    }

    #[test]
    fn data_folders_are_distinct_local_paths() {
        let parse =
            |value| with(&[(keys::DATANODE_DIR, value)]).map(|settings| settings.store.folders);
        for value in ["/data", " /data\n", "file:///data", "file:/data", "[DISK]file:///data"] {
            assert_eq!(parse(value).unwrap(), [PathBuf::from("/data")]);
        }
        assert_eq!(parse("/a,\r\n /ab,").unwrap(), ["/a", "/ab"].map(PathBuf::from));
        for value in ["", ",", "/a,/a/", "/a/b,/a", "/a,[SSD]/data", "s3://bucket"] {
            assert!(parse(value).unwrap_err().to_string().contains(keys::DATANODE_DIR));
        }
    }

    #[test]
    fn the_scan_period_is_in_hours_unless_it_has_a_unit() {
        let period = |value| {
            with(&[(SCAN_PERIOD, value)]).map(|all| all.scrubbing.map(|on| on.period.as_secs()))
        };
        for (value, seconds) in
            [("2", Some(7200)), ("5s", Some(5)), ("0", Some(1_814_400)), ("-1", None)]
        {
            assert_eq!(period(value).unwrap(), seconds);
        }
        for value in ["-2", "10ms", "soon"] {
            assert!(period(value).unwrap_err().to_string().contains(SCAN_PERIOD));
        }
        assert_eq!(with(&[(SCAN_RATE, "0")]).unwrap().scrubbing, None);
    }

    #[test]
    fn all_volumes_but_one_may_fail_unless_a_number_is_given() {
        let tolerated = |value| with(&[(TOLERATED, value)]).map(|all| all.store.tolerated_failures);
        assert_eq!(
            [tolerated("").unwrap(), tolerated("-1").unwrap(), tolerated("0").unwrap()],
            [None, None, Some(0)]
        );
        assert!(tolerated("-2").is_err());
    }
}
