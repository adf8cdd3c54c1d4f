//! `-report` and `-printTopology`.

use std::collections::{BTreeMap, HashMap};
use std::fmt::{self, Write};

use anyhow::{Result, bail};
use howdah_config::{Configuration, DEFAULT_RACK};
use howdah_control::admin::{DataNodeStatus, StatusReply};
use howdah_fsck::java_date;
use howdah_hdfs_client::FileSystem;
use howdah_hdfs_client::proto::datanode_info_proto::AdminState;
use howdah_hdfs_client::proto::{
    DatanodeInfoProto, DatanodeReportTypeProto as Which, GetFsStatsResponseProto,
    SafeModeActionProto,
};
use howdah_hdfs_wire::size_for_people;

use crate::menu::Misuse;
use crate::print;

const STATES: [(&str, &str, Which); 5] = [
    ("-live", "Live", Which::Live),
    ("-dead", "Dead", Which::Dead),
    ("-decommissioning", "Decommissioning", Which::Decommissioning),
    ("-enteringmaintenance", "Entering maintenance", Which::EnteringMaintenance),
    ("-inmaintenance", "In maintenance", Which::InMaintenance),
];

/// Without `flags`, shows the DataNodes of every state that has some.
pub async fn cluster(conf: &Configuration, flags: &[&str]) -> Result<()> {
    if let Some(flag) = flags.iter().find(|flag| STATES.iter().all(|state| state.0 != **flag)) {
        bail!(Misuse(format!("{flag} is unsupported")));
    }
    let fs = &FileSystem::new(conf)?;
    if fs.safe_mode(SafeModeActionProto::SafemodeGet).await? {
        print("Safe mode is ON\n")?;
    }
    let mut text = String::new();
    write_summary(&fs.stats().await?, &mut text)?;
    let status = howdah_fsck::status(crate::nameservice(conf).await).await;
    write_health(&status, &mut text)?;
    writeln!(text, "\n{}", "-".repeat(49))?;
    let known = status.iter().flat_map(|status| &status.datanodes);
    let known: HashMap<_, _> = known.map(|node| (&node.uuid, node)).collect();
    // Anyone may see this much. The rest is for superusers.
    print(&std::mem::take(&mut text))?;
    for (_, title, which) in
        STATES.into_iter().filter(|state| flags.is_empty() || flags.contains(&state.0))
    {
        let nodes = datanodes(fs, which).await?;
        if !nodes.is_empty() || !flags.is_empty() {
            writeln!(text, "{title} datanodes ({}):\n", nodes.len())?;
            for node in &nodes {
                write_datanode(node, known.get(&node.id.datanode_uuid).copied(), &mut text)?;
            }
        }
    }
    Ok(print(&text)?)
}

pub async fn topology(fs: &FileSystem) -> Result<()> {
    let mut racks = BTreeMap::<String, String>::new();
    for node in datanodes(fs, Which::All).await? {
        let state = state_name(node.admin_state()).replace("Normal", "In Service");
        writeln!(
            racks.entry(node.location().to_owned()).or_default(),
            "   {} {state}",
            address(&node)
        )?;
    }
    Ok(racks.iter().try_for_each(|(rack, nodes)| print(&format!("Rack: {rack}\n{nodes}\n")))?)
}

async fn datanodes(fs: &FileSystem, which: Which) -> Result<Vec<DatanodeInfoProto>> {
    let mut nodes = fs.datanodes(which).await?;
    nodes.sort_by_cached_key(address);
    Ok(nodes)
}

fn write_summary(stats: &GetFsStatsResponseProto, text: &mut String) -> fmt::Result {
    let present = stats.used.saturating_add(stats.remaining);
    let rows = [
        ("Configured Capacity", size(stats.capacity)),
        ("Present Capacity", size(present)),
        ("DFS Remaining", size(stats.remaining)),
        ("DFS Used", size(stats.used)),
        ("DFS Used%", percent(stats.used, present)),
    ];
    write_rows(rows, text)?;
    writeln!(text, "Replicated Blocks:")?;
    // What the NameNode does not count is left out, not shown as zero.
    let counts = [
        ("\tUnder replicated blocks", Some(stats.under_replicated)),
        ("\tBlocks with corrupt replicas", Some(stats.corrupt_blocks)),
        ("\tMissing blocks", Some(stats.missing_blocks)),
        ("\tMissing blocks (with replication factor 1)", stats.missing_repl_one_blocks),
        ("\tPending deletion blocks", stats.pending_deletion_blocks),
    ];
    write_rows(
        counts.into_iter().filter_map(|(label, count)| Some((label, count?.to_string()))),
        text,
    )
}

