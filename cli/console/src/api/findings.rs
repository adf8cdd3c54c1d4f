//! What is wrong, and what is being done about it. No I/O.

use howdah_control::admin::{Duty, StatusReply};
use howdah_hdfs_client::proto::GetFsStatsResponseProto;
use howdah_yarn_client::wire::FleetStatus;
use serde::Serialize;

use self::Severity::*;

/// The gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Critical,
    Warning,
    /// Meant to be so, or passing by itself.
    Note,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub severity: Severity,
    problem: String,
    /// What the cluster does about it, or else what somebody has to.
    response: String,
}

const MISSING: &str = "Missing, with no good replica";
const SHORT: &str = "Short of replicas";

/// For each of the NameNode's warnings, by words that it holds.
#[rustfmt::skip]
const RESPONSES: &[(&str, Severity, &str)] = &[
    ("The namespace is rolled back", Critical, "Nothing is changed or deleted until an administrator decides."),
    ("Safe mode was turned on by hand", Warning, "It stays on until \"howdah dfsadmin -safemode leave\"."),
    ("have yet to report", Note, "The NameNode counts each node's blocks as its report comes in."),
    (MISSING, Critical, "They return when a DataNode that holds them does. \"howdah fsck / -list-corruptfileblocks\" names the files."),
    ("Not recoverable until", Critical, "The files stay open, so that nothing that was synced is cut off."),
    ("At risk, within reach", Warning, "These are copied before any others, as soon as there is a node to copy them to."),
    (SHORT, Warning, "The NameNode is having them copied from their good replicas."),
    ("no DataNode has room", Critical, "Copying resumes when there is room. Add DataNodes, or delete files."),
    ("On fewer racks than possible", Note, "The NameNode is having them copied to other racks."),
    ("Left by a lost history", Note, "They take space, and are never served as a file's data."),
    ("Dead, and listed until", Warning, "Their replicas no longer count, and are made again on other nodes where there are any."),
    ("Not answering", Warning, "Clients use the other replicas. If a node stays away, it is given up and its blocks are copied again."),
    ("With a failed volume", Warning, "The nodes go on with their other volumes, and what was lost is copied again. Replace the disk."),
    ("With corrupt replicas", Warning, "Each is replaced from a good replica, and only then deleted."),
    ("Nearly full", Warning, "New blocks favour emptier nodes. Add DataNodes, or delete files."),
    ("belong to another cluster", Critical, "The node is kept out, and its blocks are left alone."),
    ("The DataNodes are on", Note, "Replicas go to different nodes. Add racks to spread them further."),
    ("There is one NameNode", Note, "Keep backups with \"howdah backup\". A cluster made with --ha has a standby."),
    ("does not answer, so", Warning, "The other two voters carry on, and it catches up by itself when it returns."),
    ("The metadata disk of voter", Critical, "Changes to the namespace wait or are refused once its reserve is used up. Give it space."),
    ("has yet to join", Note, "It gets a copy of the namespace, and then its vote."),
];
const UNATTENDED: &str = "This needs an administrator.";

impl Finding {
    fn new(severity: Severity, problem: impl Into<String>, response: impl Into<String>) -> Self {
        Self { severity, problem: problem.into(), response: response.into() }
    }

    fn of_warning(warning: &str) -> Self {
        match RESPONSES.iter().find(|(words, ..)| warning.contains(words)) {
            Some(&(_, severity, response)) => Self::new(severity, warning, response),
            None => Self::new(Warning, warning, UNATTENDED),
        }
    }
}

/// From the active NameNode's status, which only an administrator gets.
pub fn of_status(status: &StatusReply) -> Vec<Finding> {
    let mut findings = Vec::from_iter(status.warnings.iter().map(|text| Finding::of_warning(text)));
    if let Some(short) = findings.iter_mut().find(|finding| finding.problem.starts_with(SHORT)) {
        let stuck = status.under_replicated_blocks.saturating_sub(status.replicable_blocks);
        let waiting =
            "want more replicas than there are DataNodes. Add nodes, or lower the replication.";
        match (status.replicable_blocks, stuck) {
            (_, 0) => {}
            (0, _) => short.response = format!("Nothing can be copied, since they {waiting}"),
            (copied, _) => {
                short.response = format!("{copied} are being copied, and {stuck} {waiting}")
            }
        }
    }
    if !status.datanodes.iter().any(|node| node.live) {
        let response = "Names can be listed, but no file can be read or written until one joins.";
        findings.push(Finding::new(Critical, "No DataNode is live.", response));
    }
    for node in status.datanodes.iter().filter(|node| !node.waiting_for.is_empty()) {
        let aim = if node.duty() == Duty::Decommission { "retire" } else { "stop for maintenance" };
        let problem = format!("The DataNode on {} is to {aim}, and may not yet.", node.host_name);
        findings.push(Finding::new(Note, problem, format!("It waits: {}.", node.waiting_for)));
    }
    findings
}

