//! Decides which container goes on which node. It reads no clock and does no I/O.
//!
//! A *pass* follows each event. It asks the queue tree whose turn it is, gives that group of asks one
//! container, and repeats until no waiting size fits anywhere. Its cost depends on the number of queues
//! and distinct sizes, and not on that of nodes, applications or asks.
//!
//! A *review*, once a second while anything waits, looks for what passes alone would leave waiting for
//! ever. It answers with *claims*, which keep room for one group and may name containers that must go.
//!
//! | Module | Job |
//! |---|---|
//! | `policy` | The settings |
//! | `account` | What an application, a user or a queue holds, has claimed and must give up |
//! | `tree` | The queues: their limits, and whose turn it is |
//! | `nodes` | The nodes, indexed by their room |
//! | `group` | Asks that differ only in where they would like to run |
//! | `demand` | Attempts and their asks, coming and going |
//! | `pass` | Granting and releasing |
//! | `claims` | A claim's life, and its victims' |
//! | `review` | Claims against starvation: pre-emption and reservation |
//! | `masters` | Keeping masters from holding the room that their tasks need |
//! | `status` | Backlog, headroom and explanations |

mod account;
mod claims;
mod demand;
mod group;
mod masters;
mod nodes;
mod pass;
mod policy;
mod review;
mod status;
#[cfg(test)]
mod tests;
mod tree;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use foldhash::HashMap;
use howdah_yarn_wire::{ApplicationId, ContainerId, Grant, Node, NodeId, Resources, Submission};

use self::account::{Counter, Kind};
use self::claims::{Claim, ClaimId};
use self::demand::{Application, MAX_ASKS, MAX_GROUPS};
use self::group::{Group, GroupId, Vigil};
use self::nodes::{NodeKey, Nodes};
use self::policy::{MAX_MEMORY, MAX_VCORES};
pub use self::policy::{Policy, QueueAcls};
use self::tree::Tree;

/// Why a submission or an ask can never be served.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unschedulable {
    #[error("there is no queue named {name:?} that takes applications; choose from {leaves}")]
    UnknownQueue { name: String, leaves: String },
    #[error("several queues are named {name:?}; choose from {paths}")]
    AmbiguousQueue { name: String, paths: String },
    #[error("no node can ever hold a container of {wanted}; the most room on a node is {largest}")]
    TooLarge { wanted: Resources, largest: Resources },
    #[error(
        "a container of {wanted} is over the limit of {limit}, set by {MAX_MEMORY} and {MAX_VCORES}"
    )]
    OverLimit { wanted: Resources, limit: Resources },
    #[error("a strict ask must name a rack, or a host that it does not avoid")]
    Nowhere,
    #[error("an ask with the id {0} is already waiting")]
    DuplicateAsk(u64),
    #[error("an attempt may have at most {MAX_ASKS} waiting asks")]
    TooManyAsks,
    #[error(
        "an attempt's waiting asks may have at most {MAX_GROUPS} combinations of priority, size and avoided hosts"
    )]
    TooManyKinds,
    #[error("the attempt has ended")]
    AttemptEnded,
}

/// What must happen to a container so that another can start. It holds its room until it is released.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Preemption {
    /// It will be killed after the grace period, unless the room turns up elsewhere.
    Warn(ContainerId),
    Kill(ContainerId),
}

/// Orders asks, groups, claims and containers by their creation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Serial(u64);

impl Serial {
    fn advance(&mut self) -> Self {
        self.0 += 1;
        *self
    }
}

pub struct Scheduler {
    policy: Policy,
    epoch: u32,
    serial: Serial,
    nodes: Nodes,
    tree: Tree,
    /// Those that have an attempt or a container.
    applications: HashMap<ApplicationId, Application>,
    groups: HashMap<GroupId, Group>,
    vigil: Vigil,
    /// The nodes that have gained room, or changed in another way, since the last pass.
    changed: Vec<NodeKey>,
    claims: BTreeMap<ClaimId, Claim>,
    warnings: Vec<ContainerId>,
    kills: BTreeSet<(Duration, ContainerId)>,
    /// The sizes that the running attempts have asked for, and may ask for again.
    needs: Counter<Kind>,
    /// The nodes that take no new master, because a task waits for those on them to end.
    sheltered: BTreeSet<NodeKey>,
    next_review: Option<Duration>,
}

