//! Packets out and acks in, over one connection to a pipeline.
//!
//! Only silence counts against a pipeline. A node that waits for its disk says so with heartbeat
//! acks, and may then take no packets for much longer than the socket timeout.

use std::pin::pin;
use std::time::Duration;

use howdah_transfer::{ChunkChecksum, Connection, Error, FrameReader, PacketHeader};

use super::pipeline::Fault;
use super::window::{Packet, Window};

/// How long to listen for an explanation after a send has failed.
const LAST_WORDS: Duration = Duration::from_millis(100);
/// How long a node that shows signs of life may take no bytes. It is Java's limit too.
const LONGEST_BLOCKED_SEND: Duration = Duration::from_mins(8);

pub struct Link {
    pub connection: Connection,
    checksum: ChunkChecksum,
}

impl Link {
    pub fn new(mut connection: Connection, checksum: ChunkChecksum) -> Self {
        connection.writer.timeout = connection.writer.timeout.max(LONGEST_BLOCKED_SEND);
        Self { connection, checksum }
    }

    /// While the socket is full, this takes the acks of earlier packets of `window`.
    pub async fn send(&mut self, packet: &Packet, window: &mut Window) -> Result<(), Fault> {
        let Connection { reader, writer } = &mut self.connection;
        let mut sending = pin!(writer.packet(packet.header, self.checksum, &packet.data));
        loop {
            tokio::select! {
                biased;
                sent = &mut sending => return explain(reader, sent).await,
                taken = take_ack(reader, window) => taken?,
            }
        }
    }

    /// Waits for the oldest packet of `window` to be acknowledged. Cancel safe.
    pub async fn take_ack(&mut self, window: &mut Window) -> Result<(), Fault> {
        take_ack(&mut self.connection.reader, window).await
    }

    pub async fn take_all_acks(&mut self, window: &mut Window) -> Result<(), Fault> {
        while !window.unacked().is_empty() {
            self.take_ack(window).await?;
        }
        Ok(())
    }

    /// Keeps the nodes from timing out. No packet may be in flight.
    pub async fn heartbeat(&mut self) -> Result<(), Fault> {
        let Connection { reader, writer } = &mut self.connection;
        let header = PacketHeader::HEARTBEAT;
        explain(reader, writer.packet(header, self.checksum, &[]).await).await?;
        let seqno = next_ack(reader).await?;
        (seqno == header.seqno).then_some(()).ok_or_else(|| out_of_order(seqno))
    }

    /// Lets the nodes that still listen release their replicas for the next pipeline.
    pub async fn hang_up(&mut self) {
        // The connection is probably broken already.
        let _ = self.connection.writer.finish().await;
    }
}

/// If a send failed, the first node may have hung up because of a later one, and have said so first.
async fn explain(reader: &mut FrameReader, sent: Result<(), Error>) -> Result<(), Fault> {
    let Err(cause) = sent else { return Ok(()) };
    reader.timeout = LAST_WORDS;
    loop {
        match next_ack(reader).await {
            Ok(_) => {}
            Err(fault @ Fault { cause: Error::Refused { .. }, .. }) => return Err(fault),
            Err(_) => return Err(cause.into()),
        }
    }
}

async fn take_ack(reader: &mut FrameReader, window: &mut Window) -> Result<(), Fault> {
    loop {
        let seqno = next_ack(reader).await?;
        if seqno != PacketHeader::HEARTBEAT.seqno {
            return window.acknowledge(seqno).then_some(()).ok_or_else(|| out_of_order(seqno));
        }
    }
}

async fn next_ack(reader: &mut FrameReader) -> Result<i64, Fault> {
    let ack = reader.ack().await?;
    let Some((node, status)) = ack.first_failure() else { return Ok(ack.seqno) };
    let message = "a packet was not stored".into();
    Err(Fault { node, cause: Error::Refused { status, message, first_bad_link: None } })
}

fn out_of_order(seqno: i64) -> Fault {
    Error::Protocol(format!("an ack for packet {seqno} is out of order")).into()
}

#[cfg(test)]
mod tests {
    use bytes::Bytes;
    use howdah_hdfs_wire::proto::Status::{self, Error as Failed, Success};
    use howdah_host::net::{self, Listener};
    use howdah_transfer::Ack;

    use super::*;

    /// A link to a node that sends these acks and then neither reads nor hangs up.
    async fn stuck_node(acks: &[(i64, [Status; 2])], timeout: Duration) -> (Link, Connection) {
        let listener = Listener::bind(([127, 0, 0, 1], 0).into()).unwrap();
        let stream = net::connect(listener.local_addr().unwrap()).await.unwrap();
        let mut node = Connection::new(listener.accept().await.unwrap().0, Duration::from_mins(2));
        let mut bytes = Vec::new();
        for &(seqno, replies) in acks {
            Ack { seqno, replies: replies.into() }.encode(&mut bytes);
        }
        node.writer.send(&bytes).await.unwrap();
        (Link::new(Connection::new(stream, timeout), ChunkChecksum::DEFAULT), node)
    }

    async fn send_until_fault(link: &mut Link, window: &mut Window) -> Fault {
        loop {
            let packet = window.cut(&mut Bytes::from(vec![0; 1 << 18]), false);
            if let Err(fault) = link.send(&packet, window).await {
                return fault;
            }
        }
    }

    #[tokio::test]
    async fn a_blocked_send_hears_signs_of_life_and_which_node_failed() {
        let (well, second_failed) = ([Success; 2], [Success, Failed]);
        let acks = [(-1, well), (0, well), (-1, well), (Ack::UNKNOWN_SEQNO, second_failed)];
        let (mut link, _node) = stuck_node(&acks, Duration::from_mins(2)).await;
        let mut window = Window::new(512, 0);
        assert_eq!(send_until_fault(&mut link, &mut window).await.node, 1);
        assert_eq!(window.acked_len(), 1 << 18);
    }

    #[tokio::test]
    async fn a_blocked_send_gives_up_on_silence() {
        let (mut link, _node) = stuck_node(&[], Duration::from_millis(10)).await;
        let fault = send_until_fault(&mut link, &mut Window::new(512, 0)).await;
        assert!(matches!(fault, Fault { node: 0, cause: Error::TimedOut(_) }));
    }
}
