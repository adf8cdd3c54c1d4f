//! The application master. Its `driver` runs the tasks as the `plan` decides, and then it commits
//! the output and leaves the job's record.

mod driver;
mod plan;
mod workers;

use std::net::SocketAddr;

use anyhow::Result;
use howdah_config::{ClientSecurity, Configuration};
use howdah_hdfs_client::FileSystem;
use howdah_job_history::State;
use howdah_yarn_client::{Container, Master, wire};

use self::driver::Driver;
use self::workers::Workers;
use crate::job::JobFile;
use crate::link::Door;
use crate::staging::{Journal, Staging};
use crate::status::Account;
use crate::storage::Storage;
use crate::{encoding, history};

/// How the job ends.
struct Ending {
    /// Why it failed, if it did.
    failure: Option<String>,
    account: Account,
}

/// An error leaves the job to the next master.
pub async fn run(container: Container, conf: Configuration, output: &str) -> Result<()> {
    let wire::AttemptId { application, number } = container.id.attempt;
    let staging = Staging::new(FileSystem::new(&conf)?, application, output)?;
    let registering = async { Ok(Master::register(&conf, container.id.attempt).await?) };
    let ((mut session, registered), mut file) = tokio::try_join!(registering, staging.read_job())?;

    let committed = if number > 1 { staging.settle().await? } else { None };
    let job_conf = file.job.configuration(conf.clone());
    // The job's own settings decide how its output is stored, and who may read it.
    let staging = Staging::with_storage(&Storage::for_job(&job_conf)?, application, output)?;
    let Ending { mut failure, account } = match committed {
        Some(account) => Ending { failure: None, account },
        None => {
            let door = Door::new(ClientSecurity::from_conf(&conf)?.encryption)?;
            let workers = Workers::listen(conf.bind_host()?, door, &file.job)?;
            run_job(&container, &mut session, &registered.nodes, workers, &staging, &mut file)
                .await?
        }
    };

    if failure.is_none() {
        failure = staging.publish().await.err().map(|error| format!("{error:#}"));
    }

    let (state, yarn_state) = match failure {
        None => (State::Succeeded, wire::State::Succeeded),
        Some(_) => (State::Failed, wire::State::Failed),
    };
    let diagnostics = failure.unwrap_or_default();
    let record = history::record(&file, &account, state, &diagnostics);
    history::save(staging.file_system(), &job_conf, application, &record).await;
    session.finish(yarn_state, diagnostics, encoding::encode(&account.status).into()).await?;
    // Not before: another master would need the folder.
    staging.remove().await
}

async fn run_job(
    container: &Container,
    session: &mut Master,
    nodes: &[wire::Node],
    workers: Workers,
    staging: &Staging,
    file: &mut JobFile,
) -> Result<Ending> {
    let (attempt, job, splits) =
        (container.id.attempt, &file.job, std::mem::take(&mut file.splits));
    let mut earlier = Vec::new();
    if attempt.number > 1 {
        earlier = staging.read_journals().await?;
        staging.undo_drafts(&earlier).await?;
    }
    let address = SocketAddr::new(container.node_ip, workers.port());
    let launch = job.worker_launch(address, workers.invitation());
    let nodes = driver::usable_nodes(nodes, &job.settings)?;
    let plan = plan::Plan::new(splits, &job.settings, attempt.number, nodes, earlier);
    let driver = Driver { attempt, session, job, plan, workers, launch };
    let (draft, (plan, failure)) = tokio::try_join!(
        staging.begin_draft(attempt.number, job.settings.mark_success),
        driver.run(Journal::new(staging.clone(), attempt.number)),
    )?;

    let (mut account, files) = plan.close();
    account.status.output.clone_from(&job.output);
    let failure = match (failure, files) {
        (Some(reason), _) => Some(reason),
        (None, Err(error)) => Some(error.to_string()),
        (None, Ok(files)) => match staging.commit(&draft, &files, &account).await {
            Ok(()) => None,
            Err(error) => (!staging.withdraw(&draft).await?).then(|| format!("{error:#}")),
        },
    };
    Ok(Ending { failure, account })
}
