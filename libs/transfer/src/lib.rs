//! Hadoop's data transfer protocol, which carries the contents of blocks.
//!
//! A connection starts with an [`Op`] and its message, and gets a `BlockOpResponseProto` back.
//! Data then flows in [`Packet`]s; in a write, each is answered by an [`Ack`].
//!
//! - [`Dialer`] connects, reuses connections, and sets up a write pipeline or a [`BlockReader`].
//! - [`Connection`] is a [`FrameReader`] and a [`FrameWriter`] that can be used at the same time.
//! - A dialer with a [`KeySource`] encrypts, and [`Connection::accept`] is the other end of that.
//! - A [`Budget`] limits what the connections of a server receive into.
//! - [`ChunkChecksum`] computes and verifies the checksums that travel with the data.
//! - [`cache_rank`] says which replica of a large block is worth reading first.

mod ack;
mod block_reader;
mod budget;
mod cache;
mod checksum;
mod connection;
mod dialer;
mod error;
mod handshake;
mod op;
mod packet;
mod protection;
#[cfg(test)]
mod tests;

pub use ack::Ack;
pub use block_reader::BlockReader;
pub use budget::Budget;
pub use cache::{ALWAYS_CACHED_BYTES, cache_rank};
pub use checksum::{CRC_BYTES, ChunkChecksum, Crc, CrcJoiner};
pub use connection::{Connection, FrameReader, FrameWriter, Interjector};
pub use dialer::{Dialer, PipelineError, transfer_address};
pub use error::{Error, Result};
pub use handshake::{Claim, KeySource};
pub use op::{Op, client_header, encode_delimited};
pub use packet::{MAX_PACKET_BYTES, Packet, PacketHeader};
