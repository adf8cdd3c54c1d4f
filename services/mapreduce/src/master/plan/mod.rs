//! Every decision of the master, as a state machine with no I/O and no clock: [`Event`]s go in and
//! [`Action`]s come out. This file handles the events.
//!
//! - `tasks` knows which tasks wait, run or are done, and `ledger` keeps the record of each attempt.
//! - `account` adds the records up, and resumes from those of an earlier master.
//! - `hosts` knows the nodes, and which of them to avoid.
//! - `placement` matches tasks with workers, and `speculation` picks those that need a backup.

mod account;
mod hosts;
mod ledger;
mod placement;
mod speculation;
mod tasks;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::time::Duration;

use howdah_job_history::State;

use self::hosts::Hosts;
use self::ledger::Ledger;
use self::placement::Want;
use self::speculation::Pace;
use self::tasks::Tasks;
use crate::counters::Counters;
use crate::ids::{AttemptId, ByKind, Kind, TaskId};
use crate::job::Split;
use crate::protocol::{Assignment, MapNews, Update};
use crate::settings::Settings;
use crate::status::{AttemptRecord, NodeName, OutputFile};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WorkerId(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AskId(pub u64);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    pub name: NodeName,
    pub rack: String,
    pub shuffle: SocketAddr,
}

#[derive(Debug)]
pub enum Event {
    NodeAdded(Node),
    NodeLost {
        host: String,
        port: u32,
    },
    NodeDraining {
        host: String,
        port: u32,
    },
    Granted {
        ask: AskId,
        worker: WorkerId,
        node: Node,
    },
    /// Another queue needs the worker's room, and will soon take it.
    WantedBack(WorkerId),
    Update(WorkerId, Update),
    /// The container is gone. It is `blameless` if the cluster took it away.
    Exited {
        worker: WorkerId,
        blameless: bool,
        diagnostics: String,
    },
    /// Time has passed.
    Tick,
}

#[derive(Debug, PartialEq)]
pub enum Action {
    Ask {
        ask: AskId,
        hosts: Vec<String>,
        /// No other host will do.
        is_strict: bool,
        avoid_hosts: Vec<String>,
    },
    Cancel(AskId),
    Start(WorkerId),
    /// To be delivered once the worker has connected.
    Assign(WorkerId, Assignment),
    Stop(WorkerId),
    /// For every reducer, now and later.
    Announce(MapNews),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Succeeded,
    Failed(TaskId),
}

/// A container that runs one attempt after another.
struct Worker {
    node: Node,
    granted: Duration,
    /// The ResourceManager gave it to a map whose data is elsewhere, so it may run more of those.
    roams: bool,
    /// It gets no further attempt.
    is_leaving: bool,
    running: Option<Running>,
}

struct Running {
    attempt: AttemptId,
    /// A reducer's time counts only from the end of the maps.
    working_since: Duration,
    last_activity: Duration,
    /// When `fraction` last grew.
    last_advance: Duration,
    fraction: f32,
    /// Of its input, once that is known.
    size: Option<u64>,
    last_words: String,
    counters: Counters,
}

pub struct Plan {
    settings: Settings,
    tasks: Tasks,
    ledger: Ledger,
    hosts: Hosts,
    workers: BTreeMap<WorkerId, Worker>,
    /// With the time at which each became so.
    idle: BTreeMap<WorkerId, Duration>,
    /// The workers whose reducers still depend on the maps.
    fetching: BTreeSet<WorkerId>,
    asks: BTreeMap<Want, AskId>,
    next_ask: u64,
    /// The hosts that the waiting asks avoid.
    avoided: Vec<String>,
    /// Running tasks that should have a second attempt.
    stragglers: ByKind<BTreeSet<u32>>,
    pace: ByKind<Pace>,
    /// The waiting maps that a worker near their data will soon get to.
    lined_up: BTreeSet<TaskId>,
    /// Since when maps have waited while reducers held room.
    starved_since: Option<Duration>,
    now: Duration,
    actions: Vec<Action>,
}

