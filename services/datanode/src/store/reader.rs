//! Reading a replica.

use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::sync::Arc;

use howdah_transfer::{ChunkChecksum, Crc};

use super::index::Entry;
use super::pool::require_stamp;
use super::replica_file::{Access, ReplicaFile};
use super::{BlockId, Error, Pool, Result, Stamp};

/// A replica as it stood when it was opened. A writer may go on adding to it.
///
/// A *span* is a range from [`Self::spans`].
pub struct ReplicaReader {
    pool: Arc<Pool>,
    file: ReplicaFile,
    entry: Entry,
}

impl Pool {
    /// Opens a replica that has at least this stamp. A corrupt one can still be read, since its
    /// other chunks may be all that is left of the block.
    pub fn read(self: &Arc<Self>, block: BlockId, stamp: Stamp) -> Result<ReplicaReader> {
        self.open_reader(block, stamp, Access::Cached)
    }

    pub(super) fn open_reader(
        self: &Arc<Self>,
        block: BlockId,
        stamp: Stamp,
        access: Access,
    ) -> Result<ReplicaReader> {
        let locked = self.lock(block);
        let entry = locked.entry().ok_or(Error::NotFound(block))?;
        require_stamp(block, &entry, stamp)?;
        Ok(ReplicaReader { pool: self.clone(), file: locked.open(&entry, access)?, entry })
    }
}

impl ReplicaReader {
    pub fn pool_id(&self) -> &str {
        &self.pool.id
    }

    pub fn block(&self) -> BlockId {
        self.file.header.block
    }

    pub fn stamp(&self) -> Stamp {
        self.entry.stamp
    }

    pub fn length(&self) -> u64 {
        self.file.end.length
    }

    pub fn is_finalized(&self) -> bool {
        self.entry.is_finalized()
    }

    pub fn is_corrupt(&self) -> bool {
        self.entry.is_corrupt()
    }

    /// Whether the file itself says that it ends the block at this stamp and length.
    pub(super) fn has_finalized_header(&self) -> bool {
        let header = self.file.header;
        header.finalized
            && (header.stamp, header.syncing.length) == (self.entry.stamp, self.entry.length)
    }

    pub fn crc(&self) -> Crc {
        self.file.header.layout.crc
    }

    pub fn checksum(&self) -> ChunkChecksum {
        self.file.header.layout.checksum
    }

    /// `length` bytes from `offset`, widened to whole chunks or to the replica's end.
    pub fn chunks_around(&self, offset: u64, length: u64) -> Result<Range<u64>> {
        let (layout, end) = (self.file.header.layout, offset.saturating_add(length));
        if end > self.length() {
            return Err(Error::WrongLength {
                block: self.block(),
                found: self.length(),
                wanted: end,
            });
        }
        Ok(layout.chunk_start(offset)
            ..end.next_multiple_of(layout.chunk_bytes()).min(self.length()))
    }

    /// Cuts a run of chunks into packet-sized pieces that are each contiguous on disk.
    pub fn spans(&self, chunks: Range<u64>) -> impl Iterator<Item = Range<u64>> + use<> {
        self.file.header.layout.spans(chunks)
    }

    /// Appends the checksums of a span.
    pub fn read_checksums(&self, span: Range<u64>, out: &mut Vec<u8>) -> Result<()> {
        self.watch(self.file.read_settled_checksums(span, out))
    }

    /// Appends the data of a span, unverified.
    pub fn read_data(&self, span: Range<u64>, out: &mut Vec<u8>) -> Result<()> {
        self.watch(self.file.read_data(span, out))
    }

    /// Fills the buffers with a span that has passed its checksums.
    pub fn read_verified(
        &self,
        span: Range<u64>,
        checksums: &mut Vec<u8>,
        data: &mut Vec<u8>,
    ) -> Result<()> {
        self.watch(self.file.read_verified(span, checksums, data))
    }

    /// The CRC of the bytes between the last chunk boundary before `length` and `length`.
    pub fn tail_crc_at(&self, length: u64) -> Result<u32> {
        self.watch(self.file.mark_at(length)).map(|mark| mark.tail_crc)
    }

    /// The real file, if there is one, and the position of `offset` in it.
    pub fn locate(&self, offset: u64) -> Option<(BorrowedFd<'_>, u64)> {
        Some((self.file.disk_file().raw_fd()?, self.file.header.layout.data_position(offset)))
    }

    /// What looks like damage is damage, unless the replica was cut or replaced meanwhile.
    fn watch<T>(&self, result: Result<T>) -> Result<T> {
        result.inspect_err(|error| {
            let locked = self.pool.lock(self.block());
            if locked.entry().is_some_and(|entry| entry.is_same_version(&self.entry)) {
                locked.blame(error);
            }
        })
    }
}
