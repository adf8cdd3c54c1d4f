//! The machine's processes as `/proc` shows them.

use std::collections::HashMap;
use std::convert::Infallible;
use std::fs;
use std::sync::Arc;
use std::time::Duration;

use howdah_yarn_wire::{ContainerId, environment};
use rustix::param::clock_ticks_per_second;
use rustix::process::{Pid, Signal, kill_process};
use rustix::time::{ClockId, clock_gettime};
use tokio::sync::watch;

use crate::blocking;

const CENSUS_INTERVAL: Duration = Duration::from_millis(500);
/// The kernel's `PF_FORKNOEXEC`.
const NOT_YET_EXECUTED: u64 = 0x40;
/// Longer than even a starved machine takes from a `vfork` to its `exec`.
const SPAWN_SECONDS: u64 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Process {
    pid: Pid,
    parent: i32,
    session: i32,
    is_dead: bool,
    flags: u64,
    /// Since the machine started.
    started_ticks: u64,
    /// Counts shared pages and mapped files too, so it is an upper bound.
    resident_pages: u64,
}

impl Process {
    /// Reads a line of `/proc/PID/stat`. The name in parentheses may hold anything.
    fn parse(stat: &str) -> Option<Self> {
        let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
        Some(Self {
            pid: Pid::from_raw(stat.split_once(' ')?.0.parse().ok()?)?,
            parent: fields.get(1)?.parse().ok()?,
            session: fields.get(3)?.parse().ok()?,
            is_dead: *fields.first()? == "Z",
            flags: fields.get(6)?.parse().ok()?,
            started_ticks: fields.get(19)?.parse().ok()?,
            resident_pages: fields.get(21)?.parse().ok()?,
        })
    }

    pub fn kill(&self) {
        // It may have ended since it was listed.
        let _ = kill_process(self.pid, Signal::KILL);
    }

    /// A JVM starts a program by `vfork`. Until its `exec` the child shows all the JVM's memory as its own.
    fn may_be_borrowing(&self, now_ticks: u64) -> bool {
        let age_ticks = now_ticks.saturating_sub(self.started_ticks);
        self.flags & NOT_YET_EXECUTED != 0 && age_ticks < SPAWN_SECONDS * clock_ticks_per_second()
    }

    fn has_variable(&self, assignment: &str) -> bool {
        let environment = fs::read(format!("/proc/{}/environ", self.pid.as_raw_pid()));
        environment.is_ok_and(|all| {
            all.split(|&byte| byte == 0).any(|found| found == assignment.as_bytes())
        })
    }

    fn resident_bytes(&self) -> u64 {
        self.resident_pages * rustix::param::page_size() as u64
    }

    /// Its share of the memory that the kernel cannot simply drop. Pages shared after a fork count once.
    fn charged_bytes(&self) -> u64 {
        let total = |file: &str, fields: [&str; 2]| {
            let text = fs::read(format!("/proc/{}/{file}", self.pid.as_raw_pid())).ok()?;
            fields
                .iter()
                .map(|field| number_after(&String::from_utf8_lossy(&text), field))
                .sum::<Option<u64>>()
        };
        let exact = total("smaps_rollup", ["Pss_Anon:", "Pss_Shmem:"]);
        exact.or_else(|| total("status", ["RssAnon:", "RssShmem:"])).unwrap_or(0) << 10
    }
}

/// Reads one of the kernel's tables, whose lines are a name, a number and perhaps a unit.
pub fn number_after(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
}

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
    fn a_name_cannot_pass_for_other_fields() {
        let stat = "42 (a) S 1 (b) S 7 42 40 0 -1 4194304 100 0 0 0 1 2 0 0 20 0 1 0 999 5000 321 18446744073709551615";
        let expected = Process {
            pid: Pid::from_raw(42).unwrap(),
            parent: 7,
            session: 40,
            is_dead: false,
            flags: 4194304,
            started_ticks: 999,
            resident_pages: 321,
        };
        assert_eq!(Process::parse(stat), Some(expected));
    }

    #[test]
    fn only_a_young_child_that_has_not_executed_goes_uncounted() {
        let child = |flags: u64| {
            let stat =
                format!("42 (java) R 7 42 40 0 -1 {flags} 0 0 0 0 0 0 0 0 20 0 1 0 1000 5000 321");
            Process::parse(&stat).unwrap()
        };
        let (soon, later) = (1001, 1000 + SPAWN_SECONDS * clock_ticks_per_second());
        assert!(child(0x40_0040).may_be_borrowing(soon));
        assert!(!child(0x40_0040).may_be_borrowing(later));
        assert!(!child(0x40_0000).may_be_borrowing(soon));
    }

    #[test]
    fn this_process_descends_from_its_parent_and_uses_memory() {
        let family = ProcessTable::read().descendants(rustix::process::getppid().unwrap());
        let me = family.iter().find(|process| process.pid == rustix::process::getpid()).unwrap();
        assert!(me.charged_bytes() > 0);
        assert!(me.started_ticks <= ticks_since_boot() + 1);
    }
}
