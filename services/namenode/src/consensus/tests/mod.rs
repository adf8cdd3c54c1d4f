//! Real voters on disks in memory. Each has a runtime of its own, so that it can be killed, and
//! they talk over loopback.

mod decisions;
mod group;
mod log;
mod lone;
pub mod samples;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use howdah_config::Configuration;
use howdah_host::net::Listener;
use howdah_host::{Disk, MemoryDisk};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::SetOnce;

use super::folder::Folder;
use super::{Consensus, NotLeading, Standing};
use crate::codec::encode;
use crate::settings::Settings;

const FOLDER: &str = "/voter";
const STORE: &str = "/voter/namespace.redb";
/// Only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(90);

fn settings(voters: &str, seat: usize, retained_log: &str) -> Settings {
    let mut conf = Configuration::default();
    let first_host = voters.split(':').next().unwrap();
    for (key, value) in [
        ("dfs.namenode.name.dir", FOLDER),
        ("howdah.bind.host", first_host),
        ("howdah.namenode.voters", voters),
        ("howdah.namenode.index", &seat.to_string()),
        ("howdah.namenode.retained-log", retained_log),
        ("howdah.namenode.reserve", "512k"),
        ("howdah.namenode.verify-interval", "1s"),
    ] {
        conf.set(key, value);
    }
    Settings::offline(&conf).unwrap()
}

/// A lone voter's.
fn folder(disk: &MemoryDisk, retained_log: &str) -> Folder {
    disk.create_dir_all(Path::new(FOLDER)).unwrap();
    Folder::new(Arc::new(disk.clone()), &settings("127.0.0.1:1", 0, retained_log)).unwrap()
}

