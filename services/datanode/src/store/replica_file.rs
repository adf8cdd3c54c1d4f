//! The contents of one replica's file, and the orders of writes and syncs that keep them safe.

use std::io::{self, ErrorKind, IoSlice};
use std::ops::Range;

use howdah_host::DiskFile;
use howdah_transfer::{ALWAYS_CACHED_BYTES, CRC_BYTES, ChunkChecksum};
use rustix::io::Errno;

use super::layout::{HEADER_BYTES, Header, Layout, Mark};
use super::{BlockId, Error, Piece, Result, Stamp, uncached};
use crate::metrics::METRICS;

/// How much may gather in the page cache before the device is asked to start on it.
const WRITE_BACK_BYTES: u64 = 2 << 20;

/// Whether reads go through the page cache.
#[derive(Clone, Copy)]
pub enum Access {
    Cached,
    Uncached,
}

impl Access {
    fn read_at(self, file: &dyn DiskFile, buffer: &mut [u8], position: u64) -> Result<()> {
        let read = match self {
            Self::Cached => file.read_at(buffer, position),
            Self::Uncached => uncached::read_at(file, buffer, position),
        };
        read.map_err(read_error)
    }
}

pub struct ReplicaFile {
    file: Box<dyn DiskFile>,
    access: Access,
    pub header: Header,
    /// Where the replica ends. The file may hold more, left by a write that failed.
    pub end: Mark,
    /// The position up to which write-back has been started.
    written_back: u64,
    /// Whether a large replica leaves the page cache as it is written.
    pub drop_behind: bool,
}

impl ReplicaFile {
    pub fn create(
        file: Box<dyn DiskFile>,
        block: BlockId,
        stamp: Stamp,
        checksum: ChunkChecksum,
    ) -> Result<Self> {
        let (layout, end) = (Layout::new(checksum), Mark::default());
        let header = Header { block, stamp, layout, finalized: false, synced: end, syncing: end };
        file.write_at(&header.encode(), 0)?;
        Ok(Self { file, access: Access::Cached, header, end, written_back: 0, drop_behind: false })
    }

    /// Takes the replica to end where its header last said.
    pub fn open(file: Box<dyn DiskFile>, block: BlockId, access: Access) -> Result<Self> {
        let mut bytes = [0; HEADER_BYTES];
        access.read_at(&*file, &mut bytes, 0)?;
        let header = Header::decode(&bytes)?;
        if header.block != block {
            return Err(Error::Corrupt(format!("its file belongs to {}", header.block)));
        }
        Ok(Self { file, access, header, end: header.syncing, written_back: 0, drop_behind: false })
    }

    pub fn disk_file(&self) -> &dyn DiskFile {
        &*self.file
    }

    /// How much data the file has room for.
    pub fn data_length(&self) -> Result<u64> {
        Ok(self.header.layout.data_length(self.file.len()?))
    }

    /// Appends the data of `span`, which must lie in one segment.
    pub fn read_data(&self, span: Range<u64>, out: &mut Vec<u8>) -> Result<()> {
        let position = self.header.layout.data_position(span.start);
        self.read_onto(out, (span.end - span.start) as usize, position)
    }

    /// Appends the checksums that the file now has for `span`, which must lie in one segment.
    pub fn read_checksums(&self, span: Range<u64>, out: &mut Vec<u8>) -> Result<()> {
        let layout = self.header.layout;
        let bytes = layout.checksum.checksum_bytes((span.end - span.start) as usize);
        self.read_onto(out, bytes, layout.checksum_position(span.start))
    }

    fn read_onto(&self, out: &mut Vec<u8>, bytes: usize, position: u64) -> Result<()> {
        let start = out.len();
        out.resize(start + bytes, 0);
        self.access.read_at(&*self.file, &mut out[start..], position)
    }

