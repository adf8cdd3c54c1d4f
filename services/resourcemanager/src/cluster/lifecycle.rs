//! How an application moves between phases.
//!
//! A new attempt and a final state are both stored before they take effect. So a restarted
//! ResourceManager never reuses an attempt's number, nor reruns what it has reported as ended.

use std::time::Duration;

use howdah_yarn_wire::{
    ApplicationId, Completion, ContainerId, Finished, MAX_DIAGNOSTICS_BYTES, NodeId, Report,
    Resources, State, Usage, exit_status, hadoop, to_master,
};

use super::{Cluster, Completions, Effect, Now, Phase, Storage, Timer};
use crate::record::Record;

/// Whose fault the end of an attempt was. Only the master's own count against the application.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Blame {
    Master,
    Cluster,
}

/// How long a master may take to exit after it has finished. Hadoop's go on serving their clients
/// for a while, and then remove their staging folders.
pub fn exit_time(record: &Record) -> Duration {
    Duration::from_secs(if record.is_hadoop { 60 } else { 10 })
}

impl Cluster {
    /// The record of the last [`Effect::Save`] is now durable.
    pub fn saved(&mut self, id: ApplicationId, now: Now) {
        let application = self.application(id);
        if std::mem::replace(&mut application.storage, Storage::Current) == Storage::SavingStale {
            return self.save(id);
        }
        match application.phase {
            Phase::Unannounced if application.record.report.state().is_final() => {
                self.announce_end(id, now);
            }
            Phase::Unannounced => self.enqueue(id, now),
            _ => self.publish(id),
        }
        self.effects.push(Effect::Stored(id));
    }

    pub(super) fn save(&mut self, id: ApplicationId) {
        let application = self.application(id);
        if application.storage == Storage::Current {
            application.storage = Storage::Saving;
            let record = application.record.clone().into();
            self.effects.push(Effect::Save { record, first: false });
        } else {
            application.storage = Storage::SavingStale;
        }
    }

    fn enqueue(&mut self, id: ApplicationId, now: Now) {
        let record = &self.applications[&id].record;
        let Report { attempt, ref user, .. } = record.report;
        let queue = self.scheduler.add_attempt(attempt, user, &record.submission, now.monotonic);
        self.scheduler.avoid_for_master(attempt, &record.hosts_of_failures());
        let application = self.application(id);
        application.phase = Phase::Queued;
        application.record.set_queue(queue);
        self.newly_queued.push(attempt);
        self.publish(id);
    }

    pub(super) fn launch_master(&mut self, container: ContainerId, node: NodeId, now: Now) {
        let id = container.application();
        self.master_found(id, node, now);
        let mut launch = self.application(id).record.submission.master.clone();
        if let Err(invalid) =
            hadoop::tokens::add_master_token(&mut launch, &self.token_key, container.attempt)
        {
            return self.stop(container, exit_status::NOT_STARTED, &invalid.to_string(), now);
        }
        self.start(container, launch);
    }

    /// The master has a container on `node`, and should register.
    pub(super) fn master_found(&mut self, id: ApplicationId, node: NodeId, now: Now) {
        let application = self.application(id);
        application.phase = Phase::Detached;
        application.record.note_master(node, now.wall_ms);
        self.timers.set(Timer::Master(id), now.monotonic + self.limits.registration_time);
        self.publish(id);
    }

    pub(super) fn give_up_on_master(&mut self, id: ApplicationId, now: Now) {
        if self.application(id).phase == Phase::Ended {
            self.stop_all(id, "The master did not exit after it finished", None, now);
        } else {
            self.retry(id, Blame::Master, "the master did not register in time", now);
        }
    }

    /// The container of the current attempt's master is gone, and the master has not finished.
    pub(super) fn master_ended(&mut self, completion: Completion, now: Now) {
        let Completion { container, exit_status: status, diagnostics } = completion;
        let (blame, fate) = match status {
            exit_status::ABORTED | exit_status::DISKS_FAILED => (Blame::Cluster, "was lost".into()),
            exit_status::PREEMPTED => (Blame::Cluster, "was pre-empted".into()),
            ..0 => (Blame::Master, "could not run".into()),
            _ => (Blame::Master, format!("exited with status {status} before it finished")),
        };
        // It may have given up for want of a ResourceManager.
        let was_alone = self.phase_of(container.attempt) == Some(Phase::Missing);
        let blame = if was_alone { Blame::Cluster } else { blame };
        let reason = format!("the master {fate}. {diagnostics}");
        self.retry(container.application(), blame, reason.trim_end(), now);
    }

