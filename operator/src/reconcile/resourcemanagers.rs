//! Asks a cluster's ResourceManagers what they are, and tells the active one which nodes drain.

use anyhow::Context as _;
use howdah_yarn_wire::fleet_client::FleetClient;
use howdah_yarn_wire::{FleetStatus, SetDrainingRequest, SurveyRequest};
use tonic::transport::Channel;

use super::daemons::{self, ORDER_PATIENCE, STATUS_PATIENCE};
use crate::names::{self, RESOURCEMANAGERS, port};
use crate::plan::{ManagerRole, Snapshot};

/// Thousands of nodes that each list hundreds of applications pass gRPC's usual 4 MiB.
const MAX_REPLY_BYTES: usize = 64 << 20;

fn client(channel: Channel) -> FleetClient<Channel> {
    FleetClient::new(channel).max_decoding_message_size(MAX_REPLY_BYTES)
}

pub async fn survey(snapshot: &Snapshot) -> ([ManagerRole; RESOURCEMANAGERS], Option<FleetStatus>) {
    let (first, second) = tokio::join!(ask(snapshot, 0), ask(snapshot, 1));
    let answers = [first, second];
    // One that was deposed may not know it yet.
    let newest = answers.iter().filter_map(|(_, fleet)| Some(fleet.as_ref()?.started_ms)).max();
    let mut active = None;
    let roles = answers.map(|(is_alive, fleet)| match fleet {
        Some(fleet) if Some(fleet.started_ms) == newest && active.is_none() => {
            active = Some(fleet);
            ManagerRole::Active
        }
        None if is_alive => ManagerRole::Standby,
        _ => ManagerRole::Unreachable,
    });
    (roles, active)
}

/// Whether it is alive, and what it says if it is active. A standby listens only for probes.
async fn ask(snapshot: &Snapshot, index: usize) -> (bool, Option<FleetStatus>) {
    let pod = names::resourcemanager(&snapshot.name, index);
    let Ok(probes) = daemons::address(snapshot, &pod, port::RESOURCEMANAGER_HTTP) else {
        return (false, None);
    };
    let survey = |channel| async { client(channel).survey(SurveyRequest {}).await };
    let fleet =
        daemons::call(snapshot, (&pod, port::RESOURCEMANAGER_CONTROL), STATUS_PATIENCE, survey);
    let (is_alive, fleet) = tokio::join!(daemons::listens(probes), fleet);
    (is_alive, fleet.ok())
}

pub async fn set_draining(
    snapshot: &Snapshot,
    draining: bool,
    hosts: &[&str],
) -> anyhow::Result<()> {
    let active = snapshot.active_manager().context("no ResourceManager is active")?;
    let pod = names::resourcemanager(&snapshot.name, active);
    let request =
        SetDrainingRequest { hosts: hosts.iter().map(|&it| it.into()).collect(), draining };
    let order = |channel| async { client(channel).set_draining(request).await };
    daemons::call(snapshot, (&pod, port::RESOURCEMANAGER_CONTROL), ORDER_PATIENCE, order).await?;
    Ok(())
}
