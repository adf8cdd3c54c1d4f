//! Granting and releasing.

use std::time::Duration;

use howdah_yarn_wire::{ApplicationId, ContainerId, Grant, NodeId, Resources};
use smallvec::SmallVec;

use super::Scheduler;
use super::account::{Kind, Posting, View};
use super::claims::ClaimId;
use super::group::{FEW_NODES, GroupId, Turn};
use super::masters::Fitness;
use super::nodes::{Fate, NodeKey, Place, Tenant};
use super::tree::Opening;

impl Scheduler {
    /// Takes up a container that runs already, even if it overfills its node. False, changing nothing,
    /// if the node is unknown or the container known.
    pub fn adopt(&mut self, container: ContainerId, node: &NodeId, size: Resources) -> bool {
        let Some(node) = self.nodes.key_of(node) else { return false };
        let epoch = self.epoch;
        let application = self.enrol(container.application());
        if application.seats.contains_key(&container) {
            return false;
        }
        if let Some(attempt) = application.attempt.as_mut().filter(|_| container.epoch() == epoch) {
            attempt.last_number = attempt.last_number.max(container.number());
        }
        self.seat(container, node, Kind::new(size, container.is_master()));
        self.relist(container.application());
        true
    }

    /// Frees a container's room. An unknown one changes nothing.
    pub fn release(&mut self, container: ContainerId) {
        let id = container.application();
        let application = self.applications.get_mut(&id);
        let Some(seat) = application.and_then(|held| held.seats.remove(&container)) else { return };
        let (node, serial) = seat;
        self.spare(seat);
        if let Some(tenant) = self.nodes.update(node, |slot| slot.tenants.remove(&serial)) {
            self.post(id, Some(node), Posting::Release(tenant.kind));
        }
        self.changed.push(node);
        self.relist(id);
        self.forget_if_idle(id);
    }

    /// Changes the accounts of an application, its user, its queues and a node together.
    pub(super) fn post(&mut self, id: ApplicationId, node: Option<NodeKey>, posting: Posting) {
        let application = self.applications.get_mut(&id).expect("the caller has checked");
        application.account.post(posting);
        self.tree.post(&application.payer, posting);
        if let Some(node) = node {
            self.nodes.update(node, |slot| slot.account.post(posting));
        }
    }

    fn seat(&mut self, container: ContainerId, node: NodeKey, kind: Kind) {
        let serial = self.serial.advance();
        let application = self.application_mut(container.application());
        application.seats.insert(container, (node, serial));
        let tenant = Tenant { container, kind, leaf: application.payer.leaf, fate: Fate::Safe };
        self.nodes.update(node, |slot| slot.tenants.insert(serial, tenant));
        self.post(container.application(), Some(node), Posting::Hold(kind));
    }

    /// On a full cluster, most of a freed node's watchers would join a line only to find that the room
    /// has gone. So only their *champion*, the first in turn, is told, and only when its turn has come.
    pub(super) fn pass(&mut self, now: Duration, grants: &mut Vec<Grant>) {
        let mut freed = SmallVec::<[NodeKey; FEW_NODES]>::new();
        let (mut champion, mut champions_told, mut must_look) = (None, 0, false);
        loop {
            while let Some((id, turn)) = self.vigil.take_due_widening(now) {
                self.group_mut(id).widen(turn);
                self.list_if_absent(id);
            }
            while let Some(node) = self.changed.pop() {
                self.redeem_claims_on(node, grants);
                freed.push(node);
                must_look = true;
            }
            if std::mem::take(&mut must_look) {
                let is_plenty = freed.len() + champions_told > FEW_NODES;
                champion = self.tell_watchers(&freed, is_plenty);
                freed.retain(|_| !is_plenty);
            }
            let mut next = self.next_in_line();
            if let Some((id, place)) = champion
                && next.is_none_or(|rival| self.precedes(id, rival))
            {
                self.tell(id, place);
                (champions_told, must_look) = (champions_told + 1, true);
                next = self.next_in_line().filter(|&first| first == id);
            }
            match next.map(|group| self.offer(group, now)) {
                Some(Some(grant)) => {
                    grants.push(grant);
                    must_look = true;
                }
                None if !must_look => return,
                _ => {}
            }
        }
    }

