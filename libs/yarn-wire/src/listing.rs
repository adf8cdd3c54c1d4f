//! Hadoop's words and figures for applications, nodes and queues, as its command and its REST API show them.

use crate::{
    AttemptSummary, ContainerId, FleetStatus, Invalid, Node, NodeStatus, QueueStatus, Report,
    Resources, State,
};

pub const APPLICATION_STATES: [&str; 8] =
    ["NEW", "NEW_SAVING", "SUBMITTED", "ACCEPTED", "RUNNING", "FINISHED", "FAILED", "KILLED"];
pub const FINAL_STATUSES: [&str; 5] = ["UNDEFINED", "SUCCEEDED", "FAILED", "KILLED", "ENDED"];
pub const NODE_STATES: [&str; 8] = [
    "NEW",
    "RUNNING",
    "UNHEALTHY",
    "DECOMMISSIONED",
    "LOST",
    "REBOOTED",
    "DECOMMISSIONING",
    "SHUTDOWN",
];

/// The items of comma-separated lists.
pub fn items<'a>(lists: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let all = lists.into_iter().flat_map(|list| list.split(','));
    all.map(str::trim).filter(|item| !item.is_empty()).collect()
}

/// Those of `valid` that `names` has, in any case. `what` names them in the error.
pub fn choose(
    what: &str,
    names: &[&str],
    valid: &[&'static str],
) -> Result<Vec<&'static str>, Invalid> {
    if let Some(unknown) = names.iter().find(|name| !has(valid, name)) {
        let valid = valid.join(",");
        return Err(Invalid::new(format!("The {what} {unknown} is invalid. Choose from {valid}")));
    }
    Ok(valid.iter().copied().filter(|name| has(names, name)).collect())
}

fn has(names: &[&str], name: &str) -> bool {
    names.iter().any(|other| other.eq_ignore_ascii_case(name))
}

/// Which applications to list. An empty list lets all through.
pub struct Selection<'a> {
    pub states: Vec<&'static str>,
    pub kinds: Vec<&'a str>,
    pub tags: Vec<&'a str>,
}

impl Selection<'_> {
    pub fn includes(&self, report: &Report) -> bool {
        (self.states.is_empty() || has(&self.states, report.state_name()))
            && (self.kinds.is_empty() || has(&self.kinds, &report.kind))
            && (self.tags.is_empty() || report.tags.iter().any(|tag| has(&self.tags, tag)))
    }
}

impl Report {
    /// One of [`APPLICATION_STATES`].
    pub fn state_name(&self) -> &'static str {
        self.hadoop_state().as_str_name()
    }

    /// The state of one of the application's attempts.
    pub fn state_name_of(&self, attempt: &AttemptSummary) -> &'static str {
        match self.state() {
            _ if attempt.id != self.attempt => "FAILED",
            State::Accepted if attempt.master_node.is_some() => "LAUNCHED",
            State::Accepted => "SCHEDULED",
            _ => self.state_name(),
        }
    }

    /// One of [`FINAL_STATUSES`].
    pub fn final_status_name(&self) -> &'static str {
        match self.state() {
            State::Accepted | State::Running => "UNDEFINED",
            State::Succeeded => "SUCCEEDED",
            State::Failed => "FAILED",
            State::Killed => "KILLED",
        }
    }
}

impl Node {
    /// Where the node serves the standard error of a container of `user`'s.
    pub fn log_url(&self, container: ContainerId, user: &str) -> String {
        let user: String = form_urlencoded::byte_serialize(user.as_bytes()).collect();
        let (address, application) = (self.http_address(), container.application());
        format!("http://{address}/logs/{application}/{container}/stderr?user.name={user}")
    }
}

impl NodeStatus {
    /// One of [`NODE_STATES`].
    pub fn state_name(&self) -> &'static str {
        match self {
            Self { may_stop: true, .. } => "DECOMMISSIONED",
            Self { draining: true, .. } => "DECOMMISSIONING",
            Self { trouble, .. } if !trouble.is_empty() => "UNHEALTHY",
            _ => "RUNNING",
        }
    }
}

impl QueueStatus {
    pub fn name(&self) -> &str {
        self.path.rsplit_once('.').map_or(&self.path, |(_, name)| name)
    }

    fn parent_path(&self) -> Option<&str> {
        self.path.rsplit_once('.').map(|(parent, _)| parent)
    }
}

/// A queue's figures in percent.
pub struct Percentages {
    /// Of its parent's guarantee.
    pub capacity: f64,
    /// Of its parent's maximum.
    pub maximum: f64,
    /// Of its own guarantee.
    pub used: f64,
}

/// Zero if `whole` is.
pub fn percent(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { (part / whole * 1e8).round() / 1e6 } else { 0.0 }
}

impl Resources {
    /// Rounds down, but not for a float's error alone.
    pub fn scaled(self, factor: f64) -> Self {
        let scale = |amount: f64| amount * factor + 1e-6;
        Self::new(scale(self.memory_mb as f64) as u64, scale(self.vcores.into()) as u32)
    }

    /// The larger of its percentages of the memory and the cores of `whole`.
    pub fn percent_of(self, whole: Self) -> f64 {
        let memory = percent(self.memory_mb as f64, whole.memory_mb as f64);
        memory.max(percent(self.vcores.into(), whole.vcores.into()))
    }
}

impl FleetStatus {
    pub fn capacity(&self) -> Resources {
        self.nodes.iter().fold(Resources::default(), |sum, status| sum + status.node.capacity)
    }

    /// Hadoop's name for the scheduler's class.
    pub fn scheduler_class(&self) -> &'static str {
        match self.scheduler.as_str() {
            "fifo" => "FifoScheduler",
            "fair" => "FairScheduler",
            _ => "CapacityScheduler",
        }
    }

    /// By its path, with or without `root.`, or by a name that no other queue has.
    pub fn queue(&self, name: &str) -> Option<&QueueStatus> {
        let mut named = self.queues.iter().filter(|queue| match name.contains('.') {
            true => queue.path == name || queue.path.strip_prefix("root.") == Some(name),
            false => queue.name() == name,
        });
        named.next().filter(|_| named.next().is_none())
    }

    pub fn children_of(&self, parent: &QueueStatus) -> impl Iterator<Item = &QueueStatus> {
        self.queues.iter().filter(|queue| queue.parent_path() == Some(&parent.path))
    }

    /// `capacity` is [`Self::capacity`].
    pub fn percentages(&self, queue: &QueueStatus, capacity: Resources) -> Percentages {
        let is_parent = |other: &&QueueStatus| Some(other.path.as_str()) == queue.parent_path();
        let parent = self.queues.iter().find(is_parent).unwrap_or(queue);
        Percentages {
            capacity: percent(queue.guarantee, parent.guarantee),
            maximum: percent(queue.maximum, parent.maximum),
            used: percent(queue.used.percent_of(capacity), queue.guarantee * 100.0),
        }
    }
}
