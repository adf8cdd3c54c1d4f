//! A Hadoop master's table of requests, kept in step with asks for single containers.
//!
//! For each [`Key`] the table says how many containers are wanted in all, and how many of those
//! would suit each host and rack. It does not say which hosts belong together, so they are dealt out
//! evenly over the asks. Any such deal is as good as another, because it is the master that decides
//! which task runs in a granted container.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use howdah_yarn_wire::from_master::Message;
use howdah_yarn_wire::hadoop::{ANY_PLACE, ResourceRequestProto};
use howdah_yarn_wire::{Ask, Invalid, Resources};

/// A master may want more. Further asks are made as these are granted.
const MAX_ASKS: usize = 20_000;
const MAX_ROWS: usize = 200_000;
const MAX_PLACE_BYTES: usize = 255;
const MAX_PLACES_PER_ASK: usize = 64;

/// What the master recognises a container by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub priority: i32,
    pub request_id: i64,
    memory_mb: u64,
    vcores: u32,
}

impl Key {
    pub fn resources(self) -> Resources {
        Resources::new(self.memory_mb, self.vcores)
    }
}

/// One line of the table.
pub struct Row {
    pub key: Key,
    place: String,
    pub count: usize,
    relax_locality: bool,
}

impl TryFrom<ResourceRequestProto> for Row {
    type Error = Invalid;

    fn try_from(request: ResourceRequestProto) -> Result<Self, Invalid> {
        let Resources { memory_mb, vcores } = request.size()?;
        let priority = request.priority.unwrap_or_default().priority();
        if request.resource_name().len() > MAX_PLACE_BYTES {
            return Err(Invalid::new(format!("a place's name is over {MAX_PLACE_BYTES} bytes")));
        }
        Ok(Self {
            key: Key { priority, request_id: request.allocation_request_id(), memory_mb, vcores },
            count: request.num_containers().try_into().unwrap_or(0),
            relax_locality: request.relax_locality(),
            place: request.resource_name.unwrap_or_default(),
        })
    }
}

pub fn is_rack(place: &str) -> bool {
    place.starts_with('/')
}

/// How many containers, by host or rack. No count is zero.
type Counts = BTreeMap<String, usize>;

/// The rows and asks of one key.
#[derive(Default)]
struct Group {
    /// How many more containers the master expects to be told of.
    wanted: usize,
    /// How many of those have been granted.
    untold: usize,
    strict: bool,
    suitable: Counts,
    /// The places that each waiting ask prefers, and their sums.
    asks: BTreeMap<u64, Vec<String>>,
    preferred: Counts,
    upkeep: Upkeep,
}

/// What must be done about the places of a group's waiting asks.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Upkeep {
    #[default]
    Nothing,
    Review,
    DealAgain,
}

impl Group {
    fn set(&mut self, row: Row) {
        self.upkeep = self.upkeep.max(Upkeep::Review);
        if row.place == ANY_PLACE {
            if self.strict == row.relax_locality {
                self.upkeep = Upkeep::DealAgain;
            }
            (self.wanted, self.strict) = (row.count, !row.relax_locality);
        } else if row.count == 0 || (is_rack(&row.place) && !row.relax_locality) {
            self.suitable.remove(&row.place);
        } else {
            self.suitable.insert(row.place, row.count);
        }
    }

    fn insert(&mut self, ask: u64, places: Vec<String>) {
        for place in &places {
            *self.preferred.entry(place.clone()).or_default() += 1;
        }
        self.asks.insert(ask, places);
    }

    fn remove(&mut self, ask: u64) {
        for place in self.asks.remove(&ask).unwrap_or_default() {
            match self.preferred.get_mut(&place) {
                Some(count @ 2..) => *count -= 1,
                _ => drop(self.preferred.remove(&place)),
            }
        }
    }

    /// For each place, how many more of `total` asks should prefer it.
    fn shortfalls(&self, total: usize) -> impl Iterator<Item = (&String, usize)> {
        self.suitable.iter().map(move |(place, &count)| {
            (place, count.min(total).saturating_sub(count_of(&self.preferred, place)))
        })
    }

    /// Whether the waiting asks, topped up to `total`, would prefer too many wrong places. A new
    /// deal costs as much as there are asks, so it waits until there are as many faults.
    fn has_drifted(&self, total: usize) -> bool {
        let new = total - self.asks.len();
        let missing = self.shortfalls(total).map(|(_, short)| short.saturating_sub(new));
        let stale = self.preferred.iter();
        let stale = stale.map(|(place, n)| n.saturating_sub(count_of(&self.suitable, place)));
        missing.chain(stale).sum::<usize>() >= if self.strict { 1 } else { total }
    }

