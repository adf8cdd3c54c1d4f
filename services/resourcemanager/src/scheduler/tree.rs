//! The queues: their limits, and whose turn it is.

use std::cmp::{Ordering, Reverse};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Index;
use std::sync::Arc;

use foldhash::HashMap;
use howdah_yarn_wire::{ApplicationId, Resources};

use super::Unschedulable;
use super::account::{Account, Counter, Holding, Kind, Posting, View};
use super::group::GroupId;
use super::policy::{DEFAULT_QUEUE, Order, Policy, QueueSpec, ROOT};

/// Fractions that differ by less are the same, but for rounding.
const EPSILON: f64 = 1e-9;
const MOST_PATHS_IN_AN_ERROR: usize = 20;

/// An index into [`Tree::queues`].
pub type QueueId = usize;
const ROOT_ID: QueueId = 0;

/// Whom a container counts against.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Payer {
    pub leaf: QueueId,
    /// None in a queue that does not limit its users.
    pub user: Option<Arc<str>>,
}

/// An application's place among those of its queue. The least goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    pub priority: Reverse<i32>,
    /// The memory of its tasks under the Fair policy, and otherwise zero.
    pub held_mb: u64,
    pub application: ApplicationId,
}

/// The groups of one leaf that room and limits treat alike, so that only the first needs a look.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Line {
    pub kind: Kind,
    pub user: Option<Arc<str>>,
    /// These have claims, and may use what claims keep from the others.
    pub claiming: bool,
}

pub type Entry = (Rank, GroupId);

/// Whether the nodes have room for a kind of container.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Opening {
    Now,
    Later,
    /// Not until a larger node joins.
    Never,
}

/// A limit that stops a container.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Limit {
    Maximum(QueueId),
    UserFactor,
    /// The user has their part of the queue, and other users are waiting.
    UserShare,
    Masters,
}

/// A queue's place among its siblings. The least goes first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Standing {
    has_its_guarantee: bool,
    /// The bits of a float that is not negative, which sort as it does.
    usage: u64,
}

pub struct Queue {
    pub spec: QueueSpec,
    /// From the root down to this queue.
    pub ancestry: Vec<QueueId>,
    pub children: Vec<QueueId>,
    pub account: Account,
    /// By what it holds.
    standing: Standing,
    /// All that stand in its leaves' lines.
    entries: BTreeSet<Entry>,
    lines: BTreeMap<Line, BTreeSet<Entry>>,
    users: HashMap<Arc<str>, Account>,
    /// Each user once for each of their applications that waits for something.
    waiting_users: Counter<Arc<str>>,
}

pub struct Tree {
    pub queues: Vec<Queue>,
    /// The kinds that the lines have.
    pub kinds: Counter<Kind>,
    order: Order,
    master_share: f64,
    capacity: Resources,
}

impl Index<QueueId> for Tree {
    type Output = Queue;

    fn index(&self, queue: QueueId) -> &Queue {
        &self.queues[queue]
    }
}

impl Tree {
    pub fn new(policy: &Policy) -> Self {
        let mut queues: Vec<Queue> = Vec::new();
        for (id, spec) in policy.queues.iter().cloned().enumerate() {
            let mut ancestry = Vec::new();
            if let Some(parent) = spec.parent {
                queues[parent].children.push(id);
                ancestry.clone_from(&queues[parent].ancestry);
            }
            ancestry.push(id);
            let (children, account, entries, lines, users, waiting_users) = Default::default();
            queues.push(Queue {
                spec,
                ancestry,
                children,
                account,
                standing: Standing::default(),
                entries,
                lines,
                users,
                waiting_users,
            });
        }
        let (kinds, capacity) = Default::default();
        Self { queues, kinds, order: policy.order, master_share: policy.master_share, capacity }
    }

    pub fn resize(&mut self, capacity: Resources) {
        self.capacity = capacity;
        for id in 0..self.queues.len() {
            self.queues[id].standing = self.standing(id, View::Held);
        }
    }

    fn leaves(&self) -> impl Iterator<Item = QueueId> {
        (0..self.queues.len()).filter(|&id| self[id].children.is_empty())
    }

