//! The master's end of the connections to its workers.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, watch};

use super::plan::WorkerId;
use crate::job::Job;
use crate::protocol::{
    self, Assignment, Hello, Input, MAX_HELLO_BYTES, MAX_MESSAGE_BYTES, MapNews, Order, Update,
};

const HELLO_TIMEOUT: Duration = Duration::from_secs(30);
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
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
    secret: u128,
    job_frame: Vec<u8>,
    /// The workers that were started and have not connected. Each can connect once.
    expected: Mutex<HashMap<WorkerId, mpsc::Receiver<Assignment>>>,
    updates: mpsc::Sender<(WorkerId, Update)>,
    /// All of it so far. Each reducer's connection reads it at its own pace.
    news: watch::Sender<Vec<MapNews>>,
}

impl Workers {
    pub async fn listen(ip: IpAddr, job: &Job) -> Result<Self> {
        let listener =
            TcpListener::bind((ip, 0)).await.with_context(|| format!("cannot listen on {ip}"))?;
        let port = listener.local_addr()?.port();
        let (sender, updates) = mpsc::channel(QUEUED_UPDATES);
        let shared = Arc::new(Shared {
            secret: uuid::Uuid::new_v4().as_u128(),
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

    pub fn secret(&self) -> u128 {
        self.shared.secret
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

async fn accept(listener: TcpListener, shared: Arc<Shared>) {
    loop {
        match listener.accept().await {
            Ok((stream, peer)) => {
                let shared = Arc::clone(&shared);
                tokio::spawn(async move {
                    if let Err(error) = converse(stream, &shared).await {
                        tracing::info!(%peer, "a worker's connection ended: {error:#}");
                    }
                });
            }
            Err(error) => {
                tracing::warn!(%error, "cannot accept a worker's connection");
                tokio::time::sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}

async fn converse(mut stream: TcpStream, shared: &Shared) -> Result<()> {
    stream.set_nodelay(true)?;
    let hello: Hello =
        tokio::time::timeout(HELLO_TIMEOUT, protocol::receive(&mut stream, MAX_HELLO_BYTES))
            .await??;
    ensure!(hello.secret == shared.secret, "it gave the wrong secret");
    let worker = WorkerId(hello.container);
    let assignments = shared.expected.lock().remove(&worker).context("it is not expected")?;
    stream.write_all(&shared.job_frame).await?;
    let (incoming, outgoing) = stream.into_split();
    tokio::select! {
        ended = give_orders(outgoing, assignments, shared.news.subscribe()) => ended,
        ended = take_updates(incoming, worker, shared) => ended,
    }
}

async fn give_orders(
    mut stream: OwnedWriteHalf,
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

async fn take_updates(mut stream: OwnedReadHalf, worker: WorkerId, shared: &Shared) -> Result<()> {
    loop {
        let update = protocol::receive(&mut stream, MAX_MESSAGE_BYTES).await?;
        shared.updates.send((worker, update)).await?;
    }
}
