//! Stops the life of a replica at every step, and checks that each promise made so far holds.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;

/// What callers have been told.
#[derive(Clone, Copy, Debug, Default)]
struct Promise {
    stamp: u64,
    synced_bytes: u64,
    /// These survive the death of the process, though not of the machine.
    written_bytes: u64,
    finalized: bool,
}

impl Promise {
    fn durable(stamp: u64, length: u64, finalized: bool) -> Self {
        Self { stamp, synced_bytes: length, written_bytes: length, finalized }
    }
}

fn live(pool: &Arc<Pool>, promise: &mut Promise) -> Result<()> {
    let mut writer = pool.create(BLOCK, Stamp(1), small_chunks())?;
    // As after each hflush, a packet starts again at its chunk. A segment holds 7,168 bytes.
    for (start, end, sync) in [(0, 3, true), (0, 6, false), (0, 13, true), (8, 7171, true)] {
        write(&mut writer, start, end)?;
        promise.written_bytes = end as u64;
        if sync {
            writer.sync()?;
            *promise = Promise::durable(1, end as u64, false);
        }
    }
    write(&mut writer, 7168, 7190)?;

    let mut writer = pool.reopen(&takeover(1, 2, 7171..=7190))?;
    *promise = Promise::durable(2, 7190, false);
    write(&mut writer, 7168, 7203)?;
    writer.finish(7203)?;
    *promise = Promise::durable(2, 7203, true);
    let shards = pool.shards(VolumeId(0));
    shards.sync(shards.existing_name(BLOCK))?;

    promise.finalized = false;
    let mut writer = pool.reopen(&takeover(2, 3, 7203..=7203))?;
    promise.stamp = 3;
    write(&mut writer, 7203, 7206)?;
    write(&mut writer, 7200, 9000)?;

    pool.fence(BLOCK, Stamp(4));
    pool.finalize(&takeover(3, 4, 8001..=u64::MAX))?;
    *promise = Promise::durable(4, 8001, true);

    *promise = Promise::durable(4, 21, false);
    pool.finalize(&takeover(4, 5, 21..=u64::MAX))?;
    *promise = Promise::durable(5, 21, true);

    copy_in(pool, 6, 900, true)?;
    *promise = Promise::durable(6, 900, true);

    promise.finalized = false;
    copy_in(pool, 7, 1001, false)?;
    *promise = Promise::durable(7, 1001, false);
    Ok(())
}

/// Restarts, checks the promise, and checks that a lease recovery can close what is there.
fn check(disk: &MemoryDisk, promise: Promise, least_bytes: u64, case: &str) {
    let pool = start(disk);
    let (state, stamp, length) = describe(&pool);
    let case = format!("{case}: {state:?} with stamp {stamp} and {length} bytes, for {promise:?}");
    assert!(stamp >= promise.stamp && length >= least_bytes, "{case}");
    assert!(state == ReplicaState::Finalized || !promise.finalized, "{case}");
    assert_ne!(state, ReplicaState::Corrupt, "{case}");
    if state == ReplicaState::Absent {
        return assert!(files(disk).iter().all(|name| name == "7.headless"), "{case}");
    }
    if state == ReplicaState::Finalized {
        let versions = [(2, 7203), (4, 8001), (5, 21), (6, 900)];
        assert!(versions.contains(&(stamp, length)), "{case}");
    }
    only_file(disk);
    let intact = |pool: &Arc<Pool>| {
        read_whole(&pool.read(BLOCK, Stamp(stamp)).unwrap()).unwrap() == content(length as usize)
    };
    assert!(intact(&pool), "{case}");

    pool.finalize(&takeover(stamp, 9, length..=length)).unwrap();
    disk.power_cut();
    let pool = start(disk);
    assert_eq!(describe(&pool), (ReplicaState::Finalized, 9, length), "{case}");
    assert!(intact(&pool), "{case}");
}

/// Calls `crash` with the disk as it is after each number of steps.
fn at_every_step(mut crash: impl FnMut(&MemoryDisk, Promise, u64)) {
    for steps in 0.. {
        let (disk, mut promise) = (MemoryDisk::new(), Promise::default());
        let pool = start(&disk);
        disk.stop_after(steps);
        let ended = live(&pool, &mut promise).is_ok();
        disk.stop_after(u64::MAX);
        crash(&disk, promise, steps);
        if ended {
            return assert!(steps > 60, "the life took only {steps} steps");
        }
    }
}

#[test]
fn synced_bytes_survive_a_power_cut() {
    at_every_step(|disk, promise, steps| {
        disk.power_cut();
        check(disk, promise, promise.synced_bytes, &format!("step {steps}"));
    });
}

#[test]
fn synced_bytes_survive_torn_writes() {
    for seed in 0..8 {
        let mut random = StdRng::seed_from_u64(seed);
        at_every_step(|disk, promise, steps| {
            disk.torn_power_cut(|| random.random_bool(0.6));
            check(disk, promise, promise.synced_bytes, &format!("seed {seed}, step {steps}"));
        });
    }
}

#[test]
fn written_bytes_survive_a_kill() {
    at_every_step(|disk, promise, steps| {
        check(disk, promise, promise.written_bytes, &format!("step {steps}"));
    });
}

#[test]
fn what_is_reported_finalized_after_a_kill_survives_a_power_cut() {
    at_every_step(|disk, promise, steps| {
        let (state, stamp, length) = describe(&start(disk));
        let finalized = state == ReplicaState::Finalized;
        let promise = if finalized { Promise::durable(stamp, length, true) } else { promise };
        disk.power_cut();
        check(disk, promise, promise.synced_bytes, &format!("step {steps}"));
    });
}

#[test]
fn a_first_start_can_be_cut_at_any_step() {
    for steps in 0.. {
        let disk = MemoryDisk::new();
        disk.stop_after(steps);
        let store = open_store(&disk);
        let joined = store.as_ref().is_ok_and(|store| store.join("cluster", "pool").is_ok());
        disk.power_cut();

        let after = open_store(&disk).unwrap();
        if let Ok(before) = store {
            assert_eq!(before.identity().uuid, after.identity().uuid);
        }
        after.join("cluster", "pool").unwrap();
        assert!(after.join("another", "pool").is_err());
        if joined {
            break;
        }
    }
}
