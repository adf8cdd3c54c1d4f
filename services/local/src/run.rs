//! One run of a local cluster, from its folder to its exit status.

use std::collections::HashMap;
use std::convert::Infallible;
use std::ffi::OsString;
use std::path::PathBuf;
use std::pin::pin;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use howdah_admin_client::Nameservice;
use howdah_config::{Authentication, CONF_DIR_VARIABLE, ClientSecurity, Configuration, keys};
use howdah_security::TOKEN_FILE_VARIABLE;

use crate::folder::{self, Folder, State};
use crate::keys::{Issuer, RENEW_EVERY};
use crate::log::Log;
use crate::plan::{NAMESERVICE, Plan};
use crate::ports::Ports;
use crate::shape::ShapeRequest;
use crate::supervisor::Supervisor;
use crate::{command, readiness, registry, tell};

/// What a shell reports for a program that Ctrl-C ended.
const INTERRUPTED: u8 = 130;
const RESTORE_FROM: &str = "howdah.namenode.restore-from";

pub struct Options {
    pub dir: PathBuf,
    pub shape: ShapeRequest,
    pub authentication: Authentication,
    /// Settings for the daemons and clients of this run.
    pub overrides: Configuration,
    /// A program and its arguments. Without one the cluster runs until SIGINT or SIGTERM.
    pub command: Vec<OsString>,
}

/// Runs a cluster whose daemons are subcommands of the current executable.
///
/// The children are bound to the calling thread, so all of the work happens on it.
pub fn up(options: Options) -> Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(run(options))
}

async fn run(mut options: Options) -> Result<ExitCode> {
    let began = Instant::now();
    let shutdown = howdah_telemetry::shutdown_signal();
    let program = std::env::current_exe().context("cannot find this program's own file")?;
    let folder = Folder::lock(&options.dir, "use it, stop it, or choose another --dir")?;
    // The daemons run in another working directory than the user's.
    for key in [RESTORE_FROM, keys::KERBEROS_KEYTAB] {
        if let Some(path) = options.overrides.trimmed(key) {
            options.overrides.set(key, std::path::absolute(path)?.display());
        }
    }
    let mut asked = options.overrides.clone();
    asked.set(keys::AUTHENTICATION, options.authentication);
    let security = ClientSecurity::from_conf(&asked)?;
    let previous = folder.load_state()?;
    let shape = options.shape.resolve(previous.as_ref().map(|state| state.shape))?;
    let mut ports = Ports::new(previous.map(|state| state.ports).unwrap_or_default());
    let is_open = options.authentication == Authentication::Simple;
    let issuer = (!is_open).then(|| Issuer::open(&folder)).transpose()?;
    let security = ClientSecurity { ca: issuer.as_ref().map(Issuer::trust), ..security };
    let reserve = |label, ip| ports.reserve(label, ip);
    let plan = Plan::new(shape, folder.root(), security, &options.overrides, reserve)?;

    // Stored before any daemon can take a block, so that no later run leaves that daemon out.
    folder.store_state(&State { shape, ports: ports.numbers().clone() })?;
    folder
        .furnish(&plan.site, &program, &plan.daemons)
        .with_context(|| format!("cannot prepare {}", folder.root()))?;
    issuer.iter().try_for_each(|issuer| issuer.furnish(&plan))?;

    let mut supervisor = Supervisor::start(&folder, &program, &plan.daemons)?;
    let cluster = Cluster { folder: &folder, plan: &plan, issuer, began };
    let outcome = cluster.serve(&mut supervisor, &options.command, shutdown).await;
    supervisor.stop().await;
    outcome
}

struct Cluster<'a> {
    folder: &'a Folder,
    plan: &'a Plan,
    /// There is none under `simple`.
    issuer: Option<Issuer>,
    began: Instant,
}

impl Cluster<'_> {
    async fn serve(
        &self,
        supervisor: &mut Supervisor<'_>,
        command: &[OsString],
        shutdown: impl Future<Output = ()>,
    ) -> Result<ExitCode> {
        let mut shutdown = pin!(shutdown);
        let logs = supervisor.logs();
        tokio::select! {
            ready = self.get_ready(&logs) => ready?,
            error = supervisor.first_exit() => return Err(error),
            () = &mut shutdown => return Ok(ExitCode::from(INTERRUPTED)),
        }

        let _record = registry::announce(self.folder.root()).inspect_err(|error| {
            tell(format_args!("other commands will need {CONF_DIR_VARIABLE}: {error:#}"));
        });
        let (shape, root, seconds) =
            (self.plan.shape, self.folder.root(), self.began.elapsed().as_secs_f64());
        tell(format_args!(
            "hdfs://{NAMESERVICE} is ready in {seconds:.2} s: {shape}, kept in {root}"
        ));
        let token_file = self.issuer.is_some().then(|| folder::token_file_in(root.as_ref()));
        let work = async {
            if let Some((program, arguments)) = command.split_first() {
                return command::run(
                    self.folder,
                    token_file.as_deref(),
                    program,
                    arguments,
                    shutdown,
                )
                .await;
            }
            tell(format_args!(
                "the console is at {}; `howdah console` prints a link that signs you in",
                self.plan.console_url()
            ));
            tell("try `howdah dfs -ls /` in another terminal; Ctrl-C stops the cluster");
            let token = token_file.map(|path| format!(" {TOKEN_FILE_VARIABLE}={}", path.display()));
            tell(format_args!(
                "Hadoop's own clients need {CONF_DIR_VARIABLE}={}{}",
                self.folder.conf_dir().display(),
                token.unwrap_or_default()
            ));
            shutdown.await;
            ExitCode::SUCCESS
        };
        tokio::select! {
            code = work => Ok(code),
            () = supervisor.keep_running() => bail!("no daemon is left to supervise"),
            never = self.keep_keys_fresh() => match never {},
        }
    }

    async fn get_ready(&self, logs: &HashMap<String, Log>) -> Result<()> {
        let Some(issuer) = &self.issuer else {
            let nameservice = Nameservice::new(&self.plan.site)?;
            return readiness::wait_until_serving(self.plan, &nameservice, logs).await;
        };
        readiness::wait_until_serving(self.plan, &issuer.nameservice(self.plan)?, logs).await?;
        issuer.provide_token(self.plan).await.context("cannot get the owner a token")
    }

    async fn keep_keys_fresh(&self) -> Infallible {
        let Some(issuer) = &self.issuer else { return std::future::pending().await };
        loop {
            tokio::time::sleep(RENEW_EVERY).await;
            if let Err(error) = issuer.furnish(self.plan).and(issuer.provide_token(self.plan).await)
            {
                tell(format_args!("cannot renew the cluster's keys yet: {error:#}"));
            }
        }
    }
}
