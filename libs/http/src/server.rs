//! A daemon's listening ports, and how many connections each keeps.

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use howdah_config::{Configuration, keys};
use howdah_host::net::Listener;
use howdah_security::Security;
use tokio::task::{AbortHandle, JoinSet};

use crate::activity::least_useful;
use crate::connection::{Connection, Site};

/// With the largest head that each may send, strangers can make a port hold 128 MiB.
const MAX_CONNECTIONS: usize = 2048;
const TICK: Duration = Duration::from_secs(1);

/// The ordinary port, and the one for callers outside the cluster, which takes only TLS.
pub struct Ports {
    ordinary: Listener,
    address: SocketAddr,
    outside: Option<Listener>,
}

impl Ports {
    pub fn bind(conf: &Configuration, default_port: u16) -> io::Result<Self> {
        let bind = |key, default_port| {
            Listener::bind(conf.bind_address(key, default_port).map_err(io::Error::other)?)
        };
        let ordinary = bind(keys::HTTP_PORT, default_port)?;
        let outside = conf.trimmed(keys::HTTPS_PORT).map(|_| bind(keys::HTTPS_PORT, 0));
        Ok(Self { address: ordinary.local_addr()?, ordinary, outside: outside.transpose()? })
    }

    /// Of the ordinary port.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub async fn serve(self, routes: Router, security: Security) -> io::Result<()> {
        let Some(outside) = self.outside else {
            return serve(self.ordinary, routes, security).await;
        };
        if security.https_tls().is_none() {
            let key = keys::HTTPS_PORT;
            return Err(io::Error::other(format!("{key} is set, but there is no certificate")));
        }
        let site = Site {
            routes: routes.clone(),
            security: security.clone(),
            is_outside: true,
            tick: TICK,
        };
        tokio::select! {
            result = serve(self.ordinary, routes, security) => result,
            result = accept(outside, site, MAX_CONNECTIONS) => result,
        }
    }
}

pub async fn serve_configured(
    conf: &Configuration,
    default_port: u16,
    routes: Router,
    security: Security,
) -> io::Result<()> {
    Ports::bind(conf, default_port)?.serve(routes, security).await
}

/// Serves until it is dropped, which closes every connection. Each request carries its
/// [`Connection`] and axum's `ConnectInfo<SocketAddr>`.
pub async fn serve(listener: Listener, routes: Router, security: Security) -> io::Result<()> {
    let site = Site { routes, security, is_outside: false, tick: TICK };
    accept(listener, site, MAX_CONNECTIONS).await
}

pub(crate) async fn accept(listener: Listener, site: Site, capacity: usize) -> io::Result<()> {
    // Gives each handler its state now, and not anew for each request.
    let site = Arc::new(Site { routes: site.routes.with_state(()), ..site });
    let mut tasks = JoinSet::new();
    let mut open = HashMap::<_, Open>::new();
    for arrival in 0.. {
        let (stream, peer) = tokio::select! {
            biased;
            Some(ended) = tasks.join_next_with_id() => {
                open.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
                continue;
            }
            accepted = listener.next() => accepted,
        };
        if open.len() < capacity || evict(&mut open, capacity) {
            let connection = Connection::new(peer);
            let task = tasks.spawn(connection.clone().serve(stream, site.clone()));
            open.insert(task.id(), Open { arrival, connection, task });
        }
    }
    Ok(())
}

struct Open {
    arrival: u64,
    connection: Connection,
    task: AbortHandle,
}

/// Closes one connection, unless all are being served.
fn evict(open: &mut HashMap<tokio::task::Id, Open>, capacity: usize) -> bool {
    let wait = |open: &Open| Some((open.arrival, open.connection.activity().wait()?));
    let victim = least_useful(&Vec::from_iter(open.values().filter_map(wait)), capacity);
    let evicted = open.extract_if(|_, open| Some(open.arrival) == victim).next();
    evicted.map(|(_, open)| open.task.abort()).is_some()
}
