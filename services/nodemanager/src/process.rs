//! One process, as its line in `/proc` shows it.

use std::fs;

use rustix::param::clock_ticks_per_second;
use rustix::process::{Pid, Signal, kill_process};

/// The kernel's `PF_FORKNOEXEC`.
const NOT_YET_EXECUTED: u64 = 0x40;
/// Longer than even a starved machine takes from a `vfork` to its `exec`.
const SPAWN_SECONDS: u64 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Process {
    pub pid: Pid,
    pub parent: i32,
    pub session: i32,
    pub is_dead: bool,
    flags: u64,
    /// Since the machine started.
    pub started_ticks: u64,
    /// Counts shared pages and mapped files too, so it is an upper bound.
    resident_pages: u64,
}

impl Process {
    /// Reads a line of `/proc/PID/stat`. The name in parentheses may hold anything.
    pub fn parse(stat: &str) -> Option<Self> {
        let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
        Some(Self {
            pid: Pid::from_raw(stat.split_once(' ')?.0.parse().ok().filter(|pid| *pid > 0)?)?,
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
    pub fn may_be_borrowing(&self, now_ticks: u64) -> bool {
        let age_ticks = now_ticks.saturating_sub(self.started_ticks);
        self.flags & NOT_YET_EXECUTED != 0 && age_ticks < SPAWN_SECONDS * clock_ticks_per_second()
    }

    pub fn has_variable(&self, assignment: &str) -> bool {
        let environment = fs::read(format!("/proc/{}/environ", self.pid.as_raw_pid()));
        environment.is_ok_and(|all| {
            all.split(|&byte| byte == 0).any(|found| found == assignment.as_bytes())
        })
    }

    pub fn resident_bytes(&self) -> u64 {
        self.resident_pages * rustix::param::page_size() as u64
    }

    /// Its share of the memory that the kernel cannot simply drop. Pages shared after a fork count once.
    pub fn charged_bytes(&self) -> u64 {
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
        assert_eq!(Process::parse(&format!("-{stat}")), None);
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
}
