//! The node as the ResourceManager and Hadoop's masters use it. It outlives their connections.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use bytes::Bytes;
use howdah_config::Configuration;
use howdah_yarn_wire::from_node::Message;
use howdah_yarn_wire::{
    ApplicationId, Assignment, Completion, ContainerId, Mandate, Resources, Running, Stop,
    check_user, exit_status,
};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::application::{Application, Applications};
use crate::blocking;
use crate::container::Container;
use crate::files::Fetcher;
use crate::folders::Folders;
use crate::ledger::{ContainerState, Ledger};
use crate::logs::{self, Archive};
use crate::metrics::METRICS;
use crate::processes::Census;
use crate::sandbox::Sandbox;
use crate::settings::Settings;

/// Within the 30 s that Kubernetes gives a pod by default. What is left goes after the next start.
const SHUTDOWN_PATIENCE: Duration = Duration::from_secs(20);

pub struct Worker {
    pub settings: Settings,
    pub folders: Folders,
    pub sandbox: Sandbox,
    pub applications: Arc<Applications>,
    pub fetcher: Arc<Fetcher>,
    pub archive: Archive,
    pub census: Census,
    /// Taken before the lock of `applications`, when both are needed.
    pub ledger: Mutex<Ledger>,
    pub is_over_scratch: AtomicBool,
    pub shutting_down: CancellationToken,
    token_key: Mutex<Option<Bytes>>,
    departures: TaskTracker,
}

impl Worker {
    pub fn new(settings: Settings, conf: &Configuration) -> anyhow::Result<Arc<Self>> {
        let folders = Folders::prepare(&settings)?;
        let worker = Arc::new(Self {
            fetcher: Arc::new(Fetcher::new(conf, &settings, &folders)?),
            archive: Archive::new(conf)?,
            sandbox: Sandbox::new(settings.sandbox),
            settings,
            folders,
            applications: Arc::default(),
            census: Census::default(),
            ledger: Mutex::default(),
            is_over_scratch: AtomicBool::new(false),
            shutting_down: CancellationToken::new(),
            token_key: Mutex::default(),
            departures: TaskTracker::new(),
        });
        // An earlier NodeManager may have died with logs still to be gathered.
        if worker.settings.logs.gather {
            for (id, owner) in logs::left_behind(&worker.folders) {
                worker.application(id, &owner.user, &owner.mandate);
                worker.dismiss(id, exit_status::ABORTED, "");
            }
        }
        Ok(worker)
    }

    /// The one way in which containers start. `announce` tells the ResourceManager, for a start that
    /// it did not order. Whatever goes wrong later is in the container's completion.
    pub fn start(self: &Arc<Self>, assignment: Assignment, announce: bool) -> Result<(), String> {
        let Assignment { container, resources, .. } = assignment;
        check_user(&assignment.user).map_err(|invalid| invalid.to_string())?;
        if let Some(trouble) = self.sandbox.trouble() {
            return Err(format!("the node runs no containers, as {trouble}"));
        }
        let mut ledger = self.ledger.lock();
        if self.shutting_down.is_cancelled() {
            return Err("the NodeManager is shutting down".into());
        }
        let stopped = ledger.begin(container, resources)?;
        if announce {
            ledger.send(Message::Started(Running { container, resources }));
        }
        tracing::debug!(%container, user = assignment.user, "starting a container");
        METRICS.count_start(resources);
        let application =
            self.application(container.application(), &assignment.user, &assignment.mandate);
        application.learn_shuffle_key(&assignment);
        let run = Container::new(self.clone(), application.clone(), assignment).run(stopped);
        let worker = self.clone();
        application.containers.spawn(async move { worker.note_end(run.await, resources) });
        Ok(())
    }

    pub fn stop(&self, stop: Stop) {
        self.ledger.lock().stop(stop);
    }

    pub fn status(&self, container: ContainerId) -> Option<ContainerState> {
        self.ledger.lock().status(container)
    }

    /// `None` until the node has joined.
    pub fn token_key(&self) -> Option<Bytes> {
        self.token_key.lock().clone()
    }

    pub fn set_token_key(&self, key: Bytes) {
        *self.token_key.lock() = Some(key);
    }

    fn application(&self, id: ApplicationId, user: &str, mandate: &Mandate) -> Arc<Application> {
        let new = || {
            Application::new(
                id,
                user.into(),
                mandate.clone(),
                self.folders.of_application(user, id),
            )
        };
        self.applications.get_or_insert(id, new)
    }

    fn note_end(&self, completion: Completion, resources: Resources) {
        let Completion { container, exit_status: status, .. } = completion;
        tracing::debug!(%container, status, "a container ended");
        let outcome = match status {
            0 => "succeeded",
            exit_status::OVER_MEMORY => "over_memory",
            exit_status::OVER_SCRATCH => "over_scratch",
            exit_status::ABORTED
            | exit_status::PREEMPTED
            | exit_status::STOPPED_BY_MASTER
            | exit_status::STOPPED_BY_RESOURCE_MANAGER => "stopped",
            _ => "failed",
        };
        METRICS.count_end(resources, outcome);
        self.ledger.lock().end(completion);
    }

    /// Stops an application's containers, removes its files and gathers its logs, all in the
    /// background. Gives the application, if it is here or still on its way out.
    pub fn dismiss(
        self: &Arc<Self>,
        id: ApplicationId,
        exit_status: i32,
        reason: &str,
    ) -> Option<Arc<Application>> {
        let mut ledger = self.ledger.lock();
        let Some(application) = self.applications.begin_leaving(id) else {
            ledger.forget(id);
            return self.applications.leaving(id);
        };
        let running: Vec<_> = ledger.running().filter(|found| found.application() == id).collect();
        for container in running {
            ledger.stop(Stop { container, exit_status, reason: reason.into() });
        }
        self.departures.spawn(self.clone().see_off(application.clone()));
        Some(application)
    }

    pub fn dismiss_all(self: &Arc<Self>, reason: &str) {
        for id in self.applications.ids() {
            self.dismiss(id, exit_status::ABORTED, reason);
        }
    }

    async fn see_off(self: Arc<Self>, application: Arc<Application>) {
        application.files.cancel();
        application.containers.close();
        application.containers.wait().await;
        let remove_files = async {
            application.files.release().await;
            application.after_predecessors_files().await;
            let (worker, leaving) = (self.clone(), application.clone());
            blocking(move || {
                worker.folders.remove_application(&leaving.user, leaving.id);
                worker.fetcher.trim_cache();
            })
            .await;
            application.departure.files_removed.cancel();
        };
        let gather_logs = async {
            application.after_predecessor().await;
            logs::gather(&self, &application).await;
        };
        tokio::join!(remove_files, gather_logs);
        let mut ledger = self.ledger.lock();
        if self.applications.finish_leaving(&application) {
            ledger.forget(application.id);
        }
        application.departure.complete.cancel();
    }

    /// Leaves no container behind, and no log that HDFS will take.
    pub async fn shut_down(self: &Arc<Self>) {
        self.shutting_down.cancel();
        self.ledger.lock().close_session();
        self.dismiss_all("The NodeManager was stopped");
        self.departures.close();
        if tokio::time::timeout(SHUTDOWN_PATIENCE, self.departures.wait()).await.is_err() {
            tracing::warn!("stopping with logs that are not yet in HDFS");
        }
    }
}
