//! The nodes, indexed by their room.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Index;
use std::time::Duration;

use foldhash::HashMap;
use howdah_yarn_wire::{ContainerId, Node, NodeId, Resources};
use smallvec::SmallVec;

use super::Serial;
use super::account::{Account, Kind, View};
use super::claims::ClaimId;
use super::tree::QueueId;

const REMEMBERED_DEPARTURES: usize = 64;

/// Where an ask would like to run, nearest first. A name is kept as its 64-bit hash, so that hosts that
/// have not joined need no table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Place {
    Host(u64),
    Rack(u64),
    Anywhere,
}

impl Place {
    pub fn host(name: &str) -> Self {
        Self::Host(Self::digest(name))
    }

    pub fn rack(name: &str) -> Self {
        Self::Rack(Self::digest(name))
    }

    fn digest(name: &str) -> u64 {
        BuildHasherDefault::<DefaultHasher>::default().hash_one(name)
    }
}

/// Names a node while it is here. A later one may get the same key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NodeKey(usize);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Safe,
    Warned { kill_at: Duration },
    Killed,
}

/// A container, as its node knows it.
#[derive(Clone, Copy)]
pub struct Tenant {
    pub container: ContainerId,
    pub kind: Kind,
    pub leaf: QueueId,
    pub fate: Fate,
}

pub struct Slot {
    pub node: Node,
    pub host: Place,
    pub rack: Place,
    pub open: bool,
    pub account: Account,
    pub tenants: BTreeMap<Serial, Tenant>,
    pub claims: Vec<ClaimId>,
}

impl Slot {
    pub fn places(&self) -> [Place; 3] {
        [self.host, self.rack, Place::Anywhere]
    }

    pub fn room(&self, view: View) -> Resources {
        self.node.capacity - self.account.view(view).total()
    }

    /// Its room once every task on it has ended.
    pub fn beside_masters(&self) -> Resources {
        self.node.capacity - self.account.held.masters.resources
    }

    /// What it is indexed by: its room now, beside its masters, and when empty.
    fn measures(&self) -> [Option<Resources>; 3] {
        [self.room(View::Promised), self.beside_masters(), self.node.capacity]
            .map(|room| Some(room).filter(|room| self.open && room.memory_mb > 0))
    }
}

/// Nodes by cores and then memory. A search looks at one node for each distinct number of cores.
#[derive(Default)]
struct RoomIndex(BTreeMap<u32, BTreeSet<(u64, NodeKey)>>);

impl RoomIndex {
    fn replace(&mut self, key: NodeKey, old: Option<Resources>, new: Option<Resources>) {
        if old == new {
            return;
        }
        if let Some(old) = old
            && let Some(nodes) = self.0.get_mut(&old.vcores)
            && nodes.remove(&(old.memory_mb, key))
            && nodes.is_empty()
        {
            self.0.remove(&old.vcores);
        }
        if let Some(new) = new {
            self.0.entry(new.vcores).or_default().insert((new.memory_mb, key));
        }
    }

    /// Roomiest first.
    fn fitting(&self, size: Resources) -> impl Iterator<Item = NodeKey> {
        self.0.range(size.vcores..).rev().flat_map(move |(_, nodes)| {
            let fitting = nodes.iter().rev().take_while(move |node| node.0 >= size.memory_mb);
            fitting.map(|node| node.1)
        })
    }
}

#[derive(Default)]
pub struct Nodes {
    slots: Vec<Option<Slot>>,
    vacant: Vec<NodeKey>,
    keys: HashMap<NodeId, NodeKey>,
    /// The nodes of each host and each rack.
    members: HashMap<Place, SmallVec<[NodeKey; 1]>>,
    free: RoomIndex,
    free_in_rack: HashMap<Place, RoomIndex>,
    beside_masters: RoomIndex,
    capacities: RoomIndex,
    /// The capacity of nodes that left lately. They tend to come back, so an ask that only they
    /// could hold waits instead of being refused.
    departed: VecDeque<(NodeId, Resources)>,
    capacity: Resources,
    available: Resources,
    /// Where the last [`Self::in_rotation`] stopped.
    cursor: Cell<usize>,
}

impl Index<NodeKey> for Nodes {
    type Output = Slot;

    fn index(&self, key: NodeKey) -> &Slot {
        self.slots[key.0].as_ref().expect("nothing refers to a node that has left")
    }
}

impl Nodes {
    pub fn count(&self) -> usize {
        self.keys.len()
    }

    pub fn capacity(&self) -> Resources {
        self.capacity
    }

    /// The unclaimed room on open nodes.
    pub fn available(&self) -> Resources {
        self.available
    }

    pub fn key_of(&self, id: &NodeId) -> Option<NodeKey> {
        self.keys.get(id).copied()
    }

