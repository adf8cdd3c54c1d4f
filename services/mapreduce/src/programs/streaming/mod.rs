//! Hadoop Streaming: any executable as mapper, combiner or reducer, or one of Hadoop's stock classes.
//!
//! `command` starts a program in the folder that `launcher` prepares, `pipe` serves its three pipes,
//! and `protocol` and `reporter` say what goes through them. `stock`, `selection` and `aggregate`
//! do what Hadoop's own classes do.

mod aggregate;
mod command;
mod debug;
mod fields;
#[cfg(fuzzing)]
pub mod fuzzing;
mod launcher;
mod pipe;
mod protocol;
mod reporter;
mod selection;
mod steps;
mod stock;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use anyhow::{Context, Result, ensure};

pub use self::aggregate::Aggregate;
pub use self::command::CommandLine;
use self::debug::Debugger;
use self::launcher::Launcher;
use self::protocol::write_line;
pub use self::selection::FieldSelection;
pub use self::steps::{Commands, MapStep, Mapper, Reducer, Steps};
pub use self::stock::Matches;
use super::{Functions, Surroundings};
use crate::engine::{self, Combiner, Groups, Sink};
use crate::io::{Input, Record, WritableType};

impl Commands {
    pub(super) fn load<'a>(&'a self, surroundings: Surroundings<'a>) -> Result<Streaming<'a>> {
        let launcher = Arc::new(Launcher::new(&self.conventions, &surroundings)?);
        let debugger = Debugger::new(&self.debug_scripts, &launcher, surroundings.properties)?;
        let stage = |role, reducer: &'a Option<Reducer>| {
            let launcher = Arc::clone(&launcher);
            reducer.as_ref().map(|reducer| ReduceStage { commands: self, launcher, role, reducer })
        };
        let combiner = stage("combiner", &self.steps.combiner);
        let reducer = stage("reducer", &self.steps.reducer);
        Ok(Streaming { commands: self, launcher, debugger, combiner, reducer })
    }
}

pub(super) struct Streaming<'a> {
    commands: &'a Commands,
    launcher: Arc<Launcher<'a>>,
    debugger: Debugger<'a>,
    combiner: Option<ReduceStage<'a>>,
    reducer: Option<ReduceStage<'a>>,
}

impl Functions for Streaming<'_> {
    fn map(&self, input: &mut Input<'_>, output: &mut dyn Sink) -> Result<()> {
        let step = self.commands.steps.mappers.get(input.index() as usize);
        let mapped = self.map_with(step.context("the input has no mapper")?, input, output);
        mapped.map_err(|error| self.debugger.explain_map(error, &self.launcher))
    }

    fn combiner(&self) -> Option<Combiner<'_>> {
        self.combiner.as_ref().map(|combiner| Combiner::Sorted(combiner))
    }
}

impl Streaming<'_> {
    fn map_with(&self, step: &MapStep, input: &mut Input<'_>, output: &mut dyn Sink) -> Result<()> {
        let mut each = |map: &mut dyn FnMut(Record<'_>, &mut dyn Sink) -> Result<()>| {
            while let Some(record) = input.next()? {
                ensure!(
                    record.types == step.types || !step.mapper.passes_types_on(),
                    "{} holds {:?}, but the job's first file holds {:?}",
                    record.path,
                    record.types,
                    step.types
                );
                map(record, output)?;
            }
            Ok(())
        };
        match &step.mapper {
            Mapper::Identity => each(&mut |record, output| output.emit(record.key, record.value)),
            Mapper::Inverse => each(&mut |record, output| output.emit(record.value, record.key)),
            Mapper::TokenCount => each(&mut stock::count_tokens),
            Mapper::Regex(matches) => each(&mut matches.counter()?),
            Mapper::Fields(selection) => {
                each(&mut |record, output| selection.map(record, step.is_plain_text, output))
            }
            Mapper::Command(command) => {
                let feed = |stdin: &mut pipe::Stdin| self.feed_mapper(step, input, stdin);
                pipe::run(&self.launcher, command, &self.commands.map_output, output, feed)
                    .with_context(|| format!("mapper `{command}`"))
            }
        }
    }

    fn feed_mapper(
        &self,
        step: &MapStep,
        input: &mut Input<'_>,
        stdin: &mut pipe::Stdin,
    ) -> Result<()> {
        let encoder = &self.commands.map_input;
        let omits_key = step.ignores_key && encoder.is_text();
        if omits_key && step.is_plain_text {
            while let Some(lines) = input.next_lines()? {
                stdin.write(|to| write_line(WritableType::Text, lines, to))?;
            }
        }
        while let Some(Record { key, value, types, .. }) = input.next()? {
            stdin.write(|to| {
                if omits_key {
                    write_line(types.1, value, to)
                } else {
                    encoder.write(types, key, value, to)
                }
            })?;
        }
        Ok(())
    }
}

impl engine::Reducer for Streaming<'_> {
    fn reduce(&self, input: &mut Groups<'_>, output: &mut dyn Sink) -> Result<()> {
        let reduced = match &self.reducer {
            Some(reducer) => reducer.reduce(input, output),
            None => for_each_value(input, |key, value| output.emit(key, value)),
        };
        reduced.map_err(|error| self.debugger.explain_reduce(error, &self.launcher))
    }
}

/// A reducer or a combiner. Both go by the reducer's settings, as in Hadoop.
struct ReduceStage<'a> {
    commands: &'a Commands,
    launcher: Arc<Launcher<'a>>,
    role: &'static str,
    reducer: &'a Reducer,
}

impl engine::Reducer for ReduceStage<'_> {
    fn reduce(&self, input: &mut Groups<'_>, output: &mut dyn Sink) -> Result<()> {
        match self.reducer {
            Reducer::LongSum => stock::sum_longs(input, output),
            Reducer::Aggregate(aggregate) => aggregate.reduce(input, output),
            Reducer::Fields(selection) => {
                for_each_value(input, |key, value| selection.reduce(key, value, output))
            }
            Reducer::Command(command) => {
                let Commands { reduce_input, reduce_output, .. } = self.commands;
                let types = self.commands.shuffled_types();
                // Hadoop drops what a reducer prints without having been given anything.
                let output = if input.is_empty() { &mut Discard } else { output };
                let ran = pipe::run(&self.launcher, command, reduce_output, output, |stdin| {
                    for_each_value(input, |key, value| {
                        stdin.write(|to| reduce_input.write(types, key, value, to))
                    })
                });
                ran.with_context(|| format!("{} `{command}`", self.role))
            }
        }
    }
}

/// Each value goes with its group's first key, as in Hadoop's older API.
fn for_each_value(
    input: &mut Groups<'_>,
    mut take: impl FnMut(&[u8], &[u8]) -> Result<()>,
) -> Result<()> {
    while input.next_key()? {
        while let Some((key, value)) = input.next_value()? {
            take(key, value)?;
        }
    }
    Ok(())
}

struct Discard;

impl Sink for Discard {
    fn emit(&mut self, _: &[u8], _: &[u8]) -> Result<()> {
        Ok(())
    }
}
