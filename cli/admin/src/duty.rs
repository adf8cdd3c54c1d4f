//! `-decommission`, `-enterMaintenance`, `-recommission` and `-forget`.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use howdah_admin_client::Nameservice;
use howdah_config::Configuration;
use howdah_control::admin::admin_client::AdminClient;
use howdah_control::admin::{DataNodeStatus, Duty, ForgetRequest, SetDutyRequest};

use crate::menu::{Failures, Misuse};
use crate::report::{date, state_name};
use crate::{control, print};

const SECOND: Duration = Duration::from_secs(1);

#[derive(Debug, PartialEq)]
pub(crate) struct Order {
    request: SetDutyRequest,
    waits: bool,
}

pub async fn set(conf: &Configuration, duty: Duty, arguments: &[&str]) -> Result<()> {
    let Order { request, waits } = parse(duty, arguments)?;
    let nameservice = control(conf).await?;
    let set = async |channel| AdminClient::new(channel).set_duty(request.clone()).await;
    let nodes = nameservice.call(set).await?.datanodes;
    nodes.iter().try_for_each(|node| print(&progress(node)))?;
    if waits { wait(&nameservice, duty, nodes).await } else { Ok(()) }
}

pub async fn forget(conf: &Configuration, nodes: &[&str]) -> Result<()> {
    let names = parse(Duty::InService, nodes)?.request.nodes;
    let (nameservice, mut failures) = (control(conf).await?, Vec::new());
    for name in names {
        let request = ForgetRequest { nodes: vec![name.clone()] };
        let forget = async |channel| AdminClient::new(channel).forget(request.clone()).await;
        match nameservice.call(forget).await.map(|reply| reply.uuids) {
            Ok(ids) if ids.is_empty() => failures.push(format!("no DataNode is known as {name}")),
            Ok(ids) => print(&format!("{name}: Forgot {}\n", ids.join(", ")))?,
            Err(error) => failures.push(format!("{error:#}")),
        }
    }
    ensure!(failures.is_empty(), Failures(failures));
    Ok(())
}

pub(crate) fn parse(duty: Duty, mut arguments: &[&str]) -> Result<Order> {
    let (mut nodes, mut waits) = (Vec::new(), false);
    // Zero leaves it to the NameNode.
    let mut length = Duration::ZERO;
    loop {
        arguments = match *arguments {
            [] => break,
            ["-wait", ref rest @ ..] if duty != Duty::InService => {
                waits = true;
                rest
            }
            ["-for", text, ref rest @ ..] if duty == Duty::Maintenance => {
                let setting = Configuration::from_iter([("-for", text)]);
                length = setting.duration_or("-for", Duration::ZERO, SECOND)?;
                ensure!(length >= SECOND, Misuse("-for needs at least a second".into()));
                rest
            }
            [flag, ..] if flag.starts_with('-') => bail!(Misuse(format!("{flag} is out of place"))),
            [node, ref rest @ ..] => {
                nodes.push(node.to_owned());
                rest
            }
        };
    }
    ensure!(!nodes.is_empty(), Misuse("name at least one DataNode".into()));
    let request =
        SetDutyRequest { nodes, duty: duty.into(), maintenance_seconds: length.as_secs() };
    Ok(Order { request, waits })
}

/// Returns once one status shows that all of `nodes` may stop, and prints each change until then.
async fn wait(nameservice: &Nameservice, duty: Duty, mut nodes: Vec<DataNodeStatus>) -> Result<()> {
    let mut pauses = crate::growing_pauses();
    while !nodes.iter().all(|node| node.may_stop) {
        tokio::time::sleep(pauses()).await;
        let latest = nameservice.status().await?.datanodes.into_iter();
        let mut latest: HashMap<_, _> = latest.map(|node| (node.uuid.clone(), node)).collect();
        for node in &mut nodes {
            let now = latest.remove(&node.uuid).filter(|now| now.duty() == duty);
            let now = now.with_context(|| {
                format!("{} no longer has this duty: it ran out or was changed", name(node))
            })?;
            if progress(&now) != progress(node) {
                print(&progress(&now))?;
            }
            *node = now;
        }
    }
    Ok(())
}

fn name(node: &DataNodeStatus) -> String {
    match node.address.as_str() {
        "" => node.uuid.clone(),
        address => format!("{address} ({})", node.host_name),
    }
}

fn progress(node: &DataNodeStatus) -> String {
    let detail = match (node.duty(), node.may_stop, node.waiting_for.as_str()) {
        (Duty::InService, ..) => String::new(),
        (Duty::Maintenance, true, _) => {
            format!(
                ". It may be stopped until {}",
                date(node.maintenance_ends_ms).unwrap_or_default()
            )
        }
        (_, true, _) => ". It may be stopped".to_owned(),
        (_, false, "") => format!(", {} block(s) to move", node.blocks_to_move),
        (_, false, why) => format!(", {} block(s) to move. Waiting: {why}", node.blocks_to_move),
    };
    format!("{}: {}{detail}\n", name(node), state_name(howdah_fsck::admin_state(node)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_may_come_anywhere_but_only_where_they_mean_something() {
        let order = parse(Duty::Maintenance, &["a", "-for", "90m", "b:1", "-wait"]).unwrap();
        assert_eq!(order.request.nodes, ["a", "b:1"]);
        assert_eq!((order.request.maintenance_seconds, order.waits), (5400, true));
        assert!(parse(Duty::Decommission, &["-for", "1h", "a"]).is_err());
        assert!(parse(Duty::InService, &["-wait", "a"]).is_err());
        for bad in [&["-wait"][..], &["a", "-for"], &["-for", "0", "a"], &["-for", "soon", "a"]] {
            assert!(parse(Duty::Maintenance, bad).is_err(), "{bad:?}");
        }
    }
}