    pub fn add(&mut self, node: Node) -> Option<NodeKey> {
        if self.keys.contains_key(&node.id) {
            return None;
        }
        let key = self.vacant.pop().unwrap_or_else(|| {
            self.slots.push(None);
            NodeKey(self.slots.len() - 1)
        });
        let (host, rack) = (Place::host(&node.id.host), Place::rack(&node.rack));
        for place in [host, rack] {
            self.members.entry(place).or_default().push(key);
        }
        self.keys.insert(node.id.clone(), key);
        self.departed.retain(|(id, _)| *id != node.id);
        self.capacity += node.capacity;
        let (account, tenants, claims) = Default::default();
        self.slots[key.0] = Some(Slot { node, host, rack, open: false, account, tenants, claims });
        self.update(key, |slot| slot.open = true);
        Some(key)
    }

    /// The node must be closed and empty.
    pub fn remove(&mut self, key: NodeKey) {
        let Some(Slot { node, host, rack, .. }) = self.slots[key.0].take() else { return };
        for place in [host, rack] {
            let members = self.members.entry(place).or_default();
            members.retain(|member| *member != key);
            if members.is_empty() {
                self.members.remove(&place);
                self.free_in_rack.remove(&place);
            }
        }
        self.vacant.push(key);
        self.keys.remove(&node.id);
        self.capacity -= node.capacity;
        self.departed.truncate(REMEMBERED_DEPARTURES - 1);
        self.departed.push_front((node.id, node.capacity));
    }

    /// The only way to change a node, so that the indexes follow.
    pub fn update<T>(&mut self, key: NodeKey, change: impl FnOnce(&mut Slot) -> T) -> T {
        let slot = self.slots[key.0].as_mut().expect("nothing refers to a node that has left");
        let [was_free, was_beside_masters, was_capacity] = slot.measures();
        let result = change(slot);
        let [free, beside_masters, capacity] = slot.measures();
        if free != was_free {
            self.free.replace(key, was_free, free);
            self.free_in_rack.entry(slot.rack).or_default().replace(key, was_free, free);
            self.available =
                self.available - was_free.unwrap_or_default() + free.unwrap_or_default();
        }
        self.beside_masters.replace(key, was_beside_masters, beside_masters);
        self.capacities.replace(key, was_capacity, capacity);
        result
    }

    /// The open nodes of a host or a rack.
    pub fn members(&self, place: Place) -> impl Iterator<Item = NodeKey> {
        self.members.get(&place).into_iter().flatten().copied().filter(|&key| self[key].open)
    }

    pub fn rack_of(&self, host: Place) -> Option<Place> {
        Some(self[*self.members.get(&host)?.first()?].rack)
    }

    /// Roomiest first.
    pub fn all_with_room(&self, size: Resources) -> impl Iterator<Item = NodeKey> {
        self.free.fitting(size)
    }

    /// The roomiest node in `place` that has room for `size` and `suits`.
    pub fn with_room(
        &self,
        place: Place,
        size: Resources,
        suits: &impl Fn(NodeKey) -> bool,
    ) -> Option<NodeKey> {
        match place {
            Place::Host(_) => self
                .members(place)
                .map(|key| (self[key].room(View::Promised), key))
                .filter(|&(room, key)| size.fits_in(room) && suits(key))
                .max_by_key(|(room, _)| (room.vcores, room.memory_mb))
                .map(|(_, key)| key),
            Place::Rack(_) => self.free_in_rack.get(&place)?.fitting(size).find(|&key| suits(key)),
            Place::Anywhere => self.free.fitting(size).find(|&key| suits(key)),
        }
    }

    /// The open nodes that will have room for `size` once their tasks have ended.
    pub fn housing(&self, size: Resources) -> impl Iterator<Item = NodeKey> {
        self.beside_masters.fitting(size)
    }

    /// The open nodes that would have room for `size` if they held nothing but the asker's `master`.
    pub fn could_hold(
        &self,
        size: Resources,
        master: Option<(NodeKey, Resources)>,
    ) -> impl Iterator<Item = NodeKey> {
        self.capacities.fitting(size).filter(move |&key| size.fits_in(self.beside(key, master)))
    }

    /// The most that an attempt can ever get of a node, since its master stays where it is.
    pub fn beside(&self, key: NodeKey, master: Option<(NodeKey, Resources)>) -> Resources {
        let taken = master.filter(|(node, _)| *node == key).map(|(_, size)| size);
        self[key].node.capacity - taken.unwrap_or_default()
    }

    /// The room beside `master` on every node that is here or left lately.
    pub fn known_sizes(
        &self,
        master: Option<(NodeKey, Resources)>,
    ) -> impl Iterator<Item = Resources> {
        let here = self.keys.values().map(move |&key| self.beside(key, master));
        here.chain(self.departed.iter().map(|(_, capacity)| *capacity))
    }

    pub fn largest_known(&self, master: Option<(NodeKey, Resources)>) -> Option<Resources> {
        self.known_sizes(master).max_by_key(|room| (room.memory_mb, room.vcores))
    }

    /// Each open node once, from where the last caller stopped, so that short looks cover them all.
    pub fn in_rotation(&self) -> impl Iterator<Item = NodeKey> {
        (0..self.slots.len()).filter_map(|_| {
            let index = (self.cursor.get() + 1) % self.slots.len();
            self.cursor.set(index);
            self.slots[index].as_ref().filter(|slot| slot.open).map(|_| NodeKey(index))
        })
    }
}