impl Plan {
    /// `master_number` counts the job's masters from 1, and `earlier` is what the others recorded,
    /// in the order of the ids. The first event sets the plan going.
    pub fn new(
        splits: Vec<Split>,
        settings: &Settings,
        master_number: u32,
        nodes: Vec<Node>,
        earlier: Vec<AttemptRecord>,
    ) -> Self {
        let mut plan = Self {
            settings: settings.clone(),
            tasks: Tasks::new(splits, settings, master_number),
            ledger: Ledger::new(settings),
            hosts: Hosts::new(settings.max_host_failures),
            workers: BTreeMap::new(),
            idle: BTreeMap::new(),
            fetching: BTreeSet::new(),
            asks: BTreeMap::new(),
            next_ask: 0,
            avoided: Vec::new(),
            stragglers: ByKind::default(),
            pace: ByKind::default(),
            lined_up: BTreeSet::new(),
            starved_since: None,
            now: Duration::ZERO,
            actions: Vec::new(),
        };
        nodes.into_iter().for_each(|node| plan.hosts.add(node));
        plan.resume(earlier);
        plan
    }

    /// `now` is the time since 1970.
    pub fn handle(&mut self, event: Event, now: Duration) -> Vec<Action> {
        self.now = now;
        let changes_nothing = matches!(event, Event::Update(_, Update::Progress { .. }));
        match event {
            Event::NodeAdded(node) => self.add_node(node),
            Event::NodeLost { host, port } => self.lose_node(&host, port),
            Event::NodeDraining { host, port } => {
                self.hosts.drain(&host, port);
                self.workers_on(&host, port).into_iter().for_each(|id| self.give_back_soon(id));
            }
            Event::Granted { ask, worker, node } => {
                self.add_node(node.clone());
                self.take_grant(ask, worker, node);
            }
            Event::WantedBack(worker) => self.give_back_soon(worker),
            Event::Update(worker, update) => self.take_update(worker, update),
            Event::Exited { worker, blameless, diagnostics } => {
                let state = if blameless { State::Killed } else { State::Failed };
                self.drop_worker(worker, state, &diagnostics);
            }
            Event::Tick => {
                if !self.tasks.is_done(Kind::Map) {
                    self.restart_reducer_clocks();
                }
                self.stop_stuck_workers();
                self.find_stragglers();
                self.line_up_maps();
            }
        }
        if !changes_nothing && self.outcome().is_none() {
            self.place();
        }
        std::mem::take(&mut self.actions)
    }

    pub fn outcome(&self) -> Option<Outcome> {
        self.tasks.outcome()
    }

    /// The records that are new or different since the last call.
    pub fn take_changes(&mut self) -> Vec<AttemptRecord> {
        self.ledger.take_changes()
    }

    fn take_update(&mut self, id: WorkerId, update: Update) {
        let worker = self.workers.get_mut(&id);
        let Some(running) = worker.and_then(|worker| worker.running.as_mut()) else { return };
        running.last_activity = self.now;
        match update {
            Update::Progress { fraction, last_words, counters } => {
                if fraction > running.fraction {
                    running.last_advance = self.now;
                    running.fraction = fraction.min(1.0);
                }
                running.last_words = last_words;
                running.counters = counters;
            }
            Update::Fetched { bytes } => {
                running.size = Some(bytes);
                self.fetching.remove(&id);
            }
            Update::Unfetchable { maps, cause } => self.take_complaint(maps, &cause),
            Update::Succeeded { counters, files } => self.succeed(id, counters, files),
            // It may have left processes behind, and only ending the container ends them.
            Update::Failed { diagnostics } => self.stop(id, State::Failed, &diagnostics),
        }
    }

    /// The maps run again, elsewhere if they can: their node may be alive and yet unable to serve.
    /// However many they are, it is one failure for their host.
    fn take_complaint(&mut self, maps: Vec<AttemptId>, cause: &str) {
        let diagnostics = format!("A reducer could not fetch its output: {cause}");
        let mut blamed = BTreeSet::new();
        for attempt in maps {
            if self.tasks.is_on_offer(attempt) {
                let host = self.ledger.record(attempt).node.host.clone();
                self.tasks.note_unfetchable(attempt.task, &host);
                self.discard(attempt, State::Failed, &diagnostics);
                blamed.insert(host);
            }
        }
        blamed.iter().for_each(|host| self.hosts.note_failure(host));
    }

    fn succeed(&mut self, id: WorkerId, counters: Counters, files: Vec<OutputFile>) {
        let Some((running, node)) = self.take_attempt(id) else { return };
        let (attempt, task) = (running.attempt, running.attempt.task);
        self.idle.insert(id, self.now);
        self.ledger.succeed(attempt, self.now, counters, files);
        self.accept(attempt);
        let time = self.now.saturating_sub(running.working_since);
        self.pace[task.kind].note(time, running.size);
        for rival in self.tasks.workers(task).to_vec() {
            self.note_overtaken(rival, time);
            self.stop(rival, State::Killed, "Another attempt finished first");
        }
        if self.tasks.is_shuffled(task) {
            self.announce(MapNews::Ready(attempt, node.shuffle));
            if self.tasks.is_done(Kind::Map) {
                self.restart_reducer_clocks();
            }
        }
    }