impl Scheduler {
    /// The ids of the containers that it grants carry `epoch`.
    pub fn new(policy: Policy, epoch: u32) -> Self {
        Self {
            tree: Tree::new(&policy),
            policy,
            epoch,
            serial: Serial::default(),
            nodes: Nodes::default(),
            applications: HashMap::default(),
            groups: HashMap::default(),
            vigil: Vigil::default(),
            changed: Vec::new(),
            claims: BTreeMap::new(),
            warnings: Vec::new(),
            kills: BTreeSet::new(),
            needs: Counter::default(),
            sheltered: BTreeSet::new(),
            next_review: None,
        }
    }

    /// False, changing nothing, if a node with that id is already here.
    pub fn add_node(&mut self, node: Node) -> bool {
        let Some(key) = self.nodes.add(node) else { return false };
        self.tree.resize(self.nodes.capacity());
        self.changed.push(key);
        true
    }

    /// Releases and returns the node's containers, oldest first.
    pub fn remove_node(&mut self, id: &NodeId) -> Vec<ContainerId> {
        let Some(key) = self.nodes.key_of(id) else { return Vec::new() };
        self.set_open(id, false);
        let lost: Vec<_> = self.nodes[key].tenants.values().map(|held| held.container).collect();
        for &container in &lost {
            self.release(container);
        }
        self.changed.retain(|&changed| changed != key);
        self.sheltered.remove(&key);
        self.nodes.remove(key);
        self.tree.resize(self.nodes.capacity());
        lost
    }

    /// A closed node keeps its containers and gets no new ones.
    pub fn set_open(&mut self, id: &NodeId, open: bool) {
        let Some(key) = self.nodes.key_of(id).filter(|&key| self.nodes[key].open != open) else {
            return;
        };
        self.nodes.update(key, |slot| slot.open = open);
        while let Some(&claim) = self.nodes[key].claims.last() {
            self.drop_claim(claim);
        }
        self.tell_watchers_of_anywhere();
        self.changed.push(key);
    }

    /// Checks a new application without adding it, and gives the path of its queue.
    pub fn admit(&self, submission: &Submission, _user: &str) -> Result<String, Unschedulable> {
        let leaf = self.tree.find(&submission.queue)?;
        self.check_size(submission.master_resources, None)?;
        Ok(self.tree[leaf].spec.path.clone())
    }

    /// The path of the leaf that goes by `name`.
    pub fn queue_named(&self, name: &str) -> Result<&str, Unschedulable> {
        Ok(&self.tree[self.tree.find(name)?].spec.path)
    }

    /// Grants all that can be granted at `now`.
    pub fn schedule(&mut self, now: Duration) -> Vec<Grant> {
        let mut grants = Vec::new();
        self.pass(now, &mut grants);
        if self.next_review.take_if(|due| *due <= now).is_some() {
            self.review(now);
            self.pass(now, &mut grants);
        }
        if self.groups.is_empty() {
            self.next_review = None;
            self.sheltered.clear();
        } else {
            self.next_review.get_or_insert(now + self.policy.review_interval);
        }
        grants
    }

    /// When to call [`Self::schedule`] and [`Self::preempt`] again, if no event comes sooner.
    pub fn next_wakeup(&self, now: Duration) -> Option<Duration> {
        let unattended = (!self.changed.is_empty() && !self.groups.is_empty()).then_some(now);
        let kill = self.kills.first().map(|&(at, _)| at);
        [unattended, kill, self.vigil.next_widening(), self.next_review].into_iter().flatten().min()
    }

    /// `master` is the node and the size of the asker's own master, which stays where it is.
    fn check_size(
        &self,
        wanted: Resources,
        master: Option<(NodeKey, Resources)>,
    ) -> Result<(), Unschedulable> {
        match self.policy.largest {
            Some(limit) if wanted.fits_in(limit) => Ok(()),
            Some(limit) => Err(Unschedulable::OverLimit { wanted, limit }),
            None if self.nodes.could_hold(wanted, master).next().is_some() => Ok(()),
            None if self.nodes.known_sizes(master).any(|room| wanted.fits_in(room)) => Ok(()),
            // With no node known there is nothing to judge by.
            None => match self.nodes.largest_known(master) {
                Some(largest) => Err(Unschedulable::TooLarge { wanted, largest }),
                None => Ok(()),
            },
        }
    }
}
