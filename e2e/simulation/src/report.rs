//! What one seed's process says: its log and any failure on stderr, and its tallies on stdout.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::io::IsTerminal;

use parking_lot::Mutex;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::prelude::*;

use crate::world;

/// The tally that two runs of one seed must agree on.
pub const FINGERPRINT: &str = "fingerprint";

static TALLIES: Mutex<BTreeMap<&'static str, u64>> = Mutex::new(BTreeMap::new());

pub fn begin(log: Targets) {
    fn when_and_where(out: &mut Writer<'_>) -> fmt::Result {
        write!(out, "{:8.3} {:7}", world::now().as_secs_f64(), world::running_name())
    }
    let timer: fn(&mut Writer<'_>) -> fmt::Result = when_and_where;
    let lines = tracing_subscriber::fmt::layer().with_timer(timer).with_writer(std::io::stderr);
    let lines = lines.with_ansi(std::io::stderr().is_terminal());
    tracing_subscriber::registry().with(lines).with(log).init();
    std::panic::set_hook(Box::new(|panic| fail(panic)));
}

/// Counts a fault or a success, so that a batch can show that each kind happened.
pub fn tally(what: &'static str) {
    *TALLIES.lock().entry(what).or_default() += 1;
}

pub fn pass() -> ! {
    println!("{} {FINGERPRINT}", world::fingerprint());
    println!("{} simulated seconds", world::now().as_secs());
    TALLIES.lock().iter().for_each(|(what, count)| println!("{count} {what}"));
    std::process::exit(0)
}

pub fn fail(why: impl Display) -> ! {
    eprintln!("at {:.3} s: {why}", world::now().as_secs_f64());
    std::process::exit(1)
}
