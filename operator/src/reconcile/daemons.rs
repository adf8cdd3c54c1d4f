//! Calls a daemon at its pod's address, which needs no DNS and reaches one that is not ready.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context as _, anyhow};
use howdah_control::Channel;
use howdah_security::{Role, Security};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tonic::{Response, Status};

use crate::plan::Snapshot;

/// A daemon on a lost node is silent, and must not hold up the news of that loss.
pub const STATUS_PATIENCE: Duration = Duration::from_secs(2);
pub const ORDER_PATIENCE: Duration = Duration::from_secs(15);

/// One cluster's daemons: where they are, and what to show them.
#[derive(Clone, Copy)]
pub struct Daemons<'a> {
    pub snapshot: &'a Snapshot,
    pub security: &'a Security,
}

pub fn address(snapshot: &Snapshot, pod: &str, port: u16) -> anyhow::Result<SocketAddr> {
    let ip = snapshot.pod(pod).and_then(|pod| pod.status.pod_ip.as_deref());
    Ok(SocketAddr::new(ip.with_context(|| format!("pod {pod} has no address"))?.parse()?, port))
}

pub async fn listens(address: SocketAddr) -> bool {
    matches!(timeout(STATUS_PATIENCE, TcpStream::connect(address)).await, Ok(Ok(_)))
}

pub async fn call<T, F: Future<Output = Result<Response<T>, Status>>>(
    Daemons { snapshot, security }: Daemons<'_>,
    (role, pod, port): (Role, &str, u16),
    patience: Duration,
    request: impl FnOnce(Channel) -> F,
) -> anyhow::Result<T> {
    let address = address(snapshot, pod, port)?;
    let exchange = async {
        let endpoint = howdah_control::endpoint(address)?;
        let channel = howdah_control::connect(endpoint, role, security).await?;
        let response = request(channel).await.map_err(|status| anyhow!("{}", status.message()))?;
        Ok(response.into_inner())
    };
    timeout(patience, exchange).await.with_context(|| format!("{pod} did not answer"))?
}
