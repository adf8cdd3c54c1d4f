//! The log that a Java master writes: a line that names the encoding, an Avro schema, then events.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

use crate::{Attempt, Counters, Group, Job, Kind, Label, State, Task, TaskId};

#[derive(Deserialize)]
struct Event {
    #[serde(rename = "type")]
    kind: String,
    event: Value,
}

pub fn parse(bytes: &[u8]) -> Result<Job> {
    let json = bytes.strip_prefix(b"Avro-Json\n").context(
        "only logs in JSON are supported: run jobs with mapreduce.jobhistory.jhist.format=json",
    )?;
    let mut schema = serde_json::Deserializer::from_slice(json).into_iter::<Value>();
    schema.next().context("it has no schema")??;
    let (mut job, mut tasks) = (Job::default(), BTreeMap::new());
    for event in serde_json::Deserializer::from_slice(&json[schema.byte_offset()..]).into_iter() {
        let Event { kind, event } = event?;
        let fields = Fields(branch(&event));
        match (kind.split_once('_'), task_id(&fields.text("taskid"))) {
            (Some(("JOB", what)), _) => apply_to_job(&mut job, what, &fields),
            (Some((subject, what)), Some(id)) => {
                let (state, counters) = Default::default();
                let task =
                    tasks.entry(id).or_insert(Task { id, state, counters, attempts: vec![] });
                match (subject, what.strip_prefix("ATTEMPT_")) {
                    ("MAP" | "REDUCE", Some(what)) => apply_to_attempt(task, what, &fields),
                    ("TASK", _) => apply_to_task(task, what, &fields),
                    _ => {}
                }
            }
            _ => {}
        }
    }
    job.tasks = tasks.into_values().collect();
    [job.map_progress, job.reduce_progress] = Kind::BOTH.map(|kind| {
        let tasks = || job.tasks.iter().filter(|task| task.id.kind == kind);
        match (tasks().filter(|task| task.state == State::Succeeded).count(), tasks().count()) {
            (_, 0) => f32::from(job.state == State::Succeeded),
            (done, all) => done as f32 / all as f32,
        }
    });
    Ok(job)
}

fn apply_to_job(job: &mut Job, what: &str, fields: &Fields) {
    match (what, ending(what)) {
        ("SUBMITTED", _) => {
            (job.name, job.user) = (fields.text("jobName"), fields.text("userName"));
            (job.queue, job.submitted_ms) =
                (fields.text("jobQueueName"), fields.time("submitTime"));
        }
        ("QUEUE_CHANGED", _) => job.queue = fields.text("jobQueueName"),
        ("INITED", _) => job.started_ms = fields.time("launchTime"),
        (_, Some(state)) => {
            (job.state, job.ended_ms) = (state, fields.time("finishTime"));
            (job.diagnostics, job.counters) =
                (fields.text("diagnostics"), fields.counters("totalCounters"));
        }
        _ => {}
    }
}

fn apply_to_task(task: &mut Task, what: &str, fields: &Fields) {
    if let Some(state) = ending(what) {
        // A killed task has the event of a failed one.
        task.state = if fields.text("status") == "KILLED" { State::Killed } else { state };
        task.counters = fields.counters("counters");
    }
}

fn apply_to_attempt(task: &mut Task, what: &str, fields: &Fields) {
    let id = fields.text("attemptId");
    let Some(number) = id.rsplit('_').next().and_then(|number| number.parse().ok()) else { return };
    let known = task.attempts.iter().position(|attempt| attempt.number == number);
    let position = known.unwrap_or_else(|| {
        task.attempts.push(Attempt { number, ..Default::default() });
        task.attempts.len() - 1
    });
    let attempt = &mut task.attempts[position];
    match ending(what) {
        Some(state) => {
            (attempt.state, attempt.ended_ms) = (state, fields.time("finishTime"));
            attempt.diagnostics = fields.text("error");
        }
        None => {
            (attempt.host, attempt.started_ms) =
                (fields.text("trackerName"), fields.time("startTime"))
        }
    }
}

fn ending(what: &str) -> Option<State> {
    match what {
        "FINISHED" => Some(State::Succeeded),
        "FAILED" | "ERROR" => Some(State::Failed),
        "KILLED" => Some(State::Killed),
        _ => None,
    }
}

