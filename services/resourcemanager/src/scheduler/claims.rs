//! A claim's life, and its victims'.
//!
//! A claim counts against its node's room and its queue's limits like a container, so what is freed for
//! it reaches nobody else. It ends when its group is granted a container there or anywhere.

use std::time::Duration;

use howdah_yarn_wire::{ContainerId, Grant};

use super::account::{Posting, View};
use super::demand::Seat;
use super::group::GroupId;
use super::nodes::{Fate, NodeKey, Tenant};
use super::{Preemption, Scheduler, Serial};

/// How long a first claim may wait for containers to end. Each that runs out of time doubles this for
/// its group, so that tasks of any length are outlasted and a service that never ends is not waited for.
const FIRST_TERM: Duration = Duration::from_secs(60);
const MOST_DOUBLINGS: u32 = 16;

pub type ClaimId = Serial;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ground {
    /// Smaller containers keep taking the room. It waits for them to end.
    Overtaken,
    /// Its queue is below its guarantee, or it is below its fair share.
    Owed,
    /// Masters are waiting for one another's room.
    Deadlock,
}

pub struct Claim {
    pub group: GroupId,
    pub ground: Ground,
    /// Without a node it keeps only room under a limit.
    pub node: Option<NodeKey>,
    /// Tenants of the node.
    victims: Vec<Serial>,
    lapses_at: Duration,
}

impl Scheduler {
    /// The warnings and kills that are due. Call it after [`Self::schedule`].
    pub fn preempt(&mut self, now: Duration) -> Vec<Preemption> {
        let mut due: Vec<_> = std::mem::take(&mut self.warnings)
            .into_iter()
            .filter(|&warned| {
                self.seat_of(warned).is_some_and(|at| self.tenant(at).fate != Fate::Safe)
            })
            .map(Preemption::Warn)
            .collect();
        while let Some(&(_, container)) = self.kills.first().filter(|(at, _)| *at <= now) {
            let seat = self.seat_of(container).expect("a release cancels a kill");
            match self.outdated_claim_on(seat) {
                Some(claim) => self.drop_claim(claim),
                None => {
                    self.set_fate(seat, Fate::Killed);
                    due.push(Preemption::Kill(container));
                }
            }
        }
        due
    }

    /// The claim that dooms a tenant, if the tenant's queue has shrunk to its guarantee meanwhile.
    fn outdated_claim_on(&self, seat: Seat) -> Option<ClaimId> {
        let theirs = self.tenant(seat).leaf;
        self.nodes[seat.0].claims.iter().copied().find(|id| {
            let claim = &self.claims[id];
            claim.victims.contains(&seat.1)
                && claim.ground == Ground::Owed
                && self.applications[&self.groups[&claim.group].application].payer.leaf != theirs
                && !self.tree.is_over_guarantee(theirs, View::Held)
        })
    }

    fn seat_of(&self, container: ContainerId) -> Option<Seat> {
        self.applications.get(&container.application())?.seats.get(&container).copied()
    }

    pub(super) fn tenant(&self, (node, serial): Seat) -> Tenant {
        self.nodes[node].tenants[&serial]
    }

    pub(super) fn claim(
        &mut self,
        id: GroupId,
        ground: Ground,
        place: Option<(NodeKey, Vec<Serial>)>,
        now: Duration,
    ) {
        let claim = self.serial.advance();
        let group = self.group_mut(id);
        group.claims.push(claim);
        let (application, kind) = (group.application, group.shape.kind);
        let term = FIRST_TERM * (1 << group.lapses.min(MOST_DOUBLINGS));
        let kill_at = now + self.policy.grace;
        let (node, victims) = place.unzip();
        let victims = victims.unwrap_or_default();
        if let Some(node) = node {
            for &victim in &victims {
                self.set_fate((node, victim), Fate::Warned { kill_at });
                self.warnings.push(self.tenant((node, victim)).container);
            }
            self.nodes.update(node, |slot| slot.claims.push(claim));
            self.changed.push(node);
        }
        self.post(application, node, Posting::Claim(kind));
        self.claims
            .insert(claim, Claim { group: id, ground, node, victims, lapses_at: kill_at + term });
        self.relist(application);
    }

    /// Keeps the accounts and the timetable of kills in step with a tenant's fate.
    fn set_fate(&mut self, seat: Seat, fate: Fate) {
        let Tenant { container, kind, fate: old, .. } = self.tenant(seat);
        if let Fate::Warned { kill_at } = old {
            self.kills.remove(&(kill_at, container));
        }
        if let Fate::Warned { kill_at } = fate {
            self.kills.insert((kill_at, container));
        }
        if (old == Fate::Safe) != (fate == Fate::Safe) {
            let posting =
                if old == Fate::Safe { Posting::Doom(kind) } else { Posting::Spare(kind) };
            self.post(container.application(), Some(seat.0), posting);
        }
        let tenant = Tenant { fate, ..self.tenant(seat) };
        self.nodes.update(seat.0, |slot| slot.tenants.insert(seat.1, tenant));
    }

