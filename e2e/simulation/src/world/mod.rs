//! Machines that take turns on one thread, in simulated time.
//!
//! Each has a tokio runtime of its own, so a crash drops the runtime and a pause merely stops running it.

mod machine;
mod network;
mod process;
mod seam;
mod volumes;

use std::ops::{Index, IndexMut};
use std::time::Duration;

use tokio::sync::oneshot;

pub use self::machine::{Machine, Program};
pub use self::network::{Link, Network};
pub use self::process::now;
use self::seam::{NETWORK, RUNNING, Seam};

/// Timers fire up to this late.
const TICK: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MachineId(pub usize);

/// From now on the process's time, randomness and network follow from `seed`.
pub fn take_over_process(seed: u64) {
    process::take_over(seed);
    howdah_host::simulator::install(&Seam);
}

pub fn network<T>(change: impl FnOnce(&mut Network) -> T) -> T {
    NETWORK.with_borrow_mut(change)
}

pub fn name(machine: MachineId) -> String {
    network(|network| network.interfaces[machine.0].name.clone())
}

pub fn running_name() -> String {
    RUNNING.get().map(name).unwrap_or_default()
}

pub fn fingerprint() -> u64 {
    network(|network| network.fingerprint())
}

#[derive(Default)]
pub struct World {
    machines: Vec<Machine>,
}

impl World {
    /// A machine that runs `program`, and starts it again whenever it ends.
    pub fn add(&mut self, name: &str, disks: usize, program: Program) -> MachineId {
        let id = network(|network| network.attach(name));
        self.machines.push(Machine::new(id, disks, program));
        id
    }

    /// A machine that runs only what is spawned on it.
    pub fn add_idle(&mut self, name: &str) -> MachineId {
        self.add(name, 0, Box::new(|_, _| Box::pin(std::future::pending())))
    }

    pub fn run_for(&mut self, time: Duration) {
        let end = now() + time;
        while now() < end {
            let tick = end.min(now() + TICK);
            while let Some(machine) = network(|network| network.happen(tick)) {
                self[machine].run();
            }
            process::advance_to(tick);
            self.machines.iter_mut().for_each(Machine::run);
        }
    }

    /// Runs the world until `machine` has done `work`. `None` if that takes longer than `limit`.
    pub fn finish<T: Send + 'static>(
        &mut self,
        machine: MachineId,
        limit: Duration,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Option<T> {
        let (done, mut outcome) = oneshot::channel();
        self[machine].spawn(async move { done.send(tokio::time::timeout(limit, work).await).ok() });
        loop {
            self.run_for(TICK);
            if let Ok(outcome) = outcome.try_recv() {
                return outcome.ok();
            }
        }
    }

    /// Ends every fault that passes by itself. Lost and damaged data stays so.
    pub fn heal(&mut self) {
        network(|network| {
            network.links.clear();
            network.interfaces.iter_mut().for_each(|it| it.unresolvable_until = Duration::ZERO);
        });
        for machine in &mut self.machines {
            if machine.is_doomed {
                machine.cut_power(Duration::ZERO);
            }
            machine.down_until = Duration::ZERO;
            machine.paused_until = Duration::ZERO;
            machine.full_until = Duration::ZERO;
        }
    }
}

impl Index<MachineId> for World {
    type Output = Machine;

    fn index(&self, id: MachineId) -> &Machine {
        &self.machines[id.0]
    }
}

impl IndexMut<MachineId> for World {
    fn index_mut(&mut self, id: MachineId) -> &mut Machine {
        &mut self.machines[id.0]
    }
}
