//! A job's settings, read and checked once, by the client.

mod names;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use howdah_config::{Configuration, Error, Result};
use serde::{Deserialize, Serialize};

pub use self::names::OLD_NAMES;
use self::names::UNSUPPORTED;
use crate::engine::SortLimits;
use crate::ids::{ByKind, Kind};

pub const REDUCERS: &str = "mapreduce.job.reduces";
pub const MAPS: &str = "mapreduce.job.maps";
pub const JOB_NAME: &str = "mapreduce.job.name";
pub const SORT_MB: &str = "mapreduce.task.io.sort.mb";
pub const QUEUE: &str = "mapreduce.job.queuename";
pub const USER: &str = "mapreduce.job.user.name";
const PRIORITY: &str = "mapreduce.job.priority";

/// How many maps, and how many reducers, a job may have.
pub const MAX_TASKS: u32 = 1_000_000;

/// What a task process needs beside its sort buffer.
const TASK_OVERHEAD_MB: u64 = 32;

/// What masters and tasks go by. `docs/mapreduce.md` describes each key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    /// Zero makes a map-only job.
    pub reducers: u32,
    pub tasks: ByKind<TaskRules>,
    pub task_timeout: Option<Duration>,
    /// The share of the maps that must be done before reducers start.
    pub slow_start: f32,
    /// How many backup attempts may run at once, if that is more than a tenth of those running.
    pub min_backups: u32,
    /// After this many failures on one host the job avoids it.
    pub max_host_failures: Option<u32>,
    pub sort: SortLimits,
    /// A worker runs both kinds of task, so it gets the larger of their demands.
    pub worker_memory_mb: u64,
    pub worker_vcores: u32,
    pub worker_environment: BTreeMap<String, String>,
    pub mark_success: bool,
}

/// The settings that maps and reducers each have.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct TaskRules {
    pub max_failures: u32,
    pub speculative: bool,
    pub max_running: Option<u32>,
}

impl Settings {
    pub fn read(conf: &Configuration) -> Result<Self> {
        refuse_unsupported(conf)?;
        let larger_demand = |suffix: &str, default| -> Result<u32> {
            let demand = |kind| number(conf, &format!("mapreduce.{kind}.{suffix}"), 1..=u32::MAX);
            Ok(demand("map")?.unwrap_or(default).max(demand("reduce")?.unwrap_or(default)))
        };
        let worker_memory_mb = u64::from(larger_demand("memory.mb", 512)?);
        let sort_mb = number(conf, SORT_MB, 1..=2047)?.unwrap_or(100);
        if sort_mb + TASK_OVERHEAD_MB > worker_memory_mb {
            let reason = format!(
                "it leaves under {TASK_OVERHEAD_MB} MB of a task's {worker_memory_mb} MB; \
                 raise mapreduce.map.memory.mb"
            );
            return Err(Error::invalid(SORT_MB, sort_mb, reason));
        }
        let (ten_minutes, millisecond) = (Duration::from_secs(600), Duration::from_millis(1));
        let timeout = conf.duration_or("mapreduce.task.timeout", ten_minutes, millisecond)?;
        let slow_start = number(conf, "mapreduce.job.reduce.slowstart.completedmaps", 0.0..=1.0)?;
        let min_backups =
            number(conf, "mapreduce.job.speculative.minimum-allowed-tasks", 0..=MAX_TASKS)?;
        let host_failures =
            number(conf, "mapreduce.job.maxtaskfailures.per.tracker", 1..=u32::MAX)?.unwrap_or(3);
        let avoids_hosts =
            conf.bool_or("yarn.app.mapreduce.am.job.node-blacklisting.enable", true)?;
        Ok(Self {
            reducers: number(conf, REDUCERS, 0..=MAX_TASKS)?.unwrap_or(1),
            tasks: ByKind {
                map: TaskRules::read(conf, Kind::Map)?,
                reduce: TaskRules::read(conf, Kind::Reduce)?,
            },
            task_timeout: Some(timeout).filter(|timeout| !timeout.is_zero()),
            slow_start: slow_start.unwrap_or(0.05),
            min_backups: min_backups.unwrap_or(10),
            max_host_failures: avoids_hosts.then_some(host_failures),
            sort: SortLimits {
                buffer_bytes: (sort_mb << 20) as usize,
                fan_in: number(conf, "mapreduce.task.io.sort.factor", 2..=1000)?.unwrap_or(128),
            },
            worker_memory_mb,
            worker_vcores: larger_demand("cpu.vcores", 1)?,
            worker_environment: worker_environment(conf)?,
            mark_success: conf.bool_or("mapreduce.fileoutputcommitter.marksuccessfuljobs", true)?,
        })
    }
}

impl TaskRules {
    fn read(conf: &Configuration, kind: Kind) -> Result<Self> {
        let limit: Option<i32> = conf.parse(&format!("mapreduce.job.running.{kind}.limit"))?;
        let attempts = number(conf, &format!("mapreduce.{kind}.maxattempts"), 1..=100)?;
        Ok(Self {
            max_failures: attempts.unwrap_or(4),
            speculative: conf.bool_or(&format!("mapreduce.{kind}.speculative"), true)?,
            max_running: limit.filter(|&limit| limit > 0).map(i32::unsigned_abs),
        })
    }
}

