//! Streams one view of the active's records, while it goes on serving.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use howdah_control::Caller;
use howdah_control::voters::backups_server::{Backups, BackupsServer};
use howdah_control::voters::{BackupPart, SaveRequest};
use tokio::sync::{Semaphore, mpsc};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status};

use super::format::{Encoder, Summary, take_batch};
use crate::consensus::State;
use crate::control;
use crate::error::Result;
use crate::namenode::NameNode;
use crate::namespace::Tree;

/// The store cannot reuse a page that a view still shows, so views are few and not held idle.
const MAX_RUNNING_BACKUPS: usize = 4;
const MAX_STALL: Duration = Duration::from_secs(5 * 60);
/// Below gRPC's limit on a message.
const PART_BYTES: usize = 1 << 20;

type Parts = mpsc::Sender<Result<BackupPart, Status>>;

pub struct Service {
    namenode: Arc<NameNode>,
    turns: Arc<Semaphore>,
}

pub fn service(namenode: Arc<NameNode>) -> BackupsServer<Service> {
    BackupsServer::new(Service { namenode, turns: Arc::new(Semaphore::new(MAX_RUNNING_BACKUPS)) })
}

#[tonic::async_trait]
impl Backups for Service {
    type SaveStream = ReceiverStream<Result<BackupPart, Status>>;

    async fn save(
        &self,
        request: Request<SaveRequest>,
    ) -> Result<Response<Self::SaveStream>, Status> {
        let turn = self.turns.clone().try_acquire_owned().map_err(|_| {
            Status::resource_exhausted(format!("{MAX_RUNNING_BACKUPS} backups are running already"))
        })?;
        let (state, summary) = self.begin().await.map_err(control::status)?;
        control::audit(&Caller::of(&request), "backup", "/", true);
        let (parts, stream) = mpsc::channel(1);
        tokio::spawn(async move {
            let outcome = send_file(state, summary, &parts).await;
            drop(turn);
            if let Err(error) = outcome {
                tracing::warn!(%error, "a backup was not finished");
                _ = parts.send_timeout(Err(Status::aborted(error.to_string())), MAX_STALL).await;
            }
        });
        Ok(Response::new(ReceiverStream::new(stream)))
    }
}

impl Service {
    async fn begin(&self) -> Result<(Arc<State>, Summary)> {
        self.namenode.await_active().await?;
        let taken_at_ms = self.namenode.clock.wall_millis();
        let state = self.namenode.read().await?;
        let tree = Tree::of(&state.view);
        let totals = tree.root()?.inode().totals();
        let summary = Summary {
            cluster_id: tree.cluster()?.map(|cluster| cluster.id).unwrap_or_default(),
            taken_at_ms,
            files: totals.files,
            directories: totals.directories,
            blocks: totals.blocks,
        };
        Ok((state, summary))
    }
}

async fn send_file(state: Arc<State>, summary: Summary, parts: &Parts) -> io::Result<()> {
    let (mut encoder, mut piece) = Encoder::begin(summary);
    let mut resume_at = Some(Vec::new());
    while let Some(from) = resume_at {
        send(piece, parts).await?;
        let state = state.clone();
        let next_frame = move || {
            let batch = take_batch(state.view.range(&from, &[u8::MAX])?)?;
            let after = batch.last().map(|(key, _)| [&key[..], &[0]].concat());
            io::Result::Ok((encoder.records(&batch)?, after, encoder))
        };
        (piece, resume_at, encoder) = howdah_host::spawn_blocking(next_frame).await??;
    }
    send([piece, encoder.end()].concat(), parts).await
}

async fn send(piece: Vec<u8>, parts: &Parts) -> io::Result<()> {
    let piece = Bytes::from(piece);
    for data in piece.chunks(PART_BYTES).map(|chunk| piece.slice_ref(chunk)) {
        let sent = parts.send_timeout(Ok(BackupPart { data }), MAX_STALL).await;
        sent.map_err(|_| io::Error::other("its reader has gone or stopped reading"))?;
    }
    Ok(())
}