    /// Ends the current attempt and starts another, unless too many have failed.
    pub(super) fn retry(&mut self, id: ApplicationId, blame: Blame, reason: &str, now: Now) {
        let allowed = self.allowed_failures(&self.applications[&id].record);
        let record = &mut self.application(id).record;
        let mut diagnostics =
            format!("Attempt {} ended because {reason}", record.report.attempt.number);
        diagnostics.truncate(diagnostics.floor_char_boundary(MAX_DIAGNOSTICS_BYTES));
        if blame == Blame::Master {
            record.note_failure();
            if record.failures >= allowed {
                let diagnostics = format!(
                    "The master failed in {allowed} of {allowed} allowed attempts. {diagnostics}"
                );
                return self.end(id, State::Failed, diagnostics, now);
            }
        }
        self.close_attempt(id, &diagnostics, now);
        self.application(id).record.begin_next_attempt(diagnostics, now.wall_ms);
        self.save(id);
    }

    pub(super) fn allowed_failures(&self, record: &Record) -> u32 {
        match record.submission.max_attempts {
            0 => self.limits.max_attempts,
            wanted => wanted.min(self.limits.max_attempts),
        }
    }

    pub(super) fn end(
        &mut self,
        id: ApplicationId,
        state: State,
        mut diagnostics: String,
        now: Now,
    ) {
        diagnostics.truncate(diagnostics.floor_char_boundary(MAX_DIAGNOSTICS_BYTES));
        self.close_attempt(id, &format!("The application has ended as {state}"), now);
        let record = &mut self.application(id).record;
        record.end_attempt(&diagnostics, now.wall_ms);
        record.forget_secrets();
        record.report.set_state(state);
        record.report.diagnostics = diagnostics;
        record.report.ended_ms = Some(now.wall_ms);
        self.save(id);
    }

    /// Drops the attempt's asks and stops its containers, sparing a master that has just finished.
    fn close_attempt(&mut self, id: ApplicationId, reason: &str, now: Now) {
        let application = self.application(id);
        application.phase = Phase::Unannounced;
        application.completions = Completions::default();
        application.untold_losses.clear();
        let sums = application.meter.read(now.monotonic);
        let report = &mut application.record.report;
        report.usage = Usage { containers: 0, resources: Resources::default(), ..sums };
        let Report { attempt, ended_by_master, .. } = *report;
        self.timers.cancel(Timer::Master(id));
        self.attached.remove(&attempt);
        self.scheduler.remove_attempt(attempt);
        if !ended_by_master {
            self.effects.push(Effect::Dismiss(attempt, reason.into()));
        }
        self.stop_all(id, reason, ended_by_master.then(|| attempt.master_container()), now);
    }

    fn announce_end(&mut self, id: ApplicationId, now: Now) {
        let application = self.application(id);
        application.phase = Phase::Ended;
        let exit_time = exit_time(&application.record);
        let Report { attempt, ended_by_master, .. } = application.record.report;
        if ended_by_master {
            self.timers.set(Timer::Master(id), now.monotonic + exit_time);
            self.effects.push(Effect::ToMaster(attempt, to_master::Message::Finished(Finished {})));
        }
        self.publish(id);
        self.retire_if_idle(id, now);
    }

    /// Moves an ended application into the history once its last container is gone.
    pub(super) fn retire_if_idle(&mut self, id: ApplicationId, now: Now) {
        let ended =
            self.applications.get(&id).is_some_and(|application| application.phase == Phase::Ended);
        if ended
            && self.containers_of(id).next().is_none()
            && let Some(application) = self.applications.remove(&id)
        {
            self.timers.cancel(Timer::Master(id));
            for node in &application.nodes {
                self.clean_up_if_due(node, id);
            }
            self.keep_token_for_logs(&application.record, Some(application.nodes), now);
            self.remember(application.record);
        }
    }

    pub(super) fn remember(&mut self, record: Record) {
        self.history.push_back(record.id());
        self.past.insert(record.id(), record);
        if self.history.len() > self.limits.max_history
            && let Some(oldest) = self.history.pop_front()
        {
            self.past.remove(&oldest);
            self.effects.push(Effect::Forget(oldest));
        }
    }
}
