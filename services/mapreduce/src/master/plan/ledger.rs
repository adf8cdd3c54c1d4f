//! The record of every attempt, and the counters that follow from the records alone. So a master
//! that reads them back counts just as the one that wrote them did.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use howdah_job_history::State;

use crate::counters::Counter::*;
use crate::counters::{Counter, Counters};
use crate::ids::{AttemptId, ByKind};
use crate::progress::head;
use crate::settings::Settings;
use crate::status::{AttemptRecord, Failure, Locality, NodeName, OutputFile};

/// These keep a status, with the largest set of counters, under the ResourceManager's limit.
const KEPT_FAILURES: usize = 16;
const MAX_DIAGNOSTICS_BYTES: usize = 8 << 10;

pub struct Ledger {
    records: BTreeMap<AttemptId, AttemptRecord>,
    changed: BTreeSet<AttemptId>,
    failures: VecDeque<Failure>,
    job_counters: Counters,
    /// Of each task's first finished attempt.
    task_counters: Counters,
    worker_memory_mb: u64,
    worker_vcores: u64,
}

impl Ledger {
    pub fn new(settings: &Settings) -> Self {
        Self {
            records: BTreeMap::new(),
            changed: BTreeSet::new(),
            failures: VecDeque::new(),
            job_counters: Counters::default(),
            task_counters: Counters::default(),
            worker_memory_mb: settings.worker_memory_mb,
            worker_vcores: settings.worker_vcores.into(),
        }
    }

    pub fn record(&self, attempt: AttemptId) -> &AttemptRecord {
        &self.records[&attempt]
    }

    pub fn into_records(self) -> Vec<AttemptRecord> {
        self.records.into_values().collect()
    }

    pub fn take_changes(&mut self) -> Vec<AttemptRecord> {
        std::mem::take(&mut self.changed).into_iter().map(|id| self.record(id).clone()).collect()
    }

    pub fn failures(&self) -> VecDeque<Failure> {
        self.failures.clone()
    }

    /// What was launched, what failed, and how long it all took.
    pub fn job_counters(&self) -> Counters {
        self.job_counters.clone()
    }

    /// The same and the finished tasks' counters, without adding them all up again.
    pub fn running_totals(&self) -> Counters {
        let mut totals = self.task_counters.clone();
        _ = totals.merge(&self.job_counters);
        totals
    }

    pub fn add_to_running_totals(&mut self, attempt: AttemptId) {
        _ = self.task_counters.merge(&self.records[&attempt].counters);
    }

    pub fn start(
        &mut self,
        id: AttemptId,
        now: Duration,
        node: NodeName,
        locality: Option<Locality>,
    ) {
        let now_ms = now.as_millis() as u64;
        self.changed.insert(id);
        self.insert(AttemptRecord {
            id,
            node,
            locality,
            started_ms: now_ms,
            ended_ms: now_ms,
            state: State::Running,
            diagnostics: String::new(),
            counters: Counters::default(),
            files: None,
        });
    }

    /// Takes over a record of an earlier master, whose attempts have died with it.
    pub fn restore(&mut self, record: AttemptRecord) {
        let (id, state) = (record.id, record.state);
        self.insert(record);
        self.count_time(id);
        match state {
            State::Running => self.revoke(id, State::Killed, "Its master was lost"),
            _ => self.count_state(id),
        }
    }

    pub fn succeed(
        &mut self,
        id: AttemptId,
        now: Duration,
        counters: Counters,
        files: Vec<OutputFile>,
    ) {
        self.end(id, now, State::Succeeded, "", counters);
        self.change(id).files = Some(files);
    }

    pub fn end(
        &mut self,
        id: AttemptId,
        now: Duration,
        state: State,
        diagnostics: &str,
        counters: Counters,
    ) {
        let record = self.change(id);
        record.ended_ms = now.as_millis() as u64;
        record.counters = counters;
        self.count_time(id);
        self.revoke(id, state, diagnostics);
    }

    /// Changes the attempt's state, and leaves its times and results as they are.
    pub fn revoke(&mut self, id: AttemptId, state: State, diagnostics: &str) {
        let record = self.change(id);
        record.state = state;
        record.diagnostics = head(diagnostics, MAX_DIAGNOSTICS_BYTES).to_owned();
        self.count_state(id);
    }

    fn change(&mut self, id: AttemptId) -> &mut AttemptRecord {
        self.changed.insert(id);
        self.records.get_mut(&id).expect("an attempt is recorded when it starts")
    }

    fn insert(&mut self, record: AttemptRecord) {
        self.count(record.id, LaunchedMaps, LaunchedReduces, 1);
        match record.locality {
            Some(Locality::Host) => self.job_counters.add(DataLocalMaps, 1),
            Some(Locality::Rack) => self.job_counters.add(RackLocalMaps, 1),
            Some(Locality::Other) => self.job_counters.add(OtherLocalMaps, 1),
            None => {}
        }
        self.records.insert(record.id, record);
    }

    fn count_time(&mut self, id: AttemptId) {
        let millis = self.record(id).ended_ms.saturating_sub(self.record(id).started_ms);
        let (vcores, memory_mb) = (self.worker_vcores, self.worker_memory_mb);
        self.count(id, MapMillis, ReduceMillis, millis);
        self.count(id, MapVcoreMillis, ReduceVcoreMillis, millis.saturating_mul(vcores));
        self.count(id, MapMegabyteMillis, ReduceMegabyteMillis, millis.saturating_mul(memory_mb));
    }

    fn count_state(&mut self, attempt: AttemptId) {
        match self.record(attempt).state {
            State::Running | State::Succeeded => {}
            State::Killed => self.count(attempt, KilledMaps, KilledReduces, 1),
            State::Failed => {
                self.count(attempt, FailedMaps, FailedReduces, 1);
                if self.failures.len() == KEPT_FAILURES {
                    self.failures.pop_front();
                }
                let diagnostics = self.record(attempt).diagnostics.clone();
                self.failures.push_back(Failure { attempt, diagnostics });
            }
        }
    }

    fn count(&mut self, attempt: AttemptId, map: Counter, reduce: Counter, amount: u64) {
        self.job_counters.add(ByKind { map, reduce }[attempt.task.kind], amount);
    }
}