    /// Adds what `pieces` hold beyond the end. They may repeat stored bytes but leave no gap.
    pub fn append(&mut self, pieces: &[Piece<'_>]) -> Result<()> {
        let layout = self.header.layout;
        let mut end = self.end;
        let mut parts = Vec::with_capacity(pieces.len());
        let mut checksums = Vec::new();
        for piece in pieces {
            let Some(repeated) = end.length.checked_sub(piece.offset) else {
                let block = self.header.block;
                return Err(Error::WrongLength { block, found: end.length, wanted: piece.offset });
            };
            let fresh = piece.data.get(repeated as usize..).unwrap_or_default();
            if !fresh.is_empty() {
                end = extend_checksums(layout, end, piece, fresh, &mut checksums);
                parts.push(fresh);
            }
        }
        self.write(self.end.length..end.length, &parts, &checksums)?;
        METRICS.written_bytes.inc_by(end.length - self.end.length);
        self.end = end;

        let settled = layout.segment_position(end.length);
        if settled - self.written_back >= WRITE_BACK_BYTES {
            self.file.start_write_back(self.written_back, settled - self.written_back);
            self.written_back = settled;
            if self.drop_behind {
                // The newest pages are probably still on their way to the device.
                self.file
                    .drop_cached(settled.saturating_sub(ALWAYS_CACHED_BYTES + WRITE_BACK_BYTES));
            }
        }
        Ok(())
    }

    /// Data goes before its checksums, so that a process killed between the two leaves the old
    /// checksum of a partial chunk in place.
    fn write(&self, range: Range<u64>, parts: &[&[u8]], mut checksums: &[u8]) -> io::Result<()> {
        let layout = self.header.layout;
        let mut parts = parts.iter().copied();
        let mut part: &[u8] = &[];
        let mut start = range.start;
        while start < range.end {
            let end = range.end.min(layout.segment_end(start));
            let mut slices = Vec::with_capacity(parts.len() + 1);
            let mut missing = (end - start) as usize;
            while missing > 0 {
                if part.is_empty() {
                    part = parts.next().expect("the parts fill the range");
                }
                let taken;
                (taken, part) = part.split_at(missing.min(part.len()));
                missing -= taken.len();
                slices.push(IoSlice::new(taken));
            }
            self.file.write_vectored_at(&mut slices, layout.data_position(start))?;

            let covered = (end - layout.chunk_start(start)) as usize;
            let here;
            (here, checksums) = checksums.split_at(layout.checksum.checksum_bytes(covered));
            self.file.write_at(here, layout.checksum_position(start))?;
            start = end;
        }
        Ok(())
    }

    /// Makes everything appended so far durable.
    pub fn sync(&mut self, finalized: bool) -> Result<()> {
        let synced = self.header.syncing;
        self.commit(Header { finalized, synced, syncing: self.end, ..self.header })?;
        if !finalized {
            // Once this reaches the disk, rot in the newest bytes cannot pass for a sync cut short.
            self.header.synced = self.end;
            self.file.write_at(&self.header.encode(), 0)?;
        } else if self.drop_behind && self.end.length > ALWAYS_CACHED_BYTES {
            self.file.drop_cached(self.header.layout.file_length(self.end.length));
        }
        Ok(())
    }

    /// Durably gives the replica a new stamp and state, and cuts it to `length`.
    pub fn restate(&mut self, stamp: Stamp, length: u64, finalized: bool) -> Result<()> {
        let end = self.mark_at(length)?;
        // The header will vouch for all bytes up to `end`, and for none after it. So those
        // before are synced first, and those after are cut only once the header is down.
        self.sync_data()?;
        self.commit(Header { stamp, finalized, synced: end, syncing: end, ..self.header })?;
        self.end = end;

        let layout = self.header.layout;
        let file_length = layout.file_length(length);
        let stale = layout.checksums_from(length);
        if stale.start < file_length {
            let mut checksums = vec![0; (stale.end - stale.start) as usize];
            checksums[..CRC_BYTES].copy_from_slice(&end.tail_crc.to_be_bytes());
            self.file.write_at(&checksums, stale.start)?;
        }
        self.file.set_len(file_length)?;
        self.written_back = layout.segment_position(length);
        self.sync_data()
    }

    /// The mark for a length up to the end. The chunk that it falls in is verified first, so
    /// that damage is not given a fresh checksum.
    pub fn mark_at(&self, length: u64) -> Result<Mark> {
        let layout = self.header.layout;
        let start = layout.chunk_start(length);
        if start == length {
            return Ok(Mark { length, tail_crc: 0 });
        }
        let mut chunk = Vec::new();
        let span = start..self.end.length.min(start + layout.chunk_bytes());
        self.read_verified(span, &mut Vec::new(), &mut chunk)?;
        Ok(Mark { length, tail_crc: layout.crc.of(&chunk[..(length - start) as usize]) })
    }

    /// Like [`Self::read_checksums`], but as they were at `self.end`, whatever a writer has
    /// added since.
    pub fn read_settled_checksums(&self, span: Range<u64>, out: &mut Vec<u8>) -> Result<()> {
        let ends_inside_chunk = self.header.layout.chunk_start(span.end) != span.end;
        self.read_checksums(span, out)?;
        if let Some(last) = out.last_chunk_mut().filter(|_| ends_inside_chunk) {
            *last = self.end.tail_crc.to_be_bytes();
        }
        Ok(())
    }

    /// Replaces the contents of both buffers with those of `span`.
    pub fn read_verified(
        &self,
        span: Range<u64>,
        checksums: &mut Vec<u8>,
        data: &mut Vec<u8>,
    ) -> Result<()> {
        checksums.clear();
        data.clear();
        self.read_settled_checksums(span.clone(), checksums)?;
        self.read_data(span.clone(), data)?;
        let verdict = self.header.layout.checksum.verify(data, checksums, span.start);
        verdict.map_err(|error| Error::Corrupt(error.to_string()))
    }

    fn commit(&mut self, header: Header) -> Result<()> {
        self.file.write_at(&header.encode(), 0)?;
        self.sync_data()?;
        self.header = header;
        Ok(())
    }

    fn sync_data(&self) -> Result<()> {
        let _timer = METRICS.sync_seconds.start_timer();
        self.file.sync_data().map_err(Error::SyncFailed)
    }
}

/// Adds the checksums for `fresh`, the part of `piece` that lies after `end`, and returns the
/// new end. `checksums` is empty or already covers the bytes before `end`.
fn extend_checksums(
    layout: Layout,
    end: Mark,
    piece: &Piece<'_>,
    fresh: &[u8],
    checksums: &mut Vec<u8>,
) -> Mark {
    let room = (end.length.next_multiple_of(layout.chunk_bytes()) - end.length) as usize;
    if room == 0 && piece.offset == end.length && piece.checksum == layout.checksum {
        checksums.extend_from_slice(piece.checksums);
    } else {
        let (head, rest) = fresh.split_at(room.min(fresh.len()));
        if !head.is_empty() {
            let grown =
                layout.crc.joiner(head.len() as u64).join(end.tail_crc, layout.crc.of(head));
            checksums.truncate(checksums.len().saturating_sub(CRC_BYTES));
            checksums.extend(grown.to_be_bytes());
        }
        layout.checksum.compute(rest, checksums);
    }
    let length = end.length + fresh.len() as u64;
    let tail = checksums.last_chunk().filter(|_| layout.chunk_start(length) != length);
    Mark { length, tail_crc: tail.map_or(0, |crc| u32::from_be_bytes(*crc)) }
}

/// Tells damage from failures that say nothing about the replica.
pub fn read_error(error: io::Error) -> Error {
    match error.kind() {
        ErrorKind::UnexpectedEof => Error::Corrupt("its file is cut short".into()),
        // File systems that keep checksums of their own report damage as the other two.
        _ if matches!(
            howdah_host::errno(&error),
            Some(Errno::IO | Errno::BADMSG | Errno::UCLEAN)
        ) =>
        {
            Error::Corrupt(format!("the disk cannot read it: {error}"))
        }
        _ => Error::Io(error),
    }
}
