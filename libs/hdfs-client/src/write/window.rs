//! Cuts one block's bytes into packets, and keeps each until it is acknowledged. No I/O.

use std::collections::VecDeque;

use bytes::Bytes;
use howdah_transfer::PacketHeader;

/// Large enough to make the cost of each packet small, and small enough to stay in the CPU's cache.
pub const PACKET_BYTES: usize = 256 << 10;
/// The acks for a whole window fit in any socket buffer, so a node never waits for them to be read.
const WINDOW_PACKETS: usize = 32;
/// A packet that resends an unfinished chunk is a copy, so it is kept short.
const COPIED_PACKET_BYTES: usize = 16 << 10;

#[derive(Clone)]
pub struct Packet {
    pub header: PacketHeader,
    pub data: Bytes,
}

pub struct Window {
    chunk_bytes: usize,
    unacked: VecDeque<Packet>,
    next_seqno: i64,
    /// The length of the block as sent, and as acknowledged by every node.
    sent_len: u64,
    acked_len: u64,
    /// What this writer has sent of an unfinished last chunk. A checksum covers a chunk from its
    /// start, so the next packet begins with these bytes again.
    tail: Bytes,
}

impl Window {
    /// `len` is what the block already holds.
    pub fn new(chunk_bytes: usize, len: u64) -> Self {
        Self {
            chunk_bytes,
            unacked: VecDeque::new(),
            next_seqno: 0,
            sent_len: len,
            acked_len: len,
            tail: Bytes::new(),
        }
    }

    pub fn sent_len(&self) -> u64 {
        self.sent_len
    }

    pub fn acked_len(&self) -> u64 {
        self.acked_len
    }

    pub fn unacked(&self) -> &VecDeque<Packet> {
        &self.unacked
    }

    pub fn is_full(&self) -> bool {
        self.unacked.len() >= WINDOW_PACKETS
    }

    /// Makes a packet from the front of `data`. `sync` applies if that leaves `data` empty.
    pub fn cut(&mut self, data: &mut Bytes, sync: bool) -> Packet {
        let offset = self.sent_len - self.tail.len() as u64;
        let whole_chunks = |bytes: usize| (bytes / self.chunk_bytes).max(1) * self.chunk_bytes;
        let limit = match (offset % self.chunk_bytes as u64) as usize {
            0 if self.tail.is_empty() => whole_chunks(PACKET_BYTES),
            0 => whole_chunks(COPIED_PACKET_BYTES),
            // An append began inside this chunk, and the DataNodes finish that chunk on its own.
            stored => self.chunk_bytes - stored,
        };
        let fresh = data.split_to(data.len().min(limit - self.tail.len()));
        self.sent_len += fresh.len() as u64;
        let body =
            if self.tail.is_empty() { fresh } else { [&self.tail[..], &fresh].concat().into() };
        let unfinished = (self.sent_len % self.chunk_bytes as u64) as usize;
        self.tail = body.slice(body.len().saturating_sub(unfinished)..);
        self.push(
            PacketHeader { offset, sync: sync && data.is_empty(), ..Default::default() },
            body,
        )
    }

    /// An empty packet that has all earlier ones synced.
    pub fn sync(&mut self) -> Packet {
        self.push(
            PacketHeader { offset: self.sent_len, sync: true, ..Default::default() },
            Bytes::new(),
        )
    }

    /// The empty packet that has the block synced and finalised.
    pub fn close(&mut self) -> Packet {
        let header =
            PacketHeader { offset: self.sent_len, last: true, sync: true, ..Default::default() };
        self.push(header, Bytes::new())
    }

    /// Returns false unless `seqno` is that of the oldest packet.
    pub fn acknowledge(&mut self, seqno: i64) -> bool {
        let oldest = self.unacked.pop_front_if(|oldest| oldest.header.seqno == seqno);
        oldest
            .map(|packet| self.acked_len = packet.header.offset + packet.data.len() as u64)
            .is_some()
    }

    fn push(&mut self, header: PacketHeader, data: Bytes) -> Packet {
        let packet = Packet { header: PacketHeader { seqno: self.next_seqno, ..header }, data };
        self.next_seqno += 1;
        self.unacked.push_back(packet.clone());
        packet
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The offset and length of each packet that `writes` give after `start`.
    fn spans(start: usize, writes: &[usize]) -> Vec<(usize, usize)> {
        let file: Bytes =
            (0..start + writes.iter().sum::<usize>()).map(|n| (n % 251) as u8).collect();
        let mut window = Window::new(512, start as u64);
        let mut rest = file.slice(start..);
        let mut spans = Vec::new();
        for &len in writes {
            let mut data = rest.split_to(len);
            while !data.is_empty() {
                let Packet { header, data: body } = window.cut(&mut data, true);
                let offset = header.offset as usize;
                assert!(body == file[offset..][..body.len()]);
                assert_eq!(header.sync, data.is_empty());
                assert!(!window.acknowledge(header.seqno + 1) && window.acknowledge(header.seqno));
                spans.push((offset, body.len()));
            }
        }
        assert_eq!([window.sent_len(), window.acked_len()], [file.len() as u64; 2]);
        spans
    }

    #[test]
    fn long_writes_become_full_packets() {
        assert_eq!(
            spans(0, &[PACKET_BYTES + 512, 1]),
            [(0, PACKET_BYTES), (PACKET_BYTES, 512), (PACKET_BYTES + 512, 1)]
        );
    }

    #[test]
    fn an_unfinished_chunk_is_sent_again_from_its_start() {
        assert_eq!(spans(0, &[10, 600, 414, 1]), [(0, 10), (0, 610), (512, 512), (1024, 1)]);
        assert_eq!(spans(0, &[1, 20_000]), [(0, 1), (0, 16_384), (16_384, 3617)]);
    }

    #[test]
    fn an_append_first_fills_the_stored_chunk() {
        assert_eq!(spans(500, &[5, 100, 1]), [(500, 5), (500, 12), (512, 93), (512, 94)]);
    }
}
