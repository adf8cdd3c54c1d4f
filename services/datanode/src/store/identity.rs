//! Which node and which cluster a set of volumes belongs to.

use std::io;
use std::sync::Arc;

use anyhow::{bail, ensure};
use howdah_host::SealedFormat;
use serde::{Deserialize, Serialize};

use super::mirror::{Mirror, copies};
use super::volume::Volume;

const FORMAT: SealedFormat = SealedFormat { magic: *b"HWDHDNID", version: 1 };
const FILE: &str = "identity";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub uuid: String,
    /// Empty until the node has joined a cluster.
    pub cluster_id: String,
}

impl Identity {
    /// The identity that the volumes agree on, which is then given to those that lack it.
    ///
    /// Where no copy is intact the node takes a new one. That loses nothing: a replica is the same
    /// whichever node holds it, and its pool's name says which cluster it belongs to. But it does
    /// not while a volume is `unusable`, since that one could return with the old identity.
    pub(super) fn establish(volumes: &[Arc<Volume>], unusable: &[String]) -> anyhow::Result<Self> {
        let mut found = Vec::new();
        for volume in volumes {
            let intact: Vec<Self> = mirror_on(volume).load(FORMAT)?;
            found.push((volume, intact));
        }
        let claims =
            found.iter().flat_map(|(volume, intact)| intact.iter().map(move |copy| (volume, copy)));
        // A crash while joining leaves the cluster out of some copies.
        let identity = match claims.clone().min_by_key(|(_, copy)| copy.cluster_id.is_empty()) {
            Some((witness, identity)) => {
                for (volume, copy) in claims {
                    copy.require_part_of(identity, volume, witness)?;
                }
                identity.clone()
            }
            None if !unusable.is_empty() => bail!(
                "no working volume has this node's identity, and one that has failed may ({}): \
                 mend it, or remove it from dfs.datanode.data.dir",
                unusable.join("; ")
            ),
            None => Self { uuid: uuid::Uuid::new_v4().to_string(), cluster_id: String::new() },
        };

        for (volume, intact) in found {
            let current = intact.iter().filter(|&copy| *copy == identity).count();
            if current == copies(&volume.root).len() {
                continue;
            }
            tracing::info!(volume = ?volume.root, "giving a volume this node's identity");
            let store = || mirror_on(volume).store(FORMAT, &identity);
            if let Err(error) = store().or_else(|_| store())
                && intact.is_empty()
            {
                volume.fail(&error);
            }
        }
        Ok(identity)
    }

    pub(super) fn store(&self, volumes: &[Arc<Volume>]) -> io::Result<()> {
        Mirror::new(volumes, FILE).store(FORMAT, self)
    }

    fn require_part_of(&self, node: &Self, here: &Volume, there: &Volume) -> anyhow::Result<()> {
        let (here, there) = (here.root.display(), there.root.display());
        const ADVICE: &str = "remove one of them from dfs.datanode.data.dir";
        ensure!(
            self.cluster_id.is_empty() || self.cluster_id == node.cluster_id,
            "{here} belongs to the cluster {}, and {there} to {}: {ADVICE}",
            self.cluster_id,
            node.cluster_id,
        );
        ensure!(
            self.uuid == node.uuid,
            "{here} belongs to the DataNode {}, and {there} to {}: {ADVICE}",
            self.uuid,
            node.uuid,
        );
        Ok(())
    }
}

/// A folder that was removed, emptied or unmounted has no identity file.
pub(super) fn check_presence(volume: &Volume) -> io::Result<()> {
    let [first, spare] = copies(&volume.root.join(FILE));
    volume.disk.open(&spare).or_else(|_| volume.disk.open(&first)).map(drop)
}

fn mirror_on(volume: &Arc<Volume>) -> Mirror {
    Mirror::new(std::slice::from_ref(volume), FILE)
}
