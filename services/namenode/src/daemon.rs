//! Starts the tasks of a NameNode or a witness, and stops them in order.

use std::sync::Arc;

use anyhow::{Context, Result};
use howdah_admin_client::Accounts;
use howdah_config::Configuration;
use howdah_control::Guard;
use howdah_host::net::Listener;
use howdah_host::{Disk, FolderLock, RealDisk, SystemClock, spawn_blocking};
use howdah_http::{Gate, Ports};
use howdah_jmx::Jmx;
use howdah_telemetry::Readiness;
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use crate::client_protocol::ClientProtocol;
use crate::namenode::NameNode;
use crate::settings::Settings;
use crate::{RULES, accounts, backup, consensus, grants, status};

/// A user's calls on the control port commit or scan, and take no turns as those on the RPC port do.
const CONTROL_CALLS_PER_USER: usize = 8;

type Tasks = JoinSet<Result<()>>;

pub async fn run(conf: Configuration, guest: crate::Guest) -> Result<()> {
    let mut stop = Box::pin(howdah_telemetry::shutdown_signal());
    let settings = Settings::from_conf(&conf)?;
    let disk: Arc<dyn Disk> = Arc::new(RealDisk);
    let _lock = lock_folder(&*disk, &settings)?;
    // Probes are answered from the start, so that a long replay is not taken for a hang.
    let (readiness, security) = (Readiness::new(), settings.security.clone());
    let http = Ports::bind(&conf, 9870)?;
    let accounts = Accounts::from_conf(&conf, &security)?;
    let gate = Gate::new(&conf, security.clone(), Arc::new(accounts.clone()))?;
    let jmx = Jmx::default();
    let routes = howdah_telemetry::router(readiness.clone())
        .merge(jmx.router(&gate))
        .merge(howdah_webhdfs::namenode_routes(
            &conf,
            settings.rpc_address,
            &gate,
            accounts.clone(),
        ))
        .merge(guest(&conf, &gate, accounts.clone())?)
        .merge(howdah_fsck::router(&conf, settings.rpc_address, &gate, accounts)?);
    let mut tasks = Tasks::new();
    tasks.spawn(async move { Ok(http.serve(routes, security).await?) });

    // The start waits for the other voters if this one is damaged, or is to be restored.
    let mut voter = tokio::select! {
        started = Voter::start(settings, disk, tasks) => started?,
        () = &mut stop => return Ok(()),
    };
    voter.namenode.publish_beans(&jmx);
    let this = voter.namenode.clone();
    voter.tasks.spawn(async move { this.publish_status(readiness).await });
    let this = voter.namenode.clone();
    if !this.consensus.seat().is_witness() {
        voter.tasks.spawn(async move {
            let Settings { trash, rpc_address, .. } = this.settings;
            let credential = this.settings.security.credential().clone();
            Ok(howdah_trash::run_emptier(trash, rpc_address, credential, || this.is_active())
                .await?)
        });
    }
    voter.serve_until(stop).await
}

pub async fn serve(conf: Configuration, disk: Arc<dyn Disk>) -> Result<()> {
    let settings = Settings::from_conf(&conf)?;
    let _lock = lock_folder(&*disk, &settings)?;
    Voter::start(settings, disk, Tasks::new()).await?.serve_until(std::future::pending()).await
}

fn lock_folder(disk: &dyn Disk, settings: &Settings) -> std::io::Result<FolderLock> {
    disk.create_dir_all(&settings.folder)?;
    disk.lock(&settings.folder)
}

struct Voter {
    namenode: Arc<NameNode>,
    tasks: Tasks,
    /// Raft's thread lives until this is dropped.
    _raft_thread: oneshot::Sender<()>,
}

