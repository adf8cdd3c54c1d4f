//! Estimates pi from the share of the points of a Halton sequence that fall inside a circle.

use std::time::Instant;

use anyhow::Result;

use super::arguments::{Arguments, usage};
use super::tally::{self, Tally};
use super::{Command, USUAL_EXIT_CODES, say};
use crate::api::{Cluster, Mapper, Output, Plan, Record, Sum, Task};

pub const COMMAND: Command = Command {
    name: "pi",
    synopsis: "MAPS SAMPLES",
    purpose: "Estimates pi from SAMPLES points in each map.",
    exit_codes: USUAL_EXIT_CODES,
    run,
};

const SAMPLES: &str = "howdah.example.pi.samples";
const INSIDE: &str = "inside";
const POINTS_PER_PROGRESS: u64 = 1 << 20;
const DECIMALS: u32 = 20;

/// So that the estimate's digits can be worked out in 128 bits.
const MAX_POINTS: u64 = 100_000_000_000_000_000;

pub fn plan() -> Plan {
    Plan::map::<Darts>("QuasiMonteCarlo").reduce::<Sum<String>>()
}

fn run(cluster: &Cluster, mut args: Arguments) -> Result<()> {
    let (maps, samples): (u32, u64) = (args.take("MAPS")?, args.take("SAMPLES")?);
    args.finish()?;
    let total = samples.checked_mul(maps.into()).filter(|total| (1..=MAX_POINTS).contains(total));
    let total =
        total.ok_or_else(|| usage(format!("there must be 1 to {MAX_POINTS} points in all")))?;
    let folder = format!("QuasiMonteCarlo_{}", uuid::Uuid::new_v4().simple());
    let job = tally::job(plan(), maps, &folder)?.property(SAMPLES, samples);
    say(format!("Number of Maps  = {maps}\nSamples per Map = {samples}\nStarting Job"));
    let started = Instant::now();
    cluster.run(job)?;
    say(format!("Job Finished in {:.3} seconds", started.elapsed().as_secs_f64()));
    let inside = Tally::read(cluster, &folder).and_then(|tally| tally.get(INSIDE));
    cluster.hdfs().delete(&folder)?;
    say(format!("Estimated value of Pi is {}", estimate(inside?, total)));
    Ok(())
}

/// Four times the share, rounded half up.
fn estimate(inside: u64, total: u64) -> String {
    let (one, total) = (10u128.pow(DECIMALS), u128::from(total));
    let scaled = (8 * u128::from(inside) * one + total) / (2 * total);
    format!("{}.{:0width$}", scaled / one, scaled % one, width = DECIMALS as usize)
}

/// One coordinate of the sequence: an index's digits in some base, mirrored about the point.
///
/// It is updated in floating point as the digits change, in the order in which Hadoop does it, so
/// that rounding puts every point on the same side of the circle.
struct Coordinate<const BASE: u64, const DIGITS: usize> {
    value: f64,
    digits: [u64; DIGITS],
    weights: [f64; DIGITS],
}

impl<const BASE: u64, const DIGITS: usize> Coordinate<BASE, DIGITS> {
    fn at(mut index: u64) -> Self {
        let mut this = Self { value: 0.0, digits: [0; DIGITS], weights: [0.0; DIGITS] };
        let mut weight = 1.0;
        for place in 0..DIGITS {
            weight /= BASE as f64;
            (this.digits[place], this.weights[place]) = (index % BASE, weight);
            this.value += this.digits[place] as f64 * weight;
            index /= BASE;
        }
        this
    }

    #[inline]
    fn advance(&mut self) -> f64 {
        let mut overflow = 1.0;
        for (digit, &weight) in self.digits.iter_mut().zip(&self.weights) {
            *digit += 1;
            self.value += weight;
            if *digit < BASE {
                break;
            }
            *digit = 0;
            self.value -= overflow;
            overflow = weight;
        }
        self.value
    }
}

struct Darts {
    samples: u64,
}

impl Mapper for Darts {
    type Key = String;
    type Value = i64;

    fn setup(task: &Task<'_>) -> Result<Self> {
        Ok(Self { samples: task.parse(SAMPLES)? })
    }

    fn map(&mut self, map: Record<'_>, output: &mut Output<'_, String, i64>) -> Result<()> {
        let start = map.key::<u64>()? * self.samples;
        let (mut across, mut up) = (Coordinate::<2, 63>::at(start), Coordinate::<3, 40>::at(start));
        let mut inside = 0;
        for done in 0..self.samples {
            let (x, y) = (across.advance() - 0.5, up.advance() - 0.5);
            inside += i64::from(x * x + y * y <= 0.25);
            if done.is_multiple_of(POINTS_PER_PROGRESS) {
                output.task().set_status(&format!("Generated {done} samples."));
            }
        }
        output.emit(INSIDE, inside)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Trial;

    /// The estimates are those that Apache's `pi` prints.
    #[test]
    fn estimates_are_those_of_hadoop() {
        for (maps, samples, expected) in
            [(10, 100, "3.14800000000000000000"), (16, 1000, "3.14250000000000000000")]
        {
            let trial = Trial::new(plan()).property(SAMPLES, samples);
            let outcome = trial.records((0..maps).map(|map: u64| (map, ()))).run().unwrap();
            let inside = outcome.records::<String, i64>().unwrap()[0].1;
            assert_eq!(estimate(inside as u64, maps * samples), expected);
        }
    }

    #[test]
    fn the_last_digit_is_rounded() {
        assert_eq!(estimate(2, 3), "2.66666666666666666667");
        assert_eq!(estimate(MAX_POINTS, MAX_POINTS), "4.00000000000000000000");
    }
}
