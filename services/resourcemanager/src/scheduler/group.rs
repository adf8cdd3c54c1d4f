//! Asks that differ only in where they would like to run, and delay scheduling among them.
//!
//! An ask is *untried* until it is offered room that it will not take. Its delay starts then, and its
//! group watches the places that it would take. New room in a watched place gives the group a *hint*.
//! A group with no untried ask and no hint stands in no line, and so costs a pass nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use howdah_yarn_wire::{ApplicationId, Locality, Resources};
use smallvec::SmallVec;

use super::Serial;
use super::account::Kind;
use super::claims::ClaimId;
use super::nodes::{NodeKey, Nodes, Place, Slot};
use super::policy::Policy;
use super::tree::{Entry, Line};

/// Up to so many nodes are quicker to look at than an index.
pub const FEW_NODES: usize = 7;

pub type GroupId = Serial;
/// An ask's place in its group.
pub type Turn = Serial;

/// What the asks of a group have in common. The most urgent sorts first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shape {
    pub priority: u32,
    pub kind: Kind,
    pub strict: bool,
    /// Hosts, in order.
    pub avoid: Vec<Place>,
}

/// How far from its hosts an ask will go, so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    Host,
    Rack,
    Anywhere,
}

impl Reach {
    pub fn needed_for(place: Place) -> Self {
        match place {
            Place::Host(_) => Self::Host,
            Place::Rack(_) => Self::Rack,
            Place::Anywhere => Self::Anywhere,
        }
    }
}

pub type Places = SmallVec<[Place; 6]>;

pub struct Waiting {
    pub id: u64,
    /// Its hosts and then its racks.
    preferred: Places,
    reach: Reach,
    widen_at: Option<Duration>,
}

impl Waiting {
    pub fn new(id: u64, preferred: Places, reach: Reach) -> Self {
        Self { id, preferred, reach, widen_at: None }
    }

    /// The places that it would take now, nearest first.
    pub fn places(&self) -> impl Iterator<Item = Place> {
        let all = self.preferred.iter().copied().chain([Place::Anywhere]);
        all.take_while(|&place| Reach::needed_for(place) <= self.reach)
    }

    pub fn locality_on(&self, slot: &Slot) -> Locality {
        match (self.preferred.contains(&slot.host), self.preferred.contains(&slot.rack)) {
            (true, _) => Locality::Host,
            (_, true) => Locality::Rack,
            _ => Locality::Any,
        }
    }
}

/// What the groups that refused room are waiting for.
#[derive(Default)]
pub struct Vigil {
    /// Each with the size that it wants. It is told once, and then has to watch again.
    watchers: HashMap<Place, HashMap<GroupId, Resources>>,
    widenings: BTreeSet<(Duration, GroupId, Turn)>,
}

impl Vigil {
    pub fn watchers(&self, place: Place) -> impl Iterator<Item = (GroupId, Resources)> {
        self.watchers.get(&place).into_iter().flatten().map(|(&id, &size)| (id, size))
    }

    fn unwatch(&mut self, place: Place, id: GroupId) {
        let watchers = self.watchers.get_mut(&place);
        if watchers.is_some_and(|watchers| watchers.remove(&id).is_some() && watchers.is_empty()) {
            self.watchers.remove(&place);
        }
    }

    pub fn next_widening(&self) -> Option<Duration> {
        self.widenings.first().map(|&(at, ..)| at)
    }

    pub fn take_due_widening(&mut self, now: Duration) -> Option<(GroupId, Turn)> {
        self.next_widening().filter(|&at| at <= now)?;
        self.widenings.pop_first().map(|(_, group, turn)| (group, turn))
    }
}

pub struct Group {
    pub id: GroupId,
    pub application: ApplicationId,
    pub shape: Shape,
    pub since: Duration,
    /// Containers granted after this have overtaken it.
    pub overtaken_after: Serial,
    /// How many of its claims have run out of time.
    pub lapses: u32,
    pub claims: Vec<ClaimId>,
    /// Where it stands in its leaf, if it does.
    pub listing: Option<(Line, Entry)>,
    asks: BTreeMap<Turn, Waiting>,
    /// Each ask under each place that it would take now.
    by_place: BTreeSet<(Place, Turn)>,
    untried: BTreeSet<Turn>,
    watched: HashSet<Place>,
    hints: BTreeSet<Place>,
}

impl Group {
    pub fn new(id: GroupId, application: ApplicationId, shape: Shape, now: Duration) -> Self {
        Self {
            id,
            application,
            shape,
            since: now,
            overtaken_after: id,
            lapses: 0,
            claims: Vec::new(),
            listing: None,
            asks: BTreeMap::new(),
            by_place: BTreeSet::new(),
            untried: BTreeSet::new(),
            watched: HashSet::default(),
            hints: BTreeSet::new(),
        }
    }

    pub fn count(&self) -> usize {
        self.asks.len()
    }