    /// A leaf by its path, with or without `root.`, or by its own name.
    pub fn find(&self, name: &str) -> Result<QueueId, Unschedulable> {
        let name = if name.is_empty() { DEFAULT_QUEUE } else { name };
        let is_named = |&leaf: &QueueId| match self[leaf].spec.path.strip_suffix(name) {
            Some(above) if name.contains('.') => above.is_empty() || above == format!("{ROOT}."),
            Some(above) => above.ends_with('.'),
            None => false,
        };
        let list = |leaves: &[QueueId]| {
            let shown = leaves.iter().take(MOST_PATHS_IN_AN_ERROR);
            let paths: Vec<_> = shown.map(|&leaf| self[leaf].spec.path.as_str()).collect();
            paths.join(", ") + if paths.len() < leaves.len() { " and more" } else { "" }
        };
        match self.leaves().filter(is_named).collect::<Vec<_>>()[..] {
            [leaf] => Ok(leaf),
            [] => {
                let leaves = list(&self.leaves().collect::<Vec<_>>());
                Err(Unschedulable::UnknownQueue { name: name.into(), leaves })
            }
            ref several => {
                Err(Unschedulable::AmbiguousQueue { name: name.into(), paths: list(several) })
            }
        }
    }

    /// For an application that must go on although its queue has left the settings.
    pub fn find_or_default(&self, name: &str) -> QueueId {
        let found = self.find(name).or_else(|_| self.find(DEFAULT_QUEUE)).ok();
        found.or_else(|| self.leaves().next()).expect("a tree has a leaf")
    }

    pub fn payer(&self, leaf: QueueId, user: &Arc<str>) -> Payer {
        let spec = &self[leaf].spec;
        let limits_users = spec.user_floor < 1.0 || spec.user_factor.is_some();
        Payer { leaf, user: limits_users.then(|| user.clone()) }
    }

    pub fn post(&mut self, payer: &Payer, posting: Posting) {
        for depth in 0..self[payer.leaf].ancestry.len() {
            let id = self[payer.leaf].ancestry[depth];
            self.queues[id].account.post(posting);
            self.queues[id].standing = self.standing(id, View::Held);
        }
        if let Some(user) = &payer.user {
            let users = &mut self.queues[payer.leaf].users;
            let account = users.entry(user.clone()).or_default();
            account.post(posting);
            if account.is_empty() {
                users.remove(user);
            }
        }
    }

    /// Notes that one of the payer's applications has begun or ceased to wait for anything.
    pub fn set_waiting(&mut self, payer: &Payer, waiting: bool) {
        let users = &mut self.queues[payer.leaf].waiting_users;
        match &payer.user {
            Some(user) if waiting => users.add(user.clone()),
            Some(user) => users.remove(user),
            None => {}
        }
    }

    pub fn list(&mut self, leaf: QueueId, line: Line, entry: Entry) {
        self.kinds.add(line.kind);
        self.change_entries(leaf, |entries| entries.insert(entry));
        self.queues[leaf].lines.entry(line).or_default().insert(entry);
    }

    pub fn unlist(&mut self, leaf: QueueId, line: &Line, entry: &Entry) {
        self.kinds.remove(&line.kind);
        self.change_entries(leaf, |entries| entries.remove(entry));
        let lines = &mut self.queues[leaf].lines;
        if lines.get_mut(line).is_some_and(|entries| entries.remove(entry) && entries.is_empty()) {
            lines.remove(line);
        }
    }

    /// The root has no siblings to be compared with, and so keeps no entries.
    fn change_entries(&mut self, leaf: QueueId, change: impl Fn(&mut BTreeSet<Entry>) -> bool) {
        let mut id = leaf;
        while let Some(parent) = self[id].spec.parent {
            change(&mut self.queues[id].entries);
            id = parent;
        }
    }

    /// The larger of its fractions of the cluster's memory and cores.
    fn share(&self, amount: Resources) -> f64 {
        let memory = amount.memory_mb as f64 / self.capacity.memory_mb.max(1) as f64;
        memory.max(f64::from(amount.vcores) / f64::from(self.capacity.vcores.max(1)))
    }

