use std::io;
use std::path::Path;
use std::sync::Arc;

use howdah_host::{Disk, MemoryDisk};
use openraft::storage::{RaftLogStorage, RaftLogStorageExt};
use openraft::testing::log::{StoreBuilder, Suite};
use openraft::{EntryPayload, StorageError};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::{FOLDER, folder};
use crate::codec::{encode, is_damage};
use crate::consensus::folder::Opened;
use crate::consensus::log::{self, Log, Record};
use crate::consensus::log_writer::{Sink, Syncing};
use crate::consensus::machine::StateMachine;
use crate::consensus::segments::{Segments, scan};
use crate::consensus::types::{Decision, Entry, LogId, Types, Vote};

const SEGMENT: &str = "/voter/00000000000000000000.log";

fn open_storage(disk: &MemoryDisk) -> (Log, StateMachine) {
    let Opened { log, writer, store, .. } = folder(disk, "1m").open().unwrap();
    (Log::new(log, Sink::start(writer, Syncing::Aside).unwrap()), StateMachine(Arc::new(store)))
}

struct Fresh;

impl StoreBuilder<Types, Log, StateMachine> for Fresh {
    async fn build(&self) -> Result<((), Log, StateMachine), StorageError<Types>> {
        let (log, machine) = open_storage(&MemoryDisk::new());
        Ok(((), log, machine))
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn passes_openrafts_storage_suite() {
    Suite::test_all(Fresh).await.unwrap();
}

fn with_empty_log() -> MemoryDisk {
    let disk = MemoryDisk::new();
    Segments::create(Arc::new(disk.clone()), Path::new(FOLDER)).unwrap();
    disk
}

/// The log, and the first byte of each of its frames.
fn frames(disk: &MemoryDisk) -> io::Result<(Segments, Vec<u8>)> {
    let mut first_bytes = Vec::new();
    let scan = scan(disk, Path::new(FOLDER), |_, frame| {
        first_bytes.push(frame[0]);
        Ok(())
    });
    Ok((Segments::resume(Arc::new(disk.clone()), Path::new(FOLDER), scan?)?, first_bytes))
}

#[test]
fn a_power_cut_at_any_step_keeps_every_acknowledged_frame() {
    for (seed, steps) in (0..).map(|seed| (seed, seed / 20)) {
        let disk = with_empty_log();
        disk.stop_after(steps);
        let mut acknowledged = Vec::new();
        let finished = frames(&disk).and_then(|(mut segments, _)| {
            for number in 0..6 {
                if number == 3 {
                    segments.roll()?;
                }
                segments.append(&[number; 1500], 2000)?;
                acknowledged.push(number);
            }
            Ok(())
        });
        let mut random = StdRng::seed_from_u64(seed);
        disk.torn_power_cut(|| random.random());
        let (mut segments, found) = frames(&disk).unwrap_or_else(|e| panic!("step {steps}: {e}"));
        assert!(found.starts_with(&acknowledged) && found.len() <= acknowledged.len() + 1);
        segments.append(&[99], 0).unwrap();
        disk.power_cut();
        assert_eq!(frames(&disk).unwrap().1, [found, vec![99]].concat());
        if finished.is_ok() {
            return;
        }
    }
}

#[test]
fn a_flipped_bit_in_any_frame_is_damage_and_the_last_is_not_taken_for_a_torn_one() {
    let sound = with_empty_log();
    let (mut segments, _) = frames(&sound).unwrap();
    // Zeros in a payload must not look like sectors that were never written.
    [&[1; 100][..], &[0; 1100]].iter().for_each(|frame| segments.append(frame, 2000).unwrap());
    for byte in 0..segments.newest_bytes() + 100 {
        let disk = sound.duplicate();
        disk.flip_bit(Path::new(SEGMENT), byte * 8 + byte % 8);
        let found = frames(&disk).map(|(_, found)| found).map_err(|error| error.to_string());
        let expected = match byte {
            0..160 => Err(format!("{SEGMENT} is damaged at byte 0")),
            160..1312 => Err(format!("{SEGMENT} is damaged at byte 160")),
            _ => Ok(vec![1, 0]),
        };
        assert_eq!(found, expected, "byte {byte}");
    }
}

#[test]
fn zeros_in_the_place_of_an_earlier_frame_are_damage() {
    let disk = with_empty_log();
    let (mut segments, _) = frames(&disk).unwrap();
    (1..3).for_each(|number| segments.append(&[number; 1000], 0).unwrap());
    disk.open(Path::new(SEGMENT)).unwrap().write_at(&[0; 512], 0).unwrap();
    assert!(frames(&disk).is_err());
}

fn log_id(index: u64) -> LogId {
    LogId::new(*Vote::new(1, 1).leader_id(), index)
}

#[test]
fn an_index_that_cannot_be_counted_on_from_is_damage() {
    let last = log_id(u64::MAX);
    let entry = Entry { log_id: last, payload: EntryPayload::Blank };
    for record in [Record::Purge(last), Record::Entry(entry)] {
        let disk = with_empty_log();
        frames(&disk).unwrap().0.append(&encode(&vec![record]), 0).unwrap();
        assert!(is_damage(&log::read(&disk, Path::new(FOLDER)).err().unwrap()));
    }
}

#[tokio::test]
async fn purging_frees_segments_and_keeps_the_vote() {
    let disk = MemoryDisk::new();
    let mut log = open_storage(&disk).0;
    log.save_vote(&Vote::new(1, 1)).await.unwrap();
    for index in 0..20 {
        let decision = Decision { revision: 0, changes: vec![0; 1 << 20].into() };
        let entry = Entry { log_id: log_id(index), payload: EntryPayload::Normal(decision) };
        log.blocking_append([entry]).await.unwrap();
    }
    assert_eq!(disk.list(&Path::new(FOLDER).join("log")).unwrap().len(), 3);
    assert_eq!((log.purge_point(11 << 20), log.purge_point(3 << 20)), (None, Some(17)));
    log.truncate_after(Some(log_id(18))).await.unwrap();
    log.purge(log_id(17)).await.unwrap();
    assert_eq!(disk.list(&Path::new(FOLDER).join("log")).unwrap().len(), 1);
    disk.power_cut();
    let (log, damage) = folder(&disk, "1m").read_log().unwrap();
    assert_eq!((log.vote, damage.is_none()), (Some(Vote::new(1, 1)), true));
    assert_eq!((log.purged, log.last()), (Some(log_id(17)), Some(log_id(18))));
}
