//! Matching tasks with workers.
//!
//! Each task that should start has an ask with the ResourceManager, and goes to whichever comes
//! first: its grant, or a worker that falls idle where the task's data is. Only the ResourceManager
//! decides to run a map away from its data, and a worker's lease runs out, so reusing workers
//! overrules neither its locality nor its fairness.
//!
//! A map that is next in line for a worker on its own host waits for that, if it will not be long.
//!
//! Reducers start only in room that no map wants, and give it up to any map that then waits for
//! room. So they cannot starve the maps that they need.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use howdah_job_history::State;

use super::{Action, AskId, Node, Plan, Running, Worker, WorkerId};
use crate::counters::Counters;
use crate::ids::{Kind, TaskId};
use crate::protocol::{Assignment, Input};

/// More asks than this would tell the ResourceManager nothing new.
const MAX_WAITING_ASKS: usize = 512;

/// How many hosts an ask prefers, at most.
const MAX_PREFERRED_HOSTS: usize = 8;

/// A worker that is older than this gets no further attempt, so that other jobs have their turn.
pub const WORKER_LEASE: Duration = Duration::from_secs(5);

/// How long an idle worker is kept for reducers that cannot start yet.
const IDLE_LINGER: Duration = Duration::from_secs(1);

/// How long maps wait for room of their own before reducers give up theirs.
const STARVATION: Duration = Duration::from_millis(500);

/// A map lines up for a worker near its data if that takes no longer than this, and no more than
/// this many of the worker's tasks.
const LONGEST_LINE: Duration = Duration::from_secs(3);
const MAX_LINE_PER_WORKER: usize = 2;

/// An attempt that should start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Want {
    task: TaskId,
    role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Plain,
    /// It takes nothing but a host with its data.
    LinedUp,
    Backup,
}

impl Plan {
    pub(super) fn place(&mut self) {
        let avoided = self.hosts.to_avoid(self.now);
        if avoided != self.avoided {
            self.avoided = avoided;
            self.actions.extend(std::mem::take(&mut self.asks).into_values().map(Action::Cancel));
        }
        self.use_idle_workers();
        self.make_way_for_maps();
        self.update_asks();
    }

    pub(super) fn take_grant(&mut self, ask: AskId, id: WorkerId, node: Node) {
        let host = &node.name.host;
        let asked_for = self.asks.extract_if(.., |_, other| *other == ask).next();
        // It runs even where it has failed: there may be no other host.
        let asked_for = asked_for.map(|(want, _)| want).filter(|&want| self.may_run(want, host));
        let is_local = |want: &Want| self.data_hosts(*want).any(|other| other == host);
        let want = asked_for.filter(is_local).or_else(|| self.pick(host, false)).or(asked_for);
        let Some(want) = want.filter(|_| self.outcome().is_none()) else {
            return self.actions.push(Action::Stop(id));
        };
        let roams = !is_local(&want) && self.data_hosts(want).next().is_some();
        let worker = Worker { node, granted: self.now, roams, is_leaving: false, running: None };
        self.workers.insert(id, worker);
        self.actions.push(Action::Start(id));
        self.assign(id, want.task);
    }

    /// Most urgent first. They are all of one kind.
    fn wanted(&self) -> impl Iterator<Item = Want> {
        self.wanted_kind().into_iter().flat_map(|kind| {
            let task = move |&index| TaskId { kind, index };
            let waiting = self.tasks.waiting(kind).iter().map(task).map(|task| self.want(task));
            let backups = self.stragglers[kind].iter().map(task);
            let backups = backups.map(|task| Want { task, role: Role::Backup });
            let limit = self.settings.tasks[kind].max_running.map_or(usize::MAX, |n| n as usize);
            let room = limit.saturating_sub(self.tasks.running(kind)).min(MAX_WAITING_ASKS);
            waiting.chain(backups).take(room)
        })
    }

