//! Rebuilding the index at start-up, from whatever a crash left.

use std::io::{self, ErrorKind};

use howdah_host::DiskFile;
use tokio_util::sync::CancellationToken;

use super::index::{Entry, Index};
use super::layout::{HEADER_BYTES, Mark};
use super::names::{FileKind, FileName};
use super::replica_file::{Access, ReplicaFile, read_error};
use super::shards::{SHARDS, Shards};
use super::volume::{is_shortage, side_by_side};
use super::{BlockId, Error, Result, Stamp, VolumeId};

type Replicas = Vec<(BlockId, Entry)>;

/// The best replica of each block, and the files that it outranks. There are several where a copy
/// was replacing an older replica, or a volume has come back after its replicas were copied anew.
pub fn load(volumes: &[Shards]) -> Result<(Index, Replicas)> {
    let (mut index, mut duplicates) = (Index::default(), Vec::new());
    for found in side_by_side(volumes, survey) {
        for (block, found) in found? {
            let (kept, outranked) = match index.get(block).cloned() {
                Some(other) if other.rank() >= found.rank() => (other, Some(found)),
                other => (found, other),
            };
            duplicates.extend(outranked.map(|entry| (block, entry)));
            index.insert(block, kept)?;
        }
    }
    Ok((index, duplicates))
}

fn survey(shards: &Shards) -> Result<Replicas> {
    let mut replicas = Vec::new();
    tolerate(shards, || Ok(shards.prepare()?))?;
    for number in 0..SHARDS {
        for name in tolerate(shards, || Ok(shards.list(number)?))?.unwrap_or_default() {
            let entry = tolerate(shards, || tidy(shards, name))?.flatten();
            replicas.extend(entry.map(|entry| (name.block, entry)));
        }
    }
    Ok(replicas)
}

/// Takes one step of a survey, and `None` if it fails twice. The volume is then given up, unless
/// it passes a probe: one folder or file that cannot be read must not cost all the others.
fn tolerate<T>(shards: &Shards, step: impl Fn() -> Result<T>) -> Result<Option<T>> {
    let volume = &shards.volume;
    if !volume.works() {
        return Ok(None);
    }
    match step().or_else(|_| step()) {
        Ok(outcome) => return Ok(Some(outcome)),
        Err(Error::Io(error)) if error.kind() == ErrorKind::Unsupported || is_shortage(&error) => {
            return Err(error.into());
        }
        Err(error) => tracing::error!(%error, "passing over part of a volume"),
    }
    if let Err(cause) = volume.probe() {
        volume.fail(&cause);
    }
    Ok(None)
}

/// The replica in a file, which is given the name that fits it, or removed if it holds none.
fn tidy(shards: &Shards, FileName { block, kind }: FileName) -> Result<Option<Entry>> {
    let volume = shards.volume.id;
    let found = match kind {
        FileKind::Finalized { stamp, length } => Some(Entry::finalized(volume, stamp, length)),
        FileKind::Corrupt { stamp, length } => Some(Entry::corrupt(volume, stamp, length)),
        FileKind::Open => examine(shards, block)?,
        FileKind::Headless => return Ok(None),
        FileKind::Copy(_) => None,
    };
    match found.as_ref().map(Entry::file_kind) {
        // Either a power cut tore a file that was never synced, or a disk has lost its first sector.
        None if kind == FileKind::Open
            && shards.open(block, kind)?.len()? > HEADER_BYTES as u64 =>
        {
            tracing::warn!(%block, folder = ?shards.folder, "setting aside a file without a header");
            shards.rename(block, kind, FileKind::Headless)?;
        }
        None => shards.remove(block, kind)?,
        Some(fitting) if fitting != kind => _ = shards.rename(block, kind, fitting)?,
        Some(_) => {}
    }
    Ok(found)
}

