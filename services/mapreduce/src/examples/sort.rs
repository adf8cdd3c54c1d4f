//! Sorts records by key, and does nothing else to them.

use std::time::Instant;

use anyhow::{Result, ensure};
use howdah_config::Configuration;
use howdah_yarn_client::Fleet;

use super::arguments::{Arguments, as_path, usage};
use super::{Command, Example, USUAL_EXIT_CODES, java_date, say};
use crate::api::Cluster;
use crate::client::split_paths;
use crate::engine::{Groups, Reducer, Sink};
use crate::io::{self, Input, InputFormat, InputSpec, OutputFormat, WritableType};
use crate::keys::{Keys, MAX_SAMPLE_SIZE};
use crate::programs::Functions;
use crate::settings::{self, MAX_TASKS, REDUCERS};

pub const COMMAND: Command = Command {
    name: "sort",
    synopsis: "[-r REDUCERS] [-inFormat CLASS] [-outFormat CLASS] [-outKey CLASS] [-outValue CLASS] \
               [-totalOrder FRACTION SAMPLES SPLITS] IN OUT",
    purpose: "Sorts records by key. By default they are BytesWritables in SequenceFiles.",
    exit_codes: USUAL_EXIT_CODES,
    run,
};

const REDUCERS_PER_HOST: &str = "mapreduce.sort.reducesperhost";

pub(super) struct Options {
    reducers: Option<u32>,
    input: InputSpec,
    types: (WritableType, WritableType),
    output: String,
    output_format: OutputFormat,
    sample_size: Option<usize>,
}

fn run(cluster: &Cluster, args: Arguments) -> Result<()> {
    let mut conf = cluster.conf().clone();
    let Options { reducers, input, types: (key, value), output, output_format, sample_size } =
        Options::parse(&conf, args)?;
    let survey = async { Fleet::new(&conf)?.survey().await };
    let nodes = cluster.hdfs().runtime.block_on(survey)?.nodes.len() as u32;
    // Hadoop takes nine tenths of two slots on each node.
    let by_nodes = match settings::number(&conf, REDUCERS_PER_HOST, 0..=MAX_TASKS)? {
        Some(per_host) => nodes.saturating_mul(per_host),
        None => nodes * 18 / 10,
    };
    let reducers = reducers.unwrap_or(by_nodes.max(1));
    conf.set(REDUCERS, reducers);

    let route = format!("from {} into {output}", input.patterns().join(","));
    let mut request = Example::Sort { key, value }.request(conf, input, output, output_format)?;
    if let Some(size) = sample_size {
        say("Sampling input to effect total-order sort...");
        request.keys = in_total_order(cluster, &request.inputs[0], request.keys, size, reducers)?;
    }
    say(format!("Running on {nodes} nodes to sort {route} with {reducers} reduces."));
    say(format!("Job started: {}", java_date()));
    let started = Instant::now();
    let ran = cluster.submit("sorter", request);
    say(format!(
        "Job ended: {}\nThe job took {} seconds.",
        java_date(),
        started.elapsed().as_secs()
    ));
    ran.map(drop)
}

pub fn in_total_order(
    cluster: &Cluster,
    input: &InputSpec,
    keys: Keys,
    sample_size: usize,
    reducers: u32,
) -> Result<Keys> {
    if reducers <= 1 {
        return Ok(keys);
    }
    let hdfs = cluster.hdfs();
    let sample = hdfs.runtime.block_on(io::sample(hdfs.storage, input, sample_size))?;
    keys.with_ranges_from(sample.iter().map(|record| &record.key[..]), reducers)
}

impl Options {
    pub(super) fn parse(conf: &Configuration, mut args: Arguments) -> Result<Self> {
        let (mut reducers, mut sample_size, mut paths) = (None, None, Vec::new());
        let (mut input_format, mut is_text_output) = (InputFormat::SequenceFile, false);
        let (mut key, mut value) = (WritableType::Bytes, WritableType::Bytes);
        while let Some(arg) = args.next() {
            match &*arg {
                "-r" => reducers = Some(args.take(&arg)?),
                "-inFormat" => input_format = input_class(conf, &args.take::<String>(&arg)?)?,
                "-outFormat" => is_text_output = is_text_class(&args.take::<String>(&arg)?)?,
                "-outKey" => key = WritableType::for_known_class(&args.take::<String>(&arg)?)?,
                "-outValue" => value = WritableType::for_known_class(&args.take::<String>(&arg)?)?,
                "-totalOrder" => {
                    args.take::<f64>("FRACTION")?;
                    sample_size = Some(args.take::<usize>("SAMPLES")?.clamp(1, MAX_SAMPLE_SIZE));
                    args.take::<i32>("SPLITS")?;
                }
                _ => paths.push(as_path(arg)?),
            }
        }
        let [inputs, output]: [String; 2] =
            paths.try_into().map_err(|_| usage("sort needs an input and an output"))?;
        let output_format = match is_text_output {
            true => OutputFormat::typed_text(conf, key, value)?,
            false => OutputFormat::sequence_file(conf, key, value)?,
        };
        let input = InputSpec::paths(input_format, split_paths(&inputs).collect());
        Ok(Self { reducers, input, types: (key, value), output, output_format, sample_size })
    }
}

fn input_class(conf: &Configuration, class: &str) -> Result<InputFormat> {
    Ok(match class.strip_prefix("org.apache.hadoop.mapreduce.lib.input.") {
        Some("SequenceFileInputFormat") => InputFormat::SequenceFile,
        Some("TextInputFormat") => InputFormat::text(conf)?,
        Some("KeyValueTextInputFormat") => InputFormat::key_value(conf)?,
        _ => return Err(usage(format!("the input format {class} is unsupported"))),
    })
}

fn is_text_class(class: &str) -> Result<bool> {
    match class.strip_prefix("org.apache.hadoop.mapreduce.lib.output.") {
        Some("TextOutputFormat") => Ok(true),
        Some("SequenceFileOutputFormat") => Ok(false),
        _ => Err(usage(format!("the output format {class} is unsupported"))),
    }
}

pub struct Sort {
    pub types: (WritableType, WritableType),
}

impl Functions for Sort {
    fn map(&self, input: &mut Input<'_>, output: &mut dyn Sink) -> Result<()> {
        while let Some(record) = input.next()? {
            ensure!(
                record.types == self.types,
                "the records are {:?}, but -outKey and -outValue say {:?}",
                record.types,
                self.types
            );
            output.emit(record.key, record.value)?;
        }
        Ok(())
    }
}

impl Reducer for Sort {
    fn reduce(&self, input: &mut Groups<'_>, output: &mut dyn Sink) -> Result<()> {
        input.for_each(|key, value| output.emit(key, value))
    }
}