#[track_caller]
fn wait_for<T>(what: &str, mut find: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = find() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[track_caller]
fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

struct Process {
    runtime: Runtime,
    consensus: Arc<SetOnce<Arc<Consensus>>>,
    failure: Arc<SetOnce<String>>,
}

/// What the daemon does with a voter, without the namespace.
async fn run_voter(
    disk: MemoryDisk,
    settings: Settings,
    opened: &SetOnce<Arc<Consensus>>,
) -> anyhow::Result<()> {
    disk.create_dir_all(&settings.folder)?;
    let consensus = Arc::new(Consensus::open(Arc::new(disk), &settings).await?);
    opened.set(consensus.clone()).ok();
    let incoming =
        howdah_control::incoming(Listener::bind(settings.control_address)?, &settings.security);
    let server = tonic::transport::Server::builder().add_service(consensus.raft_service());
    tokio::spawn(server.serve_with_incoming(incoming));
    let this = consensus.clone();
    tokio::spawn(async move {
        let mut standing = this.watch_standing();
        while standing.changed().await.is_ok() {
            this.set_active(this.is_leading() && !this.seat().is_witness());
        }
    });
    let failure = consensus.run().await;
    consensus.note_failure().await;
    failure
}

struct Group {
    addresses: String,
    disks: Vec<MemoryDisk>,
    processes: Vec<Option<Process>>,
}

impl Group {
    /// On a loopback address of its own, so that its ports stay free while a voter is down.
    fn stopped(seats: usize) -> Self {
        let [a, b, c] = [(); 3].map(|()| rand::random_range(1..255_u8));
        let address = |seat| format!("127.{a}.{b}.{c}:{}", 19_840 + seat);
        Self {
            addresses: (0..seats).map(address).collect::<Vec<_>>().join(","),
            disks: (0..seats).map(|_| MemoryDisk::new()).collect(),
            processes: (0..seats).map(|_| None).collect(),
        }
    }

    /// With one record in it, `first`.
    fn running(seats: usize) -> Self {
        let mut group = Self::stopped(seats);
        (0..seats).for_each(|seat| group.start(seat));
        group.put("first");
        group.wait_until_whole();
        group
    }

    fn settings(&self, seat: usize) -> Settings {
        settings(&self.addresses, seat, "4k")
    }

    fn disk(&self, seat: usize) -> Arc<dyn Disk> {
        self.disks[seat].create_dir_all(Path::new(FOLDER)).unwrap();
        Arc::new(self.disks[seat].clone())
    }

    fn start(&mut self, seat: usize) {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let process = Process { runtime, consensus: Arc::default(), failure: Arc::default() };
        let (disk, settings) = (self.disks[seat].clone(), self.settings(seat));
        let (opened, failure) = (process.consensus.clone(), process.failure.clone());
        process.runtime.spawn(async move {
            let error = run_voter(disk, settings, &opened).await.unwrap_err();
            failure.set(format!("{error:#}")).ok();
        });
        assert!(self.processes[seat].replace(process).is_none());
    }

    fn cut_power(&mut self, seat: usize) {
        self.disks[seat].stop_after(0);
        self.processes[seat] = None;
        self.disks[seat].power_cut();
    }

    fn lose_volume(&mut self, seat: usize) -> MemoryDisk {
        self.cut_power(seat);
        std::mem::take(&mut self.disks[seat])
    }

    fn process(&self, seat: usize) -> &Process {
        self.processes[seat].as_ref().expect("the voter runs")
    }

    #[track_caller]
    fn voter(&self, seat: usize) -> &Arc<Consensus> {
        let Process { consensus, failure, .. } = self.process(seat);
        wait_for("the voter has opened", || {
            assert_eq!(failure.get(), None, "voter {seat} has stopped");
            consensus.get()
        })
    }

    #[track_caller]
    fn failure(&self, seat: usize) -> String {
        wait_for("the voter stops", || self.process(seat).failure.get().cloned())
    }

    fn on<T>(&self, seat: usize, work: impl AsyncFnOnce(&Consensus) -> T) -> T {
        self.process(seat).runtime.block_on(work(self.voter(seat)))
    }

    #[track_caller]
    fn active(&self) -> usize {
        let is_active = |process: &Process| {
            process.consensus.get().is_some_and(|it| it.is_active() && it.is_leading())
        };
        let find = || self.processes.iter().position(|it| it.as_ref().is_some_and(is_active));
        wait_for("a voter is active", find)
    }

    fn try_put(&self, seat: usize, key: &str) -> Result<(), NotLeading> {
        let change = [(Bytes::from(key.to_owned()), Some(encode(&format!("{key:>1000}"))))];
        self.on(seat, async |voter| voter.commit(&voter.local().view, &change).await.unwrap())
    }

    #[track_caller]
    fn put(&self, key: &str) {
        wait_until("a change is committed", || self.try_put(self.active(), key).is_ok());
    }

    #[track_caller]
    fn has(&self, key: &str) -> bool {
        let read = || self.on(self.active(), async |voter| voter.read().await.ok());
        wait_for("a read is answered", read).view.get::<String>(key.as_bytes()).unwrap().is_some()
    }

    /// Until every voter votes, and has all that the active has.
    #[track_caller]
    fn wait_until_whole(&self) {
        let records = |voter: &Consensus| {
            voter.local().view.all().unwrap().map(Result::unwrap).collect::<Vec<_>>()
        };
        wait_until("all voters are members with the same records", || {
            let active = self.voter(self.active());
            let members = active.members();
            (0..self.disks.len()).map(|seat| self.voter(seat)).all(|voter| {
                members.voter_ids().any(|id| id == voter.identity.voter_id)
                    && members.nodes().count() == self.disks.len()
                    && voter.standing() != Standing::Waiting
                    && records(voter) == records(active)
            })
        });
    }

    fn files(&self, seat: usize, folder: &str) -> Vec<(PathBuf, u64)> {
        let files = self.disks[seat].files().into_iter();
        files.filter(|(path, _)| path.starts_with(Path::new(FOLDER).join(folder))).collect()
    }

    /// Flips a bit in every copy of a record's value that the file holds.
    fn rot(&self, seat: usize, path: &Path, key: &str) {
        let (bytes, text) = (self.disks[seat].read(path).unwrap(), format!("    {key}"));
        let offsets: Vec<_> = memchr::memmem::find_iter(&bytes, &text).collect();
        assert!(!offsets.is_empty(), "{} does not hold {key}", path.display());
        offsets.iter().for_each(|offset| self.disks[seat].flip_bit(path, *offset as u64 * 8));
    }

    fn remove_files(&self, seat: usize) {
        self.files(seat, "").iter().for_each(|(path, _)| self.disks[seat].remove(path).unwrap());
    }

    fn newest_segment(&self, seat: usize) -> PathBuf {
        self.files(seat, "log").pop().unwrap().0
    }
}
