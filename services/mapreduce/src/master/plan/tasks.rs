//! The state of a job's tasks: which wait, which are done, and when to give up.

use std::collections::{BTreeSet, HashMap};

use super::{Outcome, WorkerId};
use crate::ids::{AttemptId, ByKind, Kind, TaskId};
use crate::job::Split;
use crate::settings::Settings;
use crate::status::TaskTotals;

/// How often a map's output may prove unfetchable before the job fails. It is apart from the map's
/// own attempts, because a reducer often notices a dead node before the ResourceManager does.
const MAX_UNFETCHABLE: u32 = 4;

/// It is done, or it has workers, or it waits.
#[derive(Default)]
struct Task {
    attempts_started: u32,
    /// The host of each attempt that failed, or whose output could not be fetched.
    failed_on: Vec<String>,
    failures: u32,
    unfetchable: u32,
    workers: Vec<WorkerId>,
    /// The last attempt that ran to its end. Its counters and files stand even if its output for
    /// the reducers is lost, since they may have read it.
    finished: Option<AttemptId>,
    is_done: bool,
}

/// The tasks of one kind.
struct Phase {
    tasks: Vec<Task>,
    waiting: BTreeSet<u32>,
    /// Attempts, not tasks.
    running: usize,
    done: usize,
    max_failures: u32,
}

pub struct Tasks {
    splits: Vec<Split>,
    phases: ByKind<Phase>,
    waiting_maps_by_host: HashMap<String, BTreeSet<u32>>,
    first_attempt_number: u32,
    /// The task that used up its attempts.
    hopeless: Option<TaskId>,
}

impl Tasks {
    pub fn new(splits: Vec<Split>, settings: &Settings, master_number: u32) -> Self {
        let counts = ByKind { map: splits.len() as u32, reduce: settings.reducers };
        let phases = ByKind::from_fn(|kind| Phase {
            tasks: (0..counts[kind]).map(|_| Task::default()).collect(),
            waiting: BTreeSet::new(),
            running: 0,
            done: 0,
            max_failures: settings.tasks[kind].max_failures,
        });
        let mut tasks = Self {
            splits,
            phases,
            waiting_maps_by_host: HashMap::new(),
            first_attempt_number: master_number.saturating_sub(1) * AttemptId::NUMBERS_PER_MASTER,
            hopeless: None,
        };
        for kind in Kind::BOTH {
            (0..counts[kind]).for_each(|index| tasks.set_waiting(TaskId { kind, index }, true));
        }
        tasks
    }

    pub fn outcome(&self) -> Option<Outcome> {
        let last = if self.count(Kind::Reduce) == 0 { Kind::Map } else { Kind::Reduce };
        if self.is_done(last) {
            Some(Outcome::Succeeded)
        } else {
            self.hopeless.map(Outcome::Failed)
        }
    }

    /// `partial` is the sum of the running tasks' fractions.
    pub fn totals(&self, kind: Kind, partial: f32) -> TaskTotals {
        let Phase { tasks, running, done, .. } = &self.phases[kind];
        TaskTotals {
            total: tasks.len() as u32,
            done: *done as u32,
            running: *running as u32,
            progress: (*done as f32 + partial) / tasks.len().max(1) as f32,
        }
    }

    pub fn count(&self, kind: Kind) -> usize {
        self.phases[kind].tasks.len()
    }

    pub fn done(&self, kind: Kind) -> usize {
        self.phases[kind].done
    }

    pub fn is_done(&self, kind: Kind) -> bool {
        self.done(kind) == self.count(kind)
    }

    pub fn running(&self, kind: Kind) -> usize {
        self.phases[kind].running
    }

    pub fn waiting(&self, kind: Kind) -> &BTreeSet<u32> {
        &self.phases[kind].waiting
    }

    pub fn waiting_maps_on(&self, host: &str) -> impl Iterator<Item = TaskId> {
        let indexes = self.waiting_maps_by_host.get(host).into_iter().flatten();
        indexes.map(|&index| TaskId { kind: Kind::Map, index })
    }

    pub fn contains(&self, task: TaskId) -> bool {
        (task.index as usize) < self.count(task.kind)
    }

    /// Whether it leaves output on its node for reducers.
    pub fn is_shuffled(&self, task: TaskId) -> bool {
        task.kind == Kind::Map && self.count(Kind::Reduce) > 0
    }

