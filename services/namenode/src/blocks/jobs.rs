//! The copies and verifications that are under way, and those that have failed.

use std::collections::BTreeMap;
use std::time::Duration;

use foldhash::HashMap;
use howdah_control::datanode::{self as wire, Authority, order::Action};

use super::fleet::Fleet;
use super::plan::Task;
use super::repair::version;
use super::replicas::Slot;
use crate::ids::{Block, BlockId};

/// A job is given up after this, plus a second for each megabyte.
const PATIENCE: Duration = Duration::from_secs(30);
/// A move keeps to the balancer's bandwidth, which may be low, and holds up no repair.
const SLOWNESS_OF_A_MOVE: u32 = 16;
/// A block is tried again at once until it has failed with this many nodes, and then each second or two.
const PROMPT_RETRIES: usize = 4;
const MAX_FAILURES_OF_A_BLOCK: usize = 64;
/// Past this, all are forgiven. That costs only some attempts that fail again.
const MAX_FAILING_BLOCKS: usize = 1 << 16;
const RETRIES_PER_FINISHED_JOB: usize = 4;
const RETRIES_PER_TICK: usize = 4096;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Repair,
    Balance,
}

#[derive(Clone, Copy)]
pub(super) struct Job {
    block: Block,
    task: Task,
    purpose: Purpose,
    deadline: Duration,
}

impl Job {
    fn reader(&self) -> Slot {
        let (Task::Copy { source: reader, .. } | Task::Verify(reader)) = self.task;
        reader
    }

    fn target(&self) -> Option<Slot> {
        match self.task {
            Task::Copy { target, .. } => Some(target),
            Task::Verify(_) => None,
        }
    }

    fn nodes(&self) -> impl Iterator<Item = Slot> + use<> {
        self.target().into_iter().chain([self.reader()])
    }

    /// Whether a change in the node's state ends it. Every move ends, to leave its turn to repairs.
    pub fn involves(&self, slot: Slot) -> bool {
        self.purpose == Purpose::Balance || self.nodes().any(|node| node == slot)
    }
}

#[derive(Default)]
pub(super) struct Jobs {
    running: BTreeMap<BlockId, Job>,
    failures: HashMap<BlockId, Vec<Slot>>,
}

impl Jobs {
    pub fn has(&self, block: BlockId) -> bool {
        self.running.contains_key(&block)
    }

    pub fn is_repairing(&self, block: BlockId) -> bool {
        self.running.get(&block).is_some_and(|job| job.purpose == Purpose::Repair)
    }

    pub fn is_copying_for_repair(&self) -> bool {
        self.running.values().any(|job| job.purpose == Purpose::Repair && job.target().is_some())
    }

    pub fn failed(&self, block: BlockId) -> &[Slot] {
        self.failures.get(&block).map_or(&[], Vec::as_slice)
    }

    pub fn forgive(&mut self, block: BlockId) {
        self.failures.remove(&block);
    }

    /// Nobody can tell which end of a copy was at fault, so both are tried less.
    fn blame(&mut self, job: &Job) {
        if self.failures.len() >= MAX_FAILING_BLOCKS {
            self.failures.clear();
        }
        let failed = self.failures.entry(job.block.id).or_default();
        failed.extend(job.nodes());
        failed.drain(..failed.len().saturating_sub(MAX_FAILURES_OF_A_BLOCK));
    }
}

impl Fleet {
    /// Takes the place of any move of the block. False if the order could not be sent.
    pub(super) fn start_job(
        &mut self,
        block: Block,
        task: Task,
        purpose: Purpose,
        authority: &Authority,
        now: Duration,
    ) -> bool {
        if self.end_job(block.id, |_| true).is_some()
            && let Some(repairs) = &mut self.repairs
        {
            repairs.balancer.abandon_move(block.id);
        }
        let slowness = if purpose == Purpose::Balance { SLOWNESS_OF_A_MOVE } else { 1 };
        let deadline = now + PATIENCE + Duration::from_secs(block.length >> 20) * slowness;
        let job = Job { block, task, purpose, deadline };
        let action = match job.target().map(|target| self.node(target)) {
            None => Action::Verify(wire::Verify { block: Some(version(block)) }),
            Some(target) => Action::Copy(wire::Copy {
                block: Some(version(block)),
                target_uuid: target.id.0.to_string(),
                target_ip: target.location.ip.clone(),
                target_transfer_port: target.location.transfer_port,
                urgent: purpose == Purpose::Repair,
            }),
        };
        if !self.order(job.reader(), authority, action) {
            self.schedule(|agenda| agenda.retry_soon(block.id));
            return false;
        }
        let Some(repairs) = &mut self.repairs else { return false };
        repairs.jobs.running.insert(block.id, job);
        self.node_mut(job.reader()).ledger.reading += 1;
        if let Some(target) = job.target() {
            let ledger = &mut self.node_mut(target).ledger;
            ledger.receiving += 1;
            ledger.incoming_bytes = ledger.incoming_bytes.wrapping_add(block.length);
        }
        true
    }

