//! Keeps masters from holding the room that their tasks need.
//!
//! A size is *housed* if some node would have room for it once the tasks there had ended. No master is
//! placed so as to unhouse a size that a running attempt has asked for. But a master is placed before
//! its own sizes are known, so a review mends what slips through: it shelters one node from new masters
//! and, if those on it only wait as well, evicts them.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::time::Duration;

use foldhash::HashSet;
use howdah_yarn_wire::ApplicationId;

use super::account::{Counter, Kind, View};
use super::claims::Ground;
use super::group::{Group, GroupId};
use super::nodes::{Fate, NodeKey, Nodes, Place};
use super::{Scheduler, Serial};

/// Which nodes a container may go on, room apart.
pub struct Fitness<'a> {
    nodes: &'a Nodes,
    needs: &'a Counter<Kind>,
    sheltered: &'a BTreeSet<NodeKey>,
    kind: Kind,
    avoid: &'a [Place],
}

impl<'a> Fitness<'a> {
    pub fn new(
        nodes: &'a Nodes,
        needs: &'a Counter<Kind>,
        sheltered: &'a BTreeSet<NodeKey>,
        kind: Kind,
        avoid: &'a [Place],
    ) -> Self {
        let is_avoided = |node| avoid.contains(&nodes[node].host);
        let has_no_choice = kind.master && nodes.could_hold(kind.size(), None).all(is_avoided);
        Self { nodes, needs, sheltered, kind, avoid: if has_no_choice { &[] } else { avoid } }
    }

    pub fn suits(&self, node: NodeKey) -> bool {
        self.avoid.binary_search(&self.nodes[node].host).is_err()
            && (!self.kind.master || self.leaves_room_for_tasks(node))
    }

    fn leaves_room_for_tasks(&self, node: NodeKey) -> bool {
        let before = self.nodes[node].beside_masters();
        let after = before - self.kind.size();
        !self.sheltered.contains(&node)
            && self.needs.iter().map(|need| need.size()).all(|need| {
                need.fits_in(after)
                    || !need.fits_in(before)
                    || self.nodes.housing(need).any(|other| other != node)
            })
    }
}

impl Scheduler {
    pub(super) fn fitness<'a>(&'a self, group: &'a Group) -> Fitness<'a> {
        let shape = &group.shape;
        Fitness::new(&self.nodes, &self.needs, &self.sheltered, shape.kind, &shape.avoid)
    }

    /// The nodes that could hold the group's first unclaimed ask if they held only its master.
    pub(super) fn candidates(&self, id: GroupId) -> impl Iterator<Item = NodeKey> {
        let group = &self.groups[&id];
        let master = self.master_of(&self.applications[&group.application]);
        let (fitness, size) = (self.fitness(group), group.shape.kind.size());
        let places = group.unclaimed_places();
        let anywhere = places.contains(&Place::Anywhere)
            && self.nodes.could_hold(size, master).next().is_some();
        let named = places.into_iter().flat_map(|place| self.nodes.members(place));
        let all = anywhere.then(|| self.nodes.in_rotation()).into_iter().flatten().chain(named);
        all.filter(move |&node| {
            size.fits_in(self.nodes.beside(node, master)) && fitness.suits(node)
        })
    }

    fn is_unhoused(&self, id: GroupId) -> bool {
        let group = &self.groups[&id];
        let (fitness, size) = (self.fitness(group), group.shape.kind.size());
        let has_room = |node| size.fits_in(self.nodes[node].beside_masters());
        !group.shape.kind.master
            && group.claims.is_empty()
            && match group.shape.strict {
                true => !self.candidates(id).any(has_room),
                false => !self.nodes.housing(size).any(|node| fitness.suits(node)),
            }
    }

    /// Whether it has no task, and can get none until a master ends or a node joins.
    fn is_stuck(&self, id: ApplicationId) -> bool {
        let application = &self.applications[&id];
        application.account.view(View::Promised).tasks.count == 0
            && application.urgent_groups().next().is_some()
            && application.urgent_groups().all(|group| self.is_unhoused(group))
    }

    /// `waiting` is in the order of the applications' ranks.
    pub(super) fn house_tasks(&mut self, waiting: &[GroupId], now: Duration) {
        let mut sheltered = BTreeSet::new();
        let (mut tried, mut evicting) = (HashSet::default(), false);
        for &id in waiting {
            let group = &self.groups[&id];
            let (size, application) = (group.shape.kind.size(), group.application);
            let is_plain = !group.shape.strict && group.shape.avoid.is_empty();
            let stuck = self.is_unhoused(id).then(|| self.is_stuck(application));
            let Some(stuck) = stuck.filter(|&stuck| !is_plain || !tried.contains(&(size, stuck)))
            else {
                continue;
            };
            let roomiest = |&node: &NodeKey| (self.nodes[node].beside_masters().memory_mb, node);
            let Some(nearest) = self.candidates(id).max_by_key(roomiest) else { continue };
            if is_plain {
                tried.insert((size, stuck));
            }
            // One eviction at a time, since the job that it frees may free all the others.
            evicting =
                evicting || self.claims.values().any(|claim| claim.ground == Ground::Deadlock);
            let evictions = self.candidates(id).filter_map(|node| self.eviction(id, node));
            let eviction = (stuck && !evicting)
                .then(|| evictions.min_by_key(|(_, victims)| (victims.len(), Reverse(victims[0]))))
                .flatten();
            sheltered.insert(eviction.as_ref().map_or(nearest, |(node, _)| *node));
            if eviction.is_some() {
                self.claim(id, Ground::Deadlock, eviction, now);
            }
        }
        self.changed.extend(self.sheltered.difference(&sheltered));
        self.sheltered = sheltered;
    }

    /// The stuck masters, newest first, whose end would house the group on `node`.
    fn eviction(&self, id: GroupId, node: NodeKey) -> Option<(NodeKey, Vec<Serial>)> {
        let (group, slot) = (&self.groups[&id], &self.nodes[node]);
        let mut masters = slot.account.held.masters.resources;
        let mut victims = Vec::new();
        for (&serial, tenant) in slot.tenants.iter().rev().filter(|(_, held)| held.kind.master) {
            let owner = tenant.container.application();
            if owner != group.application && tenant.fate == Fate::Safe && self.is_stuck(owner) {
                victims.push(serial);
                masters -= tenant.kind.size();
                if group.shape.kind.size().fits_in(slot.node.capacity - masters) {
                    return slot.claims.is_empty().then_some((node, victims));
                }
            }
        }
        None
    }
}
