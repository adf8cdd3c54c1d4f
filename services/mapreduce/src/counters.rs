//! Hadoop's counters under Hadoop's names, and one of our own: `Map spills`.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Result, ensure};
use howdah_job_history::{Group, Label};
use serde::{Deserialize, Serialize};

use crate::progress::head;

/// How many counters of its own a job may have.
pub const MAX_USER_COUNTERS: usize = 500;

/// Longer names are cut, as in Hadoop.
const MAX_GROUP_BYTES: usize = 128;
const MAX_NAME_BYTES: usize = 64;

/// What Hadoop's Java calls something, and what it prints.
type Names<'a> = (&'a str, &'a str);

const FILE_SYSTEM: Names<'_> =
    ("org.apache.hadoop.mapreduce.FileSystemCounter", "File System Counters");
const JOB: Names<'_> = ("org.apache.hadoop.mapreduce.JobCounter", "Job Counters");
const FRAMEWORK: Names<'_> = ("org.apache.hadoop.mapreduce.TaskCounter", "Map-Reduce Framework");
const SHUFFLE_ERRORS: Names<'_> = ("Shuffle Errors", "Shuffle Errors");
const INPUT: Names<'_> =
    ("org.apache.hadoop.mapreduce.lib.input.FileInputFormatCounter", "File Input Format Counters");
const OUTPUT: Names<'_> = (
    "org.apache.hadoop.mapreduce.lib.output.FileOutputFormatCounter",
    "File Output Format Counters",
);

macro_rules! built_in_counters {
    ($($counter:ident: $group:ident $id:ident $name:literal,)*) => {
        /// The built-in counters, in the order in which they are printed.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum Counter {
            $(#[doc = $name] $counter,)*
        }

        impl Counter {
            #[cfg(test)]
            pub(crate) const ALL: &[Self] = &[$(Self::$counter,)*];

            /// Those of its group, and its own.
            fn names<'a>(self) -> (Names<'a>, Names<'a>) {
                match self {
                    $(Self::$counter => ($group, (stringify!($id), $name)),)*
                }
            }
        }
    };
}

built_in_counters! {
    HdfsBytesRead: FILE_SYSTEM HDFS_BYTES_READ "HDFS: Number of bytes read",
    HdfsBytesWritten: FILE_SYSTEM HDFS_BYTES_WRITTEN "HDFS: Number of bytes written",
    FailedMaps: JOB NUM_FAILED_MAPS "Failed map tasks",
    FailedReduces: JOB NUM_FAILED_REDUCES "Failed reduce tasks",
    KilledMaps: JOB NUM_KILLED_MAPS "Killed map tasks",
    KilledReduces: JOB NUM_KILLED_REDUCES "Killed reduce tasks",
    LaunchedMaps: JOB TOTAL_LAUNCHED_MAPS "Launched map tasks",
    LaunchedReduces: JOB TOTAL_LAUNCHED_REDUCES "Launched reduce tasks",
    OtherLocalMaps: JOB OTHER_LOCAL_MAPS "Other local map tasks",
    DataLocalMaps: JOB DATA_LOCAL_MAPS "Data-local map tasks",
    RackLocalMaps: JOB RACK_LOCAL_MAPS "Rack-local map tasks",
    MapMillis: JOB MILLIS_MAPS "Total time spent by all map tasks (ms)",
    ReduceMillis: JOB MILLIS_REDUCES "Total time spent by all reduce tasks (ms)",
    MapVcoreMillis: JOB VCORES_MILLIS_MAPS "Total vcore-milliseconds taken by all map tasks",
    ReduceVcoreMillis: JOB VCORES_MILLIS_REDUCES "Total vcore-milliseconds taken by all reduce tasks",
    MapMegabyteMillis: JOB MB_MILLIS_MAPS "Total megabyte-milliseconds taken by all map tasks",
    ReduceMegabyteMillis: JOB MB_MILLIS_REDUCES "Total megabyte-milliseconds taken by all reduce tasks",
    MapInputRecords: FRAMEWORK MAP_INPUT_RECORDS "Map input records",
    MapOutputRecords: FRAMEWORK MAP_OUTPUT_RECORDS "Map output records",
    MapOutputBytes: FRAMEWORK MAP_OUTPUT_BYTES "Map output bytes",
    MapOutputMaterializedBytes: FRAMEWORK MAP_OUTPUT_MATERIALIZED_BYTES "Map output materialized bytes",
    CombineInputRecords: FRAMEWORK COMBINE_INPUT_RECORDS "Combine input records",
    CombineOutputRecords: FRAMEWORK COMBINE_OUTPUT_RECORDS "Combine output records",
    ReduceInputGroups: FRAMEWORK REDUCE_INPUT_GROUPS "Reduce input groups",
    ReduceShuffleBytes: FRAMEWORK REDUCE_SHUFFLE_BYTES "Reduce shuffle bytes",
    ReduceInputRecords: FRAMEWORK REDUCE_INPUT_RECORDS "Reduce input records",
    ReduceOutputRecords: FRAMEWORK REDUCE_OUTPUT_RECORDS "Reduce output records",
    SpilledRecords: FRAMEWORK SPILLED_RECORDS "Spilled Records",
    MapSpills: FRAMEWORK MAP_SPILLS "Map spills",
    ShuffledMaps: FRAMEWORK SHUFFLED_MAPS "Shuffled Maps ",
    FailedShuffles: FRAMEWORK FAILED_SHUFFLE "Failed Shuffles",
    MergedMapOutputs: FRAMEWORK MERGED_MAP_OUTPUTS "Merged Map outputs",
    CpuMillis: FRAMEWORK CPU_MILLISECONDS "CPU time spent (ms)",
    ShuffleConnectionErrors: SHUFFLE_ERRORS CONNECTION "CONNECTION",
    ShuffleIoErrors: SHUFFLE_ERRORS IO_ERROR "IO_ERROR",
    BytesRead: INPUT BYTES_READ "Bytes Read",
    BytesWritten: OUTPUT BYTES_WRITTEN "Bytes Written",
}

