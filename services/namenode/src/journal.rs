//! The one writer of the namespace.
//!
//! It takes every operation that is waiting, runs them in turn on the latest records, and commits
//! what they changed as one log entry. Operations that arrive meanwhile make up the next batch, so
//! one sync serves as many calls as there are clients.

use std::sync::Arc;

use howdah_host::Clock;
use tokio::sync::{mpsc, oneshot};

use crate::blocks::BlockManager;
use crate::consensus::{self, Consensus, NotLeading};
use crate::error::Result;
use crate::metrics::METRICS;
use crate::namespace::{Decided, Edit};
use crate::store::View;

const MAX_WAITING_OPERATIONS: usize = 4096;
/// A batch takes no further operation once it has changed this many records.
const BATCH_CHANGES: usize = 4096;

/// Runs on the batch, or is told why there is none. It returns how to answer once the batch's
/// fate is known: even a refusal must wait, since it may rest on changes that are never committed.
type Operation = Box<dyn FnOnce(Result<&mut Edit>) -> Answer + Send>;
type Answer = Box<dyn FnOnce(&Result<()>) + Send>;

#[derive(Clone)]
pub struct Journal(mpsc::Sender<Operation>);

pub struct Writer {
    waiting: mpsc::Receiver<Operation>,
    consensus: Arc<Consensus>,
    blocks: Arc<BlockManager>,
    clock: Arc<dyn Clock>,
}

impl Journal {
    pub fn new(
        consensus: Arc<Consensus>,
        blocks: Arc<BlockManager>,
        clock: Arc<dyn Clock>,
    ) -> (Self, Writer) {
        let (sender, waiting) = mpsc::channel(MAX_WAITING_OPERATIONS);
        (Self(sender), Writer { waiting, consensus, blocks, clock })
    }

    /// Runs an operation that may as well be skipped, if the writer is not busy.
    pub fn offer(&self, operation: impl FnOnce(&mut Edit) -> Result<()> + Send + 'static) {
        if self.0.capacity() > MAX_WAITING_OPERATIONS / 2 {
            drop(self.0.try_send(Box::new(|edit| {
                drop(edit.and_then(|edit| edit.attempt(operation)));
                Box::new(|_| ())
            })));
        }
    }

    /// Returns once the operation's changes are durable on a quorum and visible to reads.
    pub async fn write<T: Send + 'static>(
        &self,
        operation: impl FnOnce(&mut Edit) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, replied) = oneshot::channel();
        let operation: Operation = Box::new(move |edit| {
            let result = edit.and_then(|edit| edit.attempt(operation));
            Box::new(move |committed| drop(reply.send(committed.clone().and(result))))
        });
        self.0.send(operation).await.map_err(|_| NotLeading)?;
        replied.await.map_err(|_| NotLeading)?
    }
}

impl Writer {
    pub async fn run(mut self) {
        while let Some(first) = self.waiting.recv().await {
            let mut answers = Vec::new();
            let committed = self.write_batch(first, &mut answers).await;
            answers.into_iter().for_each(|answer| answer(&committed));
        }
    }

    /// Whatever the first change to restored or recovered records is, it begins a new incarnation.
    fn begin_edit(&self, basis: &View) -> Result<Edit> {
        let mut edit = Edit::new(basis.clone(), self.clock.wall_millis())?;
        if consensus::is_untouched(basis)? && edit.tree().cluster()?.is_some() {
            edit.attempt(|edit| {
                edit.begin_incarnation(rand::random());
                Ok(())
            })?;
        }
        Ok(edit)
    }

    async fn write_batch(&mut self, first: Operation, answers: &mut Vec<Answer>) -> Result<()> {
        let basis = self.consensus.local();
        let mut edit = match self.begin_edit(&basis.view) {
            Ok(edit) => edit,
            Err(error) => {
                answers.push(first(Err(error)));
                return Ok(());
            }
        };
        answers.push(first(Ok(&mut edit)));
        while edit.change_count() < BATCH_CHANGES
            && answers.len() < MAX_WAITING_OPERATIONS
            && let Ok(next) = self.waiting.try_recv()
        {
            answers.push(next(Ok(&mut edit)));
        }
        let Decided { changes, affected } = edit.finish();
        if changes.is_empty() {
            self.consensus.confirm(&basis.view).await??;
        } else {
            let _timer = METRICS.commit_seconds.start_timer();
            self.consensus.commit(&basis.view, &changes).await??;
        }
        self.blocks.review(&affected);
        Ok(())
    }
}
