mod crashes;
mod rules;
mod samples;
mod scrubbing;
mod volumes;

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use howdah_control::datanode::{Authority, Replica, ReplicaState};
use howdah_host::{Disk, MemoryDisk};
use howdah_transfer::{ChunkChecksum, Crc};

use super::*;
use crate::tests::{content, leader};

const BLOCK: BlockId = BlockId(7);
const SHARD: &str = "/data/pools/pool/00";

/// Small chunks make small segments, so that short replicas span several.
fn small_chunks() -> ChunkChecksum {
    ChunkChecksum::new(Some(Crc::Crc32c), 8).unwrap()
}

fn settings(folders: &[&str]) -> StoreSettings {
    StoreSettings {
        folders: folders.iter().map(PathBuf::from).collect(),
        ..StoreSettings::default()
    }
}

fn open_store(disk: &MemoryDisk) -> anyhow::Result<Store> {
    Store::open(&(Arc::new(disk.clone()) as Arc<dyn Disk>), settings(&["/data"]))
}

/// Starts as after the death of the last process, whose pool may still be around.
fn start(disk: &MemoryDisk) -> Arc<Pool> {
    disk.restart();
    let pool = open_store(disk).unwrap().join("cluster", "pool").unwrap();
    while pool.resolve_duplicate() {}
    pool
}

/// The claim of a new leader that has found the pool's mark in its history.
fn successor(pool: &Pool, term: u64, revision: u64) -> Authority {
    Authority { vetted: pool.authority.mark(), ..leader(term, revision) }
}

/// Sends `start..end` of the test content.
fn write(writer: &mut ReplicaWriter, start: usize, end: usize) -> Result<()> {
    let (data, checksum, mut checksums) = (&content(end)[start..], small_chunks(), Vec::new());
    checksum.compute(data, &mut checksums);
    writer.append(&[Piece { offset: start as u64, data, checksum, checksums: &checksums }])
}

fn write_as(pool: &Arc<Pool>, block: BlockId, stamp: u64, length: usize) -> Result<()> {
    let mut writer = pool.create(block, Stamp(stamp), small_chunks())?;
    write(&mut writer, 0, length)?;
    writer.finish(length as u64)
}

fn write_finalized(pool: &Arc<Pool>, stamp: u64, length: usize) {
    write_as(pool, BLOCK, stamp, length).unwrap();
}

fn copy_in(pool: &Arc<Pool>, stamp: u64, length: usize, finalized: bool) -> Result<()> {
    let mut writer = pool.create_copy(BLOCK, Stamp(stamp), small_chunks(), finalized)?;
    write(&mut writer, 0, length)?;
    writer.finish(length as u64)
}

fn takeover(oldest: u64, new: u64, lengths: RangeInclusive<u64>) -> Takeover {
    let (oldest_stamp, new_stamp) = (Stamp(oldest), Stamp(new));
    Takeover { block: BLOCK, oldest_stamp, new_stamp, lengths, only_finalized: false }
}

fn read_whole(reader: &ReplicaReader) -> Result<Vec<u8>> {
    let (mut whole, mut checksums, mut data) = (Vec::new(), Vec::new(), Vec::new());
    for span in reader.spans(0..reader.length()) {
        reader.read_verified(span, &mut checksums, &mut data)?;
        whole.extend(&data);
    }
    Ok(whole)
}

fn describe(pool: &Pool) -> (ReplicaState, u64, u64) {
    let replica: Replica = pool.index.lock().describe(BLOCK);
    (replica.state(), replica.stamp, replica.length)
}

fn files(disk: &MemoryDisk) -> Vec<String> {
    disk.list(Path::new(SHARD)).unwrap_or_default()
}

fn only_file(disk: &MemoryDisk) -> PathBuf {
    let [name] = &files(disk)[..] else { panic!("not one file: {:?}", files(disk)) };
    Path::new(SHARD).join(name)
}