fn task_id(name: &str) -> Option<TaskId> {
    let mut parts = name.rsplit('_');
    let (index, letter) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
    Some(TaskId { kind: Kind::BOTH.into_iter().find(|kind| kind.letter() == letter)?, index })
}

/// Avro wraps the value of a union in an object that names its type.
fn branch(value: &Value) -> &Value {
    let only = value.as_object().filter(|fields| fields.len() == 1);
    only.and_then(|fields| fields.values().next()).unwrap_or(value)
}

/// Releases of Hadoop differ in the fields that they write, so an absent one is empty.
struct Fields<'a>(&'a Value);

impl<'a> Fields<'a> {
    fn text(&self, name: &str) -> String {
        branch(&self.0[name]).as_str().unwrap_or_default().to_owned()
    }

    fn time(&self, name: &str) -> u64 {
        self.0[name].as_u64().unwrap_or_default()
    }

    fn items(&self, name: &str) -> impl Iterator<Item = Fields<'a>> + use<'a> {
        self.0[name].as_array().into_iter().flatten().map(Fields)
    }

    fn label(&self) -> Label {
        Label::new(self.text("name"), self.text("displayName"))
    }

    fn counters(&self, name: &str) -> Counters {
        let counter = |each: Fields| (each.label(), each.0["value"].as_i64().unwrap_or_default());
        let group = |each: Fields| Group {
            label: each.label(),
            counters: each.items("counts").map(counter).collect(),
        };
        Counters(Fields(branch(&self.0[name])).items("groups").map(group).collect())
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub const LOG: &str = r#"Avro-Json
{"type":"record","name":"Event"}
{"type":"JOB_SUBMITTED","event":{"x":{"jobName":"count","userName":"etl","jobQueueName":"default","submitTime":1}}}
{"type":"JOB_INITED","event":{"x":{"launchTime":2}}}
{"type":"MAP_ATTEMPT_STARTED","event":{"x":{"taskid":"task_9_0001_m_000007","attemptId":"attempt_9_0001_m_000007_0","trackerName":"a","startTime":3}}}
{"type":"MAP_ATTEMPT_FAILED","event":{"x":{"taskid":"task_9_0001_m_000007","attemptId":"attempt_9_0001_m_000007_0","finishTime":4,"error":"broke"}}}
{"type":"MAP_ATTEMPT_STARTED","event":{"x":{"taskid":"task_9_0001_m_000007","attemptId":"attempt_9_0001_m_000007_1","trackerName":"b","startTime":5}}}
{"type":"MAP_ATTEMPT_FINISHED","event":{"x":{"taskid":"task_9_0001_m_000007","attemptId":"attempt_9_0001_m_000007_1","finishTime":6}}}
{"type":"TASK_FINISHED","event":{"x":{"taskid":"task_9_0001_m_000007","status":"SUCCEEDED"}}}
{"type":"TASK_FAILED","event":{"x":{"taskid":"task_9_0001_r_000000","status":"KILLED","counters":null}}}
{"type":"JOB_FAILED","event":{"x":{"finishTime":7,"diagnostics":{"string":"why"},"totalCounters":{"name":"all","groups":[{"name":"g","displayName":"Group","counts":[{"name":"C","displayName":"Count","value":-8}]}]}}}}
"#;

    #[test]
    fn events_add_up_to_a_job() {
        let job = parse(LOG.as_bytes()).unwrap();
        assert_eq!((&*job.user, job.state, &*job.diagnostics), ("etl", State::Failed, "why"));
        assert_eq!((job.submitted_ms, job.started_ms, job.ended_ms), (1, 2, 7));
        assert_eq!((job.map_progress, job.reduce_progress), (1.0, 0.0));
        assert_eq!(job.counters.get("g", "Count"), Some(-8));
        let [map, reduce] = &job.tasks[..] else { panic!("{job:?}") };
        assert_eq!((map.id.index, map.started_ms(), map.ended_ms()), (7, 3, 6));
        assert_eq!((&*map.attempts[0].diagnostics, &*map.winner().unwrap().host), ("broke", "b"));
        assert_eq!(reduce.state, State::Killed);
    }

    #[test]
    fn a_log_that_is_cut_short_or_binary_is_refused() {
        assert!(parse(&LOG.as_bytes()[..LOG.len() - 5]).is_err());
        assert!(parse(b"Avro-Binary\n{}").unwrap_err().to_string().contains("jhist.format=json"));
    }
}
