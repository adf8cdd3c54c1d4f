//! WebHDFS, Hadoop's REST API, as an HTTP face on the HDFS client. It stores nothing of its own.
//!
//! - `server` takes each request, and `request` reads its path and parameters.
//! - [`Callers`] keeps an HDFS client for each caller, which has that caller's rights and no others.
//! - `ops` does what it asks: `ops::data` streams contents, and the others make one call each.
//! - `redirect` picks the DataNode to which a NameNode sends a transfer.
//! - `arrivals` lets a read wait for a file whose upload has only just been redirected.
//! - `json` and `error` are Hadoop's bodies.

mod arrivals;
mod callers;
mod error;
#[cfg(fuzzing)]
pub mod fuzzing;
mod json;
mod ops;
mod redirect;
mod request;
mod server;

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use axum::Router;
use axum::routing::any;
use howdah_admin_client::Accounts;
use howdah_config::{Configuration, keys};
use howdah_http::Gate;

pub use crate::callers::Callers;
pub use crate::ops::OPERATIONS;
use crate::redirect::Redirector;
use crate::server::Server;

/// Every path that starts with it is an HDFS path.
pub const PREFIX: &str = "/webhdfs/v1";

/// The API of the NameNode whose client RPC port is at `rpc`. It redirects transfers to DataNodes,
/// and passes on its NameNode's refusals as a standby, so that clients fail over.
pub fn namenode_routes(
    conf: &Configuration,
    mut rpc: SocketAddr,
    gate: &Gate,
    accounts: Accounts,
) -> Router {
    if rpc.ip().is_unspecified() {
        rpc.set_ip(if rpc.is_ipv4() {
            Ipv4Addr::LOCALHOST.into()
        } else {
            Ipv6Addr::LOCALHOST.into()
        });
    }
    let mut conf = conf.clone();
    conf.set(keys::DEFAULT_FS, format!("hdfs://{rpc}"));
    conf.set("howdah.client.retry.timeout", 0);
    gate.protect(routes(Server::new(&conf, gate, accounts, Some(Redirector::new(&conf)))))
}

/// The API of a DataNode. It answers every operation itself and follows the active NameNode, so it
/// is both the target of redirects and a gateway that needs none.
pub fn gateway_routes(conf: &Configuration, gate: &Gate, accounts: Accounts) -> Router {
    gate.protect(routes(Server::new(&gateway_conf(conf), gate, accounts, None)))
}

/// A gateway prefers its own node's replicas, which spares the network. But a cluster on loopback
/// is one machine, where the replica to read is the cached one, which the NameNode lists first.
fn gateway_conf(conf: &Configuration) -> Configuration {
    let mut conf = conf.clone();
    if matches!(conf.parse::<IpAddr>(keys::NODE_IP), Ok(Some(ip)) if ip.is_loopback()) {
        conf.unset(keys::NODE_IP);
        conf.unset(keys::NODE_HOST);
    }
    conf
}

fn routes(server: Server) -> Router {
    let patterns = ["", "/", "/{*path}"].map(|rest| format!("{PREFIX}{rest}"));
    let router = patterns
        .iter()
        .fold(Router::new(), |router, pattern| router.route(pattern, any(server::handle)));
    router.with_state(Arc::new(server))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gateway_has_a_place_of_its_own_unless_it_is_on_loopback() {
        for (ip, has_place) in [("10.0.0.7", true), ("127.0.0.2", false), ("::1", false)] {
            let mut conf = Configuration::new();
            conf.set(keys::NODE_IP, ip);
            conf.set(keys::NODE_HOST, "worker-0");
            let conf = gateway_conf(&conf);
            let kept = [keys::NODE_IP, keys::NODE_HOST].map(|key| conf.get(key).is_some());
            assert_eq!(kept, [has_place; 2], "{ip}");
        }
    }
}
