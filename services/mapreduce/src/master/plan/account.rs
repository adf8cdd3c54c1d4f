//! From a plan to the job's status and final account, and from earlier records back to a plan.

use std::collections::{BTreeMap, BTreeSet};

use howdah_job_history::State;

use super::{Outcome, Plan, Running};
use crate::ids::{AttemptId, ByKind, Kind, TaskId};
use crate::protocol::MapNews;
use crate::status::{Account, AttemptRecord, OutputFile, Status, TaskTotals};

impl Plan {
    /// A task counts with its furthest attempt. The output folder is left for the caller.
    pub fn status(&self) -> Status {
        let mut furthest = BTreeMap::<TaskId, &Running>::new();
        for running in self.workers.values().filter_map(|worker| worker.running.as_ref()) {
            let best = furthest.entry(running.attempt.task).or_insert(running);
            if running.fraction > best.fraction {
                *best = running;
            }
        }
        let (mut counters, mut partial) = (self.ledger.running_totals(), ByKind::<f32>::default());
        for (&task, running) in &furthest {
            partial[task.kind] += running.fraction;
            if self.tasks.finished(task).is_none() {
                // Too many counters fail the job at its end, where they are added up exactly.
                _ = counters.merge(&running.counters);
            }
        }
        let tasks = ByKind::from_fn(|kind| self.tasks.totals(kind, partial[kind]));
        Status { output: String::new(), tasks, failures: self.ledger.failures(), counters }
    }

    /// Ends what still runs. Returns the job's account, and the files for its output folder unless
    /// its counters are over their limit.
    pub fn close(mut self) -> (Account, anyhow::Result<Vec<(AttemptId, OutputFile)>>) {
        while let Some((&id, _)) = self.workers.first_key_value() {
            self.drop_worker(id, State::Killed, "The job has ended");
        }
        let mut status = self.status();
        if self.outcome() == Some(Outcome::Succeeded) {
            // Output that was lost after the reducers had fetched it is not made again.
            let total = status.tasks.map.total;
            let progress = if total == 0 { 0.0 } else { 1.0 };
            status.tasks.map = TaskTotals { total, done: total, running: 0, progress };
        }
        status.counters = self.ledger.job_counters();
        let mut files = Vec::new();
        let added = self.tasks.all_finished().try_for_each(|attempt| {
            let record = self.ledger.record(attempt);
            files.extend(record.files.iter().flatten().map(|file| (attempt, file.clone())));
            status.counters.merge(&record.counters)
        });
        (Account { status, attempts: self.ledger.into_records() }, added.map(|()| files))
    }

    /// Takes over from the masters that recorded `earlier`.
    pub(super) fn resume(&mut self, earlier: Vec<AttemptRecord>) {
        let mut finished_maps = BTreeSet::new();
        for record in earlier {
            let (attempt, node) = (record.id, record.node.clone());
            // A journal with a gap could leave a reducer without the counters and files of its maps.
            let has_gap = attempt.task.kind == Kind::Reduce
                && finished_maps.len() < self.tasks.count(Kind::Map);
            if !self.tasks.contains(attempt.task) || has_gap {
                continue;
            }
            let (state, has_finished) = (record.state, record.files.is_some());
            self.ledger.restore(record);
            if has_finished {
                if attempt.task.kind == Kind::Map {
                    finished_maps.insert(attempt.task.index);
                }
                self.accept(attempt);
                if state != State::Succeeded {
                    self.tasks.undo(attempt.task);
                } else if self.tasks.is_shuffled(attempt.task) {
                    match self.hosts.shuffle_server(&node) {
                        Some(server) => self.announce(MapNews::Ready(attempt, server)),
                        None => self.discard(attempt, State::Killed, "Its node was lost"),
                    }
                }
            } else if state == State::Failed {
                self.tasks.note_failure(attempt.task, &node.host);
                self.hosts.note_failure(&node.host);
            }
        }
    }
}
