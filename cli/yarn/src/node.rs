//! `yarn node`.

use anyhow::Result;
use howdah_config::Configuration;
use howdah_yarn_client::Fleet;
use howdah_yarn_client::wire::NodeStatus;
use howdah_yarn_client::wire::listing::{self, NODE_STATES};

use crate::flags::Flags;
use crate::{NotFound, layout, print};

pub const USAGE: &[&str] = &[
    "-list [-all] [-states STATES...] [-showDetails]",
    "-status HOST:PORT",
    "-drain HOST...",
    "-undrain HOST...",
];

const COLUMNS: [(&str, usize); 4] = [
    ("Node-Id", 16),
    ("Node-State", 15),
    ("Node-Http-Address", 17),
    ("Number-of-Running-Containers", 28),
];

pub async fn run(conf: &Configuration, flags: &Flags<'_>) -> Result<()> {
    let fleet = Fleet::new(conf)?;
    if flags.has("-list") {
        list(&fleet, flags).await
    } else if flags.has("-status") {
        status(&fleet, &flags.value::<String>("-status")?).await
    } else if flags.has("-drain") {
        drain(&fleet, &flags.list("-drain"), true).await
    } else {
        drain(&fleet, &flags.list("-undrain"), false).await
    }
}

async fn list(fleet: &Fleet, flags: &Flags<'_>) -> Result<()> {
    let states = match listing::choose("node state", &flags.list("-states"), &NODE_STATES)? {
        _ if flags.has("-all") => NODE_STATES.into(),
        states if states.is_empty() => vec!["RUNNING"],
        states => states,
    };
    let mut nodes = fleet.survey().await?.nodes;
    nodes.retain(|status| states.contains(&status.state_name()));
    print(format_args!("Total Nodes:{}", nodes.len()))?;
    layout::table(COLUMNS, [])?;
    for status in &nodes {
        print(layout::line(&COLUMNS, &row(status)))?;
        if flags.has("-showDetails") {
            layout::report(
                "Detailed Node Information :",
                &[
                    ("Configured Resources", &status.node.capacity),
                    ("Allocated Resources", &status.used),
                    ("Node-Labels", &""),
                ],
            )?;
        }
    }
    Ok(())
}

fn row(status: &NodeStatus) -> [String; 4] {
    let NodeStatus { node, containers, .. } = status;
    [node.id.to_string(), status.state_name().into(), node.http_address(), containers.to_string()]
}

async fn status(fleet: &Fleet, id: &str) -> Result<()> {
    let nodes = fleet.survey().await?.nodes;
    let Some(status) = nodes.iter().find(|status| status.node.id.to_string() == id) else {
        // Hadoop exits with 0 here too.
        return print(format_args!("Could not find the node report for node id : {id}"));
    };
    let NodeStatus { node, used, .. } = status;
    layout::report(
        "Node Report : ",
        &[
            ("Node-Id", &node.id),
            ("Rack", &node.rack),
            ("Node-State", &status.state_name()),
            ("Node-Http-Address", &node.http_address()),
            ("Health-Report", &status.trouble),
            ("Containers", &status.containers),
            ("Memory-Used", &format!("{}MB", used.memory_mb)),
            ("Memory-Capacity", &format!("{}MB", node.capacity.memory_mb)),
            ("CPU-Used", &format!("{} vcores", used.vcores)),
            ("CPU-Capacity", &format!("{} vcores", node.capacity.vcores)),
            ("Node-Labels", &""),
        ],
    )
}

/// A drain of a misspelt host would seem to have nothing to wait for, so it changes nothing.
async fn drain(fleet: &Fleet, hosts: &[&str], draining: bool) -> Result<()> {
    let nodes = fleet.survey().await?.nodes;
    let is_unknown = |host: &&&str| nodes.iter().all(|status| status.node.id.host != **host);
    if let Some(host) = hosts.iter().find(is_unknown).filter(|_| draining) {
        return Err(NotFound(format!("No NodeManager runs on the host {host}.")).into());
    }
    let names = hosts.iter().map(|&host| host.into()).collect();
    let nodes = fleet.set_draining(names, draining).await?.nodes;
    let named = nodes.iter().filter(|status| hosts.contains(&status.node.id.host.as_str()));
    layout::table(COLUMNS, named.map(row))
}
