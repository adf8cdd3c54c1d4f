//! From a URI to a store, and from the client's stores to the same ones in a map.

use std::collections::HashMap;

use anyhow::{Result, bail};
use bytes::Bytes;
use howdah_config::{Authentication, Configuration, keys};
use howdah_hdfs_client::{FileSystem, Path};
use howdah_mapreduce::api::Hdfs;
use howdah_object_store::{ObjectUrl, Stores};
use howdah_security::{Credential, Token};
use serde::{Deserialize, Serialize};

use super::{Location, Store};

/// Lets the client of an encrypted or Kerberized cluster use another that only believes names.
const FALLBACK: &str = "ipc.client.fallback-to-simple-auth-allowed";

/// Opens each store once, however many paths name it.
pub struct Resolver<'a> {
    conf: &'a Configuration,
    buckets: Stores,
    /// By the authority, which is empty for the default cluster.
    clusters: HashMap<String, FileSystem>,
}

impl<'a> Resolver<'a> {
    pub fn new(conf: &'a Configuration) -> Self {
        Self { conf, buckets: Stores::new(conf), clusters: HashMap::new() }
    }

    pub fn locate(&mut self, uri: &str) -> Result<Location> {
        if howdah_object_store::is_url(uri) {
            let url = ObjectUrl::parse(uri)?;
            let path = format!("/{}", url.key());
            return Ok(Store::Objects(self.buckets.bucket(&url)?).at(path));
        }
        let path = Path::new(uri)?;
        match path.scheme() {
            None | Some("hdfs") => {
                let fs = self.cluster(&path)?;
                let path = fs.qualify(&path)?;
                Ok(Store::Hdfs(fs).at(path.as_str()))
            }
            Some("file") if path.authority().is_some() => {
                bail!("{uri}: write file:///PATH, with no host")
            }
            Some("file") if path.as_str().split('/').any(|part| part == "..") => {
                bail!("{uri} leads above the root")
            }
            Some("file") => Ok(Store::Local.at(path.as_str())),
            Some(other) => bail!("{uri}: the scheme {other} is unsupported; use hdfs, s3a or file"),
        }
    }

    fn cluster(&mut self, path: &Path) -> Result<FileSystem> {
        let authority = path.authority().unwrap_or_default();
        if let Some(fs) = self.clusters.get(authority) {
            return Ok(fs.clone());
        }
        let fs = match FileSystem::new(self.conf) {
            Ok(own) if own.qualify(path).is_ok() => own,
            _ => foreign(self.conf.clone(), path)?,
        };
        self.clusters.insert(authority.to_owned(), fs.clone());
        Ok(fs)
    }
}

fn foreign(mut conf: Configuration, path: &Path) -> Result<FileSystem> {
    // A daemon's own token is for its own cluster alone.
    conf.unset(keys::KEYS_DIR);
    let fs = FileSystem::for_path(&conf, path)?;
    if fs.credential().token().is_some() || !conf.bool_or(FALLBACK, false)? {
        return Ok(fs);
    }
    conf.set(keys::AUTHENTICATION, Authentication::Simple);
    conf.set(keys::ENCRYPTION, false);
    Ok(FileSystem::for_path(&conf, path)?)
}

/// How a map reaches a store. It may hold a secret.
#[derive(Serialize, Deserialize)]
pub enum Address {
    /// The cluster that runs the job, with the job's own token.
    Own,
    /// As the client does, since a container's account is not the user's.
    Foreign {
        root: String,
        user: String,
        token: Option<(Bytes, Bytes)>,
        is_encrypted: bool,
    },
    Bucket(String),
}

impl Address {
    /// The error says why no map can reach `store`.
    pub fn of(store: &Store, own: &FileSystem) -> Result<Self> {
        let root = store.root();
        let credential = match store {
            Store::Local => bail!("only this machine can reach its files"),
            Store::Objects(_) => return Ok(Self::Bucket(root)),
            Store::Hdfs(fs) if fs.root() == own.root() => return Ok(Self::Own),
            Store::Hdfs(fs) => fs.credential(),
        };
        let token = credential.token().map(|token| (token.identifier, token.password));
        if token.is_none() && credential.kerberos() {
            bail!("there is no token for {root}, and a Kerberos ticket cannot go to the maps");
        }
        let (user, is_encrypted) = (credential.user().to_owned(), credential.needs_privacy());
        Ok(Self::Foreign { root, user, token, is_encrypted })
    }

    /// `job` has the client's settings, with the addresses of other clusters.
    pub fn open(&self, job: &Configuration, own: Hdfs<'_>) -> Result<Store> {
        match self {
            Self::Own => Ok(Store::Hdfs(own.fs.clone())),
            Self::Bucket(root) => {
                Ok(Store::Objects(own.storage.stores().bucket(&ObjectUrl::parse(root)?)?))
            }
            Self::Foreign { root, user, token, is_encrypted } => {
                let credential = match token.clone() {
                    Some((identifier, password)) => {
                        Credential::of(Token { identifier, password, ..Token::default() })?
                    }
                    None => Credential::named(user.as_str()),
                };
                let mut conf = job.clone();
                conf.set(keys::ENCRYPTION, is_encrypted);
                Ok(Store::Hdfs(
                    FileSystem::for_path(&conf, &Path::new(root)?)?.as_caller(credential),
                ))
            }
        }
    }
}