    fn user_holding(&self, payer: &Payer, view: View) -> Holding {
        let account = payer.user.as_ref().and_then(|user| self[payer.leaf].users.get(user));
        account.map(|account| account.view(view)).unwrap_or_default()
    }

    /// The limits of a fixed amount that apply to the payer, each with what counts against it.
    pub fn ceilings(
        &self,
        payer: &Payer,
        view: View,
    ) -> impl Iterator<Item = (Limit, Holding, Resources)> {
        let leaf = &self[payer.leaf];
        let user = leaf.spec.user_factor.map(|factor| {
            let most = self.capacity.scaled(leaf.spec.guarantee * factor);
            (Limit::UserFactor, self.user_holding(payer, view), most)
        });
        let limited = leaf.ancestry.iter().rev().filter(|&&id| self[id].spec.maximum < 1.0);
        user.into_iter().chain(limited.map(move |&id| {
            (
                Limit::Maximum(id),
                self[id].account.view(view),
                self.capacity.scaled(self[id].spec.maximum),
            )
        }))
    }

    /// What stops the payer from having one more container, a limit of its user's first.
    pub fn obstacle(&self, payer: &Payer, kind: Kind, view: View) -> Option<Limit> {
        if payer.user.is_some() && !self.user_has_turn(payer, kind, view) {
            return Some(Limit::UserShare);
        }
        let full = self.ceilings(payer, view).find(|(_, held, most)| !held.admits(kind, *most));
        let masters = || kind.master && !self.admits_master(payer.leaf, kind, view);
        full.map(|(limit, ..)| limit).or_else(|| masters().then_some(Limit::Masters))
    }

    /// Compares memory alone, so that some waiting user is always below their part.
    fn user_has_turn(&self, payer: &Payer, kind: Kind, view: View) -> bool {
        let (leaf, user) = (&self[payer.leaf], self.user_holding(payer, view));
        let part = leaf.spec.user_floor.max(1.0 / leaf.waiting_users.iter().len().max(1) as f64);
        let grown = leaf.account.view(view).total() + kind.size();
        let whole = grown.memory_mb.max(self.capacity.scaled(leaf.spec.guarantee).memory_mb);
        user.has_none_like(kind) || (user.total().memory_mb as f64) < part * whole as f64
    }

    fn admits_master(&self, leaf: QueueId, kind: Kind, view: View) -> bool {
        let within = |queue: QueueId, part: f64| {
            let masters = self[queue].account.view(view).masters.resources + kind.size();
            masters.fits_in(self.capacity.scaled(part * self.master_share))
        };
        let Queue { spec, account, .. } = &self[leaf];
        account.view(view).has_none_like(kind)
            || within(leaf, spec.guarantee)
            || (within(leaf, spec.maximum) && within(ROOT_ID, 1.0))
    }

    fn standing(&self, queue: QueueId, view: View) -> Standing {
        let Queue { spec, account, .. } = &self[queue];
        let share = self.share(account.view(view).total());
        let has_its_guarantee = share >= spec.guarantee - EPSILON;
        let usage = match self.order {
            _ if !has_its_guarantee => share / spec.guarantee,
            Order::Fifo => 0.0,
            Order::Capacity | Order::Fair => share / spec.pull,
        };
        Standing { has_its_guarantee, usage: usage.to_bits() }
    }

    /// The first group, in the policy's order, that has room and that no limit stops.
    pub fn next_in_line(&self, opening: &impl Fn(Kind) -> Opening) -> Option<GroupId> {
        self.first_under(ROOT_ID, opening).map(|(_, group)| group)
    }

    fn first_under(&self, queue: QueueId, opening: &impl Fn(Kind) -> Opening) -> Option<Entry> {
        if self[queue].children.is_empty() {
            return self.first_in_leaf(queue, opening);
        }
        let mut first: Option<(Standing, Entry)> = None;
        for &child in self[queue].children.iter().filter(|&&id| !self[id].entries.is_empty()) {
            let standing = self[child].standing;
            let could_win = |(best, entry): (Standing, Entry)| {
                standing
                    .cmp(&best)
                    .then_with(|| self[child].entries.first().cmp(&Some(&entry)))
                    .is_lt()
            };
            if first.is_none_or(could_win)
                && let Some(entry) = self.first_under(child, opening)
                && first.is_none_or(|best| (standing, entry) < best)
            {
                first = Some((standing, entry));
            }
        }
        first.map(|(_, entry)| entry)
    }