    fn want(&self, task: TaskId) -> Want {
        let lined_up = Want { task, role: Role::LinedUp };
        let is_in_line =
            self.lined_up.contains(&task) && self.data_hosts(lined_up).next().is_some();
        if is_in_line { lined_up } else { Want { task, role: Role::Plain } }
    }

    pub(super) fn line_up_maps(&mut self) {
        let mut places = BTreeMap::<&str, usize>::new();
        for worker in self.workers.values().filter(|worker| !worker.is_leaving) {
            let Some(running) = &worker.running else { continue };
            let age = self.now.saturating_sub(running.working_since);
            let turns = LONGEST_LINE.div_duration_f32(age.max(self.pace.map.mean())) as usize;
            *places.entry(&worker.node.name.host).or_default() += turns.min(MAX_LINE_PER_WORKER);
        }
        let line = |(host, places)| self.tasks.waiting_maps_on(host).take(places);
        self.lined_up = places.into_iter().flat_map(line).collect();
    }

    fn wanted_kind(&self) -> Option<Kind> {
        let has_wants =
            |kind| !self.tasks.waiting(kind).is_empty() || !self.stragglers[kind].is_empty();
        if has_wants(Kind::Map) {
            // Lost output is not made again for reducers that have it already.
            let is_needed =
                self.settings.reducers == 0 || has_wants(Kind::Reduce) || !self.fetching.is_empty();
            return is_needed.then_some(Kind::Map);
        }
        let enough = self.settings.slow_start * self.tasks.count(Kind::Map) as f32;
        (self.tasks.done(Kind::Map) as f32 >= enough).then_some(Kind::Reduce)
    }

    /// The best work for a worker on `host`: a map whose data is there, or else a task that has no
    /// better place, or else, if the worker `roams`, any. Never one that has failed there.
    fn pick(&self, host: &str, roams: bool) -> Option<Want> {
        let fits = |want: &Want| {
            self.may_run(*want, host) && self.tasks.failed_on(want.task).iter().all(|h| h != host)
        };
        let wants_maps = self.wanted().next()?.task.kind == Kind::Map;
        let local = self.tasks.waiting_maps_on(host).take_while(|_| wants_maps);
        let unbound = self.wanted().filter(|&want| {
            self.data_hosts(want).next().is_none() || (roams && want.role != Role::LinedUp)
        });
        local.map(|task| self.want(task)).chain(unbound).find(fits)
    }

    fn may_run(&self, want: Want, host: &str) -> bool {
        self.barred_hosts(want).all(|barred| barred != host)
    }

    fn barred_hosts(&self, want: Want) -> impl Iterator<Item = &String> {
        let rivals = self.tasks.workers(want.task).iter();
        rivals.map(|id| &self.workers[id].node.name.host).chain(&self.avoided)
    }

    /// Where the task is worth waiting for room. A map that others are waiting for has no such place.
    fn data_hosts(&self, want: Want) -> impl Iterator<Item = &String> {
        let can_wait = want.role != Role::Backup && self.fetching.is_empty();
        let split = self.tasks.split(want.task).filter(|_| can_wait);
        let hosts = split.into_iter().flat_map(|split| &split.hosts);
        hosts.filter(move |host| self.is_promising(want, host))
    }

    fn is_promising(&self, want: Want, host: &String) -> bool {
        self.hosts.is_open(host)
            && self.may_run(want, host)
            && !self.tasks.failed_on(want.task).contains(host)
    }

    /// Whether a running task has another host to try.
    pub(super) fn can_back_up(&self, task: TaskId) -> bool {
        self.hosts.open().any(|host| self.is_promising(Want { task, role: Role::Backup }, host))
    }

