//! Asks a cluster's ResourceManagers what they are, and tells the active one which nodes drain.

use anyhow::Context as _;
use howdah_control::Channel;
use howdah_security::Role;
use howdah_yarn_wire::fleet_client::FleetClient;
use howdah_yarn_wire::{FleetStatus, SetDrainingRequest, SurveyRequest};

use super::daemons::{self, Daemons, ORDER_PATIENCE, STATUS_PATIENCE};
use crate::names::{self, RESOURCEMANAGERS, port};
use crate::plan::ManagerRole;

/// Thousands of nodes that each list hundreds of applications pass gRPC's usual 4 MiB.
const MAX_REPLY_BYTES: usize = 64 << 20;

fn client(channel: Channel) -> FleetClient<Channel> {
    FleetClient::new(channel).max_decoding_message_size(MAX_REPLY_BYTES)
}

fn control(pod: &str) -> (Role, &str, u16) {
    (Role::ResourceManager, pod, port::RESOURCEMANAGER_CONTROL)
}

pub async fn survey(
    daemons: Daemons<'_>,
) -> ([ManagerRole; RESOURCEMANAGERS], Option<FleetStatus>) {
    let (first, second) = tokio::join!(ask(daemons, 0), ask(daemons, 1));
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
async fn ask(daemons: Daemons<'_>, index: usize) -> (bool, Option<FleetStatus>) {
    let pod = names::resourcemanager(&daemons.snapshot.name, index);
    let Ok(probes) = daemons::address(daemons.snapshot, &pod, port::RESOURCEMANAGER_HTTP) else {
        return (false, None);
    };
    let survey = |channel| async { client(channel).survey(SurveyRequest {}).await };
    let fleet = daemons::call(daemons, control(&pod), STATUS_PATIENCE, survey);
    let (is_alive, fleet) = tokio::join!(daemons::listens(probes), fleet);
    (is_alive, fleet.ok())
}

pub async fn set_draining(
    daemons: Daemons<'_>,
    draining: bool,
    hosts: &[&str],
) -> anyhow::Result<()> {
    let active = daemons.snapshot.active_manager().context("no ResourceManager is active")?;
    let pod = names::resourcemanager(&daemons.snapshot.name, active);
    let request =
        SetDrainingRequest { hosts: hosts.iter().map(|&it| it.into()).collect(), draining };
    let order = |channel| async { client(channel).set_draining(request).await };
    daemons::call(daemons, control(&pod), ORDER_PATIENCE, order).await?;
    Ok(())
}
