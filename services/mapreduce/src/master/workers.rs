//! The master's end of the connections to its workers.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use howdah_host::Lobby;
use howdah_host::net::{Listener, Stream};
use parking_lot::Mutex;
use subtle::ConstantTimeEq;
use tokio::io::{AsyncWriteExt, ReadHalf, WriteHalf};
use tokio::sync::{mpsc, watch};

use super::plan::WorkerId;
use crate::job::Job;
use crate::link::{Door, Invitation, Link};
use crate::protocol::{
    self, Assignment, Hello, Input, MAX_HELLO_BYTES, MAX_MESSAGE_BYTES, MapNews, Order, Update,
};

const HELLO_TIMEOUT: Duration = Duration::from_secs(30);
/// Connections that have not yet given the secret.
const MAX_STRANGERS: usize = 512;
const QUEUED_UPDATES: usize = 256;
const NEWS_PER_ORDER: usize = 4096;

pub struct Workers {
    port: u16,
    shared: Arc<Shared>,
    /// Dropping a worker's sender closes its connection.
    assignments: HashMap<WorkerId, mpsc::Sender<Assignment>>,
    updates: mpsc::Receiver<(WorkerId, Update)>,
}

struct Shared {
    door: Door,
    job_frame: Vec<u8>,
    /// The workers that were started and have not connected. Each can connect once.
    expected: Mutex<HashMap<WorkerId, mpsc::Receiver<Assignment>>>,
    updates: mpsc::Sender<(WorkerId, Update)>,
    /// All of it so far. Each reducer's connection reads it at its own pace.
    news: watch::Sender<Vec<MapNews>>,
}

impl Workers {
    pub fn listen(ip: IpAddr, door: Door, job: &Job) -> Result<Self> {
        let listener = Listener::bind((ip, 0).into())?;
        let port = listener.local_addr()?.port();
        let (sender, updates) = mpsc::channel(QUEUED_UPDATES);
        let shared = Arc::new(Shared {
            door,
            job_frame: protocol::frame(job),
            expected: Mutex::default(),
            updates: sender,
            news: watch::Sender::default(),
        });
        tokio::spawn(accept(listener, Arc::clone(&shared)));
        Ok(Self { port, shared, assignments: HashMap::new(), updates })
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn invitation(&self) -> &Invitation {
        &self.shared.door.invitation
    }

    pub fn expect(&mut self, worker: WorkerId) {
        let (sender, receiver) = mpsc::channel(1);
        self.assignments.insert(worker, sender);
        self.shared.expected.lock().insert(worker, receiver);
    }

    pub fn assign(&self, worker: WorkerId, assignment: Assignment) {
        // An idle worker's queue is empty. If its connection broke, its container's end will be reported.
        if let Some(sender) = self.assignments.get(&worker) {
            _ = sender.try_send(assignment);
        }
    }

    pub fn announce(&self, news: MapNews) {
        self.shared.news.send_modify(|all| all.push(news));
    }

    pub fn remove(&mut self, worker: WorkerId) {
        self.assignments.remove(&worker);
        self.shared.expected.lock().remove(&worker);
    }

    /// Cancelling this loses nothing.
    pub async fn next_update(&mut self) -> (WorkerId, Update) {
        self.updates.recv().await.expect("`shared` holds a sender")
    }
}

async fn accept(listener: Listener, shared: Arc<Shared>) {
    let lobby = Lobby::new(MAX_STRANGERS, HELLO_TIMEOUT);
    loop {
        let (stream, peer) = listener.next().await;
        let (shared, (ticket, evicted)) = (Arc::clone(&shared), lobby.enter(peer.ip()));
        tokio::spawn(async move {
            let greeted = tokio::select! {
                greeted = greet(stream, &shared.door) => greeted,
                () = evicted => return,
            };
            drop(ticket);
            match greeted {
                // Anybody can connect, and must not be able to fill the log.
                Err(error) => tracing::debug!(%peer, "refused a connection: {error:#}"),
                Ok((link, worker)) => {
                    if let Err(error) = converse(link, worker, &shared).await {
                        tracing::info!(%peer, "a worker's connection ended: {error:#}");
                    }
                }
            }
        });
    }
}

async fn greet(stream: Stream, door: &Door) -> Result<(Link, WorkerId)> {
    let mut link = door.open(stream).await?;
    let hello: Hello = protocol::receive(&mut link, MAX_HELLO_BYTES).await?;
    let is_invited = hello.secret.to_le_bytes().ct_eq(&door.invitation.secret.to_le_bytes());
    ensure!(bool::from(is_invited), "it gave the wrong secret");
    Ok((link, WorkerId(hello.container)))
}

async fn converse(mut link: Link, worker: WorkerId, shared: &Shared) -> Result<()> {
    let assignments = shared.expected.lock().remove(&worker).context("it is not expected")?;
    link.write_all(&shared.job_frame).await?;
    link.flush().await?;
    let (incoming, outgoing) = tokio::io::split(link);
    tokio::select! {
        ended = give_orders(outgoing, assignments, shared.news.subscribe()) => ended,
        ended = take_updates(incoming, worker, shared) => ended,
    }
}

async fn give_orders(
    mut stream: WriteHalf<Link>,
    mut assignments: mpsc::Receiver<Assignment>,
    mut news: watch::Receiver<Vec<MapNews>>,
) -> Result<()> {
    // How much of the news the worker has had, if it is reducing.
    let mut told = None;
    loop {
        let order = tokio::select! {
            assignment = assignments.recv() => {
                let Some(assignment) = assignment else { return Ok(()) };
                told = matches!(assignment.input, Input::MapOutputs(_)).then_some(0);
                Order::Run(assignment)
            }
            fresh = news_after(&mut news, told.unwrap_or(usize::MAX)), if told.is_some() => {
                let fresh = fresh?;
                told = told.map(|told| told + fresh.len());
                Order::News(fresh)
            }
        };
        protocol::send(&mut stream, &order).await?;
    }
}

async fn news_after(news: &mut watch::Receiver<Vec<MapNews>>, told: usize) -> Result<Vec<MapNews>> {
    let all = news.wait_for(|all| all.len() > told).await?;
    Ok(all[told..].iter().take(NEWS_PER_ORDER).copied().collect())
}

async fn take_updates(mut stream: ReadHalf<Link>, worker: WorkerId, shared: &Shared) -> Result<()> {
    loop {
        let update = protocol::receive(&mut stream, MAX_MESSAGE_BYTES).await?;
        shared.updates.send((worker, update)).await?;
    }
}
