//! Asks a cluster's voters for their status, and gives the active one its orders.

use std::time::Duration;

use anyhow::Context as _;
use howdah_control::Channel;
use howdah_control::admin::admin_client::AdminClient;
use howdah_control::admin::{Duty, ForgetRequest, SetDutyRequest, StatusReply, StatusRequest};
use howdah_control::voters::HandOverRequest;
use howdah_control::voters::voters_client::VotersClient;
use howdah_security::Role;
use tonic::{Response, Status};

use super::daemons::{self, Daemons, ORDER_PATIENCE, STATUS_PATIENCE};
use crate::names::{self, VOTERS, port};
use crate::plan::DataNode;

/// Time for a pod to pull an image and start. If it takes longer, its blocks are copied to others.
const MAINTENANCE: Duration = Duration::from_secs(15 * 60);

pub async fn ask_voters(daemons: Daemons<'_>) -> [Option<StatusReply>; VOTERS] {
    let ask = async |voter| {
        let status = |channel| async { AdminClient::new(channel).status(StatusRequest {}).await };
        let reply = call(daemons, voter, STATUS_PATIENCE, status).await;
        reply.inspect_err(|error| tracing::debug!(voter, "no status: {error:#}")).ok()
    };
    tokio::join!(ask(0), ask(1), ask(2)).into()
}

pub async fn set_duty(daemons: Daemons<'_>, duty: Duty, nodes: &[DataNode]) -> anyhow::Result<()> {
    let maintenance_seconds = if duty == Duty::Maintenance { MAINTENANCE.as_secs() } else { 0 };
    let request = SetDutyRequest { nodes: uuids(nodes), duty: duty.into(), maintenance_seconds };
    order(daemons, |channel| async { AdminClient::new(channel).set_duty(request).await }).await
}

pub async fn forget(daemons: Daemons<'_>, nodes: &[DataNode]) -> anyhow::Result<()> {
    let request = ForgetRequest { nodes: uuids(nodes) };
    order(daemons, |channel| async { AdminClient::new(channel).forget(request).await }).await
}

pub async fn hand_over(daemons: Daemons<'_>, to: usize) -> anyhow::Result<()> {
    let request = HandOverRequest { to: Some(to.try_into()?) };
    order(daemons, |channel| async move { VotersClient::new(channel).hand_over(request).await })
        .await
}

fn uuids(nodes: &[DataNode]) -> Vec<String> {
    nodes.iter().map(|node| node.uuid.clone()).collect()
}

/// Goes only to the NameNode whose status the plan was made from. If that has lost the lead, the next
/// pass plans again.
async fn order<T, F: Future<Output = Result<Response<T>, Status>>>(
    daemons: Daemons<'_>,
    request: impl FnOnce(Channel) -> F,
) -> anyhow::Result<()> {
    let (active, _) = daemons.snapshot.active().context("no NameNode is active")?;
    call(daemons, active, ORDER_PATIENCE, request).await.map(drop)
}

async fn call<T, F: Future<Output = Result<Response<T>, Status>>>(
    daemons: Daemons<'_>,
    voter: usize,
    patience: Duration,
    request: impl FnOnce(Channel) -> F,
) -> anyhow::Result<T> {
    let pod = names::voter(&daemons.snapshot.name, voter);
    daemons::call(daemons, (Role::NameNode, &pod, port::NAMENODE_CONTROL), patience, request).await
}
