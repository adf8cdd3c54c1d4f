//! Writing a replica.

use std::sync::Arc;

use howdah_transfer::ChunkChecksum;
use tokio_util::sync::CancellationToken;

use super::index::Entry;
use super::layout::footprint;
use super::names::FileKind;
use super::pool::Locked;
use super::replica_file::ReplicaFile;
use super::shards::NewName;
use super::volume::by_preference;
use super::{BlockId, Error, Pool, Result, Stamp, VolumeId};
use crate::metrics::METRICS;

/// Data that has passed its checksums.
#[derive(Clone, Copy, Debug)]
pub struct Piece<'a> {
    pub offset: u64,
    pub data: &'a [u8],
    pub checksum: ChunkChecksum,
    pub checksums: &'a [u8],
}

/// The one writer of a replica. After an error it must be dropped.
pub struct ReplicaWriter {
    pool: Arc<Pool>,
    volume: VolumeId,
    file: ReplicaFile,
    lease: CancellationToken,
    role: Role,
    finished: bool,
}

#[derive(Clone, Copy)]
enum Role {
    /// Writes in place, in sight of readers.
    Client { unsynced_name: Option<NewName> },
    /// Writes aside, and takes the block's place only once it is whole.
    Copy { aside: FileKind, finalized: bool },
}

impl Pool {
    /// Starts a new replica, in place of any that an earlier attempt at the pipeline left.
    pub fn create(
        self: &Arc<Self>,
        block: BlockId,
        stamp: Stamp,
        checksum: ChunkChecksum,
    ) -> Result<ReplicaWriter> {
        let locked = self.lock(block);
        locked.check_fence(stamp)?;
        match locked.entry() {
            Some(old) if old.stamp < stamp && old.length == 0 => locked.remove(&old)?,
            Some(_) => return Err(Error::Exists(block)),
            None => {}
        }
        let (volume, file, name) = self.create_file(block, stamp, checksum, FileKind::Open)?;
        let lease = CancellationToken::new();
        self.index
            .lock()
            .insert(block, Entry::unfinished(volume, stamp, file.end, lease.clone()))?;
        let role = Role::Client { unsynced_name: Some(name) };
        Ok(ReplicaWriter { pool: self.clone(), volume, file, lease, role, finished: false })
    }

    /// Starts receiving another node's replica, which is `finalized` there or unfinished.
    pub fn create_copy(
        self: &Arc<Self>,
        block: BlockId,
        stamp: Stamp,
        checksum: ChunkChecksum,
        finalized: bool,
    ) -> Result<ReplicaWriter> {
        let aside = self.next_copy_kind();
        let (volume, file, _) = self.create_file(block, stamp, checksum, aside)?;
        let (lease, role) = (CancellationToken::new(), Role::Copy { aside, finalized });
        Ok(ReplicaWriter { pool: self.clone(), volume, file, lease, role, finished: false })
    }

    /// Tries each volume in turn, since one may be full, or have failed a moment ago.
    fn create_file(
        &self,
        block: BlockId,
        stamp: Stamp,
        checksum: ChunkChecksum,
        kind: FileKind,
    ) -> Result<(VolumeId, ReplicaFile, NewName)> {
        let mut refusal = Error::VolumeFailed(block);
        for volume in by_preference(&self.volumes, block) {
            let attempt = || -> Result<_> {
                volume.claim(footprint(0))?;
                let (file, name) = self.shards(volume.id).create(block, kind)?;
                let file =
                    ReplicaFile::create(file, block, stamp, checksum).inspect_err(|error| {
                        volume.note(error);
                        self.discard(volume.id, block, kind);
                    })?;
                Ok((volume.id, file, name))
            };
            match attempt() {
                Ok(created) => return Ok(created),
                Err(error) => refusal = error,
            }
        }
        Err(refusal)
    }
}

impl ReplicaWriter {
    pub(super) fn resume(
        pool: Arc<Pool>,
        volume: VolumeId,
        file: ReplicaFile,
        lease: CancellationToken,
    ) -> Self {
        Self {
            pool,
            volume,
            file,
            lease,
            role: Role::Client { unsynced_name: None },
            finished: false,
        }
    }

    pub fn block(&self) -> BlockId {
        self.file.header.block
    }

    /// Cancelled when the replica is taken from this writer.
    pub fn lease(&self) -> CancellationToken {
        self.lease.clone()
    }

    /// Keeps the replica, if it grows large, from filling the page cache.
    pub fn set_drop_behind(&mut self, drop_behind: bool) {
        self.file.drop_behind = drop_behind;
    }

