//! What is known of a job, whoever ran it. Times are milliseconds since 1970, or 0 if unknown.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::ids::TaskId;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub name: String,
    pub user: String,
    pub queue: String,
    pub state: State,
    pub diagnostics: String,
    pub submitted_ms: u64,
    pub started_ms: u64,
    pub ended_ms: u64,
    /// From 0 to 1.
    pub map_progress: f32,
    pub reduce_progress: f32,
    pub counters: Counters,
    /// Empty while the job runs.
    pub tasks: Vec<Task>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum State {
    #[default]
    Running,
    Succeeded,
    Failed,
    Killed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub id: TaskId,
    pub state: State,
    pub counters: Counters,
    pub attempts: Vec<Attempt>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub number: u32,
    pub state: State,
    pub host: String,
    pub started_ms: u64,
    pub ended_ms: u64,
    pub diagnostics: String,
}

/// Groups, in the order in which they are shown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counters(pub Vec<Group>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Group {
    pub label: Label,
    pub counters: Vec<(Label, i64)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Label {
    /// For programs, such as `org.apache.hadoop.mapreduce.TaskCounter` or `MAP_INPUT_RECORDS`.
    pub name: String,
    /// For people, such as "Map-Reduce Framework" or "Map input records".
    pub title: String,
}

impl Job {
    /// Every attempt, in the order in which they ended.
    pub fn completions(&self) -> Vec<(&Task, &Attempt)> {
        let mut all = Vec::new();
        for task in &self.tasks {
            all.extend(task.attempts.iter().map(|attempt| (task, attempt)));
        }
        all.sort_by_key(|(_, attempt)| attempt.ended_ms);
        all
    }
}

impl Task {
    pub fn started_ms(&self) -> u64 {
        self.attempts.iter().map(|attempt| attempt.started_ms).min().unwrap_or_default()
    }

    pub fn ended_ms(&self) -> u64 {
        self.attempts.iter().map(|attempt| attempt.ended_ms).max().unwrap_or_default()
    }

    /// The attempt whose output counted.
    pub fn winner(&self) -> Option<&Attempt> {
        self.attempts.iter().rfind(|attempt| attempt.state == State::Succeeded)
    }
}

impl Counters {
    /// By names or by titles.
    pub fn get(&self, group: &str, counter: &str) -> Option<i64> {
        let group = self.0.iter().find(|each| each.label.is(group))?;
        group.counters.iter().find(|(label, _)| label.is(counter)).map(|&(_, value)| value)
    }

    pub fn by_titles(&self) -> BTreeMap<String, BTreeMap<String, i64>> {
        let entry = |(label, value): &(Label, i64)| (label.title.trim().to_owned(), *value);
        let group = |group: &Group| {
            (group.label.title.trim().to_owned(), group.counters.iter().map(entry).collect())
        };
        self.0.iter().map(group).collect()
    }
}

impl Label {
    pub fn new(name: impl Into<String>, title: impl Into<String>) -> Self {
        Self { name: name.into(), title: title.into() }
    }

    fn is(&self, text: &str) -> bool {
        self.name == text || self.title.trim() == text
    }
}

/// As Hadoop prints them.
impl fmt::Display for Counters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Counters: {}", self.0.iter().map(|group| group.counters.len()).sum::<usize>())?;
        for group in &self.0 {
            write!(f, "\n\t{}", group.label.title)?;
            for (label, value) in &group.counters {
                write!(f, "\n\t\t{}={value}", label.title)?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Running => "RUNNING",
            Self::Succeeded => "SUCCEEDED",
            Self::Failed => "FAILED",
            Self::Killed => "KILLED",
        })
    }
}
