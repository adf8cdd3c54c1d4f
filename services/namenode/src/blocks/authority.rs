//! When this NameNode may give orders: while it leads, and no DataNode has seen a later history.

use std::io;
use std::time::Duration;

use howdah_control::datanode::{self as wire, Authority};
use parking_lot::RwLockWriteGuard;
use roaring::RoaringTreemap;

use super::replicas::Slot;
use super::{BlockManager, Fleet};
use crate::consensus::Standing;
use crate::error::Result;
use crate::namenode::NameNode;
use crate::namespace::{Mark, ROLLED_BACK, Trace, Tree};

/// A suspicion wakes its guard, so this only has to be finite.
const GUARD_INTERVAL: Duration = Duration::from_secs(3600);

fn from_wire(wire::Mark { incarnation, tenure, token, revision }: wire::Mark) -> Mark {
    Mark { incarnation, tenure, token, revision }
}

fn to_wire(Mark { incarnation, tenure, token, revision }: Mark) -> wire::Mark {
    wire::Mark { incarnation, tenure, token, revision }
}

impl Fleet {
    fn suspicion(&self) -> Option<Trace> {
        self.repairs.as_ref()?.suspicion
    }
}

impl BlockManager {
    /// Takes up the active's work. The namespace must show the new tenure already.
    pub fn begin_leading(&self, term: u64) -> Result<()> {
        self.read_roster()?;
        let mut fleet = self.fleet.write();
        fleet.begin_leading(term);
        Ok(self.vet_all(&mut fleet)?)
    }

    /// Taken under the fleet's write lock, so that no node is sent an earlier mark after a later one.
    pub(super) fn authority(&self, fleet: &RwLockWriteGuard<Fleet>) -> Option<Authority> {
        let Standing::Leading { term } = self.consensus.standing() else { return None };
        let repairs = fleet.repairs.as_ref().filter(|repairs| repairs.suspicion.is_none())?;
        let superblock = Tree::of(&self.consensus.local().view).superblock().ok()?;
        let is_ours = repairs.term == term && superblock.present.term == term;
        let mark = Some(to_wire(superblock.present.mark));
        let cluster_id = self.cluster.get()?.id.clone();
        (is_ours && !superblock.is_rolled_back()).then_some(Authority {
            cluster_id,
            term,
            mark,
            vetted: None,
        })
    }

    /// Holds back all orders if the trace is not of this history. Only a leader can tell, so a
    /// standby leaves it until it leads.
    fn vet(&self, fleet: &mut Fleet, trace: Option<Trace>) -> io::Result<()> {
        if let (Some(repairs), Some(trace)) = (&mut fleet.repairs, trace)
            && repairs.suspicion.is_none()
            && Tree::of(&self.consensus.local().view).reveals_loss(trace)?
        {
            repairs.suspicion = Some(trace);
            self.nodes_changed.notify_waiters();
        }
        Ok(())
    }

    /// Checks the mark in the node's last heartbeat.
    pub(super) fn vet_mark(&self, fleet: &mut Fleet, slot: Slot) -> io::Result<()> {
        let mark = fleet.node(slot).usage.mark.map(from_wire);
        let Some(mark) = mark.filter(|_| fleet.repairs.is_some()) else { return Ok(()) };
        self.vet(fleet, Some(Trace::Mark(mark)))?;
        let vouched = Tree::of(&self.consensus.local().view).vouch(mark)?;
        fleet.node_mut(slot).ledger.vetted = vouched.map(to_wire);
        Ok(())
    }

    /// A node's mark can be a second old, and its replicas show what happened in that second.
    pub(super) fn vet_replicas(&self, fleet: &mut Fleet, slot: Slot) -> io::Result<()> {
        let newest = fleet.node(slot).session().and_then(|session| session.newest_stamp);
        self.vet(fleet, newest.map(Trace::Stamp))
    }

    fn vet_all(&self, fleet: &mut Fleet) -> io::Result<()> {
        for slot in (0..fleet.nodes.len() as u16).map(Slot) {
            self.vet_mark(fleet, slot)?;
            self.vet_replicas(fleet, slot)?;
        }
        Ok(())
    }

    /// Takes up the work that was held back while the namespace was rolled back.
    pub fn resume(&self) -> Result<()> {
        let mut fleet = self.fleet.write();
        self.vet_all(&mut fleet)?;
        if fleet.is_surveyed() {
            fleet.survey(RoaringTreemap::new());
        }
        self.work_arrived.notify_one();
        Ok(())
    }
}

impl NameNode {
    /// Turns a suspicion into a durable refusal of all changes. A leader that was deposed without
    /// knowing it also sees marks that it does not have, but it can commit nothing.
    pub(super) async fn guard_history(&self) -> Result<()> {
        let blocks = &self.blocks;
        loop {
            blocks.wait_for_nodes(GUARD_INTERVAL, |fleet| fleet.suspicion().is_some()).await;
            let Some(trace) = blocks.fleet.read().suspicion() else { continue };
            if self.journal.write(move |edit| Ok(edit.note_loss(trace)?)).await? {
                tracing::error!(?trace, "{ROLLED_BACK}");
            }
            if let Some(repairs) = &mut blocks.fleet.write().repairs {
                repairs.suspicion = None;
            }
            blocks.resume()?;
        }
    }
}
