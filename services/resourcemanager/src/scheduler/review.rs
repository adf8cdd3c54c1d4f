//! Claims against starvation: pre-emption for what is owed, and reservation for what is overtaken.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;
use std::ops::Bound::{Excluded, Unbounded};
use std::time::Duration;

use foldhash::HashSet;
use howdah_yarn_wire::{ApplicationId, Resources};

use super::account::{Holding, Kind, Posting, View};
use super::claims::{ClaimId, Ground};
use super::group::GroupId;
use super::nodes::{Fate, NodeKey, Tenant};
use super::policy::Order;
use super::tree::{Entry, Limit, Opening, Payer, Rank};
use super::{Scheduler, Serial};

/// These bound the time that a review takes on a large cluster. The next one goes on where it stopped.
const SEARCHES_PER_REVIEW: usize = 2000;
const NODES_PER_SEARCH: usize = 128;
/// How many ways to pre-empt are compared, if they take no master.
const PLANS_PER_SEARCH: usize = 4;

/// A group that is short of one container.
struct Plaintiff {
    group: GroupId,
    payer: Payer,
    kind: Kind,
    rank: Rank,
    overtaken_after: Serial,
}

/// A way to make room on one node.
struct Plan {
    node: NodeKey,
    /// Newest first, and masters last.
    victims: Vec<Serial>,
    masters: usize,
    reservations: Vec<ClaimId>,
}

impl Scheduler {
    pub(super) fn review(&mut self, now: Duration) {
        self.drop_stale_claims(now);
        let urgent = self.applications.values().flat_map(|application| application.urgent_groups());
        let mut waiting: Vec<_> = urgent
            .filter(|id| self.groups[id].since + self.policy.review_interval <= now)
            .map(|id| self.entry(id))
            .collect();
        waiting.sort_unstable();
        self.house_tasks(&waiting.iter().map(|(_, id)| *id).collect::<Vec<_>>(), now);

        let richest = self.richest_in_each_queue();
        let mut waiting: BinaryHeap<_> = waiting.into_iter().map(Reverse).collect();
        // Those who rank after a group that found nothing, and want the same, will find nothing.
        let mut hopeless = HashSet::default();
        let mut searches = 0;
        while let Some(Reverse((rank, id))) =
            waiting.pop().filter(|_| searches < SEARCHES_PER_REVIEW)
        {
            let group = &self.groups[&id];
            let (payer, kind) =
                (self.applications[&group.application].payer.clone(), group.shape.kind);
            // A queue's masters start in turn whatever their sizes.
            let likeness = (payer.clone(), (!kind.master).then_some(kind));
            let is_plain = !group.shape.strict && group.shape.avoid.is_empty();
            if hopeless.contains(&likeness) || group.claims.len() >= group.count() {
                continue;
            }
            if self.opening(kind) == Opening::Never {
                continue;
            }
            let overtaken_after = group.overtaken_after;
            searches += 1;
            let plaintiff = Plaintiff { group: id, payer, kind, rank, overtaken_after };
            if self.claim_for(&plaintiff, &richest, now) {
                waiting.push(Reverse(self.entry(id)));
            } else if is_plain && self.candidates(id).next().is_some() {
                hopeless.insert(likeness);
            }
        }
    }

    fn entry(&self, group: GroupId) -> Entry {
        let id = self.groups[&group].application;
        (self.applications[&id].rank(id, self.policy.order, View::Promised), group)
    }

    /// The most task memory that one application holds.
    fn richest_in_each_queue(&self) -> Vec<u64> {
        let mut richest = vec![0; self.tree.queues.len()];
        for application in self.applications.values() {
            let most = &mut richest[application.payer.leaf];
            *most = application.account.view(View::Future).tasks.resources.memory_mb.max(*most);
        }
        richest
    }

    /// Makes one claim, if one is due.
    fn claim_for(&mut self, plaintiff: &Plaintiff, richest: &[u64], now: Duration) -> bool {
        let Plaintiff { group: id, kind, ref payer, .. } = *plaintiff;
        let obstacle = self.tree.obstacle(payer, kind, View::Promised);
        if obstacle.is_none() && self.has_room(id) {
            return false;
        }
        if let Some(plan) = self.plan_preemption(plaintiff, richest) {
            plan.reservations.into_iter().for_each(|claim| self.drop_claim(claim));
            self.claim(id, Ground::Owed, Some((plan.node, plan.victims)), now);
            return true;
        }
        let place = match obstacle {
            None => self.node_to_reserve(plaintiff).map(|node| Some((node, Vec::new()))),
            Some(limit) => self.is_overtaken_under(plaintiff, limit).then_some(None),
        };
        place.map(|place| self.claim(id, Ground::Overtaken, place, now)).is_some()
    }