    pub fn append(&mut self, pieces: &[Piece<'_>]) -> Result<()> {
        let volume = self.pool.volume(self.volume);
        volume.claim(pieces.iter().map(|piece| piece.data.len() as u64).sum())?;
        if let Role::Copy { .. } = self.role {
            return self.file.append(pieces).inspect_err(|error| volume.note(error));
        }
        self.while_leased(|writer, _| {
            writer.file.append(pieces)?;
            writer.pool.index.lock().grow(writer.block(), writer.file.end);
            Ok(())
        })
    }

    /// Lets readers see the replica up to `length`. Does not block.
    pub fn reveal(&self, length: u64) {
        self.pool.index.lock().reveal(self.block(), &self.lease, length.min(self.file.end.length));
    }

    /// Makes all that was appended durable. A copy counts for nothing until it is finished.
    pub fn sync(&mut self) -> Result<()> {
        match self.role {
            Role::Client { .. } => self.while_leased(|writer, _| writer.sync_in_place(false)),
            Role::Copy { .. } => Ok(()),
        }
    }

    /// Makes the replica durable and announces it. The sender says that it has `length` bytes.
    pub fn finish(&mut self, length: u64) -> Result<()> {
        let (block, found) = (self.block(), self.file.end.length);
        if found != length {
            return Err(Error::WrongLength { block, found, wanted: length });
        }
        match self.role {
            Role::Client { .. } => self.while_leased(|writer, locked| {
                writer.sync_in_place(true)?;
                locked.settle(writer.volume, &writer.file)
            })?,
            Role::Copy { aside, finalized } => self.install_copy(aside, finalized)?,
        }
        self.finished = true;
        Ok(())
    }

    fn while_leased(
        &mut self,
        work: impl FnOnce(&mut Self, &Locked<'_>) -> Result<()>,
    ) -> Result<()> {
        let pool = self.pool.clone();
        let locked = pool.lock(self.block());
        if self.finished || self.lease.is_cancelled() {
            return Err(Error::Fenced(self.block()));
        }
        locked.watch(|| work(self, &locked))
    }

    fn sync_in_place(&mut self, finalized: bool) -> Result<()> {
        self.file.sync(finalized)?;
        match &mut self.role {
            Role::Client { unsynced_name } => {
                unsynced_name.take().map_or(Ok(()), |name| self.pool.shards(self.volume).sync(name))
            }
            Role::Copy { .. } => Ok(()),
        }
    }

    /// The replica that the copy replaces stays until the copy and its name are durable.
    fn install_copy(&mut self, aside: FileKind, finalized: bool) -> Result<()> {
        let (pool, volume) = (&self.pool, self.volume);
        self.file.sync(finalized).inspect_err(|error| pool.volume(volume).note(error))?;
        let (block, stamp, end) = (self.block(), self.file.header.stamp, self.file.end);
        let copy = match finalized {
            true => Entry::finalized(volume, stamp, end.length),
            false => Entry::unfinished(volume, stamp, end, CancellationToken::new()),
        };

        let locked = pool.lock(block);
        locked.check_fence(stamp)?;
        // An equal replica is replaced too: a reader may have told the NameNode that it is bad.
        let old = locked.entry();
        if old.as_ref().is_some_and(|old| old.rank() > copy.rank()) {
            return Err(Error::Exists(block));
        }
        old.iter().for_each(Entry::stop_writer);
        let (shards, kind) = (pool.shards(volume), copy.file_kind());
        let name = shards.rename(block, aside, kind)?;
        if old.as_ref().is_some_and(|old| old.is_same_file(&copy)) {
            // The rename has put the one in the other's place, whatever the sync says.
            pool.index.lock().insert(block, copy)?;
            locked.watch(|| shards.sync(name))?;
        } else {
            let installed = shards.sync(name).and_then(|()| pool.index.lock().insert(block, copy));
            installed.inspect_err(|_| pool.discard(volume, block, kind))?;
            old.iter().for_each(|old| pool.discard(old.volume, block, old.file_kind()));
        }
        let mut index = pool.index.lock();
        index.doomed.remove(&block);
        index.announce(block);
        METRICS.copied_replicas.inc();
        Ok(())
    }
}

impl Drop for ReplicaWriter {
    fn drop(&mut self) {
        match self.role {
            _ if self.finished => {}
            // The NameNodes must hear of what was left, to recover it or have it deleted.
            Role::Client { .. } if !self.lease.is_cancelled() => {
                let _locked = self.pool.lock(self.block());
                self.pool.index.lock().announce(self.block());
            }
            Role::Client { .. } => {}
            Role::Copy { aside, .. } => self.pool.discard(self.volume, self.block(), aside),
        }
    }
}
