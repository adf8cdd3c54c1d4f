//! The ResourceManager's state and every decision about it, with no I/O. Each method takes in one
//! event and queues the [`Effect`]s that follow from it.
//!
//! | Module | Job |
//! |---|---|
//! | this one | Events from submitters and from the clock |
//! | [`masters`], [`nodes`] | Events from application masters and from NodeManagers |
//! | [`lifecycle`] | Moves an application from one [`Phase`] to the next |
//! | [`containers`] | Moves a container from its grant to its completion |
//! | [`recovery`] | Takes up what the last ResourceManager left running |
//! | [`tokens`] | Decides when an application's token has done its work |
//! | [`views`] | Answers questions |

mod completions;
mod containers;
mod lifecycle;
mod masters;
mod meter;
mod nodes;
mod recovery;
#[cfg(test)]
mod tests;
mod timers;
mod tokens;
mod views;

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::time::Duration;

use howdah_security::TokenId;
use howdah_yarn_wire::{
    ApplicationId, AttemptId, ContainerId, Invalid, NodeId, Report, State, Submission, check_user,
    event::Event, exit_status, to_master, to_node,
};

use self::completions::Completions;
use self::containers::Container;
use self::meter::Meter;
use self::nodes::Nodes;
use self::recovery::Recovery;
pub use self::recovery::Stored;
use self::timers::{Timer, Timers};
use self::tokens::SpentToken;
pub use self::views::Totals;
use crate::record::{Record, Roster};
use crate::scheduler::{Preemption, Scheduler, Unschedulable};

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub max_attempts: u32,
    pub max_unfinished: usize,
    pub max_history: usize,
    /// How long a running master may be without a session.
    pub registration_time: Duration,
    /// How long a granted container may stay unstarted.
    pub start_time: Duration,
    /// How long nodes have to come back to a new ResourceManager.
    pub recovery_time: Duration,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Now {
    pub monotonic: Duration,
    pub wall_ms: u64,
}

/// Something that the caller must do, in order.
#[derive(Debug, PartialEq)]
pub enum Effect {
    ToNode(NodeId, to_node::Message),
    ToMaster(AttemptId, to_master::Message),
    /// End the master's session, if it has one, with this reason.
    Dismiss(AttemptId, String),
    /// Store the record and then call [`Cluster::saved`]. An application has one save at a time.
    /// Only its `first` may be given up, by calling [`Cluster::rejected`].
    Save {
        record: Box<Record>,
        first: bool,
    },
    /// Every change to the application so far has been stored.
    Stored(ApplicationId),
    /// Store the roster and then call [`Cluster::roster_saved`]. There is one such save at a time.
    SaveRoster(Roster),
    /// Show the report to watchers.
    Publish(Box<Report>),
    /// Drop the application's report and its stored record.
    Forget(ApplicationId),
    /// No application needs this token any more. It may have been revoked before.
    Revoke(TokenId),
}

/// Why a request about an application is turned down.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Refused {
    #[error("the ResourceManager does not know {0}")]
    Unknown(ApplicationId),
    #[error("{0}")]
    Forbidden(String),
    /// It may work later.
    #[error("{0}")]
    Unavailable(String),
    #[error(transparent)]
    Unschedulable(#[from] Unschedulable),
    #[error("{0}")]
    Invalid(String),
}

impl Refused {
    pub fn not_issued(id: ApplicationId) -> Self {
        Self::Invalid(format!(
            "{id} was not issued by this ResourceManager, or belongs to another user"
        ))
    }
}

impl From<Invalid> for Refused {
    fn from(invalid: Invalid) -> Self {
        Self::Invalid(invalid.to_string())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    /// A new attempt or the final state is being stored, and nobody hears of it until it is.
    Unannounced,
    /// The master has no container yet.
    Queued,
    /// The last ResourceManager may have launched a master, and no node has listed it yet.
    Missing,
    /// The master has a container and no session.
    Detached,
    Running,
    /// The final state is stored. Some containers may be left.
    Ended,
}

/// How far the stored copy of something is behind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Storage {
    Current,
    Saving,
    /// It has changed again since the running save began.
    SavingStale,
}