    /// Whether the group's first unclaimed ask could start now, but for limits and locality.
    pub(super) fn has_room(&self, id: GroupId) -> bool {
        let group = &self.groups[&id];
        let (fitness, size) = (self.fitness(group), group.shape.kind.size());
        let mut places = group.unclaimed_places().into_iter();
        places.any(|place| self.nodes.with_room(place, size, &|node| fitness.suits(node)).is_some())
    }

    /// Whether a tenant is a task that got its room out of turn, because it is smaller.
    fn has_overtaken(&self, plaintiff: &Plaintiff, tenant: &Tenant) -> bool {
        let owner = tenant.container.application();
        let outranks = || {
            owner == plaintiff.rank.application
                || plaintiff.rank
                    < self.applications[&owner].rank(owner, self.policy.order, View::Held)
        };
        !tenant.kind.master
            && !plaintiff.kind.size().fits_in(tenant.kind.size())
            && match self.tree.compare(plaintiff.payer.leaf, tenant.leaf, View::Promised) {
                Ordering::Equal => outranks(),
                order => order == Ordering::Less,
            }
    }

    /// A node that would have room if the group had not been overtaken, and needs the fewest tasks to
    /// end. Waiting for older containers would be no use yet, and they may be services that never end.
    fn node_to_reserve(&self, plaintiff: &Plaintiff) -> Option<NodeKey> {
        let overtakers_on = |node: NodeKey| {
            let slot = &self.nodes[node];
            let newer = slot.tenants.range((Excluded(plaintiff.overtaken_after), Unbounded));
            let mut room = slot.room(View::Held);
            let needed = newer.filter(|(_, held)| self.has_overtaken(plaintiff, held)).position(
                |(_, held)| {
                    room += held.kind.size();
                    plaintiff.kind.size().fits_in(room)
                },
            );
            needed.map(|needed| (needed, node))
        };
        let looked_at = self.candidates(plaintiff.group).take(NODES_PER_SEARCH);
        let unclaimed = looked_at.filter(|&node| self.nodes[node].claims.is_empty());
        unclaimed.filter_map(overtakers_on).take(PLANS_PER_SEARCH).min().map(|(_, node)| node)
    }

    /// Whether `limit` would admit the group if it had not been overtaken.
    fn is_overtaken_under(&self, plaintiff: &Plaintiff, limit: Limit) -> bool {
        let mut ceilings = self.tree.ceilings(&plaintiff.payer, View::Promised);
        let Some((_, mut held, most)) = ceilings.find(|(ceiling, ..)| *ceiling == limit) else {
            return false;
        };
        if !self.groups[&plaintiff.group].claims.is_empty() {
            return false;
        }
        let is_under = |payer: &Payer| match limit {
            Limit::Maximum(queue) => self.tree[payer.leaf].ancestry.contains(&queue),
            _ => *payer == plaintiff.payer,
        };
        let under = self.applications.values().filter(|application| is_under(&application.payer));
        let seats = under.flat_map(|application| application.seats.values());
        let newer = seats.filter(|(_, serial)| *serial > plaintiff.overtaken_after);
        newer.map(|&seat| self.tenant(seat)).filter(|held| self.has_overtaken(plaintiff, held)).any(
            |tenant| {
                held = held - Holding::from(tenant.kind);
                held.admits(plaintiff.kind, most)
            },
        )
    }