/// What an `.open` file holds, or `None` if it has no header.
fn examine(shards: &Shards, block: BlockId) -> Result<Option<Entry>> {
    let volume = shards.volume.id;
    let corrupt = |stamp, length, cause: Error| {
        tracing::error!(%block, %cause, "found a damaged replica");
        Ok(Some(Entry::corrupt(volume, stamp, length)))
    };
    let file = shards.open(block, FileKind::Open)?;
    let opened = match lacks_header(&*file) {
        Ok(true) => return Ok(None),
        Ok(false) => ReplicaFile::open(file, block, Access::Cached),
        Err(error) => Err(read_error(error)),
    };
    let mut file = match opened {
        Err(error) if error.condemns_replica() => return corrupt(Stamp(0), 0, error),
        file => file?,
    };
    let header = file.header;
    match recover(&mut file, volume) {
        Err(error) if error.condemns_replica() => {
            corrupt(header.stamp, header.syncing.length, error)
        }
        entry => entry.map(Some),
    }
}

fn lacks_header(file: &dyn DiskFile) -> io::Result<bool> {
    let mut bytes = vec![0; file.len()?.min(HEADER_BYTES as u64) as usize];
    file.read_at(&mut bytes, 0)?;
    Ok(bytes.iter().all(|&byte| byte == 0))
}

fn recover(file: &mut ReplicaFile, volume: VolumeId) -> Result<Entry> {
    let header = file.header;
    file.end = intact_end(file)?;
    if file.end.length < header.synced.length {
        let (intact, synced) = (file.end.length, header.synced.length);
        return Err(Error::Corrupt(format!("only {intact} of {synced} synced bytes are intact")));
    }
    if header.finalized && file.end.length >= header.syncing.length {
        // It may have been read from the page cache of a process that died before its sync.
        file.restate(header.stamp, header.syncing.length, true)?;
        return Ok(Entry::finalized(volume, header.stamp, file.end.length));
    }
    let mut entry = Entry::unfinished(volume, header.stamp, file.end, CancellationToken::new());
    if let Some(unfinished) = entry.as_unfinished_mut() {
        unfinished.reloaded = true;
    }
    Ok(entry)
}

/// The end of the longest run of bytes, from the start, that some checksum vouches for.
fn intact_end(file: &ReplicaFile) -> Result<Mark> {
    let layout = file.header.layout;
    let (mut checksums, mut data) = (Vec::new(), Vec::new());
    let data_length = file.data_length()?;
    for span in layout.spans(0..data_length) {
        checksums.clear();
        data.clear();
        file.read_checksums(span.clone(), &mut checksums)?;
        file.read_data(span.clone(), &mut data)?;
        let chunks = data.chunks(layout.checksum.chunk_bytes()).zip(checksums.as_chunks().0);
        let starts = span.step_by(layout.checksum.chunk_bytes());
        for ((chunk, stored), start) in chunks.zip(starts) {
            let stored = u32::from_be_bytes(*stored);
            if chunk.len() < layout.checksum.chunk_bytes() || layout.crc.of(chunk) != stored {
                return Ok(end_within_chunk(file, start, chunk, stored));
            }
        }
    }
    Ok(Mark { length: data_length, tail_crc: 0 })
}

/// The last chunk's checksum may be older than its data, and so cover only a prefix. Or it may
/// be newer, and then only the header's marks can vouch for any of it.
fn end_within_chunk(file: &ReplicaFile, start: u64, chunk: &[u8], stored_crc: u32) -> Mark {
    let header = file.header;
    let crc = header.layout.crc;
    let one_byte = crc.joiner(1);
    let mut intact = Mark { length: start, tail_crc: 0 };
    let mut prefix = intact;
    for byte in chunk {
        let tail_crc = one_byte.join(prefix.tail_crc, crc.of(&[*byte]));
        prefix = Mark { length: prefix.length + 1, tail_crc };
        if tail_crc == stored_crc || prefix == header.synced || prefix == header.syncing {
            intact = prefix;
        }
    }
    intact
}