/// What Hadoop's report has no lines for.
fn write_health(status: &Result<StatusReply>, text: &mut String) -> fmt::Result {
    if let Ok(status) = status {
        let rows = [
            ("\tBlocks at risk", status.blocks_at_risk.to_string()),
            ("\tBlocks on too few racks", status.misplaced_blocks.to_string()),
            ("\tOrphaned replicas", status.orphaned_replicas.to_string()),
            ("\tLeft to balance", size(status.bytes_to_balance)),
        ];
        write_rows(rows, text)?;
    }
    howdah_fsck::warnings(status)
        .iter()
        .try_for_each(|warning| writeln!(text, "WARNING: {warning}"))
}

fn write_datanode(
    node: &DatanodeInfoProto,
    status: Option<&DataNodeStatus>,
    text: &mut String,
) -> fmt::Result {
    let if_any = |count: fn(&DataNodeStatus) -> u64| {
        status.map(count).filter(|count| *count > 0).map(|count| count.to_string())
    };
    let rows = [
        ("Name", Some(address(node))),
        ("Hostname", Some(node.id.host_name.clone())),
        ("Rack", node.location.clone().filter(|rack| rack != DEFAULT_RACK)),
        ("Decommission Status ", Some(state_name(node.admin_state()).to_owned())),
        ("Configured Capacity", Some(size(node.capacity()))),
        ("DFS Used", Some(size(node.dfs_used()))),
        ("Non DFS Used", node.non_dfs_used.map(size)),
        ("DFS Remaining", Some(size(node.remaining()))),
        ("DFS Used%", Some(percent(node.dfs_used(), node.capacity()))),
        ("DFS Remaining%", Some(percent(node.remaining(), node.capacity()))),
        ("Xceivers", Some(node.xceiver_count().to_string())),
        ("Last contact", date(node.last_update())),
        ("Last Block Report", node.last_block_report_time.and_then(date)),
        ("Num of Blocks", Some(node.num_blocks().to_string())),
        ("Id", Some(node.id.datanode_uuid.clone())),
        ("Connected", status.filter(|status| !status.live).map(|_| "no".to_owned())),
        ("Failed volumes", if_any(|status| status.failed_volumes.into())),
        ("Corrupt replicas", if_any(|status| status.corrupt_replicas)),
        (
            "Maintenance ends",
            status.map(|status| status.maintenance_ends_ms).filter(|at| *at > 0).and_then(date),
        ),
        ("Blocks to move", if_any(|status| status.blocks_to_move)),
        ("Waiting", status.map(|status| status.waiting_for.clone()).filter(|why| !why.is_empty())),
    ];
    write_rows(rows.into_iter().filter_map(|(label, value)| Some((label, value?))), text)?;
    writeln!(text, "\n")
}

fn write_rows(
    rows: impl IntoIterator<Item = (&'static str, String)>,
    text: &mut String,
) -> fmt::Result {
    rows.into_iter().try_for_each(|(label, value)| writeln!(text, "{label}: {value}"))
}

fn address(node: &DatanodeInfoProto) -> String {
    format!("{}:{} ({})", node.id.ip_addr, node.id.xfer_port, node.id.host_name)
}

pub fn state_name(state: AdminState) -> &'static str {
    match state {
        AdminState::Normal => "Normal",
        AdminState::DecommissionInprogress => "Decommission in progress",
        AdminState::Decommissioned => "Decommissioned",
        AdminState::EnteringMaintenance => "Entering maintenance",
        AdminState::InMaintenance => "In maintenance",
    }
}

pub fn date(epoch_ms: u64) -> Option<String> {
    jiff::Timestamp::from_millisecond(epoch_ms.cast_signed()).ok().map(java_date)
}

fn size(bytes: u64) -> String {
    format!("{bytes} ({})", size_for_people(bytes))
}

fn percent(part: u64, whole: u64) -> String {
    format!("{:.2}%", part as f64 * 100.0 / whole.max(1) as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_print_as_in_hadoop() {
        let sizes = [0, 73728, 811_659_522_048].map(size);
        assert_eq!(sizes, ["0 (0 B)", "73728 (72 KB)", "811659522048 (755.92 GB)"]);
    }
}
