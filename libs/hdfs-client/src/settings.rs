//! What the client reads from a [`Configuration`].

use std::time::Duration;

use howdah_config::{Configuration, Error, HostPort, Result, keys};
use howdah_transfer::{ChunkChecksum, Crc};

use crate::ChecksumKind;

const DEFAULT_NAMENODE_PORT: u16 = 8020;
const UMASK: &str = "fs.permissions.umask-mode";
const MILLISECOND: Duration = Duration::from_millis(1);

#[derive(Clone, Debug)]
pub struct Settings {
    /// The cluster's own default applies where these two are unset.
    pub block_size: Option<u64>,
    pub replication: Option<u16>,
    pub umask: u16,
    pub checksum: ChunkChecksum,
    pub file_checksum: ChecksumKind,
    /// The locality name of the DataNode beside this process.
    pub local_host: Option<String>,
    /// How long to keep trying before any NameNode has ever answered.
    pub first_contact_timeout: Duration,
    /// How long to keep trying through a failover.
    pub retry_timeout: Duration,
    /// How long to keep trying while every DataNode that would do is out of reach.
    pub replica_timeout: Duration,
    /// How long a NameNode may be silent when it owes an answer.
    pub rpc_timeout: Duration,
    /// How long a DataNode may be silent when it owes an answer.
    pub socket_timeout: Duration,
}

impl Settings {
    pub fn read(conf: &Configuration) -> Result<Self> {
        let duration =
            |key, seconds| conf.duration_or(key, Duration::from_secs(seconds), MILLISECOND);
        // Hadoop takes zero to mean that there is no limit.
        let timeout = |key, seconds| {
            let no_limit = Duration::from_secs(u32::MAX.into());
            duration(key, seconds).map(|limit| if limit.is_zero() { no_limit } else { limit })
        };
        let umask = conf.trimmed(UMASK).map_or(Ok(0o022), |text| {
            parse_umask(&text).ok_or_else(|| {
                Error::invalid(UMASK, text, "expected a form like 022 or u=rwx,g=rx,o=")
            })
        })?;
        Ok(Self {
            block_size: conf.bytes("dfs.blocksize")?,
            replication: conf.parse(keys::REPLICATION)?,
            umask,
            checksum: read_checksum(conf)?,
            file_checksum: read_file_checksum(conf)?,
            local_host: conf.trimmed(keys::NODE_HOST).or_else(|| conf.trimmed(keys::NODE_IP)),
            first_contact_timeout: duration("howdah.client.first-contact.timeout", 10)?,
            retry_timeout: duration("howdah.client.retry.timeout", 180)?,
            replica_timeout: duration("howdah.client.replica.timeout", 30)?,
            rpc_timeout: timeout("ipc.client.rpc-timeout.ms", 30)?,
            socket_timeout: timeout("dfs.client.socket-timeout", 60)?,
        })
    }
}

fn read_checksum(conf: &Configuration) -> Result<ChunkChecksum> {
    const TYPE: &str = "dfs.checksum.type";
    const CHUNK: &str = "dfs.bytes-per-checksum";
    let crc = match conf.trimmed(TYPE).as_deref() {
        None | Some("CRC32C") => Crc::Crc32c,
        Some("CRC32") => Crc::Crc32,
        Some(other) => {
            return Err(Error::invalid(TYPE, other, "only CRC32C and CRC32 are supported"));
        }
    };
    let chunk_bytes = conf.parse_or(CHUNK, ChunkChecksum::DEFAULT.chunk_bytes() as u32)?;
    ChunkChecksum::new(Some(crc), chunk_bytes)
        .map_err(|error| Error::invalid(CHUNK, chunk_bytes, error))
}

fn read_file_checksum(conf: &Configuration) -> Result<ChecksumKind> {
    const MODE: &str = "dfs.checksum.combine.mode";
    match conf.trimmed(MODE).as_deref() {
        None | Some("MD5MD5CRC") => Ok(ChecksumKind::Md5Md5Crc),
        Some("COMPOSITE_CRC") => Ok(ChecksumKind::CompositeCrc),
        Some(other) => Err(Error::invalid(MODE, other, "expected MD5MD5CRC or COMPOSITE_CRC")),
    }
}