    /// Makes a tenant nobody's victim.
    pub(super) fn spare(&mut self, seat: Seat) {
        if self.tenant(seat).fate == Fate::Safe {
            return;
        }
        self.set_fate(seat, Fate::Safe);
        for id in &self.nodes[seat.0].claims {
            if let Some(claim) = self.claims.get_mut(id) {
                claim.victims.retain(|&victim| victim != seat.1);
            }
        }
    }

    pub(super) fn drop_claim(&mut self, id: ClaimId) {
        let application = self.groups[&self.claims[&id].group].application;
        self.withdraw(id);
        self.relist(application);
    }

    /// Like [`Self::drop_claim`], for a caller that will relist the application.
    pub(super) fn withdraw(&mut self, id: ClaimId) {
        let Some(Claim { group, node, victims, .. }) = self.claims.remove(&id) else { return };
        let group = self.group_mut(group);
        if let Some(index) = group.claims.iter().rposition(|&claim| claim == id) {
            group.claims.remove(index);
        }
        let (application, kind) = (group.application, group.shape.kind);
        self.post(application, node, Posting::Unclaim(kind));
        let Some(node) = node else { return };
        self.nodes.update(node, |slot| slot.claims.retain(|&claim| claim != id));
        self.changed.push(node);
        for victim in victims {
            // One large victim may have been making room for other claims too.
            let (slot, tenant) = (&self.nodes[node], self.tenant((node, victim)));
            let is_needed = !tenant.kind.size().fits_in(slot.room(View::Future));
            match slot.claims.last().filter(|_| is_needed).and_then(|id| self.claims.get_mut(id)) {
                Some(heir) => heir.victims.push(victim),
                None if tenant.fate == Fate::Killed => {}
                None => self.set_fate((node, victim), Fate::Safe),
            }
        }
    }

    pub(super) fn withdraw_claims_over(&mut self, group: GroupId, most: usize) {
        while let [.., newest] = self.groups[&group].claims.get(most..).unwrap_or_default() {
            self.withdraw(*newest);
        }
    }

    /// The group's newest claim, unless something has already been killed for it.
    pub(super) fn claim_to_give_up(&self, group: GroupId) -> Option<ClaimId> {
        self.groups[&group].claims.last().copied().filter(|id| {
            let Claim { node, victims, .. } = &self.claims[id];
            let is_killed = |node, victim| self.tenant((node, victim)).fate == Fate::Killed;
            !node.is_some_and(|node| victims.iter().any(|&victim| is_killed(node, victim)))
        })
    }

    /// Meets the node's claims that it now has room for.
    pub(super) fn redeem_claims_on(&mut self, node: NodeKey, grants: &mut Vec<Grant>) {
        let mut claims = self.nodes[node].claims.clone();
        claims.sort_by_key(|id| self.claims[id].victims.len());
        for id in claims {
            let Some(claim) = self.claims.get(&id) else { continue };
            let (group, slot) = (&self.groups[&claim.group], &self.nodes[node]);
            let kind = group.shape.kind;
            if !kind.size().fits_in(slot.room(View::Held)) {
                continue;
            }
            let payer = &self.applications[&group.application].payer;
            let is_allowed = self.tree.obstacle(payer, kind, View::Held).is_none()
                && self.fitness(group).suits(node);
            // An ask that has had to claim room has waited long enough for its locality.
            let turn = group.best_for(slot).or(group.oldest().filter(|_| !group.shape.strict));
            match turn {
                Some(turn) if is_allowed => grants.push(self.grant(group.id, turn, node, Some(id))),
                Some(_) if !claim.victims.is_empty() => {}
                _ => self.drop_claim(id),
            }
        }
    }

    /// Drops the claims that have run out of time, and those on a limit that is no longer in the way.
    pub(super) fn drop_stale_claims(&mut self, now: Duration) {
        for id in self.claims.keys().copied().collect::<Vec<_>>() {
            let Some(claim) = self.claims.get(&id) else { continue };
            let group = &self.groups[&claim.group];
            let payer = &self.applications[&group.application].payer;
            if claim.lapses_at <= now {
                let group = self.group_mut(group.id);
                // What was there before the claim has outlived it, and is not waited for again.
                group.lapses += u32::from(group.overtaken_after < id);
                group.overtaken_after =
                    group.claims.iter().copied().fold(group.overtaken_after, Ord::max);
                self.drop_claim(id);
            } else if claim.node.is_none()
                && self.tree.obstacle(payer, group.shape.kind, View::Held).is_none()
            {
                self.drop_claim(id);
            }
        }
    }
}
