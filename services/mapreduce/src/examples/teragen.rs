//! The rows of the GraySort benchmark. Row `n` comes from the state of a 128-bit linear congruential
//! generator after `n + 1` steps from zero:
//!
//! ```text
//! 10 bytes  the key: the state's highest bytes
//!  2 bytes  00 11
//! 32 bytes  n, in hexadecimal
//!  4 bytes  88 99 aa bb
//! 48 bytes  the state's last twelve hexadecimal digits, four times each
//!  4 bytes  cc dd ee ff
//! ```

use std::ops::Range;

use anyhow::{Context, Result, bail};

use super::arguments::{Arguments, scaled, usage};
use super::{Command, Example, USUAL_EXIT_CODES};
use crate::api::Cluster;
use crate::client::split_paths;
use crate::counters::Counter;
use crate::engine::{Groups, Reducer, Sink};
use crate::io::{Input, InputFormat, InputSpec, OutputFormat};
use crate::programs::Functions;
use crate::progress::Progress;
use crate::settings::{self, MAPS, MAX_TASKS, REDUCERS};

pub const COMMAND: Command = Command {
    name: "teragen",
    synopsis: "ROWS OUT",
    purpose: "Writes rows of 100 bytes for terasort. ROWS may end in k, m, b or t.",
    exit_codes: USUAL_EXIT_CODES,
    run,
};

const KEY_BYTES: usize = 10;
const ROW_BYTES: usize = 100;

const COUNTER_GROUP: &str = "org.apache.hadoop.examples.terasort.TeraGen$Counters";
const ROWS_PER_PROGRESS: u64 = 1 << 14;

const UNITS: [(&str, u64); 5] =
    [("", 1), ("k", 1_000), ("m", 1_000_000), ("b", 1_000_000_000), ("t", 1_000_000_000_000)];

fn run(cluster: &Cluster, mut args: Arguments) -> Result<()> {
    let (rows, output): (String, _) = (args.take("ROWS")?, args.path("OUT")?);
    args.finish()?;
    let rows = scaled(&rows, &UNITS).ok_or_else(|| usage(format!("ROWS cannot be {rows:?}")))?;
    let mut conf = cluster.conf().clone();
    conf.set(REDUCERS, 0);
    let maps = settings::number(&conf, MAPS, 1..=MAX_TASKS)?.unwrap_or(2);
    let input = InputSpec::numbers(shares(rows, maps));
    cluster
        .submit("TeraGen", Example::TeraGen.request(conf, input, output, OutputFormat::raw())?)?;
    Ok(())
}

fn shares(rows: u64, maps: u32) -> Vec<Range<u64>> {
    let start = |map: u32| (u128::from(rows) * u128::from(map)).div_ceil(maps.into()) as u64;
    (0..maps).map(|map| start(map)..start(map + 1)).collect()
}

/// The rows in the files at `paths`.
pub fn rows_in(paths: &str) -> InputSpec {
    let format =
        InputFormat::FixedLength { key_bytes: KEY_BYTES as u32, record_bytes: ROW_BYTES as u32 };
    InputSpec::paths(format, split_paths(paths).collect())
}

/// Some number of steps of the generator, as one.
#[derive(Clone, Copy)]
struct Leap {
    multiplier: u128,
    increment: u128,
}

impl Leap {
    const STEP: Self = Self {
        multiplier: 0x2360_ed05_1fc6_5da4_4385_df64_9fcc_f645,
        increment: u128::from_be_bytes(*b"JimGrayRIP     \x01"),
    };

    fn apply(self, state: u128) -> u128 {
        state.wrapping_mul(self.multiplier).wrapping_add(self.increment)
    }

    fn doubled(self) -> Self {
        let multiplier = self.multiplier.wrapping_mul(self.multiplier);
        Self { multiplier, increment: self.apply(self.increment) }
    }
}

fn state_after(steps: u64) -> u128 {
    let (mut state, mut leap) = (0, Leap::STEP);
    for bit in 0..u64::BITS {
        if steps >> bit & 1 == 1 {
            state = leap.apply(state);
        }
        leap = leap.doubled();
    }
    state
}

#[inline]
fn row(number: u64, state: u128) -> [u8; ROW_BYTES] {
    let digit = |bits: u64, place: usize| b"0123456789ABCDEF"[(bits >> (4 * place)) as usize & 0xf];
    let mut row = [b'0'; ROW_BYTES];
    row[..10].copy_from_slice(&state.to_be_bytes()[..KEY_BYTES]);
    row[10..12].copy_from_slice(b"\x00\x11");
    for (place, byte) in row[28..44].iter_mut().rev().enumerate() {
        *byte = digit(number, place);
    }
    row[44..48].copy_from_slice(b"\x88\x99\xaa\xbb");
    for (place, filler) in row[48..96].chunks_exact_mut(4).rev().enumerate() {
        filler.fill(digit(state as u64, place));
    }
    row[96..].copy_from_slice(b"\xcc\xdd\xee\xff");
    row
}

pub struct TeraGen<'a> {
    pub progress: &'a Progress,
}

impl Functions for TeraGen<'_> {
    fn map(&self, input: &mut Input<'_>, output: &mut dyn Sink) -> Result<()> {
        let numbers = input.numbers().context("teragen reads no files")?;
        let (mut state, mut checksum) = (state_after(numbers.start), 0i64);
        for number in numbers.clone() {
            state = Leap::STEP.apply(state);
            let row = row(number, state);
            checksum = checksum.wrapping_add(crc_fast::crc32_iso_hdlc(&row).into());
            output.emit(&row[..KEY_BYTES], &row[KEY_BYTES..])?;
            if number.is_multiple_of(ROWS_PER_PROGRESS) {
                self.progress.set(0.0..1.0, number - numbers.start, numbers.end - numbers.start);
            }
        }
        let mut counters = self.progress.counters.lock();
        counters.add(Counter::MapInputRecords, numbers.end - numbers.start);
        counters.add_user(COUNTER_GROUP, "CHECKSUM", checksum)
    }
}

impl Reducer for TeraGen<'_> {
    fn reduce(&self, _: &mut Groups<'_>, _: &mut dyn Sink) -> Result<()> {
        bail!("teragen has no reducer")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_row_is_the_benchmarks_dedication() {
        let expected: [&[u8]; 4] = [
            b"JimGrayRIP\x00\x11",
            &[b'0'; 32],
            b"\x88\x99\xaa\xbb222200002222000022220000222200002222000000001111",
            b"\xcc\xdd\xee\xff",
        ];
        assert_eq!(row(0, state_after(1))[..], expected.concat());
    }

    #[test]
    fn leaping_lands_where_stepping_does() {
        let mut state = 0;
        for steps in 0..300 {
            assert_eq!(state_after(steps), state);
            state = Leap::STEP.apply(state);
        }
    }

    #[test]
    fn earlier_maps_get_the_odd_rows() {
        assert_eq!(shares(10, 4), [0..3, 3..5, 5..8, 8..10]);
        assert_eq!(shares(1, 2), [0..1, 1..1]);
    }
}
