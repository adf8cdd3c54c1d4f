//! What submitters and administrators ask for. A change is answered once it is stored.

use bytes::Bytes;
use howdah_yarn_wire::{
    ApplicationId, AttemptId, AttemptSummary, ContainerStatus, FleetStatus, Invalid, Mandate, Node,
    NodeId, Report, Resources, State, Submission, check_user,
};
use tokio::sync::{oneshot, watch};

use super::{Manager, Published, Refused, now};
use crate::access::{Access, Asker, public_part};
use crate::cluster::Cluster;
use crate::record::Record;

const SHUFFLE_KEY_BYTES: usize = 32;
const REMEMBERED_IDS: usize = 100_000;

impl Manager {
    pub fn access(&self) -> &Access {
        &self.access
    }

    /// Clients stage their files next, so this is when the user's folders must be there.
    pub async fn new_application(&self, asker: &Asker) -> Result<ApplicationId, Refused> {
        if !self.access.is_enforced {
            return Ok(self.shared.lock().cluster.new_application());
        }
        check_user(asker.user())?;
        // The submission tries again, and says why if it cannot either.
        _ = self.provide_folders(asker).await;
        let mut shared = self.shared.lock();
        let id = shared.cluster.new_application();
        shared.issued.insert(id, asker.principal.user.clone());
        if shared.issued.len() > REMEMBERED_IDS {
            shared.issued.pop_first();
        }
        Ok(id)
    }

    pub async fn submit(&self, asker: &Asker, submission: Submission) -> Result<(), Refused> {
        let id = submission.id;
        let submitted = self.admit_and_store(asker, submission).await;
        asker.audit("submit", id, submitted.is_ok());
        submitted
    }

    async fn admit_and_store(&self, asker: &Asker, submission: Submission) -> Result<(), Refused> {
        let (id, user) = (submission.id, asker.user());
        let queue = {
            let shared = self.shared.lock();
            // Ids are easy to guess, and one who took another's would fail that user's job.
            if shared.issued.get(&id).is_some_and(|holder| **holder != *user) {
                return Err(Refused::not_issued(id));
            }
            shared.cluster.admit(&submission, user)?
        };
        let Some(queue) = queue else {
            let reports = self.watch(id).await?;
            return await_report(id, reports, |_| true).await.map(drop);
        };
        self.check_queue(asker, &queue)?;
        let shuffle_key = Bytes::copy_from_slice(&rand::random::<[u8; SHUFFLE_KEY_BYTES]>());
        let mut record = Record::new(submission, user, shuffle_key, now().wall_ms);
        record.mandate.viewers = self.access.viewers(&record.submission, &queue);
        self.empower(asker, &mut record).await?;
        let reports = self.update(|shared, _| {
            shared.cluster.submit(record)?;
            Ok::<_, Refused>(shared.reports_of(id).subscribe())
        })?;
        await_report(id, reports, |_| true).await.map(drop)
    }

    pub async fn watch(&self, id: ApplicationId) -> Result<watch::Receiver<Published>, Refused> {
        let subscribe = || self.shared.lock().reports.get(&id).map(watch::Sender::subscribe);
        if let Some(reports) = subscribe() {
            return Ok(reports);
        }
        self.in_office().await;
        subscribe().ok_or(Refused::Unknown(id))
    }

    /// For the application's own master.
    pub async fn whole_report(&self, id: ApplicationId) -> Result<Report, Refused> {
        let report = await_report(id, self.watch(id).await?, |_| true).await?;
        Ok(with_usage(&self.shared.lock().cluster, report))
    }

    /// As much of it as `asker` may see.
    pub async fn report(&self, asker: &Asker, id: ApplicationId) -> Result<Report, Refused> {
        let report = await_report(id, self.watch(id).await?, |_| true).await?;
        Ok(self.show(asker, report))
    }

    /// Brings a published report up to date, and leaves out what `asker` may not see.
    pub fn show(&self, asker: &Asker, report: Report) -> Report {
        self.show_from(&self.shared.lock().cluster, asker, report)
    }

    fn show_from(&self, cluster: &Cluster, asker: &Asker, report: Report) -> Report {
        // A watcher may read the last report after the application has been forgotten.
        let is_visible = match cluster.record(report.attempt.application) {
            Some(record) => self.access.may_view(asker, record),
            None => !self.access.is_enforced || report.user == asker.user(),
        };
        if is_visible { with_usage(cluster, report) } else { public_part(report) }
    }

    /// Newest first, without the masters' status payloads.
    pub fn reports(&self, asker: &Asker) -> Vec<Report> {
        let shared = self.shared.lock();
        let brief = |reports: &watch::Sender<Published>| match &*reports.borrow() {
            Published::Report(report) => Some(Report { status: Bytes::new(), ..*report.clone() }),
            _ => None,
        };
        let reports = shared.reports.values().rev().filter_map(brief);
        reports.map(|report| self.show_from(&shared.cluster, asker, report)).collect()
    }

    pub fn may_view(&self, asker: &Asker, id: ApplicationId) -> bool {
        let shared = self.shared.lock();
        shared.cluster.record(id).is_some_and(|record| self.access.may_view(asker, record))
    }

    /// An application that has ended stays as it is.
    pub async fn kill(&self, asker: &Asker, id: ApplicationId) -> Result<(), Refused> {
        let reports = self.authorise_change(asker, "kill", id).await?;
        let reason = format!("Killed by {}", asker.user());
        self.update(|shared, now| shared.cluster.terminate(id, State::Killed, reason, now));
        await_report(id, reports, |report| report.state().is_final()).await.map(drop)
    }

