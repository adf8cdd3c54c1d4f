//! Many seeds. Each has a process of its own, so that nothing carries over from one to the next.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;

use crate::report::FINGERPRINT;
use crate::{clients, faults, story};

/// One seed in this many is run twice, to show that a seed replays.
const REPLAY_INTERVAL: u64 = 50;
/// From this many seeds on, a kind of fault or success that never happened is a failure.
const SEEDS_FOR_COVERAGE: u64 = 200;

#[derive(clap::Args)]
pub struct Options {
    count: u64,
    #[arg(long, default_value_t = 0)]
    first: u64,
    /// Seeds at once [default: the number of cores]
    #[arg(long)]
    jobs: Option<NonZeroUsize>,
    /// Start no further seed after this many have failed
    #[arg(long, default_value_t = 1)]
    max_failures: usize,
}

type Tallies = BTreeMap<String, u64>;

#[derive(Default)]
struct Totals {
    passed: u64,
    failed: Vec<u64>,
    tallies: Tallies,
}

pub fn run(options: &Options) -> Result<()> {
    let jobs = options.jobs.map_or_else(thread::available_parallelism, Ok)?;
    let (started, taken, totals) = (Instant::now(), AtomicU64::new(0), Mutex::<Totals>::default());
    let work = || {
        while let nth = taken.fetch_add(1, Relaxed)
            && nth < options.count
            && totals.lock().failed.len() < options.max_failures
        {
            let seed = options.first.wrapping_add(nth);
            let outcome = check(seed);
            let mut totals = totals.lock();
            match outcome {
                Ok(tallies) => totals.add(tallies),
                Err(error) => {
                    println!("seed {seed} FAILED {error:#}");
                    totals.failed.push(seed);
                }
            }
            if (nth + 1) % 100 == 0 {
                println!("{} of {} seeds, {:.0?}", nth + 1, options.count, started.elapsed());
            }
        }
    };
    thread::scope(|scope| (0..jobs.get()).for_each(|_| drop(scope.spawn(work))));
    totals.into_inner().judge()
}

impl Totals {
    fn add(&mut self, tallies: Tallies) {
        self.passed += 1;
        for (what, count) in tallies.into_iter().filter(|(what, _)| what != FINGERPRINT) {
            *self.tallies.entry(what).or_default() += count;
        }
    }

    fn judge(self) -> Result<()> {
        if let Some(seed) = self.failed.iter().min() {
            anyhow::bail!("{:?} failed. Replay one: e2e/simulation/run replay {seed}", self.failed);
        }
        self.tallies.iter().for_each(|(what, count)| println!("{count:>9} {what}"));
        let expected = faults::names().chain(clients::SUCCESSES).chain(story::EPISODES);
        for what in expected.filter(|_| self.passed >= SEEDS_FOR_COVERAGE) {
            ensure!(self.tallies.contains_key(what), "no seed had any of: {what}");
        }
        println!("{} seeds passed", self.passed);
        Ok(())
    }
}

fn check(seed: u64) -> Result<Tallies> {
    let tallies = run_seed(seed)?;
    if seed.is_multiple_of(REPLAY_INTERVAL) {
        ensure!(run_seed(seed)? == tallies, "because a second run of it went differently");
    }
    Ok(tallies)
}

fn run_seed(seed: u64) -> Result<Tallies> {
    // Not the path, at which a new build may have appeared since the batch began.
    let mut command = Command::new("/proc/self/exe");
    // Capturing one for each error that a daemon shrugs off would slow the run.
    command.env_remove("RUST_BACKTRACE");
    let output = command.args(["replay", &seed.to_string(), "--log", "off"]).output()?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "({}) {}", output.status, complaint.trim_end());
    let parse = |line: &str| {
        let (count, what) = line.split_once(' ').context("a tally has no name")?;
        Ok((what.to_owned(), count.parse()?))
    };
    String::from_utf8(output.stdout)?.lines().map(parse).collect()
}
