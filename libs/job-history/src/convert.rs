//! Between our records and Hadoop's messages.

use howdah_yarn_wire::ApplicationId;
use howdah_yarn_wire::hadoop::ApplicationIdProto;

use crate::proto::{self, *};
use crate::{Attempt, Counters, Group, Job, Kind, Label, State, Task, TaskId};

pub fn job_id(id: ApplicationId) -> Option<JobIdProto> {
    let application = ApplicationIdProto::from(id);
    Some(JobIdProto { id: application.id, app_id: Some(application) })
}

pub fn task_id(job: ApplicationId, task: TaskId) -> Option<TaskIdProto> {
    let kind = match task.kind {
        Kind::Map => TaskTypeProto::Map,
        Kind::Reduce => TaskTypeProto::Reduce,
    };
    let id = Some(task.index.cast_signed());
    Some(TaskIdProto { job_id: job_id(job), task_type: Some(kind.into()), id })
}

pub fn attempt_id(
    job: ApplicationId,
    task: &Task,
    attempt: &Attempt,
) -> Option<TaskAttemptIdProto> {
    let id = Some(attempt.number.cast_signed());
    Some(TaskAttemptIdProto { task_id: task_id(job, task.id), id })
}

pub fn job_report(id: ApplicationId, job: &Job) -> JobReportProto {
    let state = match job.state {
        State::Running => JobStateProto::JRunning,
        State::Succeeded => JobStateProto::JSucceeded,
        State::Failed => JobStateProto::JFailed,
        State::Killed => JobStateProto::JKilled,
    };
    JobReportProto {
        job_id: job_id(id),
        job_state: Some(state.into()),
        map_progress: Some(job.map_progress),
        reduce_progress: Some(job.reduce_progress),
        cleanup_progress: Some(1.0),
        setup_progress: Some(1.0),
        submit_time: Some(job.submitted_ms.cast_signed()),
        start_time: Some(job.started_ms.cast_signed()),
        finish_time: Some(job.ended_ms.cast_signed()),
        user: Some(job.user.clone()),
        job_name: Some(job.name.clone()),
        diagnostics: Some(job.diagnostics.clone()),
    }
}

pub fn task_report(job: ApplicationId, task: &Task) -> TaskReportProto {
    let state = match task.state {
        State::Running => TaskStateProto::TsRunning,
        State::Succeeded => TaskStateProto::TsSucceeded,
        State::Failed => TaskStateProto::TsFailed,
        State::Killed => TaskStateProto::TsKilled,
    };
    let diagnostics = task.attempts.iter().map(|attempt| attempt.diagnostics.clone());
    TaskReportProto {
        task_id: task_id(job, task.id),
        task_state: Some(state.into()),
        progress: Some(f32::from(task.state == State::Succeeded)),
        start_time: Some(task.started_ms().cast_signed()),
        finish_time: Some(task.ended_ms().cast_signed()),
        counters: Some((&task.counters).into()),
        successful_attempt: task.winner().and_then(|winner| attempt_id(job, task, winner)),
        diagnostics: diagnostics.filter(|text| !text.is_empty()).collect(),
    }
}

pub fn completion_event(
    job: ApplicationId,
    number: usize,
    task: &Task,
    attempt: &Attempt,
) -> TaskAttemptCompletionEventProto {
    use proto::TaskAttemptCompletionEventStatusProto as Status;
    let status = match attempt.state {
        State::Succeeded => Status::TaceSucceeded,
        State::Failed => Status::TaceFailed,
        State::Killed | State::Running => Status::TaceKilled,
    };
    TaskAttemptCompletionEventProto {
        attempt_id: attempt_id(job, task, attempt),
        status: Some(status.into()),
        map_output_server_address: Some(attempt.host.clone()),
        attempt_run_time: attempt.ended_ms.saturating_sub(attempt.started_ms).try_into().ok(),
        event_id: number.try_into().ok(),
    }
}

impl From<&Counters> for CountersProto {
    fn from(counters: &Counters) -> Self {
        let names = |label: &Label| (Some(label.name.clone()), Some(label.title.clone()));
        let counter = |(label, value): &(Label, i64)| {
            let (name, display_name) = names(label);
            let counter = CounterProto { name, display_name, value: Some(*value) };
            StringCounterMapProto { key: counter.name.clone(), value: Some(counter) }
        };
        let group = |group: &Group| {
            let (name, display_name) = names(&group.label);
            let counters = group.counters.iter().map(counter).collect();
            let group = CounterGroupProto { name, display_name, counters };
            StringCounterGroupMapProto { key: group.name.clone(), value: Some(group) }
        };
        Self { counter_groups: counters.0.iter().map(group).collect() }
    }
}

impl From<CountersProto> for Counters {
    fn from(counters: CountersProto) -> Self {
        let counter =
            |each: CounterProto| (Label::new(each.name(), each.display_name()), each.value());
        let group = |each: CounterGroupProto| Group {
            label: Label::new(each.name(), each.display_name()),
            counters: each
                .counters
                .into_iter()
                .filter_map(|entry| entry.value)
                .map(counter)
                .collect(),
        };
        Self(
            counters
                .counter_groups
                .into_iter()
                .filter_map(|entry| entry.value)
                .map(group)
                .collect(),
        )
    }
}