    fn first_in_leaf(&self, leaf: QueueId, opening: &impl Fn(Kind) -> Opening) -> Option<Entry> {
        let mut first: Option<Entry> = None;
        // Masters start strictly in turn, or small ones would starve a large one.
        let mut first_master: Option<(Entry, bool)> = None;
        for (line, entries) in &self[leaf].lines {
            let Some(&entry) = entries.first() else { continue };
            let obstacle = || {
                let view = if line.claiming { View::Held } else { View::Promised };
                self.obstacle(&Payer { leaf, user: line.user.clone() }, line.kind, view)
            };
            if !line.kind.master || line.claiming {
                if first.is_none_or(|best| entry < best)
                    && opening(line.kind) == Opening::Now
                    && obstacle().is_none()
                {
                    first = Some(entry);
                }
            } else if first_master.is_none_or(|(best, _)| entry < best) {
                match (opening(line.kind), obstacle()) {
                    (Opening::Never, _) | (_, Some(Limit::UserShare | Limit::UserFactor)) => {}
                    (opening, obstacle) => {
                        first_master = Some((entry, opening == Opening::Now && obstacle.is_none()));
                    }
                }
            }
        }
        let master = first_master.and_then(|(entry, may_start)| may_start.then_some(entry));
        first.into_iter().chain(master).min()
    }

    /// The queues above each of two leaves, from just below where their paths part.
    fn branches(&self, ours: QueueId, theirs: QueueId) -> (&[QueueId], &[QueueId]) {
        let (ours, theirs) = (&self[ours].ancestry, &self[theirs].ancestry);
        let common = ours.iter().zip(theirs).take_while(|(a, b)| a == b).count();
        (&ours[common..], &theirs[common..])
    }

    /// Whether `ours`, seen in `view`, comes before `theirs`. If equal, applications' ranks decide.
    pub fn compare(&self, ours: QueueId, theirs: QueueId, view: View) -> Ordering {
        match self.branches(ours, theirs) {
            (&[ours, ..], &[theirs, ..]) if view == View::Held => {
                self[ours].standing.cmp(&self[theirs].standing)
            }
            (&[ours, ..], &[theirs, ..]) => self.standing(ours, view).cmp(&self[theirs].standing),
            _ => Ordering::Equal,
        }
    }

    pub fn is_over_guarantee(&self, queue: QueueId, view: View) -> bool {
        self.share(self[queue].account.view(view).total()) > self[queue].spec.guarantee + EPSILON
    }

    /// Whether the leaf `ours` may pre-empt `victim` in another leaf to start `wanted`. Each rule leaves
    /// `ours` too poor for either rule to take the room back.
    pub fn may_take(&self, ours: QueueId, wanted: Kind, theirs: QueueId, victim: Kind) -> bool {
        let preemptable = self[theirs].spec.preemptable;
        let (ours, theirs) = self.branches(ours, theirs);
        let (Some(&our_top), Some(&their_top)) = (ours.first(), theirs.first()) else {
            return false;
        };
        let future = |id: QueueId| self[id].account.view(View::Future).total();
        let gained = |id| self.share(future(id) + wanted.size());
        let left = |id| self.share(future(id) - victim.size());
        let for_guarantee =
            || ours.iter().all(|&id| gained(id) <= self[id].spec.guarantee + EPSILON);
        let for_fairness = || {
            let ours = gained(our_top) / self[our_top].spec.pull * self[their_top].spec.pull;
            self.order == Order::Fair
                && !victim.master
                && ours <= left(their_top) + EPSILON
                && ours < self.share(future(their_top)) - EPSILON
                && theirs.iter().all(|&id| left(id) >= self[id].spec.guarantee - EPSILON)
        };
        preemptable
            && theirs.iter().all(|&id| self.is_over_guarantee(id, View::Future))
            && (for_guarantee() || for_fairness())
    }
}
