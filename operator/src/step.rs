//! What the operator and the pod of a `HadoopJob`'s step say to each other.
//!
//! The pod runs `howdah step` on a file of [`Orders`]. It writes a [`Report`] as JSON to whoever
//! gives the password at its port, and leaves the last one as its termination message.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use crate::resources::Counters;

/// Holds what whoever asks for a report must send first, on a line of its own. It is the pod's uid,
/// so reports go only to those who may read the pod.
pub const PASSWORD_VARIABLE: &str = "HOWDAH_REPORT_PASSWORD";

/// Kubernetes cuts a termination message here.
pub const MAX_REPORT_BYTES: usize = 4096;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Orders {
    /// Marks the YARN applications of all this step's attempts.
    pub tag: String,
    /// Added to the configuration that the command finds.
    pub settings: BTreeMap<String, String>,
    pub variables: BTreeMap<String, String>,
    /// Patterns in HDFS that must each match before the command starts.
    pub wait_for: Vec<String>,
    pub wait_seconds: Option<u64>,
    /// Files in HDFS, and where to put them first.
    pub downloads: BTreeMap<String, PathBuf>,
    pub command: Vec<String>,
    pub report_address: String,
    pub last_report_file: PathBuf,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    /// The input that is still missing.
    pub waiting_for: Option<String>,
    pub progress: Option<String>,
    pub applications: Vec<String>,
    pub counters: Counters,
    /// Why it failed.
    pub last_words: String,
}

impl Report {
    /// At most [`MAX_REPORT_BYTES`]. Counters give way first, and Hadoop's own before the job's.
    pub fn encode(&self) -> Vec<u8> {
        let mut report = self.clone();
        loop {
            let json = serde_json::to_vec(&report).expect("a report is plain data");
            if json.len() <= MAX_REPORT_BYTES {
                return json;
            }
            report.shorten();
        }
    }

    fn shorten(&mut self) {
        const BUILT_IN: [&str; 3] = ["Shuffle Errors", "Job Counters", "File System Counters"];
        if BUILT_IN.iter().any(|group| self.counters.remove(*group).is_some()) {
            return;
        }
        if let Some(largest) = self.counters.values_mut().max_by_key(|group| group.len()) {
            largest.pop_last();
            return self.counters.retain(|_, group| !group.is_empty());
        }
        match self.last_words.char_indices().nth(self.last_words.chars().count().div_ceil(2)) {
            Some((middle, _)) => drop(self.last_words.drain(..middle)),
            None => *self = Self::default(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_report_still_fits_and_keeps_its_end() {
        let many = (0..500).map(|index| (format!("counter {index}"), index)).collect();
        let counters = [("mine".into(), many), ("Job Counters".into(), [("x".into(), 1)].into())];
        let mut report = Report { counters: counters.into(), ..Default::default() };
        let round_trip = |report: &Report| {
            assert!(report.encode().len() <= MAX_REPORT_BYTES);
            serde_json::from_slice::<Report>(&report.encode()).unwrap()
        };
        let kept = round_trip(&report).counters;
        assert!(kept.len() == 1 && kept["mine"].len() > 100);
        report.last_words = "é\u{1}".repeat(5000) + "the cause";
        assert!(round_trip(&report).last_words.ends_with("the cause"));
    }
}
