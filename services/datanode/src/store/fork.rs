//! Making a new block from the start of another, which a snapshot still needs whole.

use std::sync::Arc;

use super::{BlockId, Error, Piece, Pool, ReplicaReader, Result, Stamp};

impl Pool {
    /// Gives `block` a finalized replica of the first `length` bytes of `source`.
    pub fn fork(
        self: &Arc<Self>,
        source: &ReplicaReader,
        block: BlockId,
        stamp: Stamp,
        length: u64,
    ) -> Result<()> {
        let existing = self.lock(block).entry();
        if existing.is_some_and(|entry| entry.stamp >= stamp && !entry.is_corrupt()) {
            self.index.lock().announce(block);
            return Ok(());
        }
        if source.is_corrupt() {
            return Err(Error::Corrupt("it has failed before".into()));
        }
        self.rewrite(source, block, stamp, length)
    }

    /// Verifies the first `length` bytes of `source` and stores them as a copy that has arrived.
    pub(super) fn rewrite(
        self: &Arc<Self>,
        source: &ReplicaReader,
        block: BlockId,
        stamp: Stamp,
        length: u64,
    ) -> Result<()> {
        let chunks = source.chunks_around(0, length)?;
        let mut writer = self.create_copy(block, stamp, source.checksum(), true)?;
        let (mut checksums, mut data) = (Vec::new(), Vec::new());
        for span in source.spans(chunks) {
            source.read_verified(span.clone(), &mut checksums, &mut data)?;
            data.truncate((length - span.start) as usize);
            // The last chunk may have been cut, so the writer computes its own checksums.
            let checksum = source.checksum().with_crc(None);
            writer.append(&[Piece {
                offset: span.start,
                data: &data,
                checksum,
                checksums: &[],
            }])?;
        }
        writer.finish(length)
    }
}
