//! Sorts the rows of `teragen` into part files that are, one after another, sorted as a whole.

use std::time::Instant;

use anyhow::Result;
use howdah_config::keys::REPLICATION;

use super::arguments::Arguments;
use super::sort::in_total_order;
use super::teragen::rows_in;
use super::{Command, Example, USUAL_EXIT_CODES, say};
use crate::api::{Cluster, reducers};
use crate::client::Request;
use crate::io::{OutputFormat, WritableType};
use crate::keys::{Keys, MAX_SAMPLE_SIZE, Partitioner};
use crate::settings;

pub const COMMAND: Command = Command {
    name: "terasort",
    synopsis: "IN OUT",
    purpose: "Sorts the rows of teragen. As in Hadoop, the output has one replica by default.",
    exit_codes: USUAL_EXIT_CODES,
    run,
};

const OUTPUT_REPLICATION: &str = "mapreduce.terasort.output.replication";
const SAMPLE_SIZE: &str = "mapreduce.terasort.partitions.sample";
const SIMPLE_PARTITIONER: &str = "mapreduce.terasort.simplepartitioner";

fn run(cluster: &Cluster, mut args: Arguments) -> Result<()> {
    let (input, output) = (rows_in(&args.path("IN")?), args.path("OUT")?);
    args.finish()?;
    let mut conf = cluster.conf().clone();
    Keys::refuse_classes(&conf)?;
    let replication = settings::number(&conf, OUTPUT_REPLICATION, 1..=u16::MAX)?.unwrap_or(1);
    conf.set(REPLICATION, replication);
    let reducers = reducers(&conf)?;
    let keys = if conf.bool_or(SIMPLE_PARTITIONER, false)? {
        Keys { partitioner: Partitioner::Ranges(even_points(reducers)), ..Keys::default() }
    } else {
        let size = settings::number(&conf, SAMPLE_SIZE, 1..=MAX_SAMPLE_SIZE)?.unwrap_or(100_000);
        let started = Instant::now();
        let keys = in_total_order(cluster, &input, Keys::default(), size, reducers)?;
        say(format!("Spent {}ms computing partitions.", started.elapsed().as_millis()));
        keys
    };
    let sort = Example::Sort { key: WritableType::Text, value: WritableType::Text };
    let request = sort.request(conf, input, output, OutputFormat::raw())?;
    cluster.submit("TeraSort", Request { keys, ..request })?;
    Ok(())
}

/// Shares out the first three bytes of a key, as if all were equally likely.
fn even_points(reducers: u32) -> Vec<Vec<u8>> {
    const PREFIXES: u32 = 1 << 24;
    let share = PREFIXES.div_ceil(reducers.max(1)) as usize;
    (0..PREFIXES).step_by(share).skip(1).map(|prefix| prefix.to_be_bytes()[1..].to_vec()).collect()
}
