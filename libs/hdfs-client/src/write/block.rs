//! Writes one block, and rebuilds its pipeline for as long as any DataNode of it is left.

use std::time::Duration;

use bytes::Bytes;
use howdah_hdfs_wire::proto::op_write_block_proto::BlockConstructionStage as Stage;
use howdah_hdfs_wire::proto::{ExtendedBlockProto, LocatedBlockProto};
use tokio::time::timeout;

use super::file::OpenFile;
use super::link::Link;
use super::pipeline::{Fault, Pipeline, Setup};
use super::window::{Packet, Window};
use crate::backoff::Backoff;
use crate::{Error, ErrorKind, Result};

const EXPLANATION_PATIENCE: Duration = Duration::from_secs(2);

pub struct BlockWriter {
    pipeline: Pipeline,
    link: Link,
    window: Window,
    /// Whether anyone has been promised the bytes so far: by a flush, or by an earlier close.
    promised: bool,
    /// Whether bytes have been sent since the last request to sync.
    unsynced: bool,
}

impl BlockWriter {
    /// Adds a block to the file.
    pub async fn create(file: &mut OpenFile) -> Result<Self> {
        Self::allocate(file, None).await
    }

    /// Adds a block that holds just `data`, in one round trip after the setup. That matters for small
    /// files. No recovery is needed, since a failed attempt can be abandoned and made again.
    pub async fn write_whole(file: &mut OpenFile, data: &Bytes) -> Result<()> {
        Self::allocate(file, Some(data)).await?.retire(file);
        Ok(())
    }

    /// Reopens the file's last block.
    pub async fn append(file: &mut OpenFile, located: LocatedBlockProto) -> Result<Self> {
        let mut pipeline = Pipeline::new(located)?;
        let window = new_window(file, pipeline.block.num_bytes());
        let link = rebuild(file, &mut pipeline, &window, Stage::PipelineSetupAppend, true).await?;
        Ok(Self { pipeline, link, window, promised: true, unsynced: false })
    }

    async fn allocate(file: &mut OpenFile, whole: Option<&Bytes>) -> Result<Self> {
        let mut backoff = Backoff::start();
        let mut last_failure: Option<Error> = None;
        loop {
            let mut pipeline = match file.add_block().await {
                Ok(pipeline) => pipeline,
                // Every node may be excluded, and one of them may only have been restarting.
                Err(error) if error.kind() == ErrorKind::Other && file.readmit_excluded() => {
                    if backoff.pause(file.fs.0.settings.replica_timeout).await {
                        continue;
                    }
                    return Err(last_failure.unwrap_or(error));
                }
                Err(error) => return Err(error),
            };
            match begin(file, &pipeline, whole).await {
                Ok((link, window)) => {
                    return Ok(Self { pipeline, link, window, promised: false, unsynced: false });
                }
                Err(fault) => {
                    let failure = file.expel(&mut pipeline, fault);
                    file.abandon(pipeline).await?;
                    if !backoff.pause(file.fs.0.settings.retry_timeout).await {
                        return Err(failure);
                    }
                    last_failure = Some(failure);
                }
            }
        }
    }

    pub fn len(&self) -> u64 {
        self.window.sent_len()
    }

    pub fn is_awaiting_acks(&self) -> bool {
        !self.window.unacked().is_empty()
    }

    /// Sends `data`, which fits in the block. With `sync`, its last packet asks for a sync.
    pub async fn write(&mut self, file: &mut OpenFile, mut data: Bytes, sync: bool) -> Result<()> {
        while !data.is_empty() {
            while self.window.is_full() {
                let outcome = self.take_ack().await;
                self.mend(file, outcome).await?;
            }
            let packet = self.window.cut(&mut data, sync);
            self.unsynced = !packet.header.sync;
            self.send(file, &packet).await?;
        }
        Ok(())
    }

    /// Waits until every node has all that was written: on its disk, if `sync` is set.
    pub async fn flush(&mut self, file: &mut OpenFile, sync: bool) -> Result<()> {
        self.promised = true;
        while self.is_awaiting_acks() || (sync && self.unsynced) {
            if sync && std::mem::take(&mut self.unsynced) {
                let packet = self.window.sync();
                self.send(file, &packet).await?;
            }
            self.drain(file).await?;
        }
        Ok(())
    }

    async fn drain(&mut self, file: &mut OpenFile) -> Result<()> {
        while self.is_awaiting_acks() {
            let outcome = self.take_ack().await;
            self.mend(file, outcome).await?;
        }
        Ok(())
    }

    pub async fn finish(mut self, file: &mut OpenFile) -> Result<()> {
        // Recovery needs the replicas to be either all open or all of full length.
        self.drain(file).await?;
        let packet = self.window.close();
        let outcome = async {
            self.link.send(&packet, &mut self.window).await?;
            self.link.take_all_acks(&mut self.window).await
        };
        if let Err(fault) = outcome.await {
            self.recover(file, fault, Stage::PipelineCloseRecovery).await?;
        }
        self.retire(file);
        Ok(())
    }

    /// Cancel safe.
    pub async fn take_ack(&mut self) -> std::result::Result<(), Fault> {
        self.link.take_ack(&mut self.window).await
    }

    pub async fn heartbeat(&mut self, file: &mut OpenFile) -> Result<()> {
        let outcome = self.link.heartbeat().await;
        self.mend(file, outcome).await
    }

