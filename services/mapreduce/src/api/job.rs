//! A plan with its inputs, output and properties.

use std::ops::Range;

use anyhow::{Result, ensure};
use howdah_config::Configuration;

use super::data::Form;
use super::output::Shape;
use super::plan::{MapperId, mapper_id};
use super::{Mapper, Plan};
use crate::io::{InputFormat, InputSpec, OutputFormat, WritableType};
use crate::settings::REDUCERS;

/// What [`Cluster::run`](super::Cluster::run) takes.
#[must_use]
pub struct Job {
    pub(super) plan: Plan,
    /// Those without a mapper go to the plan's first.
    pub(super) inputs: Vec<(Option<MapperId>, Source)>,
    pub(super) output: String,
    pub(super) format: Format,
    pub(super) is_lazy: bool,
    pub(super) properties: Configuration,
    pub(super) files: Vec<String>,
    pub(super) archives: Vec<String>,
}

impl Job {
    /// The folder `output` must not exist. It appears, whole, when the job succeeds.
    pub fn new(plan: Plan, output: impl Into<String>) -> Self {
        Self {
            plan,
            inputs: Vec::new(),
            output: output.into(),
            format: Format::Text,
            is_lazy: false,
            properties: Configuration::new(),
            files: Vec::new(),
            archives: Vec::new(),
        }
    }

    /// Adds an input for the plan's first mapper.
    pub fn input(mut self, source: Source) -> Self {
        self.inputs.push((None, source));
        self
    }

    /// Adds an input for one of the plan's mappers.
    pub fn input_to<M: Mapper>(mut self, source: Source) -> Self {
        self.inputs.push((Some(mapper_id::<M>()), source));
        self
    }

    /// The format of the part files. The default is text.
    pub fn format(self, format: Format) -> Self {
        Self { format, ..self }
    }

    /// Leaves out the part files that would be empty.
    pub fn lazy_output(self) -> Self {
        Self { is_lazy: true, ..self }
    }

    /// Sets `mapreduce.job.reduces`. With 0, the mappers' records are the output.
    pub fn reducers(self, count: u32) -> Self {
        self.property(REDUCERS, count)
    }

    /// One of Hadoop's settings, or a property for [`Task`](super::Task). It wins over `-D`.
    pub fn property(mut self, key: &str, value: impl ToString) -> Self {
        self.properties.set(key, value);
        self
    }

    /// Sends a local file or folder, or an `hdfs://` file, to every task, where
    /// [`Task::file`](super::Task::file) finds it. `PATH#NAME` gives it another name.
    pub fn file(mut self, path: impl Into<String>) -> Self {
        self.files.push(path.into());
        self
    }

    /// Like [`Self::file`], for an archive that tasks see as a folder.
    pub fn archive(mut self, path: impl Into<String>) -> Self {
        self.archives.push(path.into());
        self
    }
}

/// An input. Each path is a file, a folder or a glob in HDFS.
#[must_use]
pub struct Source {
    kind: Kind,
    path: String,
    is_combined: bool,
}

enum Kind {
    Text,
    KeyValue,
    NLine,
    Fixed(InputFormat),
    Numbers(Vec<Range<u64>>),
}

impl Source {
    /// A record is a line. Its key is the line's offset in the file.
    pub fn text(path: impl Into<String>) -> Self {
        Self::new(Kind::Text, path)
    }

    /// A record is a line, split into key and value at its first tab.
    pub fn key_value(path: impl Into<String>) -> Self {
        Self::new(Kind::KeyValue, path)
    }

    /// Like [`Self::text`], with `mapreduce.input.lineinputformat.linespermap` lines for each map.
    pub fn n_lines(path: impl Into<String>) -> Self {
        Self::new(Kind::NLine, path)
    }

    pub fn sequence_files(path: impl Into<String>) -> Self {
        Self::new(Kind::Fixed(InputFormat::SequenceFile), path)
    }

    /// A record's value is JSON, which [`Serde`](super::Serde) reads.
    pub fn avro(path: impl Into<String>) -> Self {
        Self::new(Kind::Fixed(InputFormat::Avro), path)
    }

    /// Records of one length, each of which starts with its key.
    pub fn fixed_length(path: impl Into<String>, key_bytes: u32, record_bytes: u32) -> Self {
        Self::new(Kind::Fixed(InputFormat::FixedLength { key_bytes, record_bytes }), path)
    }

    /// No files: each range is one map, whose records have its numbers as their keys.
    pub fn numbers(ranges: impl IntoIterator<Item = Range<u64>>) -> Self {
        Self::new(Kind::Numbers(ranges.into_iter().collect()), "")
    }

    /// Lets one map read many small files.
    pub fn combined(self) -> Self {
        Self { is_combined: true, ..self }
    }

    fn new(kind: Kind, path: impl Into<String>) -> Self {
        Self { kind, path: path.into(), is_combined: false }
    }

    pub(super) fn into_spec(self, conf: &Configuration) -> Result<InputSpec> {
        let format = match self.kind {
            Kind::Text => InputFormat::text(conf)?,
            Kind::KeyValue => InputFormat::key_value(conf)?,
            Kind::NLine => InputFormat::n_line(conf)?,
            Kind::Fixed(format) => format,
            Kind::Numbers(ranges) => return Ok(InputSpec::numbers(ranges)),
        };
        let format = if self.is_combined { format.combined() } else { format };
        Ok(InputSpec::paths(format, vec![self.path]))
    }
}

/// How output files hold their records. Hadoop's settings compress them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A line for each: the key, a tab and the value. A `()` is left out, and the tab with it.
    Text,
    SequenceFile,
    /// With this schema. Of key and value, one is `()` and the other a [`Serde`](super::Serde).
    Avro(&'static str),
    /// The bytes of key and value, with nothing between them.
    Raw,
    /// No file at all.
    Null,
}

impl Format {
    pub(super) fn form(self) -> Form {
        match self {
            Self::Text | Self::Avro(_) => Form::Text,
            Self::SequenceFile | Self::Raw => Form::Writable,
            Self::Null => Form::Shuffle,
        }
    }

    pub(super) fn for_files(self, conf: &Configuration, shape: Shape) -> Result<OutputFormat> {
        let (key, value) = shape.writables;
        let printed = |kind| if kind == WritableType::Null { kind } else { WritableType::Text };
        Ok(match self {
            Self::Text => OutputFormat::typed_text(conf, printed(key), printed(value))?,
            Self::SequenceFile => OutputFormat::sequence_file(conf, key, value)?,
            Self::Avro(schema) => {
                let is_single = [key, value].contains(&WritableType::Null);
                ensure!(
                    is_single,
                    "Avro cannot hold {}: the key or the value must be ()",
                    shape.name
                );
                OutputFormat::avro_with_schema(conf, schema)?
            }
            Self::Raw => OutputFormat::raw(),
            Self::Null => OutputFormat::null(),
        })
    }
}
