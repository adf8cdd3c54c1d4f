//! One node's part in a running write: packets go down, acks come back.

use std::collections::VecDeque;
use std::io::IoSlice;
use std::sync::Arc;
use std::time::Duration;

use howdah_hdfs_wire::proto::Status;
use howdah_transfer::{Ack, ChunkChecksum, Connection, Error, Packet, PacketHeader};
use tokio::time::timeout;

use super::Failure;
use super::pulse::Pulse;
use super::vigil::{Downstream, Vigil};
use crate::store::{self, Piece, ReplicaWriter};

/// Packets that have already arrived are forwarded, stored and synced together.
const MAX_BATCH: usize = 64;
/// Far more than clients keep in flight, yet so few that their acks fit in a socket's buffer.
const MAX_UNACKNOWLEDGED: usize = 1024;
/// How long a client has to notice a failure and hang up.
const FAREWELL: Duration = Duration::from_secs(10);

pub struct Pipeline<'a> {
    upstream: &'a mut Connection,
    /// Only where a client is upstream.
    pulse: Option<Arc<Pulse>>,
    downstream: Option<(&'a mut Connection, &'a Vigil<'a>)>,
    writer: ReplicaWriter,
    checksum: ChunkChecksum,
    /// Packets that are stored here and await the rest of the pipeline, each with its end.
    unacknowledged: VecDeque<(PacketHeader, u64)>,
    received_last: bool,
    /// Encoded acks on their way upstream.
    acks: Vec<u8>,
}

/// A failure, and what to tell the client about each node.
struct Breakdown {
    failure: Failure,
    replies: Vec<Status>,
}

impl Breakdown {
    fn here(failure: impl Into<Failure>) -> Self {
        let failure = failure.into();
        Self { replies: vec![failure.status()], failure }
    }

    fn at_next_node(error: Error) -> Self {
        Self { failure: Failure::Stream(error), replies: vec![Status::Success, Status::Error] }
    }
}

impl<'a> Pipeline<'a> {
    pub fn new(
        upstream: &'a mut Connection,
        pulse: Option<Arc<Pulse>>,
        downstream: Option<&'a mut Downstream<'_>>,
        writer: ReplicaWriter,
        checksum: ChunkChecksum,
    ) -> Self {
        Self {
            upstream,
            pulse,
            downstream: downstream.map(|next| (&mut next.connection, &next.vigil)),
            writer,
            checksum,
            unacknowledged: VecDeque::new(),
            received_last: false,
            acks: Vec::new(),
        }
    }

    /// Returns once the last packet is acknowledged, or the client has been told of a failure.
    pub async fn run(mut self) -> Result<(), Failure> {
        let outcome = match self.downstream {
            Some((_, vigil)) => {
                vigil.guard(self.stream()).await.map_err(Breakdown::at_next_node).flatten()
            }
            None => self.stream().await,
        };
        let Err(Breakdown { failure, replies }) = outcome else { return Ok(()) };
        self.pulse.iter().for_each(|pulse| pulse.rest());
        let Self { upstream, downstream, writer, mut acks, .. } = self;
        drop(writer);
        if let Some((downstream, _)) = downstream {
            // It may be the link that failed, and then there is nobody to tell.
            downstream.writer.finish().await.ok();
        }
        // Closing with packets unread would reset the connection. The client might then never
        // see the ack, and blame this node whichever one failed.
        Ack { seqno: Ack::UNKNOWN_SEQNO, replies }.encode(&mut acks);
        let farewell = async {
            upstream.writer.send(&acks).await?;
            while upstream.reader.packet().await.is_ok() {}
            Ok::<(), Error>(())
        };
        timeout(FAREWELL, farewell).await.ok();
        Err(failure)
    }

    async fn stream(&mut self) -> Result<(), Breakdown> {
        let mut lease_lost = std::pin::pin!(self.writer.lease().cancelled_owned());
        let mut batch = Vec::new();
        while !(self.received_last && self.unacknowledged.is_empty()) {
            let awaits_ack = !self.unacknowledged.is_empty();
            let has_room = !self.received_last && self.unacknowledged.len() < MAX_UNACKNOWLEDGED;
            tokio::select! {
                biased;
                () = &mut lease_lost => {
                    return Err(Breakdown::here(store::Error::Fenced(self.writer.block())));
                }
                ack = next_ack(&mut self.downstream), if awaits_ack => {
                    self.relay_acks(ack.map_err(Breakdown::at_next_node)?)?;
                }
                packet = self.upstream.reader.packet(), if has_room => {
                    self.gather(packet, &mut batch).map_err(Breakdown::here)?;
                    self.accept(&batch).await?;
                    batch.clear();
                }
            }
            if !self.acks.is_empty() {
                self.send_acks().await.map_err(Breakdown::here)?;
            }
        }
        Ok(())
    }