/// A worker runs both kinds of task, so it gets the variables of both, and they must agree.
fn worker_environment(conf: &Configuration) -> Result<BTreeMap<String, String>> {
    let mut variables = BTreeMap::new();
    for key in ["mapred.child.env", "mapreduce.map.env", "mapreduce.reduce.env"] {
        for item in conf.list(key) {
            let Some((name, value)) = item.split_once('=') else {
                return Err(Error::invalid(key, item, "each item must be NAME=VALUE"));
            };
            if value.contains('$') {
                return Err(Error::invalid(key, &item, "expanding variables is unsupported"));
            }
            if variables.insert(name.to_owned(), value.to_owned()).is_some_and(|old| old != value) {
                let reason = "different values for maps and reducers are unsupported";
                return Err(Error::invalid(key, &item, reason));
            }
        }
    }
    Ok(variables)
}

/// One of Hadoop's names for a priority, or a number. Higher goes first.
pub fn priority(conf: &Configuration) -> Result<i32> {
    const NAMES: [&str; 6] = ["DEFAULT", "VERY_LOW", "LOW", "NORMAL", "HIGH", "VERY_HIGH"];
    let Some(value) = conf.trimmed(PRIORITY) else { return Ok(0) };
    let named = (0..).zip(NAMES).find(|(_, name)| value.eq_ignore_ascii_case(name));
    named.map(|(level, _)| level).or(value.parse().ok()).ok_or_else(|| {
        Error::invalid(PRIORITY, &value, format!("it must be a number or {}", NAMES.join(", ")))
    })
}

/// Moves each value that is set under an old name to the current one.
pub fn rename_old_keys(conf: &mut Configuration) {
    for &(old, current) in OLD_NAMES {
        if let Some(value) = conf.get(old) {
            conf.set(current, value);
            conf.unset(old);
        }
    }
}

pub fn number<T>(conf: &Configuration, key: &str, allowed: RangeInclusive<T>) -> Result<Option<T>>
where
    T: FromStr<Err: Display> + Display + PartialOrd,
{
    match conf.parse::<T>(key)? {
        Some(value) if !allowed.contains(&value) => {
            let reason = format!("it must be from {} to {}", allowed.start(), allowed.end());
            Err(Error::invalid(key, value, reason))
        }
        value => Ok(value),
    }
}

/// Untrimmed, since a space is a fine separator. The default is a tab.
pub fn separator(conf: &Configuration, key: &str) -> String {
    conf.get(key).unwrap_or_else(|| "\t".to_owned())
}

fn refuse_unsupported(conf: &Configuration) -> Result<()> {
    for &(key, harmless) in UNSUPPORTED {
        let Some(value) = conf.get(key).filter(|value| !value.is_empty()) else { continue };
        if harmless.is_empty() || !value.trim().eq_ignore_ascii_case(harmless) {
            return Err(Error::invalid(key, value, "this setting is unsupported"));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(pairs: &[(&str, &str)]) -> Result<Settings> {
        let mut conf = pairs.iter().copied().collect();
        rename_old_keys(&mut conf);
        Settings::read(&conf)
    }

    #[test]
    fn old_names_and_harmless_values_are_taken() {
        let settings = read(&[
            ("mapred.reduce.tasks", "7"),
            ("mapreduce.task.timeout", "0"),
            ("mapreduce.reduce.memory.mb", "2000"),
            ("mapreduce.framework.name", "Yarn"),
            ("mapred.map.tasks.speculative.execution", "false"),
            ("mapreduce.job.running.map.limit", "-1"),
            ("mapreduce.map.env", "A=1,B=x=y"),
            ("mapreduce.reduce.env", "A=1"),
        ])
        .unwrap();
        assert_eq!(settings.reducers, 7);
        assert_eq!(settings.task_timeout, None);
        assert_eq!(settings.worker_memory_mb, 2000);
        assert!(!settings.tasks.map.speculative && settings.tasks.reduce.speculative);
        assert_eq!(settings.tasks.map.max_running, None);
        assert_eq!(settings.worker_environment["B"], "x=y");
    }

    #[test]
    fn a_refusal_names_the_key_and_the_cause() {
        for (key, value, cause) in [
            ("mapreduce.map.skip.maxrecords", "5", "unsupported"),
            (REDUCERS, "-1", "invalid digit"),
            (SORT_MB, "0", "from 1 to 2047"),
            (SORT_MB, "500", "raise mapreduce.map.memory.mb"),
            ("mapreduce.job.reduce.slowstart.completedmaps", "NaN", "from 0 to 1"),
            ("mapreduce.map.env", "A=1,A=2", "different values"),
            ("mapreduce.map.env", "A", "NAME=VALUE"),
        ] {
            let message = read(&[(key, value)]).unwrap_err().to_string();
            assert!(message.contains(key) && message.contains(cause), "{message}");
        }
    }

    #[test]
    fn a_priority_is_a_name_or_a_number() {
        let read = |value| priority(&[(PRIORITY, value)].into_iter().collect()).ok();
        assert_eq!(["", "very_high", "LOW", "17"].map(read), [0, 5, 2, 17].map(Some));
        assert_eq!(read("urgent"), None);
    }
}