    /// Whether room that it has not yet refused might suit it.
    pub fn is_hopeful(&self) -> bool {
        !self.untried.is_empty() || !self.hints.is_empty()
    }

    pub fn oldest(&self) -> Option<Turn> {
        self.asks.keys().next().copied()
    }

    /// Where the first ask that has no claim could ever go.
    pub fn unclaimed_places(&self) -> Places {
        match self.shape.strict {
            true => self.asks.values().nth(self.claims.len()).map(|ask| ask.preferred.clone()),
            false => {
                (self.claims.len() < self.count()).then(|| Places::from_elem(Place::Anywhere, 1))
            }
        }
        .unwrap_or_default()
    }

    pub fn insert(&mut self, turn: Turn, ask: Waiting) {
        self.by_place.extend(ask.places().map(|place| (place, turn)));
        self.untried.insert(turn);
        self.asks.insert(turn, ask);
    }

    pub fn remove(&mut self, turn: Turn, vigil: &mut Vigil) -> Option<Waiting> {
        let ask = self.asks.remove(&turn)?;
        for place in ask.places() {
            self.by_place.remove(&(place, turn));
        }
        self.untried.remove(&turn);
        if let Some(at) = ask.widen_at {
            vigil.widenings.remove(&(at, self.id, turn));
        }
        if self.asks.is_empty() {
            self.hints.clear();
            self.watched.drain().for_each(|place| vigil.unwatch(place, self.id));
        }
        Some(ask)
    }

    pub fn hint(&mut self, place: Place, vigil: &mut Vigil) {
        vigil.unwatch(place, self.id);
        self.watched.remove(&place);
        self.hints.insert(place);
    }

    /// Lets an ask whose delay is over go further.
    pub fn widen(&mut self, turn: Turn) {
        let Some(mut ask) = self.asks.remove(&turn) else { return };
        ask.reach = if ask.reach == Reach::Host { Reach::Rack } else { Reach::Anywhere };
        ask.widen_at = None;
        self.insert(turn, ask);
    }

    fn first_for(&self, place: Place) -> Option<Turn> {
        let (found, turn) = self.by_place.range((place, Turn::default())..).next()?;
        (*found == place).then_some(*turn)
    }

    /// The oldest of the asks that like the node best.
    pub fn best_for(&self, slot: &Slot) -> Option<Turn> {
        slot.places().into_iter().find_map(|place| self.first_for(place))
    }

    /// The first of the `candidates` that are nearest to any ask.
    fn favourite(&self, nodes: &Nodes, candidates: &[NodeKey]) -> Option<NodeKey> {
        let mut nearest_first =
            (0..3).flat_map(|distance| candidates.iter().map(move |&node| (node, distance)));
        let is_wanted = |&(node, distance): &(NodeKey, usize)| {
            self.first_for(nodes[node].places()[distance]).is_some()
        };
        nearest_first.find(is_wanted).map(|(node, _)| node)
    }

    /// A node with room that one of the asks would take. With none, the group is no longer hopeful.
    pub fn find_node(
        &mut self,
        nodes: &Nodes,
        suits: &impl Fn(NodeKey) -> bool,
        vigil: &mut Vigil,
        policy: &Policy,
        now: Duration,
    ) -> Option<NodeKey> {
        let size = self.shape.kind.size();
        // On a full cluster nearly every hint is out of date, and it is quicker to start from the nodes.
        let few: SmallVec<[NodeKey; FEW_NODES + 1]> =
            nodes.all_with_room(size).filter(|&node| suits(node)).take(FEW_NODES + 1).collect();
        let is_all = few.len() <= FEW_NODES;
        if is_all && let Some(node) = self.favourite(nodes, &few) {
            return Some(node);
        }
        let search = |place| if is_all { None } else { nodes.with_room(place, size, suits) };
        while let Some(&place) = self.hints.first() {
            if self.first_for(place).is_some() {
                if let Some(node) = search(place) {
                    return Some(node);
                }
                if self.untried.len() < self.asks.len() {
                    self.watch(place, vigil);
                }
            }
            self.hints.pop_first();
        }
        while let Some(&turn) = self.untried.first() {
            let ask = self.asks.get_mut(&turn).expect("an untried ask is waiting");
            if let Some(node) = ask.places().find_map(search) {
                return Some(node);
            }
            if !self.shape.strict && ask.reach != Reach::Anywhere {
                let delay =
                    if ask.reach == Reach::Host { policy.host_delay } else { policy.rack_delay };
                ask.widen_at = Some(now + delay);
                vigil.widenings.insert((now + delay, self.id, turn));
            }
            for place in ask.places().collect::<Places>() {
                self.watch(place, vigil);
            }
            self.untried.pop_first();
        }
        None
    }

    fn watch(&mut self, place: Place, vigil: &mut Vigil) {
        if self.watched.insert(place) {
            vigil.watchers.entry(place).or_default().insert(self.id, self.shape.kind.size());
        }
    }
}