    fn plan_preemption(&mut self, plaintiff: &Plaintiff, richest: &[u64]) -> Option<Plan> {
        if !self.policy.preempts {
            return None;
        }
        let (ours, least) = (plaintiff.payer.leaf, Kind::new(Resources::default(), false));
        let wanted_mb = plaintiff.rank.held_mb.saturating_add(plaintiff.kind.size().memory_mb);
        let is_debtor = |queue| match queue == ours {
            true => self.policy.order == Order::Fair && richest[ours] > wanted_mb,
            false => self.tree.may_take(ours, plaintiff.kind, queue, least),
        };
        let debtors: Vec<_> = (0..richest.len())
            .map(|queue| self.tree[queue].children.is_empty() && is_debtor(queue))
            .collect();
        if !debtors.contains(&true) {
            return None;
        }
        let mut plans: Vec<Plan> = Vec::new();
        for node in self.candidates(plaintiff.group).take(NODES_PER_SEARCH).collect::<Vec<_>>() {
            plans.extend(self.plan_on(node, plaintiff, &debtors));
            if plans.iter().filter(|plan| plan.masters == 0).count() == PLANS_PER_SEARCH {
                break;
            }
        }
        // The newest containers have done the least work.
        plans.into_iter().min_by_key(|plan| {
            (plan.masters, plan.victims.len(), Reverse(plan.victims.iter().min().copied()))
        })
    }

    /// The fewest victims on `node` that let the plaintiff start there. It changes nothing in the end.
    fn plan_on(&mut self, node: NodeKey, plaintiff: &Plaintiff, debtors: &[bool]) -> Option<Plan> {
        let slot = &self.nodes[node];
        let mut taken = slot.account.view(View::Future).total();
        let mut reservations = slot.claims.clone();
        reservations.retain(|id| self.claims[id].ground == Ground::Overtaken);
        for id in &reservations {
            let group = &self.groups[&self.claims[id].group];
            if !self.may_take(plaintiff, group.application, group.shape.kind) {
                return None;
            }
            taken -= group.shape.kind.size();
        }
        let newest_first = slot.tenants.iter().rev().map(|(&serial, &tenant)| (serial, tenant));
        let mut suspects: Vec<_> = newest_first
            .filter(|(_, held)| debtors[held.leaf] && held.fate == Fate::Safe)
            .collect();
        suspects.sort_by_key(|(_, held)| held.kind.master);

        // The accounts follow each choice, so that the next sees what its owner would be left with.
        let capacity = slot.node.capacity;
        let suffices = |this: &Self, taken: Resources| {
            plaintiff.kind.size().fits_in(capacity - taken)
                && this.tree.obstacle(&plaintiff.payer, plaintiff.kind, View::Future).is_none()
        };
        let mut chosen = Vec::new();
        for (serial, tenant) in suspects {
            let owner = tenant.container.application();
            if suffices(self, taken) {
                break;
            } else if self.may_take(plaintiff, owner, tenant.kind) {
                self.post(owner, None, Posting::Doom(tenant.kind));
                taken -= tenant.kind.size();
                chosen.push((serial, owner, tenant.kind));
            }
        }
        let works = suffices(self, taken);
        let mut victims = Vec::new();
        for (serial, owner, kind) in chosen.into_iter().rev() {
            self.post(owner, None, Posting::Spare(kind));
            if works && !suffices(self, taken + kind.size()) {
                self.post(owner, None, Posting::Doom(kind));
                victims.insert(0, (serial, owner, kind));
            } else {
                taken += kind.size();
            }
        }
        for &(_, owner, kind) in &victims {
            self.post(owner, None, Posting::Spare(kind));
        }
        let masters = victims.iter().filter(|(.., kind)| kind.master).count();
        let victims = victims.into_iter().map(|(serial, ..)| serial).collect();
        works.then_some(Plan { node, victims, masters, reservations })
    }

    fn may_take(&self, plaintiff: &Plaintiff, owner: ApplicationId, victim: Kind) -> bool {
        let owner = &self.applications[&owner];
        let (ours, theirs) = (plaintiff.payer.leaf, owner.payer.leaf);
        if ours != theirs {
            let has_tasks = self.tree[theirs].account.view(View::Future).tasks.count > 0;
            return !(victim.master && has_tasks)
                && self.tree.may_take(ours, plaintiff.kind, theirs, victim);
        }
        let left = owner.account.view(View::Future).tasks.resources - victim.size();
        self.policy.order == Order::Fair
            && self.tree[theirs].spec.preemptable
            && !victim.master
            && owner.priority <= plaintiff.rank.priority.0
            && left.memory_mb
                >= plaintiff.rank.held_mb.saturating_add(plaintiff.kind.size().memory_mb)
    }
}
