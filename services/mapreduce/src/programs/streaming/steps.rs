//! What a streaming job runs, and the types of what passes between its steps.

use howdah_config::{Configuration, Error, Result};
use serde::{Deserialize, Serialize};

use super::debug::DebugScripts;
use super::launcher::Conventions;
use super::protocol::{Decoder, Encoder};
use super::{Aggregate, CommandLine, FieldSelection, Matches};
use crate::io::{InputFormat, TEXTS, Types, WritableType};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Mapper {
    Command(CommandLine),
    Identity,
    Inverse,
    TokenCount,
    Regex(Matches),
    Fields(FieldSelection),
}

impl Mapper {
    /// Whether the types of its output are those of its input.
    pub fn passes_types_on(&self) -> bool {
        matches!(self, Self::Identity | Self::Inverse)
    }
}

/// It may also serve as a combiner.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Reducer {
    Command(CommandLine),
    LongSum,
    Aggregate(Aggregate),
    Fields(FieldSelection),
}

/// The mapper of one input.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MapStep {
    pub mapper: Mapper,
    /// The input's. They matter only if the mapper passes them on.
    pub types: Types,
    /// Hadoop drops the keys of `TextInputFormat`, but not those of formats just like it.
    pub(super) is_plain_text: bool,
    pub(super) ignores_key: bool,
}

impl MapStep {
    pub fn new(mapper: Mapper, format: &InputFormat, conf: &Configuration) -> Result<Self> {
        let is_plain_text = matches!(format, InputFormat::Text(_));
        let has_no_key = *format == InputFormat::Avro;
        let ignores_key =
            conf.bool_or("stream.map.input.ignoreKey", is_plain_text || has_no_key)?;
        Ok(Self { mapper, types: format.types().unwrap_or(TEXTS), is_plain_text, ignores_key })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Steps {
    /// One for each of the job's inputs.
    pub mappers: Vec<MapStep>,
    pub combiner: Option<Reducer>,
    /// Without one, records pass through unchanged.
    pub reducer: Option<Reducer>,
}

/// A streaming job's programs, and how to talk to them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Commands {
    pub(super) steps: Steps,
    pub(super) conventions: Conventions,
    pub(super) debug_scripts: DebugScripts,
    pub(super) map_input: Encoder,
    pub(super) map_output: Decoder,
    pub(super) reduce_input: Encoder,
    pub(super) reduce_output: Decoder,
}

impl Commands {
    /// `variables` are those of `-cmdenv`. Steps that do not fit together are refused here, where
    /// Hadoop would fail every task.
    pub fn new(
        steps: Steps,
        variables: Vec<(String, String)>,
        conf: &Configuration,
    ) -> Result<Self> {
        let commands = Self {
            steps,
            conventions: Conventions::read(conf, variables)?,
            debug_scripts: DebugScripts::read(conf)?,
            map_input: Encoder::from_conf(conf, "map")?,
            map_output: Decoder::from_conf(conf, "map")?,
            reduce_input: Encoder::from_conf(conf, "reduce")?,
            reduce_output: Decoder::from_conf(conf, "reduce")?,
        };
        commands.check_types()?;
        Ok(commands)
    }

    /// Those of the mappers' output.
    pub fn shuffled_types(&self) -> Types {
        self.steps.mappers.first().map_or(TEXTS, |step| self.mapped_types(step))
    }

    pub fn output_types(&self) -> Types {
        self.steps.reducer.as_ref().map_or(self.shuffled_types(), |last| self.reduced_types(last))
    }

    fn mapped_types(&self, step: &MapStep) -> Types {
        match &step.mapper {
            Mapper::Command(_) => self.map_output.types(),
            Mapper::Identity => step.types,
            Mapper::Inverse => (step.types.1, step.types.0),
            Mapper::TokenCount | Mapper::Regex(_) => (WritableType::Text, WritableType::Long),
            Mapper::Fields(_) => TEXTS,
        }
    }

    fn reduced_types(&self, reducer: &Reducer) -> Types {
        match reducer {
            Reducer::Command(_) => self.reduce_output.types(),
            Reducer::LongSum | Reducer::Aggregate(_) => self.shuffled_types(),
            Reducer::Fields(selection) => selection.reduced_types(),
        }
    }

    fn check_types(&self) -> Result<()> {
        let (Steps { mappers, combiner, reducer }, shuffled) = (&self.steps, self.shuffled_types());
        let refuse = |option: &str, reason: String| {
            let reason = format!("{reason}, but the map output is {shuffled:?}");
            Err(Error::Option { option: option.to_owned(), reason })
        };
        let mut mapped = mappers.iter().map(|step| self.mapped_types(step));
        if let Some(other) = mapped.find(|&types| types != shuffled) {
            return refuse(
                "-mapinput",
                format!("all mappers must give the same types: one gives {other:?}"),
            );
        }
        for (option, step) in [("-combiner", combiner), ("-reducer", reducer)] {
            match step {
                Some(Reducer::LongSum) if shuffled.1 != WritableType::Long => {
                    return refuse(option, "it needs values of the type Long".to_owned());
                }
                Some(Reducer::Aggregate(_) | Reducer::Fields(_)) if shuffled != TEXTS => {
                    return refuse(option, "it needs text".to_owned());
                }
                _ => {}
            }
        }
        match combiner.as_ref().map(|combiner| self.reduced_types(combiner)) {
            Some(combined) if combined != shuffled => {
                refuse("-combiner", format!("it gives {combined:?}"))
            }
            _ => Ok(()),
        }
    }
}