    async fn send_acks(&mut self) -> Result<(), Error> {
        self.pulse.iter().for_each(|pulse| pulse.rest());
        self.upstream.writer.send(&self.acks).await?;
        self.acks.clear();
        if !self.unacknowledged.is_empty() {
            self.pulse.iter().for_each(|pulse| pulse.start());
        }
        Ok(())
    }

    /// Verifies `first` and those that came with it. Every node does so, before forwarding: a
    /// replica then never holds bad bytes, and the node after a bad link is the one to object.
    fn gather(
        &mut self,
        first: Result<Packet, Error>,
        batch: &mut Vec<Packet>,
    ) -> Result<(), Error> {
        let mut next = Some(first?);
        while let Some(packet) = next.take() {
            packet.verify(self.checksum)?;
            self.received_last = packet.header.last && !packet.header.is_heartbeat();
            batch.push(packet);
            if !self.received_last && batch.len() < MAX_BATCH {
                next = self.upstream.reader.buffered_packet()?;
            }
        }
        Ok(())
    }

    /// Forwards before storing, so that the nodes write and sync at the same time.
    async fn accept(&mut self, batch: &[Packet]) -> Result<(), Breakdown> {
        self.pulse.iter().for_each(|pulse| pulse.start());
        if let Some((downstream, vigil)) = &mut self.downstream {
            vigil.expect_replies(batch.len());
            let mut frames: Vec<_> =
                batch.iter().map(|packet| IoSlice::new(packet.frame())).collect();
            downstream.writer.send_vectored(&mut frames).await.map_err(Breakdown::at_next_node)?;
        }
        self.store(batch).map_err(Breakdown::here)?;

        for packet in batch {
            match self.downstream {
                Some(_) => self.unacknowledged.push_back((packet.header, packet.end())),
                None => self.acknowledge(packet.header, packet.end(), &[]),
            }
        }
        Ok(())
    }

    fn store(&mut self, batch: &[Packet]) -> store::Result<()> {
        let packets = || batch.iter().filter(|packet| !packet.header.is_heartbeat());
        let pieces: Vec<_> = packets()
            .filter(|packet| !packet.data().is_empty())
            .map(|packet| Piece {
                offset: packet.header.offset,
                data: packet.data(),
                checksum: self.checksum,
                checksums: packet.checksums(),
            })
            .collect();
        if !pieces.is_empty() {
            self.writer.append(&pieces)?;
        }
        match packets().find(|packet| packet.header.last) {
            Some(last) => self.writer.finish(last.end()),
            None if packets().any(|packet| packet.header.sync) => self.writer.sync(),
            None => Ok(()),
        }
    }

    /// Passes on `first` and the acks that came with it.
    fn relay_acks(&mut self, first: Ack) -> Result<(), Breakdown> {
        let mut next = Some(first);
        while let Some(ack) = next.take() {
            if let Some((place, status)) = ack.first_failure() {
                let message = format!("at node {} after this one", place + 1);
                let failure =
                    Failure::Stream(Error::Refused { status, message, first_bad_link: None });
                return Err(Breakdown { failure, replies: preceded_by_success(&ack.replies) });
            }
            let oldest = self.unacknowledged.pop_front_if(|(header, _)| header.seqno == ack.seqno);
            let Some((header, end)) = oldest else {
                let why = format!("the ack for packet {} is out of turn", ack.seqno);
                return Err(Breakdown::at_next_node(Error::Protocol(why)));
            };
            self.acknowledge(header, end, &ack.replies);
            if let Some((downstream, vigil)) = &mut self.downstream {
                vigil.note_reply();
                next = downstream.reader.buffered_ack().map_err(Breakdown::at_next_node)?;
            }
        }
        Ok(())
    }

    fn acknowledge(&mut self, header: PacketHeader, end: u64, later_replies: &[Status]) {
        if !header.is_heartbeat() {
            self.writer.reveal(end);
        }
        Ack { seqno: header.seqno, replies: preceded_by_success(later_replies) }
            .encode(&mut self.acks);
    }
}

fn preceded_by_success(later_replies: &[Status]) -> Vec<Status> {
    [&[Status::Success], later_replies].concat()
}

async fn next_ack(downstream: &mut Option<(&mut Connection, &Vigil<'_>)>) -> Result<Ack, Error> {
    match downstream {
        Some((connection, _)) => connection.reader.ack().await,
        None => std::future::pending().await,
    }
}