impl Voter {
    async fn start(settings: Settings, disk: Arc<dyn Disk>, mut tasks: Tasks) -> Result<Self> {
        let settings = restore_if_first(settings, &disk).await?;
        let folder = settings.folder.clone();
        let (raft_thread, _raft_thread) = start_raft_thread()?;
        let mut opening = JoinSet::new();
        opening.spawn_on(NameNode::open(settings, disk, Arc::new(SystemClock)), &raft_thread);
        let opened = opening.join_next().await.expect("a task was just spawned")?;
        let (namenode, writer) =
            opened.with_context(|| format!("cannot open {}", folder.display()))?;
        let is_witness = namenode.consensus.seat().is_witness();

        let control = Listener::bind(namenode.settings.control_address)?;
        let security = namenode.settings.security.clone();
        let guard = Guard::new(security.clone(), namenode.accounts.clone(), RULES);
        let server = howdah_control::server(guard.with_calls_per_user(CONTROL_CALLS_PER_USER))
            .add_service(namenode.consensus.raft_service())
            .add_service(namenode.consensus.voters_service())
            .add_service(status::service(namenode.clone()))
            .add_service(backup::service(namenode.clone()))
            .add_optional_service((!is_witness).then(|| namenode.blocks.service()))
            .add_optional_service((!is_witness).then(|| accounts::service(namenode.clone())))
            .add_optional_service((!is_witness).then(|| grants::service(namenode.clone())))
            .serve_with_incoming(howdah_control::incoming(control, &security));
        tasks.spawn(async move { Ok(server.await?) });
        let this = namenode.clone();
        tasks.spawn_on(async move { this.consensus.run().await }, &raft_thread);
        if !is_witness {
            let rpc = Listener::bind(namenode.settings.rpc_address)?;
            let protocol = Arc::new(ClientProtocol(namenode.clone()));
            tasks.spawn(forever(howdah_rpc::serve(
                rpc,
                protocol,
                howdah_rpc::Limits::default(),
                security,
            )));
            tasks.spawn_on(forever(writer.run()), &raft_thread);
            let this = namenode.clone();
            tasks.spawn(forever(async move { this.blocks.keep_time().await }));
            let this = namenode.clone();
            tasks.spawn(forever(async move { this.follow_standing().await }));
            let this = namenode.clone();
            tasks.spawn(async move { Ok(this.admit_datanodes().await?) });
        }
        Ok(Self { namenode, tasks, _raft_thread })
    }

    async fn serve_until(mut self, stop: impl Future<Output = ()>) -> Result<()> {
        let consensus = &self.namenode.consensus;
        let first_failure = async {
            while let Some(ended) = self.tasks.join_next().await {
                ended??;
            }
            Ok(())
        };
        let resigned = async {
            stop.await;
            consensus.resign().await;
        };
        tokio::select! {
            failure = first_failure => {
                consensus.note_failure().await;
                return failure;
            }
            () = resigned => self.tasks.abort_all(),
        }
        consensus.close().await
    }
}

/// A backup starts a nameservice, and never takes the place of one that another voter still holds.
async fn restore_if_first(settings: Settings, disk: &Arc<dyn Disk>) -> Result<Settings> {
    let is_first = settings.restore_from.is_some()
        && settings.seat == consensus::Seat(0)
        && consensus::is_vacant(disk, &settings.folder)?
        && consensus::peers_know_no_group(&settings).await?;
    if !is_first {
        return Ok(settings);
    }
    let disk = disk.clone();
    spawn_blocking(move || backup::restore_if_empty(disk, &settings).map(|()| settings)).await?
}

/// A runtime of one thread for Raft and the journal, which lives until the sender is dropped. A commit
/// passes through several of their tasks, so sharing a thread saves it as many wake-ups, and no
/// amount of client work can delay a heartbeat.
fn start_raft_thread() -> std::io::Result<(Handle, oneshot::Sender<()>)> {
    let (stop, stopped) = oneshot::channel();
    if howdah_host::is_simulated() {
        return Ok((Handle::current(), stop));
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let handle = runtime.handle().clone();
    std::thread::Builder::new().name("raft".into()).spawn(move || runtime.block_on(stopped))?;
    Ok((handle, stop))
}

async fn forever(task: impl Future<Output = ()>) -> Result<()> {
    task.await;
    anyhow::bail!("a task of the NameNode ended")
}
