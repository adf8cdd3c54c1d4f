//! The built-in jobs, with the arguments, output and exit codes of Hadoop's.
//!
//! Those that move many records are an [`Example`], and work on the engine's bytes. Those whose maps
//! make up their own work are plans of [`crate::api`].

mod arguments;
mod dfsio;
#[cfg(fuzzing)]
pub mod fuzzing;
mod grep;
pub mod java_regex;
mod nnbench;
mod pi;
mod sort;
mod tally;
mod teragen;
mod terasort;
mod teravalidate;
mod wordcount;

use anyhow::Result;
use howdah_config::Configuration;
use serde::{Deserialize, Serialize};

use self::arguments::Arguments;
use crate::api::{Cluster, Plan};
use crate::client::Request;
use crate::io::{InputSpec, OutputFormat, WritableType};
use crate::keys::Keys;
use crate::programs::{Functions, Program, Surroundings};

/// One of `howdah example`.
pub struct Command {
    pub name: &'static str,
    pub synopsis: &'static str,
    pub purpose: &'static str,
    /// Hadoop's exit codes for bad usage, a failed job, and any other error.
    pub exit_codes: [u8; 3],
    run: fn(&Cluster, Arguments) -> Result<()>,
}

impl Command {
    pub fn run(&self, cluster: &Cluster, args: Vec<String>) -> Result<()> {
        (self.run)(cluster, Arguments::new(args))
    }
}

const USUAL_EXIT_CODES: [u8; 3] = [2, 1, 255];

pub static COMMANDS: [Command; 9] = [
    wordcount::COMMAND,
    grep::COMMAND,
    sort::COMMAND,
    teragen::COMMAND,
    terasort::COMMAND,
    teravalidate::COMMAND,
    pi::COMMAND,
    dfsio::COMMAND,
    nnbench::COMMAND,
];

pub fn plans() -> Vec<Plan> {
    vec![pi::plan(), dfsio::plan(), nnbench::plan()]
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Example {
    WordCount,
    Grep {
        pattern: String,
        group: usize,
    },
    /// Passes on records, which must have these types.
    Sort {
        key: WritableType,
        value: WritableType,
    },
    TeraGen,
    TeraValidate,
}

impl Example {
    pub fn load<'a>(&'a self, surroundings: Surroundings<'a>) -> Result<Box<dyn Functions + 'a>> {
        let Surroundings { progress, is_map_only, folder, properties, .. } = surroundings;
        Ok(match *self {
            Self::WordCount => Box::new(wordcount::WordCount { is_map_only }),
            Self::Grep { ref pattern, group } => {
                let mut search = grep::Search::new(pattern, group)?;
                if properties.contains_key("textinputformat.record.delimiter") {
                    search = search.record_by_record();
                }
                Box::new(grep::Grep { search, folder, progress })
            }
            Self::Sort { key, value } => Box::new(sort::Sort { types: (key, value) }),
            Self::TeraGen => Box::new(teragen::TeraGen { progress }),
            Self::TeraValidate => Box::new(teravalidate::TeraValidate { progress }),
        })
    }

    fn request(
        self,
        conf: Configuration,
        input: InputSpec,
        output: String,
        output_format: OutputFormat,
    ) -> Result<Request> {
        let keys = match self {
            Self::WordCount => Keys::from_conf(&conf, None, WritableType::Text)?,
            Self::Sort { key, .. } => Keys::from_conf(&conf, None, key)?,
            _ => Keys::refuse_classes(&conf).map(|()| Keys::default())?,
        };
        Ok(Request {
            conf,
            program: Program::Example(self),
            inputs: vec![input],
            keys,
            output_format,
            output,
            files: Vec::new(),
            archives: Vec::new(),
            background: false,
        })
    }
}

/// The time now, as Java's `Date` prints it.
fn java_date() -> String {
    jiff::Zoned::now().strftime("%a %b %d %H:%M:%S %Z %Y").to_string()
}

fn say(line: impl AsRef<str>) {
    crate::client::print(std::io::stdout(), line.as_ref());
}
