//! What the machine, or the cgroup, has: how much to offer by default, and how much is left.

use std::fs;
use std::num::NonZero;
use std::path::{Path, PathBuf};

use crate::process::number_after;

/// Room for a native master and a task, however small the machine.
const LEAST_MEMORY_MB: u64 = 1024;
/// Room for a Java master and two tasks, or Spark's driver and an executor, at their default sizes.
const JAVA_MEMORY_MB: u64 = 4096;
const LEAST_VCORES: u32 = 2;

/// A file in `/proc/pressure`, and the line and the average in it that tell of lasting overload.
pub const PRESSURES: [(&str, &str, &str); 3] =
    [("memory", "full ", "avg60="), ("io", "full ", "avg60="), ("cpu", "some ", "avg300=")];

pub fn vcores(sharers: NonZero<u32>) -> u32 {
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    u32::try_from(cores).unwrap_or(u32::MAX).div_ceil(sharers.get()).max(LEAST_VCORES)
}

pub fn memory_mb(sharers: NonZero<u32>) -> u64 {
    let limits = cgroups().into_iter().filter_map(|cgroup| cgroup.limit_bytes());
    share_mb(limits.fold(installed_bytes(), u64::min) >> 20, sharers)
}

/// A quarter is left to the daemons and the page cache. Nodes on one machine divide the rest, but
/// each offers enough for a Java job if one alone could: they are seldom all full at once.
fn share_mb(total_mb: u64, sharers: NonZero<u32>) -> u64 {
    let usable = total_mb / 4 * 3;
    (usable / u64::from(sharers.get())).max(usable.min(JAVA_MEMORY_MB)).max(LEAST_MEMORY_MB)
}

fn installed_bytes() -> u64 {
    let machine = rustix::system::sysinfo();
    #[allow(clippy::useless_conversion, reason = "the field is narrower on 32-bit machines")]
    let units = u64::from(machine.totalram);
    units * u64::from(machine.mem_unit)
}

/// What could still be allocated, counting the page cache as free.
pub fn available_bytes() -> Option<u64> {
    let machine = number_after(&fs::read_to_string("/proc/meminfo").ok()?, "MemAvailable:")? << 10;
    Some(cgroups().iter().filter_map(Cgroup::available_bytes).fold(machine, u64::min))
}

/// The percentages of time lost to each of [`PRESSURES`]. Zero where the kernel does not say.
pub fn pressures() -> [f64; 3] {
    PRESSURES.map(|(file, line, average)| {
        let text = fs::read_to_string(Path::new("/proc/pressure").join(file)).unwrap_or_default();
        let mut fields =
            text.lines().filter(|found| found.starts_with(line)).flat_map(|found| found.split(' '));
        fields.find_map(|field| field.strip_prefix(average)?.parse().ok()).unwrap_or(0.0)
    })
}

#[derive(Debug, PartialEq, Eq)]
enum Cgroup {
    V1(PathBuf),
    V2(PathBuf),
}

impl Cgroup {
    fn limit_bytes(&self) -> Option<u64> {
        let file = match self {
            Self::V1(folder) => folder.join("memory.limit_in_bytes"),
            Self::V2(folder) => folder.join("memory.max"),
        };
        fs::read_to_string(file).ok()?.trim().parse().ok()
    }

    fn available_bytes(&self) -> Option<u64> {
        let limit = self.limit_bytes().filter(|&limit| limit < installed_bytes())?;
        let (folder, fields) = match self {
            Self::V1(folder) => (folder, ["total_rss ", "total_shmem "]),
            Self::V2(folder) => (folder, ["anon ", "shmem "]),
        };
        let text = fs::read_to_string(folder.join("memory.stat")).ok()?;
        Some(
            limit
                .saturating_sub(fields.iter().filter_map(|field| number_after(&text, field)).sum()),
        )
    }
}

fn cgroups() -> Vec<Cgroup> {
    cgroups_in(&fs::read_to_string("/proc/self/cgroup").unwrap_or_default())
}

/// Those that may limit this process's memory: its own and those above, in either version.
fn cgroups_in(membership: &str) -> Vec<Cgroup> {
    let mut cgroups = Vec::new();
    for line in membership.lines() {
        let (root, version, group): (_, fn(PathBuf) -> Cgroup, _) =
            match line.splitn(3, ':').collect::<Vec<_>>()[..] {
                [_, "", group] => ("/sys/fs/cgroup", Cgroup::V2, group),
                [_, "memory", group] => ("/sys/fs/cgroup/memory", Cgroup::V1, group),
                _ => continue,
            };
        let groups = Path::new(group.trim_start_matches('/')).ancestors();
        cgroups.extend(groups.map(|group| version(Path::new(root).join(group))));
    }
    cgroups
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn limits_are_sought_up_the_tree_in_both_cgroup_versions() {
        let expected = [
            Cgroup::V1("/sys/fs/cgroup/memory/pod".into()),
            Cgroup::V1("/sys/fs/cgroup/memory".into()),
            Cgroup::V2("/sys/fs/cgroup".into()),
        ];
        assert_eq!(cgroups_in("5:pids:/x\n4:memory:/pod\n0::/\n"), expected);
    }

    #[test]
    fn nodes_share_a_machine_but_keep_room_for_java() {
        let share = |total_mb, nodes| share_mb(total_mb, NonZero::new(nodes).unwrap());
        assert_eq!(share(65536, 1), 49152);
        assert_eq!(share(65536, 3), 16384);
        assert_eq!(share(8192, 3), JAVA_MEMORY_MB);
        assert_eq!(share(4096, 3), 3072);
        assert_eq!(share(512, 1), LEAST_MEMORY_MB);
    }
}
