//! The settings that a NameNode reads. `docs/settings/namenode.md` describes them.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use howdah_config::{Configuration, Error, Voters, keys};

use crate::blocks;
use crate::consensus::Seat;
use crate::namespace::Accounts;

const GROUP_MAPPING: &str = "hadoop.user.group.static.mapping.overrides";
const RESERVE: &str = "howdah.namenode.reserve";
const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_secs(60);

pub struct Settings {
    pub folder: PathBuf,
    pub seat: Seat,
    pub voters: Vec<String>,
    pub control_address: SocketAddr,
    pub rpc_address: SocketAddr,
    pub http_address: SocketAddr,
    pub cache_bytes: usize,
    pub retained_log_bytes: usize,
    pub reserve_bytes: u64,
    pub verify_interval: Duration,
    pub restore_from: Option<PathBuf>,
    pub blocks: blocks::Settings,
    pub lease_hard_limit: Duration,
    /// Owns the root of a new namespace.
    pub own_user: String,
    pub accounts: Accounts,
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
        let voters = Voters::from_conf(conf)?;
        let seat = voters.own_index(conf)?;
        let own_user = howdah_rpc::current_user().to_string();
        let default_log_bytes = if voters.all().len() > 1 { 32 << 20 } else { 1 << 20 };
        Ok(Self {
            folder: folder(conf)?,
            seat: Seat(seat),
            voters: voters.all().iter().map(ToString::to_string).collect(),
            control_address: SocketAddr::new(conf.bind_host()?, voters.all()[seat].port),
            rpc_address: conf.bind_address(keys::NAMENODE_RPC_PORT, 8020)?,
            http_address: conf.bind_address(keys::HTTP_PORT, 9870)?,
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
            accounts: accounts(conf, &own_user)?,
            own_user,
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

fn accounts(conf: &Configuration, own_user: &str) -> Result<Accounts, Error> {
    let superusers = conf.list(keys::SUPERUSERS).into_iter().chain([own_user.to_owned()]);
    Ok(Accounts {
        superusers: superusers.collect(),
        supergroup: conf.trimmed("dfs.permissions.superusergroup").unwrap_or("supergroup".into()),
        groups: groups(&conf.get(GROUP_MAPPING).unwrap_or_default())?,
        enforced: conf.bool_or("dfs.permissions.enabled", true)?,
    })
}

/// Reads `user=group,group;user=group`.
fn groups(mapping: &str) -> Result<HashMap<String, Arc<[String]>>, Error> {
    let user_and_groups = |item: &str| {
        let (user, groups) = item
            .split_once('=')
            .ok_or_else(|| Error::invalid(GROUP_MAPPING, item, "expected user=group,group"))?;
        let groups = groups.split(',').map(str::trim).filter(|group| !group.is_empty());
        Ok((user.trim().to_owned(), groups.map(String::from).collect()))
    };
    mapping.split(';').filter(|item| !item.trim().is_empty()).map(user_and_groups).collect()
}
