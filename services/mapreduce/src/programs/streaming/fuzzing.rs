//! The entries by which `e2e/fuzz` reaches the parsers of streaming's commands and their output.

use anyhow::Result;
use howdah_config::Configuration;

use super::protocol::Decoder;
use super::reporter::parse_counter;
use super::{Aggregate, CommandLine, FieldSelection};
use crate::engine::{Groups, Merger, Run, RunWriter};
use crate::keys::Keys;
use crate::progress::Progress;

pub fn command_line(text: &str) {
    _ = (text.parse::<CommandLine>(), parse_counter(text));
}

pub fn field_selection(spec: &str, line: &[u8]) -> Result<()> {
    let setting = "mapreduce.fieldsel.map.output.key.value.fields.spec";
    let selection = FieldSelection::from_conf(&Configuration::from_iter([(setting, spec)]), "map")?;
    selection.reduce(line, &[], &mut RunWriter::new(std::io::sink())?)
}

/// Reads what a mapper wrote, and hands it to the `aggregate` reducer.
pub fn mapper_output(protocol: &str, stdout: &[u8]) -> Result<()> {
    let conf = Configuration::from_iter([("stream.map.output", protocol)]);
    let (mut run, progress, keys) = (Vec::new(), Progress::default(), Keys::default());
    let mut writer = RunWriter::new(&mut run)?;
    Decoder::from_conf(&conf, "map")?.read(stdout, &mut writer, &progress)?;
    writer.finish()?;
    let runs = vec![Run::Memory(run.into())];
    let mut records = Merger::new(2, "unused".as_ref(), &progress).open(runs)?;
    let mut groups = Groups::new(&mut records, &keys, &progress)?;
    Aggregate::Report.reduce(&mut groups, &mut RunWriter::new(std::io::sink())?)
}
