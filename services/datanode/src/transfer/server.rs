//! The threads that take data transfer connections.
//!
//! Idle threads wait in `accept` themselves, so a connection is served by the thread that the
//! kernel woke for it. The last idle thread starts another before it gets busy.

use std::convert::Infallible;
use std::io;
use std::net::{Shutdown, SocketAddr, TcpListener};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use howdah_host::net::Listener;
use howdah_transfer::Connection;
use parking_lot::Mutex;
use socket2::{SockRef, Socket};
use tokio::net::TcpStream;
use tokio::runtime;
use tokio::task::JoinSet;

use super::{Failure, refuse, serve_connection};
use crate::node::Node;

const MAX_IDLE_THREADS: usize = 8;
/// `accept` fails at once, again and again, while the process is out of descriptors.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(50);

/// Takes connections until it is dropped.
pub async fn serve(node: &Arc<Node>, listener: Listener) -> io::Result<Infallible> {
    match listener.into_tcp() {
        Ok(listener) => {
            let _server = Server::start(node.clone(), listener)?;
            std::future::pending().await
        }
        Err(simulated) => serve_in_tasks(node, simulated).await,
    }
}

/// A simulation has no threads to give, and its disk never blocks.
async fn serve_in_tasks(node: &Arc<Node>, listener: Listener) -> io::Result<Infallible> {
    let mut connections = JoinSet::new();
    loop {
        let (stream, peer) = listener.next().await;
        while connections.try_join_next().is_some() {}
        let (node, connection) =
            (node.clone(), Connection::new(stream, node.settings.client_timeout));
        match check_limit(&node, connections.len()) {
            Ok(()) => {
                _ = connections
                    .spawn(async move { serve_connection(&node, connection, peer).await })
            }
            Err(error) => refuse(connection, &Failure::Client(error.into())).await,
        }
    }
}

fn check_limit(node: &Node, connections: usize) -> io::Result<()> {
    let limit = node.settings.max_transfers;
    match connections < limit {
        true => Ok(()),
        false => {
            Err(io::Error::other(format!("this DataNode is at its limit of {limit} connections")))
        }
    }
}

/// Stops accepting when dropped.
struct Server(Arc<Shared>);

struct Shared {
    node: Arc<Node>,
    listener: TcpListener,
    threads: Mutex<Threads>,
}

#[derive(Default)]
struct Threads {
    idle: usize,
    busy: usize,
}

impl Server {
    fn start(node: Arc<Node>, listener: TcpListener) -> io::Result<Self> {
        listener.set_nonblocking(false)?;
        let shared = Arc::new(Shared { node, listener, threads: Mutex::default() });
        shared.add_thread(&mut shared.threads.lock())?;
        Ok(Self(shared))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.0.node.stop.cancel();
        // Wakes the threads that wait in `accept`.
        if let Err(error) = SockRef::from(&self.0.listener).shutdown(Shutdown::Both) {
            tracing::warn!(%error, "cannot close the data transfer port");
        }
    }
}

impl Shared {
    fn add_thread(self: &Arc<Self>, threads: &mut Threads) -> io::Result<()> {
        let (shared, (started, outcome)) = (self.clone(), std::sync::mpsc::sync_channel(1));
        thread::Builder::new().name("transfer".into()).spawn(move || {
            match runtime::Builder::new_current_thread().enable_all().build() {
                Ok(runtime) if started.send(Ok(())).is_ok() => shared.work(&runtime),
                Ok(_) => {}
                Err(error) => drop(started.send(Err(error))),
            }
        })?;
        outcome.recv().map_err(io::Error::other)??;
        threads.idle += 1;
        Ok(())
    }

    fn work(self: &Arc<Self>, runtime: &runtime::Runtime) {
        let stop = self.node.stop.child_token();
        while !stop.is_cancelled() {
            let (connection, peer) = match runtime.block_on(async { self.accept() }) {
                Ok(accepted) => accepted,
                Err(_) if stop.is_cancelled() => return,
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    thread::sleep(PAUSE_AFTER_ERROR);
                    continue;
                }
            };
            if let Err(error) = self.get_busy() {
                tracing::warn!(%error, "refusing a connection");
                runtime.block_on(refuse(connection, &Failure::Client(error.into())));
                continue;
            }
            runtime
                .block_on(stop.run_until_cancelled(serve_connection(&self.node, connection, peer)));

            let mut threads = self.threads.lock();
            threads.busy -= 1;
            if threads.idle >= MAX_IDLE_THREADS {
                return;
            }
            threads.idle += 1;
        }
    }

    fn accept(&self) -> io::Result<(Connection, SocketAddr)> {
        use rustix::net::{SocketFlags, acceptfrom_with};
        let (socket, peer) =
            acceptfrom_with(&self.listener, SocketFlags::CLOEXEC | SocketFlags::NONBLOCK)?;
        let stream = TcpStream::from_std(Socket::from(socket).into())?;
        let peer = SocketAddr::try_from(peer.ok_or(io::ErrorKind::NotConnected)?)?;
        let peer = SocketAddr::new(peer.ip().to_canonical(), peer.port());
        Ok((Connection::new(stream, self.node.settings.client_timeout), peer))
    }

    fn get_busy(self: &Arc<Self>) -> io::Result<()> {
        let mut threads = self.threads.lock();
        check_limit(&self.node, threads.busy)?;
        if threads.idle == 1 {
            self.add_thread(&mut threads)?;
        }
        threads.idle -= 1;
        threads.busy += 1;
        Ok(())
    }
}
