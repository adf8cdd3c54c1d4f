//! All of a node's volumes, and the block pools that are spread over them.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use howdah_host::Disk;
use parking_lot::{Mutex, RwLock};

use super::identity::Identity;
use super::volume::{POOLS_FOLDER, Volume, is_shortage};
use super::{Error, Pool, Result};

const MAX_POOL_ID_BYTES: usize = 200;

#[derive(Clone, Debug, Default)]
pub struct StoreSettings {
    pub folders: Vec<PathBuf>,
    /// A limit on all volumes together.
    pub capacity_bytes: Option<u64>,
    /// What replicas leave free on each file system.
    pub reserved_bytes: Option<u64>,
    /// `None` tolerates all but the last.
    pub tolerated_failures: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Usage {
    pub capacity_bytes: u64,
    pub used_bytes: u64,
    pub remaining_bytes: u64,
    pub replicas: usize,
    pub failed_volumes: usize,
}

pub struct Store {
    settings: StoreSettings,
    /// Those that could be opened, by id. Some may have failed since.
    volumes: Vec<Arc<Volume>>,
    /// Never held during I/O.
    identity: Mutex<Identity>,
    joining: Mutex<()>,
    pools: RwLock<BTreeMap<String, Arc<Pool>>>,
}

impl Store {
    /// Locks and loads the folders, setting up any that is new.
    pub fn open(disk: &Arc<dyn Disk>, settings: StoreSettings) -> anyhow::Result<Self> {
        let (mut volumes, mut pools_by_volume, mut complaints) =
            (Vec::new(), Vec::new(), Vec::new());
        for root in &settings.folders {
            let open = || -> io::Result<_> {
                let volume = Volume::open(disk, root, settings.reserved_bytes, &volumes)?;
                Ok((volume, disk.list(&root.join(POOLS_FOLDER))?))
            };
            match open().or_else(|_| open()) {
                Ok((volume, names)) => {
                    volumes.push(Arc::new(volume));
                    let pool_ids = names.into_iter().filter(|name| is_folder_name(name));
                    pools_by_volume.push((root, pool_ids.collect::<BTreeSet<_>>()));
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock || is_shortage(&error) => {
                    return Err(error.into());
                }
                Err(cause) => {
                    tracing::error!(volume = ?root, %cause, "a volume has failed");
                    complaints.push(format!("cannot use {}: {cause}", root.display()));
                }
            }
        }
        if let Err(error) = check_tolerance(&settings, volumes.len()) {
            bail!("{error} ({})", complaints.join("; "));
        }
        let pool_ids = common_pools(&pools_by_volume)?;

        let identity = Mutex::new(Identity::establish(&volumes, &complaints)?);
        let store =
            Self { settings, volumes, identity, joining: Mutex::new(()), pools: RwLock::default() };
        store.drop_failed()?;
        for id in pool_ids {
            store.open_pool(&id)?;
        }
        Ok(store)
    }

    /// Does not block.
    pub fn identity(&self) -> Identity {
        self.identity.lock().clone()
    }

    /// The pool that a NameNode serves. The first cluster to ask keeps the node for good.
    pub fn join(&self, cluster_id: &str, pool_id: &str) -> anyhow::Result<Arc<Pool>> {
        ensure!(!cluster_id.is_empty(), "the NameNode has no cluster id");
        ensure!(is_folder_name(pool_id), "{pool_id:?} cannot be the name of a block pool");
        let _one_at_a_time = self.joining.lock();
        let mut identity = self.identity();
        if identity.cluster_id.is_empty() {
            // A node that has lost its identity knows its cluster by the pool.
            let held: Vec<_> = self.pools.read().keys().cloned().collect();
            ensure!(
                held.is_empty() || held.iter().any(|id| id == pool_id),
                "this DataNode holds the block pool {}, and the NameNode serves {pool_id}",
                held.join(" and "),
            );
            identity.cluster_id = cluster_id.to_owned();
            identity.store(&self.volumes)?;
            *self.identity.lock() = identity.clone();
        }
        ensure!(
            identity.cluster_id == cluster_id,
            "this DataNode's volumes belong to the cluster {}, and the NameNode to {cluster_id}",
            identity.cluster_id,
        );
        self.pool(pool_id).or_else(|_| self.open_pool(pool_id))
    }

    fn open_pool(&self, id: &str) -> anyhow::Result<Arc<Pool>> {
        let pool = Pool::open(&self.volumes, id);
        let pool = Arc::new(pool.with_context(|| format!("cannot load the block pool {id}"))?);
        self.pools.write().insert(id.to_owned(), pool.clone());
        self.drop_failed()?;
        Ok(pool)
    }

    /// Does not block.
    pub fn pool(&self, id: &str) -> Result<Arc<Pool>> {
        self.pools.read().get(id).cloned().ok_or_else(|| Error::UnknownPool(id.to_owned()))
    }

    /// Does not block.
    pub fn pools(&self) -> Vec<Arc<Pool>> {
        self.pools.read().values().cloned().collect()
    }

    pub fn volumes(&self) -> &[Arc<Volume>] {
        &self.volumes
    }

    /// Announces the replicas of failed volumes as absent, and fails if the node must stop.
    pub fn drop_failed(&self) -> anyhow::Result<()> {
        for pool in self.pools() {
            for volume in self.volumes.iter().filter(|volume| !volume.works()) {
                pool.index.lock().lose_volume(volume.id);
            }
        }
        check_tolerance(&self.settings, self.working_volumes().count())
    }

    /// As last measured. Does not block.
    pub fn usage(&self) -> Usage {
        let file_systems: BTreeMap<_, _> = self
            .working_volumes()
            .map(|volume| (volume.file_system.id, &volume.file_system))
            .collect();
        let total = file_systems
            .values()
            .map(|shared| shared.capacity_bytes())
            .fold(0, u64::saturating_add);
        let room =
            file_systems.values().map(|shared| shared.room_bytes()).fold(0, u64::saturating_add);
        let (used_bytes, replicas) = self.contents();
        let capacity_bytes = self.settings.capacity_bytes.unwrap_or(total);
        Usage {
            capacity_bytes,
            used_bytes,
            remaining_bytes: capacity_bytes.saturating_sub(used_bytes).min(room),
            replicas,
            failed_volumes: self.settings.folders.len() - self.working_volumes().count(),
        }
    }

    /// Each working volume's folder, the bytes that replicas take there, and the room that is left.
    pub fn volume_spaces(&self) -> impl Iterator<Item = (&Path, u64, u64)> {
        let (pools, remaining_bytes) = (self.pools(), self.usage().remaining_bytes);
        self.working_volumes().map(move |volume| {
            let used = pools.iter().map(|pool| pool.index.lock().used_bytes_on(volume.id)).sum();
            (&*volume.root, used, volume.file_system.room_bytes().min(remaining_bytes))
        })
    }

    /// Fails once the configured capacity is used up. Writes under way may finish beyond it.
    pub fn check_capacity(&self) -> Result<()> {
        match self.settings.capacity_bytes {
            Some(capacity) if self.contents().0 >= capacity => Err(Error::Full(capacity)),
            _ => Ok(()),
        }
    }

    fn working_volumes(&self) -> impl Iterator<Item = &Arc<Volume>> {
        self.volumes.iter().filter(|volume| volume.works())
    }

    /// The bytes used and the number of replicas.
    fn contents(&self) -> (u64, usize) {
        self.pools.read().values().fold((0, 0), |(bytes, replicas), pool| {
            let index = pool.index.lock();
            (bytes + index.used_bytes(), replicas + index.replica_count())
        })
    }
}

/// Every pool's name. It tells a volume of another cluster even if that has lost its identity.
fn common_pools(volumes: &[(&PathBuf, BTreeSet<String>)]) -> anyhow::Result<BTreeSet<String>> {
    let mut in_use = volumes.iter().filter(|(_, pool_ids)| !pool_ids.is_empty());
    let Some((first, first_ids)) = in_use.next() else { return Ok(BTreeSet::new()) };
    let mut all = first_ids.clone();
    for (other, pool_ids) in in_use {
        ensure!(
            !pool_ids.is_disjoint(first_ids),
            "{} and {} belong to different clusters: remove one of them from dfs.datanode.data.dir",
            first.display(),
            other.display(),
        );
        all.extend(pool_ids.iter().cloned());
    }
    Ok(all)
}

fn check_tolerance(settings: &StoreSettings, working: usize) -> anyhow::Result<()> {
    ensure!(working > 0, "no volume in dfs.datanode.data.dir works");
    let (all, tolerated) = (settings.folders.len(), settings.tolerated_failures);
    let failed = all - working;
    match tolerated.filter(|&tolerated| failed > tolerated) {
        Some(tolerated) => bail!(
            "{failed} of {all} volumes failed, and dfs.datanode.failed.volumes.tolerated is {tolerated}"
        ),
        None => Ok(()),
    }
}

fn is_folder_name(id: &str) -> bool {
    (1..=MAX_POOL_ID_BYTES).contains(&id.len())
        && !id.starts_with('.')
        && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}
