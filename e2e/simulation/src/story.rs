//! One seed: a first start, work under faults, healing, and the demand for full recovery.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use howdah_hdfs_client::CreateOptions;
use howdah_host::MemoryDisk;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use tokio::sync::Mutex;

use crate::audit;
use crate::clients::{Clients, Model, SharedModel, files, path};
use crate::cluster::{Cluster, RACKS};
use crate::faults::Nemesis;
use crate::report::{fail, tally};
use crate::world::{MachineId, World, now};

const SPOILED_START: &str = "first starts with crashes";
const BLACKOUT: &str = "power cuts of the whole cluster";
const LOST_RACK: &str = "racks lost for good";
const OLD_METADATA: &str = "starts on older or wiped metadata";
pub const EPISODES: [&str; 4] = [SPOILED_START, BLACKOUT, LOST_RACK, OLD_METADATA];

const STORM: Duration = Duration::from_secs(12);
const SECOND: Duration = Duration::from_secs(1);
/// How long a healed cluster may take to recover.
const RECOVERY_LIMIT: Duration = Duration::from_secs(180);

struct Story {
    world: World,
    random: StdRng,
    cluster: Cluster,
    console: MachineId,
    model: SharedModel,
    /// The model's files, once their writers have stopped.
    holdings: Arc<Mutex<files::Holdings>>,
}

pub fn tell(seed: u64) {
    let (mut world, mut random) = (World::default(), StdRng::seed_from_u64(seed));
    // Either any DataNode suffers passing faults, or one rack suffers every kind. Then the other two
    // must not be given up for dead, or writes would be acknowledged on the doomed rack alone.
    let doomed_rack = random.random::<bool>().then(|| random.random_range(0..RACKS));
    let dead_after = if doomed_rack.is_some() { STORM + 3 * SECOND } else { 5 * SECOND };
    let cluster = Cluster::build(&mut world, &mut random, dead_after);
    let doomed_rack = doomed_rack.map(|rack| cluster.rack(rack));
    let console = world.add_idle("console");
    let epilogue = random.random_range(0..10);
    let least_replication = if doomed_rack.is_some() || epilogue < 2 { 2 } else { 1 };
    let model = SharedModel::new(Model { least_replication, ..Model::default() }.into());
    let mut story = Story { world, random, cluster, console, model, holdings: Arc::default() };

    story.first_start();
    let early_metadata = story.copy_metadata();
    let clients = Clients::start(&mut story.world, &story.cluster, &story.model);
    story.world.run_for(2 * SECOND);
    let later_metadata = story.copy_metadata();
    story.storm(&clients, doomed_rack);
    story.recover();

    match epilogue {
        0..2 => story.lose_a_rack_at_rest(),
        2 => story.start_on(early_metadata),
        3 => story.start_on(later_metadata),
        4 => story.start_on(story.cluster.voters.iter().map(|_| MemoryDisk::new()).collect()),
        _ => {}
    }
}

impl Story {
    fn episode(&mut self, name: &'static str) {
        tracing::warn!("now one of the {name}");
        tally(name);
    }