    pub fn split(&self, task: TaskId) -> Option<&Split> {
        (task.kind == Kind::Map).then(|| &self.splits[task.index as usize])
    }

    pub fn failed_on(&self, task: TaskId) -> &[String] {
        &self.task(task).failed_on
    }

    pub fn workers(&self, task: TaskId) -> &[WorkerId] {
        &self.task(task).workers
    }

    pub fn finished(&self, task: TaskId) -> Option<AttemptId> {
        self.task(task).finished
    }

    pub fn all_finished(&self) -> impl Iterator<Item = AttemptId> {
        let tasks = self.phases.map.tasks.iter().chain(&self.phases.reduce.tasks);
        tasks.filter_map(|task| task.finished)
    }

    /// The attempts whose output the reducers can fetch.
    pub fn shuffled_outputs(&self) -> impl Iterator<Item = AttemptId> {
        let done = self.phases.map.tasks.iter().filter(|task| task.is_done);
        done.filter_map(|task| task.finished).filter(|attempt| self.is_shuffled(attempt.task))
    }

    pub fn has_attempts_left(&self, task: TaskId) -> bool {
        self.task(task).attempts_started < AttemptId::NUMBERS_PER_MASTER
    }

    pub fn start(&mut self, id: TaskId, worker: WorkerId) -> AttemptId {
        self.set_waiting(id, false);
        self.phases[id.kind].running += 1;
        let first = self.first_attempt_number;
        let task = self.task_mut(id);
        task.workers.push(worker);
        task.attempts_started += 1;
        AttemptId { task: id, number: first + task.attempts_started - 1 }
    }

    /// The worker's attempt is over, one way or another.
    pub fn detach(&mut self, task: TaskId, worker: WorkerId) {
        self.task_mut(task).workers.retain(|&other| other != worker);
        self.phases[task.kind].running -= 1;
    }

    pub fn finish(&mut self, attempt: AttemptId) {
        self.set_waiting(attempt.task, false);
        self.task_mut(attempt.task).finished = Some(attempt);
        if !std::mem::replace(&mut self.task_mut(attempt.task).is_done, true) {
            self.phases[attempt.task.kind].done += 1;
        }
    }

    /// Makes a task that is done wait again.
    pub fn undo(&mut self, task: TaskId) {
        self.task_mut(task).is_done = false;
        self.phases[task.kind].done -= 1;
        self.requeue_if_unattended(task);
    }

    pub fn requeue_if_unattended(&mut self, task: TaskId) {
        if !self.task(task).is_done && self.workers(task).is_empty() {
            if !self.has_attempts_left(task) {
                self.hopeless.get_or_insert(task);
            }
            self.set_waiting(task, true);
        }
    }

    pub fn note_failure(&mut self, task: TaskId, host: &str) {
        self.task_mut(task).failed_on.push(host.to_owned());
        self.task_mut(task).failures += 1;
        if self.task(task).failures >= self.phases[task.kind].max_failures {
            self.hopeless.get_or_insert(task);
        }
    }

    /// Whether the attempt's output is what the reducers are meant to fetch.
    pub fn is_on_offer(&self, attempt: AttemptId) -> bool {
        self.is_shuffled(attempt.task)
            && self.contains(attempt.task)
            && self.task(attempt.task).is_done
            && self.finished(attempt.task) == Some(attempt)
    }

    pub fn note_unfetchable(&mut self, task: TaskId, host: &str) {
        let map = self.task_mut(task);
        map.failed_on.push(host.to_owned());
        map.unfetchable += 1;
        if map.unfetchable == MAX_UNFETCHABLE {
            self.hopeless.get_or_insert(task);
        }
    }

    fn set_waiting(&mut self, TaskId { kind, index }: TaskId, is_waiting: bool) {
        let set = |indexes: &mut BTreeSet<u32>| {
            if is_waiting { indexes.insert(index) } else { indexes.remove(&index) }
        };
        if set(&mut self.phases[kind].waiting) && kind == Kind::Map {
            for host in &self.splits[index as usize].hosts {
                set(self.waiting_maps_by_host.entry(host.clone()).or_default());
            }
        }
    }

    fn task(&self, task: TaskId) -> &Task {
        &self.phases[task.kind].tasks[task.index as usize]
    }

    fn task_mut(&mut self, task: TaskId) -> &mut Task {
        &mut self.phases[task.kind].tasks[task.index as usize]
    }
}