/// Only counters that something has added to, if only zero, are held and printed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counters {
    built_in: BTreeMap<Counter, u64>,
    /// By group and name.
    user: BTreeMap<(String, String), i64>,
}

impl Counters {
    pub fn add(&mut self, counter: Counter, amount: u64) {
        let total = self.built_in.entry(counter).or_default();
        *total = total.saturating_add(amount);
    }

    /// Zero if nothing has added to it.
    pub fn get(&self, counter: Counter) -> u64 {
        self.built_in.get(&counter).copied().unwrap_or_default()
    }

    /// One of the job's own counters. Zero if nothing has added to it.
    pub fn user(&self, group: &str, name: &str) -> i64 {
        self.user.get(&user_key(group, name)).copied().unwrap_or_default()
    }

    /// Group by group, the built-in ones first.
    pub(crate) fn labelled(&self) -> howdah_job_history::Counters {
        let built_in = self.built_in.iter().map(|(counter, &sum)| {
            let (group, own) = counter.names();
            (group, own, sum.try_into().unwrap_or(i64::MAX))
        });
        let user = self.user.iter().map(|((group, name), &sum)| {
            ((group.as_str(), group.as_str()), (name.as_str(), name.as_str()), sum)
        });
        let mut groups: Vec<Group> = Vec::new();
        for ((group, group_title), (name, title), sum) in built_in.chain(user) {
            let counter = (Label::new(name, title), sum);
            match groups.last_mut().filter(|last| last.label.name == group) {
                Some(last) => last.counters.push(counter),
                None => groups
                    .push(Group { label: Label::new(group, group_title), counters: vec![counter] }),
            }
        }
        howdah_job_history::Counters(groups)
    }

    pub fn add_user(&mut self, group: &str, name: &str, amount: i64) -> Result<()> {
        let key = user_key(group, name);
        ensure!(
            self.user.len() < MAX_USER_COUNTERS || self.user.contains_key(&key),
            "the job has more than the limit of {MAX_USER_COUNTERS} counters"
        );
        let total = self.user.entry(key).or_default();
        *total = total.saturating_add(amount);
        Ok(())
    }

    pub fn merge(&mut self, other: &Self) -> Result<()> {
        for (&counter, &amount) in &other.built_in {
            self.add(counter, amount);
        }
        other.user.iter().try_for_each(|((group, name), &sum)| self.add_user(group, name, sum))
    }
}

fn user_key(group: &str, name: &str) -> (String, String) {
    (head(group, MAX_GROUP_BYTES).to_owned(), head(name, MAX_NAME_BYTES).to_owned())
}

impl fmt::Display for Counters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.labelled().fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counters_add_up_and_print_in_groups() {
        let mut attempt = Counters::default();
        attempt.add(Counter::SpilledRecords, 0);
        attempt.add(Counter::MapInputRecords, 2);
        attempt.add(Counter::DataLocalMaps, 1);
        attempt.add_user("Mine", "debt", -3).unwrap();
        let mut job = attempt.clone();
        job.merge(&attempt).unwrap();
        assert_eq!(
            job.to_string(),
            "Counters: 4\n\tJob Counters\n\t\tData-local map tasks=2\n\tMap-Reduce Framework\n\
             \t\tMap input records=4\n\t\tSpilled Records=0\n\tMine\n\t\tdebt=-6"
        );
        assert_eq!(job.labelled().get(FRAMEWORK.0, "MAP_INPUT_RECORDS"), Some(4));
        assert_eq!((job.user("Mine", "debt"), job.user("Mine", "credit")), (-6, 0));
    }

    #[test]
    fn user_counters_are_limited() {
        let mut counters = Counters::default();
        for index in 0..MAX_USER_COUNTERS {
            counters.add_user("g", &index.to_string(), 1).unwrap();
        }
        assert!(counters.add_user("g", "0", 1).is_ok());
        assert!(counters.add_user("g", "one more", 1).is_err());
    }
}
