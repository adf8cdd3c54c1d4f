//! One machine: its disks, and the process that is kept running on it.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use howdah_host::{Disk, MemoryDisk};
use howdah_telemetry::Daemon;
use rand::RngExt;
use tokio::runtime::{Builder, Runtime};
use tokio::task::{JoinHandle, yield_now};

use super::MachineId;
use super::process::now;
use super::seam::{NETWORK, RUNNING};
use super::volumes::Volumes;
use crate::report::tally;

const RESTART_DELAY: Duration = Duration::from_secs(1);
const DISK_BYTES: u64 = 1 << 30;

pub type Program = Box<dyn Fn(IpAddr, Arc<dyn Disk>) -> Daemon<anyhow::Result<()>>>;

pub struct Machine {
    id: MachineId,
    program: Program,
    process: Option<Process>,
    pub disks: Vec<MemoryDisk>,
    pub down_until: Duration,
    pub paused_until: Duration,
    pub full_until: Duration,
    /// The power fails as soon as a disk has made the changes that it was allowed.
    pub is_doomed: bool,
}

struct Process {
    runtime: Runtime,
    main: Daemon<anyhow::Result<()>>,
}

impl Machine {
    pub fn new(id: MachineId, disks: usize, program: Program) -> Self {
        Self {
            id,
            program,
            process: None,
            disks: (0..disks).map(|_| MemoryDisk::new()).collect(),
            down_until: Duration::ZERO,
            paused_until: Duration::ZERO,
            full_until: Duration::ZERO,
            is_doomed: false,
        }
    }

    pub fn spawn<T: Send + 'static>(
        &mut self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> JoinHandle<T> {
        self.process().runtime.spawn(work)
    }

    fn process(&mut self) -> &mut Process {
        self.process.get_or_insert_with(|| {
            let ip = NETWORK.with_borrow_mut(|network| {
                let interface = &mut network.interfaces[self.id.0];
                interface.is_powered = true;
                interface.ip
            });
            // With no limit between looks at the timers, a yield returns only once no task can run.
            let runtime =
                Builder::new_current_thread().enable_time().event_interval(u32::MAX).build();
            let runtime = runtime.expect("a runtime without I/O needs nothing of the system");
            let main = (self.program)(ip, Arc::new(Volumes(self.disks.clone())));
            Process { runtime, main }
        })
    }

    /// Lets the process run until it waits, after starting it if that is due.
    pub fn run(&mut self) {
        if self.full_until <= now() {
            self.disks.iter().for_each(|disk| disk.set_capacity(DISK_BYTES));
            self.full_until = Duration::MAX;
        }
        if now() < self.down_until.max(self.paused_until) {
            return;
        }
        RUNNING.set(Some(self.id));
        let Process { runtime, main } = self.process();
        // The first yield fires the timers that are due, and the second runs what they woke.
        let until_idle = async {
            yield_now().await;
            yield_now().await;
        };
        let exit = runtime.block_on(async {
            tokio::select! {
                biased;
                exit = main => Some(exit),
                () = until_idle => None,
            }
        });
        if self.is_doomed && self.disks.iter().any(MemoryDisk::has_stopped) {
            tracing::warn!("the power fails in the middle of a change");
            self.cut_power(RESTART_DELAY);
        } else if let Some(exit) = exit {
            tracing::warn!(exit = ?exit.map_err(|error| format!("{error:#}")), "exited");
            tally("daemons that exited and were restarted");
            self.kill(RESTART_DELAY);
        }
        RUNNING.set(None);
    }

    pub fn kill(&mut self, downtime: Duration) {
        self.end_process(downtime, false);
        self.disks.iter().for_each(MemoryDisk::restart);
    }

    /// None, some or most of the unsynced sectors and names turn out to have reached the disks.
    pub fn cut_power(&mut self, downtime: Duration) {
        self.end_process(downtime, true);
        NETWORK.with_borrow_mut(|network| network.interfaces[self.id.0].is_powered = false);
        let mut random = rand::rng();
        let survival = [0.0, 0.5, 0.9][random.random_range(0..3)];
        self.disks.iter().for_each(|disk| disk.torn_power_cut(|| random.random_bool(survival)));
    }

    /// Puts empty disks in the place of those from `first` on. The power must be off.
    pub fn replace_disks(&mut self, first: usize) {
        self.disks[first..].fill_with(MemoryDisk::new);
        self.full_until = Duration::ZERO;
    }

    fn end_process(&mut self, downtime: Duration, silently: bool) {
        // First, so that destructors reach neither the disks nor the network.
        self.disks.iter().for_each(|disk| disk.stop_after(0));
        NETWORK.with_borrow_mut(|network| network.release(self.id, silently));
        let caller = RUNNING.replace(Some(self.id));
        if let Some(Process { runtime, main }) = self.process.take() {
            runtime.block_on(async { drop(main) });
        }
        RUNNING.set(caller);
        (self.down_until, self.paused_until) = (now() + downtime, Duration::ZERO);
        self.is_doomed = false;
    }
}
