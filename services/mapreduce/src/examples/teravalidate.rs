//! Checks the output of `terasort`. Each map checks the order within one file, and the reducer
//! between files. The report has the sum of the rows' CRC-32s, and a line for each error.

use anyhow::{Context, Result};

use super::arguments::Arguments;
use super::teragen::rows_in;
use super::{Command, Example};
use crate::api::Cluster;
use crate::client::log;
use crate::engine::{Groups, Reducer, Sink};
use crate::io::{Input, OutputFormat, WritableType};
use crate::programs::Functions;
use crate::progress::Progress;
use crate::settings::REDUCERS;

pub const COMMAND: Command = Command {
    name: "teravalidate",
    synopsis: "IN REPORT",
    purpose: "Checks the output of terasort. The report has a checksum, and any errors.",
    exit_codes: [1, 1, 255],
    run,
};

const CHECKSUM: &[u8] = b"checksum";
const ERROR: &[u8] = b"error";
const ERROR_COUNTER: (&str, &str) = ("TeraValidate", "Errors");

fn run(cluster: &Cluster, mut args: Arguments) -> Result<()> {
    let (input, report) = (rows_in(&args.path("IN")?), args.path("REPORT")?);
    args.finish()?;
    let mut conf = cluster.conf().clone();
    conf.set(REDUCERS, 1);
    conf.set("mapreduce.input.fileinputformat.split.minsize", i64::MAX);
    let format = OutputFormat::text(&conf)?;
    let request = Example::TeraValidate.request(conf, input, report.clone(), format)?;
    let errors = cluster.submit("TeraValidate", request)?.get(ERROR_COUNTER.0, ERROR_COUNTER.1);
    if errors > 0 {
        log("ERROR terasort.TeraValidate", format!("not sorted: {report} lists {errors} errors"));
    }
    Ok(())
}

pub struct TeraValidate<'a> {
    pub progress: &'a Progress,
}

impl Functions for TeraValidate<'_> {
    fn map(&self, input: &mut Input<'_>, output: &mut dyn Sink) -> Result<()> {
        let (mut file, mut last_key) = (None, Vec::new());
        let (mut row, mut checksum) = (Vec::new(), 0u128);
        while let Some(record) = input.next()? {
            match &file {
                None => {
                    let name = record.path.rsplit('/').next().unwrap_or_default();
                    output.emit(format!("{name}:begin").as_bytes(), record.key)?;
                    file = Some(name.to_owned());
                }
                Some(name) if *record.key < *last_key => {
                    let (before, after) = (hex(&last_key)?, hex(record.key)?);
                    let error = format!("misorder in {name} between {before} and {after}");
                    output.emit(ERROR, error.as_bytes())?;
                }
                Some(_) => {}
            }
            record.key.clone_into(&mut last_key);
            record.key.clone_into(&mut row);
            row.extend_from_slice(record.value);
            checksum += u128::from(crc_fast::crc32_iso_hdlc(&row));
        }
        let Some(name) = file else { return Ok(()) };
        output.emit(format!("{name}:end").as_bytes(), &last_key)?;
        output.emit(CHECKSUM, &checksum.to_be_bytes())
    }
}

impl Reducer for TeraValidate<'_> {
    fn reduce(&self, input: &mut Groups<'_>, output: &mut dyn Sink) -> Result<()> {
        let (mut last_edge, mut errors) = (None::<(String, Vec<u8>)>, 0);
        while input.next_key()? {
            if input.key() == CHECKSUM {
                let mut sum = 0;
                while let Some((_, part)) = input.next_record()? {
                    sum += u128::from_be_bytes(part.try_into()?);
                }
                output.emit(CHECKSUM, format!("{sum:x}").as_bytes())?;
            } else if input.key() == ERROR {
                while let Some((_, error)) = input.next_record()? {
                    errors += 1;
                    output.emit(ERROR, error)?;
                }
            } else {
                let (edge, key) = input.next_record()?.context("a key has no value")?;
                let edge = String::from_utf8_lossy(edge).into_owned();
                if let Some((last, last_key)) = last_edge.filter(|(_, last_key)| *key < **last_key)
                {
                    let (before, after) = (hex(&last_key)?, hex(key)?);
                    let error = format!(
                        "bad key partitioning:\n  file {last} key {before}\n  file {edge} key {after}"
                    );
                    errors += 1;
                    output.emit(ERROR, error.as_bytes())?;
                }
                last_edge = Some((edge, key.to_vec()));
            }
        }
        self.progress.counters.lock().add_user(ERROR_COUNTER.0, ERROR_COUNTER.1, errors)
    }
}

fn hex(key: &[u8]) -> Result<String> {
    let mut text = Vec::new();
    WritableType::Bytes.print(key, &mut text)?;
    Ok(String::from_utf8(text)?)
}