    pub async fn fail(&self, asker: &Asker, attempt: AttemptId) -> Result<(), Refused> {
        self.authorise_change(asker, "fail an attempt of", attempt.application).await?;
        self.fail_attempt(attempt, &format!("{} failed the attempt", asker.user()));
        Ok(())
    }

    pub async fn set_priority(
        &self,
        asker: &Asker,
        id: ApplicationId,
        priority: i32,
    ) -> Result<(), Refused> {
        self.authorise_change(asker, "change the priority of", id).await?;
        self.change(id, |cluster| cluster.set_priority(id, priority)).await
    }

    pub async fn move_to_queue(
        &self,
        asker: &Asker,
        id: ApplicationId,
        queue: &str,
    ) -> Result<(), Refused> {
        self.authorise_change(asker, "move", id).await?;
        let queue = self.shared.lock().cluster.scheduler().queue_named(queue)?.to_owned();
        self.check_queue(asker, &queue).inspect_err(|_| asker.audit("move to", &queue, false))?;
        self.change(id, |cluster| cluster.move_to_queue(id, &queue)).await
    }

    pub fn set_draining(&self, hosts: Vec<String>, draining: bool) -> Result<(), Invalid> {
        self.update(|shared, _| shared.cluster.set_draining(hosts, draining))
    }

    pub fn fleet(&self) -> FleetStatus {
        let mut fleet = self.shared.lock().cluster.fleet();
        if !self.is_in_office() {
            // A successor may be giving these nodes work.
            fleet.recovering = true;
            fleet.nodes.iter_mut().for_each(|node| node.may_stop = false);
        }
        fleet
    }

    pub fn node(&self, id: &NodeId) -> Option<Node> {
        self.shared.lock().cluster.node(id).cloned()
    }

    /// Those that have been granted and have not completed.
    pub async fn containers(
        &self,
        asker: &Asker,
        id: ApplicationId,
    ) -> Result<Vec<ContainerStatus>, Refused> {
        self.authorise(asker, "see the containers of", id, Access::may_view).await?;
        Ok(self.shared.lock().cluster.containers(id))
    }

    /// The latest ones, oldest first.
    pub async fn attempts(
        &self,
        asker: &Asker,
        id: ApplicationId,
    ) -> Result<Vec<AttemptSummary>, Refused> {
        self.authorise(asker, "see the attempts of", id, Access::may_view).await?;
        Ok(self.shared.lock().cluster.attempts(id))
    }

    pub fn mandate(&self, id: ApplicationId) -> Mandate {
        let shared = self.shared.lock();
        shared.cluster.record(id).map(|record| record.mandate.clone()).unwrap_or_default()
    }

    /// The application's user, unless it has moved on from `attempt`.
    pub fn owner(&self, attempt: AttemptId) -> Option<String> {
        self.shared.lock().cluster.owner(attempt).map(String::from)
    }

    /// The largest container that may be asked for.
    pub fn largest(&self) -> Resources {
        self.shared.lock().cluster.scheduler().largest()
    }

    pub fn headroom(&self, attempt: AttemptId) -> Resources {
        self.shared.lock().cluster.scheduler().headroom(attempt)
    }

    fn check_queue(&self, asker: &Asker, queue: &str) -> Result<(), Refused> {
        if self.access.may_submit(asker, queue) {
            return Ok(());
        }
        Err(Refused::Forbidden(format!("{} may not submit to the queue {queue}", asker.user())))
    }

    async fn authorise_change(
        &self,
        asker: &Asker,
        verb: &str,
        id: ApplicationId,
    ) -> Result<watch::Receiver<Published>, Refused> {
        let reports = self.authorise(asker, verb, id, Access::may_modify).await?;
        asker.audit(verb, id, true);
        Ok(reports)
    }

    async fn authorise(
        &self,
        asker: &Asker,
        verb: &str,
        id: ApplicationId,
        may: fn(&Access, &Asker, &Record) -> bool,
    ) -> Result<watch::Receiver<Published>, Refused> {
        let reports = self.watch(id).await?;
        let owner = await_report(id, reports.clone(), |_| true).await?.user;
        let allowed = self.shared.lock().cluster.record(id).map(|it| may(&self.access, asker, it));
        if allowed.ok_or(Refused::Unknown(id))? {
            return Ok(reports);
        }
        asker.audit(verb, id, false);
        let user = asker.user();
        Err(Refused::Forbidden(format!("{user} may not {verb} {id}, which belongs to {owner}")))
    }

    async fn change(
        &self,
        id: ApplicationId,
        change: impl FnOnce(&mut Cluster) -> Result<(), Refused>,
    ) -> Result<(), Refused> {
        let (waiter, stored) = oneshot::channel();
        self.update(|shared, _| {
            change(&mut shared.cluster)?;
            let waiters = shared.awaiting_storage.entry(id).or_default();
            waiters.retain(|waiter| !waiter.is_closed());
            waiters.push(waiter);
            Ok::<_, Refused>(())
        })?;
        stored.await.map_err(|_| Refused::Unknown(id))
    }
}

fn with_usage(cluster: &Cluster, mut report: Report) -> Report {
    if !report.state().is_final()
        && let Some(usage) = cluster.usage(report.attempt.application, now())
    {
        report.usage = usage;
    }
    report
}

async fn await_report(
    id: ApplicationId,
    mut reports: watch::Receiver<Published>,
    wanted: impl Fn(&Report) -> bool,
) -> Result<Report, Refused> {
    loop {
        match &*reports.borrow_and_update() {
            Published::Report(report) if wanted(report) => return Ok(Report::clone(report)),
            Published::Rejected(reason) => return Err(Refused::Invalid(reason.clone())),
            _ => {}
        }
        reports.changed().await.map_err(|_| Refused::Unknown(id))?;
    }
}