/// From the counts that every user may see.
pub fn of_stats(stats: &GetFsStatsResponseProto) -> Vec<Finding> {
    let counts = [(MISSING, stats.missing_blocks), (SHORT, stats.under_replicated)];
    let present = counts.into_iter().filter(|(_, count)| *count > 0);
    let warning = |(what, count)| format!("{what}: {}.", counted(count, "block"));
    let mut findings = Vec::from_iter(present.map(|it| Finding::of_warning(&warning(it))));
    if stats.remaining == 0 {
        findings.push(Finding::new(Critical, "No DataNode has room for a new block.", UNATTENDED));
    }
    findings
}

pub fn no_namenode(reason: &str) -> Finding {
    let response = "The voters elect one by themselves as soon as a majority of them is up.";
    Finding::new(Critical, format!("No NameNode is active: {reason}."), response)
}

pub fn of_yarn(fleet: Result<&FleetStatus, &String>) -> Vec<Finding> {
    let fleet = match fleet {
        Ok(fleet) => fleet,
        Err(reason) => {
            let response = "No job can start. The next ResourceManager adopts what still runs.";
            let problem = format!("No ResourceManager is active: {reason}.");
            return vec![Finding::new(Critical, problem, response)];
        }
    };
    let mut findings = Vec::new();
    if fleet.recovering {
        let response =
            "It waits some seconds for the nodes to return, and adopts their containers.";
        findings.push(Finding::new(Note, "The ResourceManager has just started.", response));
    } else if fleet.nodes.is_empty() {
        findings.push(Finding::new(
            Warning,
            "There is no NodeManager.",
            "Jobs wait until one joins.",
        ));
    }
    for status in &fleet.nodes {
        let node = format!("The NodeManager on {}", status.node.id.host);
        if !status.trouble.is_empty() {
            let problem = format!("{node} is unhealthy: {}.", status.trouble.trim_end_matches('.'));
            findings.push(Finding::new(
                Warning,
                problem,
                "It gets no containers until that passes.",
            ));
        } else if status.draining && !status.may_stop {
            let response = "It gets no new containers, and may stop once no job needs it.";
            findings.push(Finding::new(Note, format!("{node} is draining."), response));
        }
    }
    if fleet.backlog.containers > 0 {
        let problem =
            format!("Waiting for room: {}.", counted(fleet.backlog.containers, "container"));
        findings.push(Finding::new(Note, problem, "They start as others end, or as nodes join."));
    }
    findings
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use howdah_control::admin::DataNodeStatus;

    use super::*;

    #[test]
    fn each_response_is_to_words_that_the_namenode_uses() {
        let sources = concat!(
            include_str!("../../../../services/namenode/src/status/warnings.rs"),
            include_str!("../../../../services/namenode/src/consensus/upkeep.rs"),
        );
        for (words, ..) in RESPONSES {
            assert!(sources.contains(words), "{words}");
        }
    }

    #[test]
    fn copying_is_promised_only_where_there_is_a_node_to_copy_to() {
        let response = |replicable_blocks| {
            let status = StatusReply {
                warnings: vec![format!("{SHORT}: 5 blocks.")],
                under_replicated_blocks: 5,
                replicable_blocks,
                datanodes: vec![DataNodeStatus { live: true, ..Default::default() }],
                ..Default::default()
            };
            of_status(&status).remove(0).response
        };
        assert!(response(5).starts_with("The NameNode is having them copied"));
        assert!(response(2).starts_with("2 are being copied, and 3 want"));
        assert!(response(0).starts_with("Nothing can be copied"));
    }
}
