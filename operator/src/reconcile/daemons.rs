//! Calls a daemon at its pod's address, which needs no DNS and reaches one that is not ready.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context as _, anyhow};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tonic::transport::{Channel, Endpoint};
use tonic::{Response, Status};

use crate::plan::Snapshot;

/// A daemon on a lost node is silent, and must not hold up the news of that loss.
pub const STATUS_PATIENCE: Duration = Duration::from_secs(2);
pub const ORDER_PATIENCE: Duration = Duration::from_secs(15);

pub fn address(snapshot: &Snapshot, pod: &str, port: u16) -> anyhow::Result<SocketAddr> {
    let ip = snapshot.pod(pod).and_then(|pod| pod.status.pod_ip.as_deref());
    Ok(SocketAddr::new(ip.with_context(|| format!("pod {pod} has no address"))?.parse()?, port))
}

pub async fn listens(address: SocketAddr) -> bool {
    matches!(timeout(STATUS_PATIENCE, TcpStream::connect(address)).await, Ok(Ok(_)))
}

pub async fn call<T, F: Future<Output = Result<Response<T>, Status>>>(
    snapshot: &Snapshot,
    (pod, port): (&str, u16),
    patience: Duration,
    request: impl FnOnce(Channel) -> F,
) -> anyhow::Result<T> {
    let address = address(snapshot, pod, port)?;
    let exchange = async {
        let channel = howdah_control::connect(Endpoint::new(format!("http://{address}"))?).await?;
        let response = request(channel).await.map_err(|status| anyhow!("{}", status.message()))?;
        Ok(response.into_inner())
    };
    timeout(patience, exchange).await.with_context(|| format!("{pod} did not answer"))?
}
