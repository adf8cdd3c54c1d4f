//! What application masters say, and what they are told.

use std::collections::BTreeSet;

use bytes::Bytes;
use howdah_yarn_wire::{
    self as wire, Ask, AttemptId, ContainerId, Finish, Finished, Invalid, MAX_STATUS_BYTES,
    Progress, Refusal, Register, Registered, Report, Start, State, event::Event, exit_status,
    from_master::Message, to_master,
};

use super::containers::aborted;
use super::lifecycle::Blame;
use super::{Cluster, Effect, Now, Phase, Timer};

impl Cluster {
    /// A master opens a session, in place of any that it had.
    pub fn register(&mut self, register: Register, now: Now) -> Result<(), Invalid> {
        let attempt = register.attempt;
        if let Some(address) = &register.address {
            address.validate()?;
        }
        let report = self.record(attempt.application).map(|record| &record.report);
        if report.is_some_and(|report| report.attempt == attempt && report.ended_by_master) {
            // It missed the answer to its finish. If that is still being stored, the answer follows.
            self.send_registered(attempt);
            if self.phase_of(attempt) != Some(Phase::Unannounced) {
                let finished = to_master::Message::Finished(Finished {});
                self.effects.push(Effect::ToMaster(attempt, finished));
            }
            return Ok(());
        }
        if !self.has_master(attempt) {
            return Err(Invalid::new(format!("{attempt} is not waiting for a master to register")));
        }
        match &mut self.recovery {
            Some(recovery) => drop(recovery.registrations.insert(attempt, register)),
            None => self.attach(register, now),
        }
        Ok(())
    }

    /// A master that breaks the protocol loses its attempt.
    pub fn master_said(&mut self, attempt: AttemptId, message: Message, now: Now) {
        if self.phase_of(attempt) == Some(Phase::Running)
            && let Err(violation) = self.obey(attempt, message, now)
        {
            self.fail_attempt(attempt, &format!("the master {violation}"), now);
        }
    }

    /// The master's session has ended. It may open another.
    pub fn master_left(&mut self, attempt: AttemptId, now: Now) {
        if let Some(recovery) = &mut self.recovery {
            recovery.registrations.remove(&attempt);
        }
        if self.attached.remove(&attempt) {
            let id = attempt.application;
            self.scheduler.cancel_all(attempt);
            self.application(id).phase = Phase::Detached;
            self.timers.set(Timer::Master(id), now.monotonic + self.limits.registration_time);
        }
    }

    /// Ends the attempt, if it is still going on, as its master's own failure.
    pub fn fail_attempt(&mut self, attempt: AttemptId, reason: &str, now: Now) {
        if self.has_master(attempt) || self.phase_of(attempt) == Some(Phase::Queued) {
            self.retry(attempt.application, Blame::Master, reason, now);
        }
    }

    pub(super) fn attach(&mut self, register: Register, now: Now) {
        let Register { attempt, held, address, .. } = register;
        let id = attempt.application;
        self.scheduler.cancel_all(attempt);
        self.timers.cancel(Timer::Master(id));
        self.attached.insert(attempt);
        let application = self.application(id);
        application.phase = Phase::Running;
        let report = &mut application.record.report;
        report.set_state(State::Running);
        report.diagnostics.clear();
        report.master_address = address;
        self.publish(id);
        self.send_registered(attempt);
        let draining = self.nodes.draining_hosts.iter().flat_map(|host| self.nodes.on_host(host));
        for node in draining.cloned().collect::<Vec<_>>() {
            self.tell_master(attempt, Event::NodeDraining(node));
        }
        if self.application(id).record.is_hadoop {
            self.replay(attempt);
        } else {
            self.reconcile(attempt, held.into_iter().collect(), now);
        }
    }

    fn send_registered(&mut self, attempt: AttemptId) {
        let Some(record) = self.record(attempt.application) else { return };
        let registered = Registered {
            nodes: self.nodes.members.values().map(|member| member.node.clone()).collect(),
            last_attempt: record.failures + 1 >= self.allowed_failures(record),
            largest: self.scheduler.largest(),
            queue: record.report.queue.clone(),
        };
        self.effects.push(Effect::ToMaster(attempt, to_master::Message::Registered(registered)));
    }

    /// Tells a master that does not say what it holds of all that it may have missed.
    fn replay(&mut self, attempt: AttemptId) {
        let application = self.application(attempt.application);
        let losses = std::mem::take(&mut application.untold_losses);
        let completions: Vec<_> = application.completions.iter().cloned().collect();
        for node in losses {
            let is_back = self.nodes.members.get(&node).map(|member| member.node.clone());
            self.tell_master(attempt, Event::NodeLost(node));
            if let Some(node) = is_back {
                self.tell_master(attempt, Event::NodeAdded(node));
            }
        }
        for completion in completions {
            self.tell_master(attempt, Event::Completed(completion));
        }
    }