    fn use_idle_workers(&mut self) {
        for (id, since) in std::mem::take(&mut self.idle) {
            let worker = &self.workers[&id];
            if worker.is_leaving || self.now.saturating_sub(worker.granted) > WORKER_LEASE {
                self.release(id);
            } else if let Some(want) = self.pick(&worker.node.name.host, worker.roams) {
                self.assign(id, want.task);
            } else if self.now.saturating_sub(since) > IDLE_LINGER {
                self.release(id);
            } else {
                self.idle.insert(id, since);
            }
        }
        // Idle workers wait for the reducers, unless a task that they cannot run needs their room.
        let is_room_needed = self.wanted().next().is_some();
        let kept = if is_room_needed { 0 } else { self.tasks.waiting(Kind::Reduce).len() };
        while self.idle.len() > kept
            && let Some((id, _)) = self.idle.pop_last()
        {
            self.release(id);
        }
    }

    fn release(&mut self, idle: WorkerId) {
        self.workers.remove(&idle);
        self.actions.push(Action::Stop(idle));
    }

    fn make_way_for_maps(&mut self) {
        let wants_maps = self.wanted().next().is_some_and(|want| want.task.kind == Kind::Map);
        if !wants_maps || self.fetching.is_empty() {
            self.starved_since = None;
            return;
        }
        if self.now.saturating_sub(*self.starved_since.get_or_insert(self.now)) < STARVATION {
            return;
        }
        self.starved_since = None;
        for want in self.wanted().collect::<Vec<_>>() {
            // A backup is only worth room that it can use. Any other map must run, and may be held
            // back by the limit of its queue, wherever the reducers are.
            let helps = |id: &&WorkerId| {
                want.role != Role::Backup || self.may_run(want, &self.workers[*id].node.name.host)
            };
            if let Some(&newest) = self.fetching.iter().rfind(helps) {
                self.stop(newest, State::Killed, "It gave way to a map");
            }
        }
    }

    fn assign(&mut self, id: WorkerId, task: TaskId) {
        let Some(worker) = self.workers.get_mut(&id) else { return };
        let (attempt, now) = (self.tasks.start(task, id), self.now);
        self.stragglers[task.kind].remove(&task.index);
        let split = self.tasks.split(task);
        worker.running = Some(Running {
            attempt,
            working_since: now,
            last_activity: now,
            last_advance: now,
            fraction: 0.0,
            size: split.map(|split| split.source.size()),
            last_words: String::new(),
            counters: Counters::default(),
        });
        let locality = split.map(|split| self.hosts.locality(&split.hosts, &worker.node));
        self.ledger.start(attempt, now, worker.node.name.clone(), locality);
        let input = match split {
            Some(split) => Input::Split(split.clone()),
            None => {
                self.fetching.insert(id);
                Input::MapOutputs(self.tasks.count(Kind::Map) as u32)
            }
        };
        self.actions.push(Action::Assign(id, Assignment { attempt, input }));
    }

    fn update_asks(&mut self) {
        let wanted: BTreeSet<_> = self.wanted().collect();
        let obsolete = self.asks.extract_if(.., |want, _| !wanted.contains(want));
        self.actions.extend(obsolete.map(|(_, ask)| Action::Cancel(ask)));
        for want in wanted {
            if !self.asks.contains_key(&want) {
                let ask = AskId(self.next_ask);
                self.next_ask += 1;
                self.asks.insert(want, ask);
                let is_strict = want.role == Role::LinedUp;
                let avoid_hosts = self.barred_hosts(want).cloned().collect();
                self.actions.push(Action::Ask {
                    ask,
                    hosts: self.preferred_hosts(want),
                    is_strict,
                    avoid_hosts,
                });
            }
        }
    }

    /// Those with the task's data, or else, to get away from where it has failed, any others.
    fn preferred_hosts(&self, want: Want) -> Vec<String> {
        let hosts: Vec<_> = self.data_hosts(want).take(MAX_PREFERRED_HOSTS).cloned().collect();
        if !hosts.is_empty() || self.tasks.failed_on(want.task).is_empty() {
            return hosts;
        }
        let others = self.hosts.open().filter(|host| self.is_promising(want, host));
        others.take(MAX_PREFERRED_HOSTS).cloned().collect()
    }
}
