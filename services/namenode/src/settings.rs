//! The settings that a NameNode reads. `docs/settings/namenode.md` describes them.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use howdah_config::{Configuration, Error, Voters, keys};
use howdah_security::Security;

use crate::consensus::Seat;
use crate::{accounts, blocks};

const RESERVE: &str = "howdah.namenode.reserve";
const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_secs(60);

pub struct Settings {
    pub folder: PathBuf,
    pub seat: Seat,
    pub voters: Vec<String>,
    pub control_address: SocketAddr,
    pub rpc_address: SocketAddr,
    pub cache_bytes: usize,
    pub retained_log_bytes: usize,
    pub reserve_bytes: u64,
    pub verify_interval: Duration,
    pub restore_from: Option<PathBuf>,
    pub blocks: blocks::Settings,
    pub lease_hard_limit: Duration,
    /// Owns the root of a new namespace.
    pub own_user: String,
    pub security: Security,
    pub accounts: accounts::Settings,
    pub block_size: u64,
    pub min_block_size: u64,
    pub replication: u16,
    pub listing_page: usize,
    pub trash: howdah_trash::Schedule,
    /// Zero turns access times off.
    pub access_time_precision: Duration,
}

impl Settings {
    pub fn from_conf(conf: &Configuration) -> anyhow::Result<Self> {
        Self::with_security(conf, Security::for_daemon(conf)?)
    }

    /// For work on the folder of a stopped voter, which needs no keys.
    pub fn offline(conf: &Configuration) -> anyhow::Result<Self> {
        Self::with_security(conf, Security::simple())
    }

    fn with_security(conf: &Configuration, security: Security) -> anyhow::Result<Self> {
        let voters = Voters::from_conf(conf)?;
        let seat = voters.own_index(conf)?;
        let default_log_bytes = if voters.all().len() > 1 { 32 << 20 } else { 1 << 20 };
        Ok(Self {
            folder: folder(conf)?,
            seat: Seat(seat),
            voters: voters.all().iter().map(ToString::to_string).collect(),
            control_address: SocketAddr::new(conf.bind_host()?, voters.all()[seat].port),
            rpc_address: conf.bind_address(keys::NAMENODE_RPC_PORT, 8020)?,
            cache_bytes: conf.bytes_or("howdah.namenode.cache", 256 << 20)?.try_into()?,
            retained_log_bytes: conf
                .bytes_or("howdah.namenode.retained-log", default_log_bytes)?
                .try_into()?,
            reserve_bytes: reserve_bytes(conf)?,
            verify_interval: conf
                .duration_or("howdah.namenode.verify-interval", 6 * 60 * MINUTE, SECOND)?
                .max(SECOND),
            restore_from: conf.trimmed("howdah.namenode.restore-from").map(PathBuf::from),
            blocks: blocks::Settings::from_conf(conf)?,
            lease_hard_limit: conf.duration_or(
                "dfs.namenode.lease-hard-limit-sec",
                20 * MINUTE,
                SECOND,
            )?,
            own_user: howdah_security::current_user(),
            security,
            accounts: accounts::Settings::from_conf(conf)?,
            block_size: conf.bytes_or("dfs.blocksize", 128 << 20)?,
            min_block_size: conf.bytes_or("dfs.namenode.fs-limits.min-block-size", 1 << 20)?,
            replication: conf.parse_or(keys::REPLICATION, 3)?,
            trash: howdah_trash::Schedule::for_namenode(conf)?,
            access_time_precision: conf.duration_or(
                "dfs.namenode.accesstime.precision",
                60 * MINUTE,
                Duration::from_millis(1),
            )?,
            listing_page: conf.parse_or("dfs.ls.limit", 1000_usize)?.max(1),
        })
    }
}

fn folder(conf: &Configuration) -> Result<PathBuf, Error> {
    let text = conf.require(keys::NAMENODE_DIR)?;
    if text.contains(',') {
        return Err(Error::invalid(
            keys::NAMENODE_DIR,
            text,
            "give one folder; each voter has its own",
        ));
    }
    Ok(text.strip_prefix("file://").unwrap_or(&text).into())
}

fn reserve_bytes(conf: &Configuration) -> Result<u64, Error> {
    match conf.bytes_or(RESERVE, 32 << 20)? {
        bytes if bytes < 256 << 10 => {
            Err(Error::invalid(RESERVE, bytes.to_string(), "a delete needs at least 256k"))
        }
        bytes => Ok(bytes),
    }
}