    /// The places for the asks that would bring the group up to `total`.
    fn deal(&self, total: usize) -> Vec<Vec<String>> {
        let new = total - self.asks.len();
        let mut hands = vec![Vec::new(); new];
        let cards = self
            .shortfalls(total)
            .flat_map(|(place, short)| std::iter::repeat_n(place, short.min(new)));
        for (card, hand) in cards.take(new * MAX_PLACES_PER_ASK).zip((0..new).cycle()) {
            hands[hand].push(card.clone());
        }
        hands
    }

    fn is_empty(&self) -> bool {
        self.wanted == 0 && self.untold == 0 && self.suitable.is_empty()
    }
}

fn count_of(counts: &Counts, place: &str) -> usize {
    counts.get(place).copied().unwrap_or(0)
}

#[derive(Default)]
pub struct Wishes {
    groups: BTreeMap<Key, Group>,
    /// The groups whose asks may be out of step.
    changed: BTreeSet<Key>,
    waiting: HashMap<u64, Key>,
    last_ask: u64,
    avoid_hosts: Vec<String>,
}

impl Wishes {
    pub fn is_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// Takes all the rows or none.
    pub fn revise(&mut self, rows: Vec<Row>) -> Result<(), Invalid> {
        let added = rows.iter().filter(|row| row.count > 0).count();
        let held = || self.groups.values().map(|group| 1 + group.suitable.len()).sum::<usize>();
        if added > 0 && held() + added > MAX_ROWS {
            return Err(Invalid::new(format!("a master may have {MAX_ROWS} resource requests")));
        }
        for row in rows {
            self.change(row.key).set(row);
        }
        Ok(())
    }

    pub fn avoid(&mut self, hosts: Vec<String>) {
        if hosts != self.avoid_hosts {
            self.avoid_hosts = hosts;
            self.changed.extend(self.groups.keys());
            self.groups.values_mut().for_each(|group| group.upkeep = Upkeep::DealAgain);
        }
    }

    /// Gives `None` for an ask that has been cancelled.
    pub fn granted(&mut self, ask: u64) -> Option<Key> {
        let key = self.waiting.remove(&ask)?;
        let group = self.change(key);
        group.remove(ask);
        group.untold += 1;
        Some(key)
    }

    /// The master has been told of a grant. Like Hadoop, take it that it now wants one fewer.
    pub fn told(&mut self, key: Key) {
        self.withdrawn(key);
        let group = self.change(key);
        group.wanted = group.wanted.saturating_sub(1);
    }

    /// A granted container was lost before the master heard of it.
    pub fn withdrawn(&mut self, key: Key) {
        self.change(key).untold -= 1;
    }

    /// The rest of its group would fare no better.
    pub fn refused(&mut self, ask: u64) -> bool {
        let Some(key) = self.waiting.remove(&ask) else { return false };
        let group = self.change(key);
        group.remove(ask);
        group.wanted = 0;
        true
    }

    fn change(&mut self, key: Key) -> &mut Group {
        self.changed.insert(key);
        self.groups.entry(key).or_default()
    }

    /// Adds the asks and cancellations that bring the scheduler in step with the table.
    pub fn reconcile(&mut self, messages: &mut Vec<Message>) {
        for key in std::mem::take(&mut self.changed) {
            let Some(mut group) = self.groups.remove(&key) else { continue };
            let needed = group.wanted.saturating_sub(group.untold);
            let total = needed.min(group.asks.len() + MAX_ASKS - self.waiting.len());
            self.trim(&mut group, total, messages);
            let upkeep = std::mem::take(&mut group.upkeep);
            if upkeep == Upkeep::DealAgain || upkeep == Upkeep::Review && group.has_drifted(total) {
                self.trim(&mut group, 0, messages);
            }
            for places in group.deal(total) {
                // Hadoop lets such a request wait, where the scheduler would refuse it.
                if group.strict && places.iter().all(|place| self.avoid_hosts.contains(place)) {
                    continue;
                }
                let ask = self.ask(key, group.strict, &places);
                group.insert(ask.id, places);
                messages.push(Message::Ask(ask));
            }
            if total < needed {
                self.changed.insert(key);
            }
            if !group.is_empty() {
                self.groups.insert(key, group);
            }
        }
    }

    /// Cancels the newest asks, since older ones have already waited for their hosts.
    fn trim(&mut self, group: &mut Group, keep: usize, messages: &mut Vec<Message>) {
        while group.asks.len() > keep
            && let Some((&ask, _)) = group.asks.last_key_value()
        {
            group.remove(ask);
            self.waiting.remove(&ask);
            messages.push(Message::Cancel(ask));
        }
    }

    fn ask(&mut self, key: Key, strict: bool, places: &[String]) -> Ask {
        self.last_ask += 1;
        self.waiting.insert(self.last_ask, key);
        let (racks, hosts) = places.iter().cloned().partition(|place| is_rack(place));
        Ask {
            id: self.last_ask,
            priority: key.priority.abs_diff(i32::MIN),
            resources: key.resources(),
            hosts,
            racks,
            strict,
            avoid_hosts: self.avoid_hosts.clone(),
        }
    }
}