    /// After a fault, carries on with the other nodes and sends them all that is unacknowledged.
    pub async fn mend(
        &mut self,
        file: &mut OpenFile,
        mut outcome: std::result::Result<(), Fault>,
    ) -> Result<()> {
        while let Err(fault) = outcome {
            self.recover(file, fault, Stage::PipelineSetupStreamingRecovery).await?;
            // A node that has just joined may not have its copy on disk.
            self.unsynced = true;
            outcome = self.resend().await;
        }
        Ok(())
    }

    async fn send(&mut self, file: &mut OpenFile, packet: &Packet) -> Result<()> {
        let outcome = self.link.send(packet, &mut self.window).await;
        self.mend(file, outcome).await
    }

    async fn resend(&mut self) -> std::result::Result<(), Fault> {
        for packet in self.window.unacked().clone() {
            self.link.send(&packet, &mut self.window).await?;
        }
        Ok(())
    }

    async fn recover(&mut self, file: &mut OpenFile, fault: Fault, stage: Stage) -> Result<()> {
        self.link.hang_up().await;
        expel_or_fail(file, &mut self.pipeline, fault).await?;
        self.link = rebuild(file, &mut self.pipeline, &self.window, stage, self.promised).await?;
        Ok(())
    }

    fn retire(self, file: &mut OpenFile) {
        self.pipeline.release(&file.fs.0, self.link.connection);
        let num_bytes = Some(self.window.sent_len());
        file.previous = Some(ExtendedBlockProto { num_bytes, ..self.pipeline.block });
    }
}

fn new_window(file: &OpenFile, len: u64) -> Window {
    Window::new(file.fs.0.settings.checksum.chunk_bytes(), len)
}

async fn connect(
    file: &OpenFile,
    pipeline: &Pipeline,
    setup: Setup,
) -> std::result::Result<Link, Fault> {
    let connection = pipeline.connect(&file.fs.0, setup).await?;
    Ok(Link::new(connection, file.fs.0.settings.checksum))
}

/// Sets up a new block. If `whole` is given, also stores it and closes the block.
async fn begin(
    file: &OpenFile,
    pipeline: &Pipeline,
    whole: Option<&Bytes>,
) -> std::result::Result<(Link, Window), Fault> {
    let expected_len = whole.map_or(file.block_size, |data| data.len() as u64);
    let setup = Setup { stage: Stage::PipelineSetupCreate, stamp: 0, stored: 0..=0, expected_len };
    let mut link = connect(file, pipeline, setup).await?;
    let mut window = new_window(file, 0);
    if let Some(mut data) = whole.cloned() {
        while !data.is_empty() {
            link.send(&window.cut(&mut data, false), &mut window).await?;
        }
        link.send(&window.close(), &mut window).await?;
        link.take_all_acks(&mut window).await?;
    }
    Ok((link, window))
}

async fn expel_or_fail(file: &mut OpenFile, pipeline: &mut Pipeline, fault: Fault) -> Result<()> {
    let failure = file.expel(pipeline, fault);
    if !pipeline.nodes.is_empty() {
        return Ok(());
    }
    // A node also hangs up on a writer who has lost the right to write, which only the NameNode can say.
    match timeout(EXPLANATION_PATIENCE, file.persist_blocks()).await {
        Ok(Err(refusal)) if refusal.kind() == ErrorKind::PermissionDenied => Err(refusal),
        _ => Err(failure),
    }
}

/// Reopens existing replicas under a new stamp, leaving out each node that fails.
async fn rebuild(
    file: &mut OpenFile,
    pipeline: &mut Pipeline,
    window: &Window,
    mut stage: Stage,
    promised: bool,
) -> Result<Link> {
    pipeline.block.num_bytes = Some(window.acked_len());
    loop {
        // Once closed, a block is copied by the NameNode. Until then only its writer can do it.
        if stage != Stage::PipelineCloseRecovery
            && wants_replacement(pipeline.nodes.len(), file.replication, promised)
        {
            add_node(file, pipeline).await;
        }
        let stamp = file.next_stamp(pipeline).await?;
        let stored = window.acked_len()..=window.sent_len();
        match connect(file, pipeline, Setup { stage, stamp, stored, expected_len: file.block_size })
            .await
        {
            Ok(link) => return file.adopt_stamp(pipeline, stamp).await.map(|()| link),
            Err(fault) => expel_or_fail(file, pipeline, fault).await?,
        }
        if stage == Stage::PipelineSetupAppend {
            stage = Stage::PipelineSetupAppendRecovery;
        }
    }
}

/// Copying stalls the writer, so it is done only if half the replicas are gone or the data is promised.
fn wants_replacement(nodes: usize, replication: usize, promised: bool) -> bool {
    nodes < replication && (promised || nodes * 2 <= replication)
}

/// Going on with fewer replicas is better than failing the write, so this only tries.
async fn add_node(file: &OpenFile, pipeline: &mut Pipeline) {
    let larger = match file.add_datanode(pipeline).await {
        Ok(larger) => larger,
        Err(error) => return tracing::debug!(path = file.src, %error, "no spare DataNode"),
    };
    let Some(newcomer) = larger.nodes.into_iter().find(|node| !pipeline.contains(node)) else {
        return;
    };
    pipeline.token = larger.token;
    match pipeline.copy_to(&file.fs.0, &newcomer).await {
        Ok(()) => pipeline.nodes.push(newcomer),
        Err(error) => tracing::warn!(path = file.src, %error, "cannot add a DataNode to a write"),
    }
}