    /// Makes the master's idea of its containers the same as the cluster's.
    fn reconcile(&mut self, attempt: AttemptId, held: BTreeSet<ContainerId>, now: Now) {
        let completions = &self.applications[&attempt.application].completions;
        let gone = held.iter().filter(|container| !self.containers.contains_key(container));
        let missed = gone.map(|&container| match completions.get(container) {
            Some(completion) => completion.clone(),
            None => aborted(container, "No node had it after the ResourceManager restarted"),
        });
        for completion in missed.collect::<Vec<_>>() {
            self.tell_master(attempt, Event::Completed(completion));
        }
        let known = self.containers_of(attempt.application).map(|(container, _)| container);
        let unseen = known.filter(|id| check_task(attempt, *id).is_ok() && !held.contains(id));
        for container in unseen.collect::<Vec<_>>() {
            self.stop(container, exit_status::ABORTED, "Its master does not know of it", now);
        }
    }

    fn obey(&mut self, attempt: AttemptId, message: Message, now: Now) -> Result<(), String> {
        match message {
            Message::Register(_) => return Err("registered twice".into()),
            Message::Ask(ask) => self.ask(attempt, ask, now),
            Message::Cancel(ask) => self.scheduler.cancel(attempt, ask),
            Message::Start(Start { container, launch }) => {
                check_task(attempt, container)?;
                match launch.validate() {
                    Ok(()) => self.start(container, launch),
                    Err(invalid) => {
                        let reason = format!("Not started: {invalid}");
                        self.stop(container, exit_status::NOT_STARTED, &reason, now);
                    }
                }
            }
            Message::Stop(container) => {
                check_task(attempt, container)?;
                self.give_back(container, now);
            }
            Message::Progress(Progress { fraction, status }) => {
                let report = self.set_status(attempt, status)?;
                report.progress = if fraction.is_nan() { 0.0 } else { fraction.clamp(0.0, 1.0) };
                self.publish(attempt.application);
            }
            Message::Finish(finish) => self.finish(attempt, finish, now)?,
        }
        Ok(())
    }

    fn ask(&mut self, attempt: AttemptId, ask: Ask, now: Now) {
        let id = ask.id;
        let refusal = match ask.validate() {
            Ok(()) => {
                self.scheduler.ask(attempt, ask, now.monotonic).err().map(|error| error.to_string())
            }
            Err(invalid) => Some(invalid.to_string()),
        };
        if let Some(reason) = refusal {
            self.tell_master(attempt, Event::Refused(Refusal { ask: id, reason }));
        }
    }

    fn give_back(&mut self, container: ContainerId, now: Now) {
        const UNUSED: &str = "Given back by the master";
        match self.containers.get(&container).map(|container| container.started) {
            Some(true) => {
                self.stop(container, exit_status::STOPPED_BY_MASTER, "Stopped by the master", now);
            }
            Some(false) => self.stop(container, exit_status::ABORTED, UNUSED, now),
            None if self.is_unaccounted(container) => self.pass_on(aborted(container, UNUSED), now),
            None => {}
        }
    }

    fn finish(&mut self, attempt: AttemptId, finish: Finish, now: Now) -> Result<(), String> {
        let state = finish.state();
        if !state.is_final() {
            return Err(format!("finished as {state}, which is not a final state"));
        }
        let report = self.set_status(attempt, finish.status)?;
        report.ended_by_master = true;
        if state == State::Succeeded {
            report.progress = 1.0;
        }
        self.end(attempt.application, state, finish.diagnostics, now);
        Ok(())
    }

    fn set_status(&mut self, attempt: AttemptId, status: Bytes) -> Result<&mut Report, String> {
        if status.len() > MAX_STATUS_BYTES {
            return Err(format!(
                "sent a status of {} bytes; the limit is {MAX_STATUS_BYTES}",
                status.len()
            ));
        }
        let report = &mut self.application(attempt.application).record.report;
        // A copy, so that the history does not pin the connection's whole receive buffer.
        report.status = Bytes::copy_from_slice(&status);
        Ok(report)
    }

    /// A master without a session catches up when it registers.
    pub(super) fn tell_master(&mut self, attempt: AttemptId, event: Event) {
        if self.attached.contains(&attempt) {
            self.effects.push(telling(attempt, event));
        }
    }

    pub(super) fn tell_all_masters(&mut self, event: &Event) {
        self.effects.extend(self.attached.iter().map(|&attempt| telling(attempt, event.clone())));
    }
}

fn telling(attempt: AttemptId, event: Event) -> Effect {
    Effect::ToMaster(attempt, to_master::Message::Event(wire::Event { event: Some(event) }))
}

fn check_task(attempt: AttemptId, container: ContainerId) -> Result<(), String> {
    if container.attempt == attempt && !container.is_master() {
        Ok(())
    } else {
        Err(format!("named {container}, which is not one of its tasks"))
    }
}