    /// Of the watchers that could use the nodes, tells `all` or else those in line. Gives the champion
    /// of the rest.
    fn tell_watchers(&mut self, freed: &[NodeKey], all: bool) -> Option<(GroupId, Place)> {
        let mut champion: Option<(GroupId, Place)> = None;
        let mut to_tell = SmallVec::<[(GroupId, Place); 16]>::new();
        for &node in freed {
            let slot = &self.nodes[node];
            let room = slot.room(View::Promised);
            for place in slot.places().into_iter().filter(|_| slot.open) {
                for (id, _) in self.vigil.watchers(place).filter(|(_, size)| size.fits_in(room)) {
                    let group = &self.groups[&id];
                    if !self.fitness(group).suits(node) {
                        continue;
                    } else if all || group.listing.is_some() {
                        to_tell.push((id, place));
                    } else if champion.is_none_or(|(best, _)| self.precedes(id, best)) {
                        champion = Some((id, place));
                    }
                }
            }
            to_tell.drain(..).for_each(|(id, place)| self.tell(id, place));
        }
        champion
    }

    fn precedes(&self, ours: GroupId, theirs: GroupId) -> bool {
        let [(our_leaf, ours), (their_leaf, theirs)] = [ours, theirs].map(|group| {
            let id = self.groups[&group].application;
            let application = &self.applications[&id];
            (application.payer.leaf, (application.rank(id, self.policy.order, View::Held), group))
        });
        self.tree.compare(our_leaf, their_leaf, View::Held).then(ours.cmp(&theirs)).is_lt()
    }

    /// For a change that frees no room, but may let a master go where it would not before.
    pub(super) fn tell_watchers_of_anywhere(&mut self) {
        for (id, _) in self.vigil.watchers(Place::Anywhere).collect::<Vec<_>>() {
            self.tell(id, Place::Anywhere);
        }
    }

    fn tell(&mut self, id: GroupId, place: Place) {
        let group = self.groups.get_mut(&id).expect("a group stops watching before it goes");
        group.hint(place, &mut self.vigil);
        self.list_if_absent(id);
    }

    fn list_if_absent(&mut self, id: GroupId) {
        let group = &self.groups[&id];
        if group.listing.is_none() {
            self.relist(group.application);
        }
    }

    fn next_in_line(&self) -> Option<GroupId> {
        let openings: SmallVec<[(Kind, Opening); 16]> =
            self.tree.kinds.iter().map(|&kind| (kind, self.opening(kind))).collect();
        if openings.iter().all(|(_, opening)| *opening != Opening::Now) {
            return None;
        }
        self.tree.next_in_line(&|kind| {
            let found = openings.binary_search_by_key(&kind, |(kind, _)| *kind);
            found.map_or(Opening::Never, |index| openings[index].1)
        })
    }

    pub(super) fn opening(&self, kind: Kind) -> Opening {
        let fitness = Fitness::new(&self.nodes, &self.needs, &self.sheltered, kind, &[]);
        if self.nodes.with_room(Place::Anywhere, kind.size(), &|node| fitness.suits(node)).is_some()
        {
            Opening::Now
        } else if self.nodes.could_hold(kind.size(), None).next().is_some() {
            Opening::Later
        } else {
            Opening::Never
        }
    }

    /// Grants the group one container, or else takes it out of line.
    fn offer(&mut self, id: GroupId, now: Duration) -> Option<Grant> {
        let group = self.groups.get_mut(&id).expect("a line holds only groups that exist");
        let (kind, avoid) = (group.shape.kind, group.shape.avoid.clone());
        let fitness = Fitness::new(&self.nodes, &self.needs, &self.sheltered, kind, &avoid);
        let suits = |node| fitness.suits(node);
        let Some(node) = group.find_node(&self.nodes, &suits, &mut self.vigil, &self.policy, now)
        else {
            let application = group.application;
            self.relist(application);
            return None;
        };
        let turn = group.best_for(&self.nodes[node]).expect("the node was found for an ask");
        // Room that came by itself spares a victim.
        let claim = self.claim_to_give_up(id);
        Some(self.grant(id, turn, node, claim))
    }

    /// Answers an ask with a container on `node`, which takes the place of `claim`.
    pub(super) fn grant(
        &mut self,
        id: GroupId,
        turn: Turn,
        node: NodeKey,
        claim: Option<ClaimId>,
    ) -> Grant {
        let (kind, epoch) = (self.groups[&id].shape.kind, self.epoch);
        let attempt = self.attempt_mut(self.groups[&id].application);
        let container = if kind.master {
            attempt.id.master_container()
        } else {
            attempt.last_number += 1;
            attempt.id.container_in(epoch, attempt.last_number)
        };
        self.seat(container, node, kind);
        if let Some(claim) = claim {
            self.withdraw(claim);
        }
        let ask = self.remove_ask(id, turn);
        let slot = &self.nodes[node];
        let locality = ask.locality_on(slot).into();
        Grant { ask: ask.id, container, node: slot.node.clone(), resources: kind.size(), locality }
    }
}