    /// Ends the block's job if it is one that `matches`.
    fn end_job(&mut self, block: BlockId, matches: impl FnOnce(&Job) -> bool) -> Option<Job> {
        let repairs = self.repairs.as_mut()?;
        let job = repairs.jobs.running.get(&block).copied().filter(matches)?;
        repairs.jobs.running.remove(&block);
        repairs.agenda.retry_waiting(RETRIES_PER_FINISHED_JOB);
        self.node_mut(job.reader()).ledger.reading -= 1;
        if let Some(target) = job.target() {
            let ledger = &mut self.node_mut(target).ledger;
            ledger.receiving -= 1;
            ledger.incoming_bytes = ledger.incoming_bytes.wrapping_sub(job.block.length);
        }
        Some(job)
    }

    /// Each node of a job that succeeded has checked every byte of its replica.
    fn prove(&mut self, job: &Job) {
        let replicas = self.replicas(job.block.id);
        for slot in job.nodes() {
            if replicas.iter().any(|replica| replica.node == slot && replica.is_good(job.block)) {
                let ledger = &mut self.node_mut(slot).ledger;
                ledger.proven.insert(job.block.id.0);
                ledger.suspects.remove(job.block.id.0);
            }
        }
    }

    fn fail(&mut self, job: &Job) {
        let Some(repairs) = &mut self.repairs else { return };
        let block = job.block.id;
        repairs.jobs.blame(job);
        repairs.balancer.abandon_move(block);
        match repairs.jobs.failed(block).len() <= PROMPT_RETRIES {
            true => repairs.agenda.add_urgent(block),
            false => repairs.agenda.retry_soon(block),
        }
    }

    /// Whether a finalized replica that a node reports is the end of a copy.
    pub(super) fn copy_arrived(&mut self, slot: Slot, block: Block) -> bool {
        let job = self.end_job(block.id, |job| job.target() == Some(slot) && job.block == block);
        job.inspect(|job| self.prove(job)).is_some()
    }

    pub(super) fn copy_failed(&mut self, source: Slot, block: BlockId) {
        let is_meant = |job: &Job| job.reader() == source && job.target().is_some();
        self.end_job(block, is_meant).inspect(|job| self.fail(job));
    }

    pub(super) fn verified(&mut self, slot: Slot, block: Block, is_sound: bool) {
        let is_meant = |job: &Job| job.task == Task::Verify(slot) && job.block == block;
        match self.end_job(block.id, is_meant) {
            Some(job) if is_sound => {
                self.prove(&job);
                self.schedule(|agenda| agenda.add_urgent(block.id));
            }
            Some(job) => self.fail(&job),
            None => {}
        }
    }

    pub(super) fn abandon_jobs(&mut self, matches: impl Fn(&Job) -> bool) {
        let Some(repairs) = &self.repairs else { return };
        let jobs: Vec<Job> = repairs.jobs.running.values().copied().filter(matches).collect();
        for job in jobs {
            self.end_job(job.block.id, |_| true);
            self.fail(&job);
        }
    }

    pub(super) fn tick_repairs(&mut self, now: Duration) {
        self.abandon_jobs(|job| job.deadline < now);
        if let Some(repairs) = &mut self.repairs {
            repairs.agenda.tick();
            repairs.agenda.retry_waiting(RETRIES_PER_TICK);
            repairs.balancer.tick();
        }
    }
}
