//! The machine's processes as `/proc` shows them.

use std::collections::HashMap;
use std::convert::Infallible;
use std::fs;
use std::sync::Arc;
use std::time::Duration;

use howdah_yarn_wire::{ContainerId, environment};
use rustix::param::clock_ticks_per_second;
use rustix::process::Pid;
use rustix::time::{ClockId, clock_gettime};
use tokio::sync::watch;

use crate::blocking;
use crate::process::Process;

const CENSUS_INTERVAL: Duration = Duration::from_millis(500);

fn ticks_since_boot() -> u64 {
    let uptime = Duration::try_from(clock_gettime(ClockId::Boottime)).unwrap_or_default();
    uptime.as_millis() as u64 * clock_ticks_per_second() / 1000
}

/// All processes at about one moment, by parent.
#[derive(Default)]
pub struct ProcessTable(HashMap<i32, Vec<Process>>);

impl ProcessTable {
    pub fn read() -> Self {
        let mut table = Self::default();
        for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
            if entry.file_name().as_encoded_bytes().iter().all(u8::is_ascii_digit)
                && let Ok(stat) = fs::read(entry.path().join("stat"))
                && let Some(process) = Process::parse(&String::from_utf8_lossy(&stat))
            {
                table.0.entry(process.parent).or_default().push(process);
            }
        }
        table
    }

    pub fn descendants(&self, root: Pid) -> Vec<Process> {
        let (mut found, mut parents) = (Vec::new(), vec![root]);
        while let Some(parent) = parents.pop() {
            // Reused ids can close a loop in a table that is not read at one instant.
            for child in self
                .0
                .get(&parent.as_raw_pid())
                .into_iter()
                .flatten()
                .filter(|child| child.pid != root)
            {
                parents.push(child.pid);
                found.push(*child);
            }
        }
        found
    }

    /// What is left of a container whose keeper was killed: those in its session, and those that
    /// left it but still carry the container's id.
    pub fn orphans(&self, keeper: Pid, container: ContainerId) -> Vec<Process> {
        let mark = format!("{}={container}", environment::CONTAINER_ID);
        let living = self.0.values().flatten().filter(|process| !process.is_dead);
        let is_orphan = |process: &&Process| {
            process.session == keeper.as_raw_pid() || process.has_variable(&mark)
        };
        living.filter(is_orphan).copied().collect()
    }
}

/// One reading of the process table, shared by all containers, for as long as there are any.
#[derive(Default)]
pub struct Census(watch::Sender<Arc<ProcessTable>>);

impl Census {
    pub async fn keep_taking(&self) -> Infallible {
        loop {
            tokio::time::sleep(CENSUS_INTERVAL).await;
            if self.0.receiver_count() > 0 {
                self.0.send_replace(Arc::new(blocking(ProcessTable::read).await));
            }
        }
    }

    /// Waits until the descendants of `root` use more than `limit_bytes`, and gives their use.
    pub async fn memory_over(&self, root: Pid, limit_bytes: u64) -> u64 {
        let mut tables = self.0.subscribe();
        loop {
            tables.changed().await.expect("the sender is borrowed");
            let mut family = tables.borrow_and_update().descendants(root);
            let now_ticks = ticks_since_boot();
            family.retain(|process| !process.may_be_borrowing(now_ticks));
            // The exact figure walks page tables, so it is read only when the bound calls for it.
            if family.iter().map(Process::resident_bytes).sum::<u64>() > limit_bytes {
                let used = blocking(move || family.iter().map(Process::charged_bytes).sum()).await;
                if used > limit_bytes {
                    return used;
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn this_process_descends_from_its_parent_and_uses_memory() {
        let family = ProcessTable::read().descendants(rustix::process::getppid().unwrap());
        let me = family.iter().find(|process| process.pid == rustix::process::getpid()).unwrap();
        assert!(me.charged_bytes() > 0);
        assert!(me.started_ticks <= ticks_since_boot() + 1);
    }
}