    fn nemesis(&mut self) -> Nemesis<'_> {
        Nemesis {
            world: &mut self.world,
            random: &mut self.random,
            cluster: &self.cluster,
            model: self.model.clone(),
            console: self.console,
            clients: Vec::new(),
            exposed: self.cluster.datanodes.clone(),
            expendable: Vec::new(),
            has_retired: false,
        }
    }

    fn first_start(&mut self) {
        if self.random.random_ratio(1, 4) {
            self.episode(SPOILED_START);
            self.nemesis().spoil_first_start();
            self.world.heal();
        }
        let cluster = self.cluster.clone();
        self.demand("the first start", SECOND / 2, move || {
            let cluster = cluster.clone();
            async move { audit::daemons_serve(&cluster).await.map(drop) }
        });
    }

    fn storm(&mut self, clients: &Clients, rack: Option<Vec<MachineId>>) {
        let voters = &self.cluster.voters;
        let voter = voters.choose(&mut self.random).copied().filter(|_| voters.len() > 1);

        let mut nemesis = self.nemesis();
        nemesis.clients.clone_from(&clients.machines);
        nemesis.expendable = rack.iter().flatten().copied().chain(voter).collect();
        nemesis.exposed = rack.clone().unwrap_or(nemesis.exposed);
        nemesis.rage(STORM);
        self.model.lock().is_closing = true;

        if self.random.random() {
            self.episode(BLACKOUT);
            self.cut_power(&self.cluster.daemons());
        }
        if let Some(rack) = rack.filter(|_| self.random.random()) {
            self.lose(&rack);
        }
        self.world.run_for(SECOND / 2);
        self.world.heal();
        let deadline = now() + RECOVERY_LIMIT;
        while !clients.have_finished() {
            self.world.run_for(SECOND / 10);
            if now() > deadline {
                fail("no recovery: a client's call never returned");
            }
        }
        self.holdings = Arc::new(Mutex::new(std::mem::take(&mut self.model.lock().holdings)));
    }

    fn recover(&mut self) {
        let (cluster, model, holdings) =
            (self.cluster.clone(), self.model.clone(), self.holdings.clone());
        self.demand("recovery", SECOND, move || {
            let (cluster, model, holdings) = (cluster.clone(), model.clone(), holdings.clone());
            async move { audit::all_is_whole(&cluster, &model, &mut *holdings.lock().await).await }
        });
    }

    fn lose_a_rack_at_rest(&mut self) {
        let rack = self.cluster.rack(self.random.random_range(0..RACKS));
        self.lose(&rack);
        self.recover();
    }

    /// The machines come back with empty disks, as new nodes.
    fn lose(&mut self, rack: &[MachineId]) {
        self.episode(LOST_RACK);
        self.cut_power(rack);
        rack.iter().for_each(|machine| self.world[*machine].replace_disks(0));
    }

    fn cut_power(&mut self, machines: &[MachineId]) {
        machines.iter().for_each(|machine| self.world[*machine].cut_power(SECOND / 2));
    }

    /// The voters start on the wrong disks, and a client does its best to free every block. No
    /// replica may go, and with the right disks back all must be as it was.
    fn start_on(&mut self, old_metadata: Vec<MemoryDisk>) {
        self.episode(OLD_METADATA);
        // Lets the last deletions end, and the DataNodes hear of the latest changes.
        self.world.run_for(5 * SECOND);
        let replicas = self.replica_files();
        let right_metadata = self.swap_metadata(old_metadata);
        let fs = self.cluster.client();
        self.world.finish(self.console, 20 * SECOND, async move {
            for round in 0..300 {
                drop(fs.mkdirs(&path(&format!("/lost/{round}"))).await);
            }
            drop(fs.write(&path("/lost/file"), "bytes", &CreateOptions::default()).await);
            drop(fs.delete(&path(files::ROOT), true).await);
        });
        self.world.run_for(5 * SECOND);
        if let Some((machine, file)) = replicas.difference(&self.replica_files()).next() {
            let machine = crate::world::name(*machine);
            fail(format!("old metadata made {machine} delete {}", file.display()));
        }
        self.swap_metadata(right_metadata);
        self.recover();
    }

    fn copy_metadata(&self) -> Vec<MemoryDisk> {
        self.cluster.voters.iter().map(|voter| self.world[*voter].disks[0].duplicate()).collect()
    }

    fn swap_metadata(&mut self, mut disks: Vec<MemoryDisk>) -> Vec<MemoryDisk> {
        for (voter, disk) in self.cluster.voters.iter().zip(&mut disks) {
            self.world[*voter].kill(Duration::ZERO);
            std::mem::swap(&mut self.world[*voter].disks[0], disk);
        }
        disks
    }

    fn replica_files(&self) -> BTreeSet<(MachineId, PathBuf)> {
        let mut replicas = BTreeSet::new();
        for machine in &self.cluster.datanodes {
            let files = self.world[*machine].disks.iter().flat_map(MemoryDisk::files);
            let is_finalized = |path: &PathBuf| {
                let name = path.file_name().unwrap_or_default().as_encoded_bytes();
                name.iter().all(|byte| byte.is_ascii_digit() || *byte == b'_')
            };
            replicas
                .extend(files.map(|(path, _)| path).filter(is_finalized).map(|it| (*machine, it)));
        }
        replicas
    }

    /// Runs the world until a check succeeds.
    fn demand<F>(&mut self, what: &str, interval: Duration, check: impl Fn() -> F)
    where
        F: Future<Output = anyhow::Result<()>> + Send + 'static,
    {
        let deadline = now() + RECOVERY_LIMIT;
        loop {
            self.world.run_for(interval);
            let complaint = match self.world.finish(self.console, 30 * SECOND, check()) {
                Some(Ok(())) => return,
                Some(Err(complaint)) => format!("{complaint:#}"),
                None => "the check got no answer".to_owned(),
            };
            tracing::info!(complaint, "{what} is not complete");
            if now() > deadline {
                fail(format!("{what} did not end: {complaint}"));
            }
        }
    }
}