    /// Makes the attempt the one whose results count.
    fn accept(&mut self, attempt: AttemptId) {
        if self.tasks.finished(attempt.task).is_none() {
            self.ledger.add_to_running_totals(attempt);
        }
        self.tasks.finish(attempt);
    }

    /// Gives up the output that a map has left on its node.
    fn discard(&mut self, attempt: AttemptId, state: State, diagnostics: &str) {
        self.ledger.revoke(attempt, state, diagnostics);
        self.tasks.undo(attempt.task);
        self.announce(MapNews::Lost(attempt));
    }

    fn announce(&mut self, news: MapNews) {
        self.actions.push(Action::Announce(news));
    }

    fn add_node(&mut self, node: Node) {
        if self.hosts.has_other_incarnation(&node.name) {
            self.lose_node(&node.name.host, node.name.port);
        }
        self.hosts.add(node);
    }

    fn lose_node(&mut self, host: &str, port: u32) {
        self.hosts.remove(host, port);
        // At once, or they would be given the maps that must now run again.
        for id in self.workers_on(host, port) {
            self.drop_worker(id, State::Killed, "Its node was lost");
        }
        let is_there = |&attempt: &AttemptId| {
            let node = &self.ledger.record(attempt).node;
            node.host == host && node.port == port
        };
        for attempt in self.tasks.shuffled_outputs().filter(is_there).collect::<Vec<_>>() {
            self.discard(attempt, State::Killed, "Its node was lost");
        }
    }

    fn workers_on(&self, host: &str, port: u32) -> Vec<WorkerId> {
        let is_there = |name: &NodeName| name.host == host && name.port == port;
        let there = self.workers.iter().filter(|(_, worker)| is_there(&worker.node.name));
        there.map(|(&id, _)| id).collect()
    }

    /// Work in hand may finish first, but a reducer that waits for maps could take any time.
    fn give_back_soon(&mut self, id: WorkerId) {
        if self.fetching.contains(&id) && !self.tasks.is_done(Kind::Map) {
            self.stop(id, State::Killed, "The cluster wanted its container back");
        } else if let Some(worker) = self.workers.get_mut(&id) {
            worker.is_leaving = true;
        }
    }

    /// Waiting for maps is neither slow nor stuck.
    fn restart_reducer_clocks(&mut self) {
        for id in &self.fetching {
            if let Some(running) = self.workers.get_mut(id).and_then(|w| w.running.as_mut()) {
                running.working_since = self.now;
                running.last_activity = self.now;
                running.last_advance = self.now;
            }
        }
    }

    fn stop_stuck_workers(&mut self) {
        let Some(timeout) = self.settings.task_timeout else { return };
        let stuck = self.workers.iter().filter_map(|(&id, worker)| {
            let running = worker.running.as_ref()?;
            let is_stuck = self.now.saturating_sub(running.last_activity) > timeout;
            is_stuck.then(|| (id, running.last_words.clone()))
        });
        for (id, last_words) in stuck.collect::<Vec<_>>() {
            let seconds = timeout.as_secs_f64();
            self.stop(id, State::Failed, &format!("Timed out after {seconds} secs{last_words}"));
        }
    }

    /// Gives the container back. Its attempt, if it has one, ends in `state`.
    fn stop(&mut self, id: WorkerId, state: State, diagnostics: &str) {
        self.drop_worker(id, state, diagnostics);
        self.actions.push(Action::Stop(id));
    }

    /// Only a failure is held against the task and the host.
    fn drop_worker(&mut self, id: WorkerId, state: State, diagnostics: &str) {
        if let Some((Running { attempt, counters, .. }, node)) = self.take_attempt(id) {
            self.ledger.end(attempt, self.now, state, diagnostics, counters);
            if state == State::Failed {
                self.tasks.note_failure(attempt.task, &node.name.host);
                self.hosts.note_failure(&node.name.host);
            }
            self.tasks.requeue_if_unattended(attempt.task);
        }
        self.workers.remove(&id);
        self.idle.remove(&id);
    }

    fn take_attempt(&mut self, id: WorkerId) -> Option<(Running, Node)> {
        let worker = self.workers.get_mut(&id)?;
        let running = worker.running.take()?;
        let task = running.attempt.task;
        self.tasks.detach(task, id);
        self.stragglers[task.kind].remove(&task.index);
        self.fetching.remove(&id);
        Some((running, worker.node.clone()))
    }
}