struct Application {
    record: Record,
    phase: Phase,
    storage: Storage,
    /// The nodes that have or had its files, from any attempt.
    nodes: BTreeSet<NodeId>,
    meter: Meter,
    /// Those of the current attempt.
    completions: Completions,
    /// Nodes that did not outlive the last ResourceManager, until the master has been told.
    untold_losses: Vec<NodeId>,
}

pub struct Cluster {
    limits: Limits,
    epoch: u32,
    token_key: bytes::Bytes,
    started_ms: u64,
    scheduler: Scheduler,
    last_id: ApplicationId,
    /// Those that are unfinished or still have containers.
    applications: BTreeMap<ApplicationId, Application>,
    /// The rest, and their ids from the oldest.
    past: HashMap<ApplicationId, Record>,
    history: VecDeque<ApplicationId>,
    /// The attempts in [`Phase::Running`].
    attached: BTreeSet<AttemptId>,
    /// Attempts that were queued since the last scheduling pass.
    newly_queued: Vec<AttemptId>,
    containers: BTreeMap<ContainerId, Container>,
    nodes: Nodes,
    spent_tokens: HashMap<ApplicationId, SpentToken>,
    recovery: Option<Recovery>,
    timers: Timers,
    effects: Vec<Effect>,
}

impl Cluster {
    pub fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.effects)
    }

    pub fn new_application(&mut self) -> ApplicationId {
        let ApplicationId { cluster_timestamp, sequence } = self.last_id;
        // Hadoop's messages hold the sequence in a signed 32-bit number.
        self.last_id = match sequence.cast_signed() {
            i32::MAX => ApplicationId { cluster_timestamp: cluster_timestamp + 1, sequence: 1 },
            _ => ApplicationId { cluster_timestamp, sequence: sequence + 1 },
        };
        self.last_id
    }

    /// Gives the path of the queue that would take a submission, or `None` if it is a repeat.
    /// Clients repeat a call whose answer was lost.
    pub fn admit(&self, submission: &Submission, user: &str) -> Result<Option<String>, Refused> {
        let id = submission.id;
        let owner = self.record(id).map(|known| known.report.user.as_str());
        if owner == Some(user) {
            return Ok(None);
        }
        if owner.is_some() || id > self.last_id {
            return Err(Refused::not_issued(id));
        }
        if self.applications.len() >= self.limits.max_unfinished {
            return Err(Refused::Invalid(format!(
                "the cluster already has its limit of {} unfinished applications",
                self.limits.max_unfinished
            )));
        }
        check_user(user)?;
        submission.validate()?;
        Ok(Some(self.scheduler.admit(submission, user)?))
    }

    /// A repeat changes nothing. The record's token is revoked unless the application takes it.
    pub fn submit(&mut self, mut record: Record) -> Result<(), Refused> {
        match self.admit(&record.submission, &record.report.user) {
            Ok(Some(queue)) => record.set_queue(queue),
            repeated_or_refused => {
                self.revoke_unused_token(&record);
                return repeated_or_refused.map(drop);
            }
        }
        self.effects.push(Effect::Save { record: record.clone().into(), first: true });
        self.insert(record, Phase::Unannounced).storage = Storage::Saving;
        Ok(())
    }

    /// A new application could not be stored, so it never runs.
    pub fn rejected(&mut self, id: ApplicationId) {
        if let Some(application) = self.applications.remove(&id) {
            self.revoke_unused_token(&application.record);
        }
        self.effects.push(Effect::Forget(id));
    }

    /// Ends an application over its master's head. One that has ended stays as it is.
    pub fn terminate(&mut self, id: ApplicationId, state: State, reason: String, now: Now) {
        if self.unfinished(id).is_ok() {
            self.end(id, state, reason, now);
        }
    }

    pub fn set_priority(&mut self, id: ApplicationId, priority: i32) -> Result<(), Refused> {
        let record = self.unfinished(id)?;
        (record.submission.priority, record.report.priority) = (priority, priority);
        self.scheduler.set_priority(id, priority);
        self.save(id);
        Ok(())
    }

    pub fn move_to_queue(&mut self, id: ApplicationId, queue: &str) -> Result<(), Refused> {
        self.unfinished(id)?;
        let queue = self.scheduler.move_to_queue(id, queue)?;
        self.application(id).record.set_queue(queue);
        self.save(id);
        Ok(())
    }

    /// Acts on deadlines and grants what can be granted. Call it after other events, and again no
    /// later than the time that it returns.
    pub fn advance(&mut self, now: Now) -> Option<Duration> {
        while let Some(timer) = self.timers.take_due(now.monotonic) {
            match timer {
                Timer::Recovery => self.end_recovery(now),
                Timer::Master(id) => self.give_up_on_master(id, now),
                Timer::Unstarted(container) => {
                    let reason = "Taken back, because it was not started in time";
                    self.stop(container, exit_status::ABORTED, reason, now);
                }
                Timer::Lingering(node, container) => self.order_stray_stopped(&node, container),
                Timer::Token(id) => self.revoke_spent_token(id),
            }
        }
        if self.recovery.is_some() {
            return self.timers.next();
        }
        self.schedule(now);
        self.save_roster_if_due();
        self.timers.next().into_iter().chain(self.scheduler.next_wakeup(now.monotonic)).min()
    }

    fn schedule(&mut self, now: Now) {
        for grant in self.scheduler.schedule(now.monotonic) {
            self.granted(grant, now);
        }
        for preemption in self.scheduler.preempt(now.monotonic) {
            match preemption {
                Preemption::Warn(container) if container.is_master() => {}
                Preemption::Warn(container) => {
                    self.tell_master(container.attempt, Event::WantedBack(container));
                }
                Preemption::Kill(container) => {
                    let reason = "Pre-empted to make room for another application";
                    self.stop(container, exit_status::PREEMPTED, reason, now);
                }
            }
        }
        for attempt in std::mem::take(&mut self.newly_queued) {
            if self.phase_of(attempt) == Some(Phase::Queued) {
                let reason = self.scheduler.why_waiting(attempt);
                self.application(attempt.application).record.report.diagnostics = reason;
                self.publish(attempt.application);
            }
        }
    }

    fn insert(&mut self, record: Record, phase: Phase) -> &mut Application {
        let application = Application {
            phase,
            storage: Storage::Current,
            nodes: BTreeSet::new(),
            meter: Meter::resume(record.report.usage),
            completions: Completions::default(),
            untold_losses: Vec::new(),
            record,
        };
        self.applications.entry(application.record.id()).or_insert(application)
    }

    fn application(&mut self, id: ApplicationId) -> &mut Application {
        self.applications
            .get_mut(&id)
            .expect("an application stays while it has a container, a master, a timer or a save")
    }

    pub fn record(&self, id: ApplicationId) -> Option<&Record> {
        self.applications.get(&id).map(|known| &known.record).or_else(|| self.past.get(&id))
    }

    fn unfinished(&mut self, id: ApplicationId) -> Result<&mut Record, Refused> {
        if self.record(id).ok_or(Refused::Unknown(id))?.report.state().is_final() {
            return Err(Refused::Invalid(format!("{id} has ended")));
        }
        Ok(&mut self.application(id).record)
    }

    /// The phase of the application, unless it has moved on from `attempt`.
    fn phase_of(&self, attempt: AttemptId) -> Option<Phase> {
        let application = self.applications.get(&attempt.application)?;
        (application.record.report.attempt == attempt).then_some(application.phase)
    }

    fn publish(&mut self, id: ApplicationId) {
        let report = self.application(id).record.report.clone();
        self.effects.push(Effect::Publish(report.into()));
    }
}
