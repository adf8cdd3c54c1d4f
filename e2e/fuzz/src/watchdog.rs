//! Ends an input that takes too much CPU. libFuzzer's own time-out goes by the wall clock, and so
//! has to be long enough for a busy machine.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

const MAX_CPU_SECONDS: i64 = 10;

static INPUTS: AtomicU64 = AtomicU64::new(0);

pub fn note_progress() {
    INPUTS.fetch_add(1, Ordering::Relaxed);
}

pub fn start() {
    let cpu_seconds = || clock_gettime(ClockId::ProcessCPUTime).tv_sec;
    std::thread::spawn(move || {
        loop {
            let (input, began) = (INPUTS.load(Ordering::Relaxed), cpu_seconds());
            loop {
                std::thread::sleep(Duration::from_secs(1));
                if INPUTS.load(Ordering::Relaxed) != input {
                    break;
                }
                assert!(cpu_seconds() - began <= MAX_CPU_SECONDS, "one input takes too long");
            }
        }
    });
}
