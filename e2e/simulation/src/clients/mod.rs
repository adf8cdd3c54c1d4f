//! The work that goes on during the faults, and the model that judges it.
//!
//! Each directory and each file has one writer, so the model needs no search for an order: it
//! knows every state that a reader may see.

pub mod files;
pub mod names;
pub mod snapshots;

use std::sync::Arc;
use std::time::Duration;

use howdah_hdfs_client::Path;
use parking_lot::Mutex;
use rand::RngExt;
use tokio::task::JoinHandle;

use crate::cluster::{Cluster, client_of};
use crate::world::{MachineId, World};

/// Without these, a run would have checked nothing.
pub const SUCCESSES: [&str; 8] = [
    names::CHANGES,
    names::LISTINGS,
    files::CLOSES,
    files::SYNCS,
    files::TRUNCATIONS,
    files::RECOVERIES,
    files::READS,
    snapshots::CHECKS,
];
const WRITERS: usize = 2;

#[derive(Default)]
pub struct Model {
    pub directories: Vec<names::Directory>,
    pub holdings: files::Holdings,
    /// From then on a namespace change may be refused.
    pub metadata_disk_was_full: bool,
    /// One, in a run that destroys no DataNode's data, and else two.
    pub least_replication: u16,
    /// Clients begin nothing new.
    pub is_closing: bool,
}

pub type SharedModel = Arc<Mutex<Model>>;

pub struct Clients {
    pub machines: Vec<MachineId>,
    writers: Vec<JoinHandle<()>>,
}

impl Clients {
    pub fn start(world: &mut World, cluster: &Cluster, model: &SharedModel) -> Self {
        let (mut machines, mut writers) = (Vec::new(), Vec::new());
        for number in 0..WRITERS {
            let machine = world.add_idle(&format!("client{number}"));
            writers.push(world[machine].spawn(names::change(cluster.client(), model.clone())));
            writers.push(world[machine].spawn(files::work(
                cluster.client(),
                model.clone(),
                number,
            )));
            machines.push(machine);
        }
        // Each keeps to one NameNode, so it goes on asking a deposed one that others have left.
        for seat in cluster.namenode_seats() {
            let machine = world.add_idle(&format!("reader{seat}"));
            world[machine].spawn(names::watch(client_of(seat..=seat), model.clone()));
            machines.push(machine);
        }
        Self { machines, writers }
    }

    pub fn have_finished(&self) -> bool {
        self.writers.iter().all(JoinHandle::is_finished)
    }
}

pub fn path(text: &str) -> Path {
    Path::new(text).expect("the path is valid")
}

/// Rests for a random time. False once the clients are to stop.
async fn rest(model: &SharedModel, longest: Duration) -> bool {
    let time = rand::rng().random_range(Duration::ZERO..longest);
    tokio::time::sleep(time).await;
    !model.lock().is_closing
}