/// Octal digits name the bits to remove; the symbolic form names the bits to keep.
fn parse_umask(text: &str) -> Option<u16> {
    if let Ok(mask) = u16::from_str_radix(text, 8) {
        return (mask <= 0o777).then_some(mask);
    }
    let bits = |letters: &str, table: &[(char, u16)]| {
        letters
            .chars()
            .try_fold(0, |bits, c| Some(bits | table.iter().find(|entry| entry.0 == c)?.1))
    };
    text.split(',').try_fold(0o777, |mask, clause| {
        let (who, rights) = clause.split_once('=')?;
        let who = bits(who, &[('u', 0o700), ('g', 0o070), ('o', 0o007), ('a', 0o777)])?;
        let rights = bits(rights, &[('r', 0o444), ('w', 0o222), ('x', 0o111)])?;
        (who != 0).then_some((mask | who) & !(who & rights))
    })
}

/// The NameNodes behind the authority of an `hdfs://` URI: a nameservice, or else `host[:port]`.
pub fn namenode_addresses(conf: &Configuration, authority: &str) -> Result<Vec<HostPort>> {
    let service = without_default_port(authority);
    let address_key = format!("dfs.namenode.rpc-address.{service}");
    let ids = conf.list(&format!("dfs.ha.namenodes.{service}"));
    if !ids.is_empty() {
        return ids.iter().map(|id| conf.parse_required(&format!("{address_key}.{id}"))).collect();
    }
    if let Some(address) = conf.parse(&address_key)? {
        return Ok(vec![address]);
    }
    let address = authority.parse().or_else(|reason| {
        let with_port = format!("{authority}:{DEFAULT_NAMENODE_PORT}").parse();
        with_port.map_err(|_| Error::invalid("the NameNode's address", authority, reason))
    })?;
    Ok(vec![address])
}

/// Java adds the default port to the URIs that it resolves, even after a nameservice.
pub fn without_default_port(authority: &str) -> &str {
    match authority.rsplit_once(':') {
        Some((name, port)) if port.parse() == Ok(DEFAULT_NAMENODE_PORT) => name,
        _ => authority,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_port_names_the_same_file_system() {
        let conf = Configuration::from_iter([("dfs.namenode.rpc-address.lake", "nn:1")]);
        let path = |text| crate::Path::new(text).unwrap();
        assert_eq!(namenode_addresses(&conf, "lake:8020").unwrap(), [HostPort::new("nn", 1)]);
        let fs = crate::FileSystem::for_path(&conf, &path("hdfs://lake/")).unwrap();
        assert_eq!(fs.qualify(&path("hdfs://lake:8020/a")).unwrap(), path("hdfs://lake/a"));
        assert!(fs.qualify(&path("hdfs://lake:8021/a")).is_err());
    }

    #[test]
    fn umasks_are_octal_or_symbolic() {
        assert_eq!(parse_umask("027"), Some(0o027));
        assert_eq!(parse_umask("u=rwx,g=rx,o="), Some(0o027));
        assert_eq!(parse_umask("a=rwx,o=r"), Some(0o003));
        for bad in ["1000", "089", "u+r", "z=r", "=r"] {
            assert_eq!(parse_umask(bad), None, "{bad}");
        }
    }

    #[test]
    fn an_authority_is_a_nameservice_or_an_address() {
        let conf = Configuration::from_iter([
            ("dfs.ha.namenodes.lake", "a, b"),
            ("dfs.namenode.rpc-address.lake.a", "one:1"),
            ("dfs.namenode.rpc-address.lake.b", "two:2"),
            ("dfs.ha.namenodes.broken", "a"),
        ]);
        let find = |authority| namenode_addresses(&conf, authority);
        assert_eq!(find("lake").unwrap(), [HostPort::new("one", 1), HostPort::new("two", 2)]);
        assert_eq!(find("nn:9000").unwrap(), [HostPort::new("nn", 9000)]);
        assert_eq!(find("nn").unwrap(), [HostPort::new("nn", 8020)]);
        assert!(find("broken").unwrap_err().to_string().contains("rpc-address.broken.a"));
        assert!(find("nn:port").is_err());
    }
}
