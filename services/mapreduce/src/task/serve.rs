//! A worker's end of the connection to its master.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use howdah_config::Configuration;
use howdah_security::Security;
use howdah_yarn_client::{Container, ShuffleClient};
use tokio::io::{AsyncBufReadExt, BufReader, ReadHalf, WriteHalf};
use tokio::runtime::Handle;
use tokio::sync::mpsc;

use super::Worker;
use super::fetch::MasterLink;
use crate::job::Job;
use crate::link::{Invitation, Link};
use crate::progress::Progress;
use crate::protocol::{self, Assignment, Hello, MAX_MESSAGE_BYTES, MapNews, Order, Update};
use crate::staging::Staging;
use crate::storage::Storage;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(500);
const QUEUED_MESSAGES: usize = 16;

/// An assignment, and the news that comes after it.
type Work = (Assignment, mpsc::Receiver<Vec<MapNews>>);

/// Returns when the master has no more work, or is gone.
pub async fn serve(container: Container, conf: Configuration, master: SocketAddr) -> Result<()> {
    let invitation = Invitation::from_environment()?;
    let mut stream = invitation
        .connect(master)
        .await
        .with_context(|| format!("cannot reach the master at {master}"))?;
    let secret = invitation.secret;
    protocol::send(&mut stream, &Hello { container: container.id.sequence, secret }).await?;
    let job: Job = protocol::receive(&mut stream, MAX_MESSAGE_BYTES)
        .await
        .context("the master sent no job that this build can read")?;

    let security = Security::for_client(&conf)?;
    let storage = Storage::for_job(&job.configuration(conf))?;
    let worker = Arc::new(Worker {
        staging: Staging::with_storage(&storage, container.id.application(), &job.output)?,
        shuffle: ShuffleClient::new(container.shuffle_key.clone(), &security),
        runtime: Handle::current(),
        container,
        job,
        storage,
    });
    let (incoming, mut outgoing) = tokio::io::split(stream);
    let (sender, mut orders) = mpsc::channel(1);
    let listening = tokio::spawn(take_orders(incoming, sender));
    while let Some(work) = orders.recv().await {
        let last_update = tokio::select! {
            update = supervise(Arc::clone(&worker), work, &mut outgoing) => update?,
            _ = orders.recv() => bail!("the master is gone"),
        };
        protocol::send(&mut outgoing, &last_update).await?;
    }
    listening.await?
}

async fn take_orders(master: ReadHalf<Link>, work: mpsc::Sender<Work>) -> Result<()> {
    let (mut master, mut reducer) = (BufReader::new(master), None);
    while has_more(master.fill_buf().await)? {
        match protocol::receive(&mut master, MAX_MESSAGE_BYTES).await? {
            Order::Run(assignment) => {
                let (sender, news) = mpsc::channel(QUEUED_MESSAGES);
                reducer = Some(sender);
                work.send((assignment, news)).await?;
            }
            Order::News(news) => {
                if let Some(reducer) = &reducer {
                    // It stops listening once it has all its input.
                    _ = reducer.send(news).await;
                }
            }
        }
    }
    Ok(())
}

/// A master that is done just closes the connection, which TLS takes for an error.
fn has_more(received: io::Result<&[u8]>) -> io::Result<bool> {
    match received {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(false),
        received => Ok(!received?.is_empty()),
    }
}

/// Runs an attempt and reports its progress. Returns how it ended.
async fn supervise(
    worker: Arc<Worker>,
    (assignment, news): Work,
    master: &mut WriteHalf<Link>,
) -> Result<Update> {
    let progress = Arc::new(Progress::default());
    let (shared, (updates, mut outbox)) = (Arc::clone(&progress), mpsc::channel(QUEUED_MESSAGES));
    let mut running = tokio::task::spawn_blocking(move || {
        worker.run(&assignment, MasterLink { news, updates }, &shared)
    });
    let counters = || progress.counters.lock().clone();
    let ended = loop {
        let update = tokio::select! {
            biased;
            Some(update) = outbox.recv() => update,
            ended = &mut running => break ended?,
            () = tokio::time::sleep(PROGRESS_INTERVAL) => {
                if !progress.take_activity() {
                    continue;
                }
                let (fraction, last_words) = (progress.fraction(), progress.last_words());
                Update::Progress { fraction, last_words, counters: counters() }
            }
        };
        protocol::send(master, &update).await?;
    };
    Ok(match ended {
        Ok(files) => Update::Succeeded { counters: counters(), files },
        Err(error) => {
            Update::Failed { diagnostics: format!("Error: {error:#}{}", progress.last_words()) }
        }
    })
}
