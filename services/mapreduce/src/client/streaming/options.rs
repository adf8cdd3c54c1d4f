//! The command line, read as Hadoop reads it, except that generic options may come anywhere.

use std::iter::Peekable;

use howdah_config::{Configuration, Definition};

use super::classes::USE_HOWDAH_JAR;
use crate::client::{Refusal, apply_generic_options, is_help};
use crate::settings::{JOB_NAME, REDUCERS};

#[derive(Default)]
pub struct Options {
    pub inputs: Vec<String>,
    pub map_inputs: Vec<MapInput>,
    pub output: Option<String>,
    pub mapper: Option<String>,
    pub combiner: Option<String>,
    pub reducer: Option<String>,
    pub input_format: Option<String>,
    pub input_reader: Option<String>,
    pub output_format: Option<String>,
    pub partitioner: Option<String>,
    pub files: Vec<String>,
    pub archives: Vec<String>,
    pub cached_files: Vec<String>,
    pub cached_archives: Vec<String>,
    pub variables: Vec<(String, String)>,
    pub is_lazy: bool,
    pub is_background: bool,
    pub is_verbose: bool,
    pub wants_help: bool,
    /// What is for Hadoop's generic parser.
    generic: Vec<String>,
    /// Properties that options set. They win over `-D`.
    properties: Configuration,
}

pub struct MapInput {
    pub paths: Vec<String>,
    pub format: String,
    pub mapper: String,
}

/// One option, and the arguments after it.
struct Flag<'a> {
    name: &'a str,
    rest: &'a mut Peekable<std::vec::IntoIter<String>>,
}

impl Options {
    /// Leaves the job's properties in `conf`.
    pub fn parse(conf: &mut Configuration, args: Vec<String>) -> Result<Self, Refusal> {
        let (mut options, mut rest) = (Self::default(), args.into_iter().peekable());
        while let Some(arg) = rest.next() {
            // Hadoop's parser takes one dash or two.
            let name = arg.strip_prefix('-').filter(|rest| rest.starts_with('-')).unwrap_or(&arg);
            options.take(Flag { name, rest: &mut rest })?;
        }
        apply_generic_options(conf, &mut options.generic)?;
        conf.merge(&options.properties);
        if options.reducer.take_if(|reducer| reducer == "NONE").is_some() {
            conf.set(REDUCERS, 0);
        }
        if conf.trimmed(JOB_NAME).is_none() {
            conf.set(JOB_NAME, "streamjob");
        }
        options.cached_files.extend(conf.list("mapreduce.job.cache.files"));
        options.cached_archives.extend(conf.list("mapreduce.job.cache.archives"));
        options.check()?;
        Ok(options)
    }

    fn take(&mut self, mut flag: Flag<'_>) -> Result<(), Refusal> {
        match flag.name {
            "-input" => {
                self.inputs.extend(flag.values()?.iter().flat_map(|list| split_paths(list)))
            }
            "-mapinput" => self.map_inputs.push(MapInput {
                paths: split_paths(&flag.value()?).collect(),
                format: flag.value()?,
                mapper: flag.value()?,
            }),
            "-output" => flag.once(&mut self.output)?,
            "-mapper" => flag.once(&mut self.mapper)?,
            "-combiner" => flag.once(&mut self.combiner)?,
            "-reducer" => flag.once(&mut self.reducer)?,
            "-inputformat" => flag.once(&mut self.input_format)?,
            "-inputreader" => flag.once(&mut self.input_reader)?,
            "-outputformat" => flag.once(&mut self.output_format)?,
            "-partitioner" => flag.once(&mut self.partitioner)?,
            "-numReduceTasks" => self.set_once(flag, &[REDUCERS])?,
            "-mapdebug" => self.set_once(flag, &["mapreduce.map.debug.script"])?,
            "-reducedebug" => self.set_once(flag, &["mapreduce.reduce.debug.script"])?,
            "-io" => self.set_once(
                flag,
                &[
                    "stream.map.input",
                    "stream.map.output",
                    "stream.reduce.input",
                    "stream.reduce.output",
                ],
            )?,
            "-file" => self.files.extend(flag.values()?),
            "-files" => self.files.extend(items(&[flag.value()?])),
            "-archives" => self.archives.extend(items(&[flag.value()?])),
            "-cacheFile" => self.cached_files.extend(items(&flag.values()?)),
            "-cacheArchive" => self.cached_archives.extend(items(&flag.values()?)),
            "-cmdenv" => {
                let pair = flag.value()?.parse::<Definition>().map_err(|why| flag.refuse(&why))?;
                self.variables.push((pair.key, pair.value));
            }
            "-lazyOutput" => self.is_lazy = true,
            "-background" => self.is_background = true,
            "-verbose" | "-debug" => self.is_verbose = true,
            "-D" | "-jobconf" => self.generic.extend(["-D".into(), flag.value()?]),
            "-conf" | "-additionalconfspec" => self.generic.extend(["-conf".into(), flag.value()?]),
            "-fs" | "-dfs" => self.generic.extend(["-fs".into(), flag.value()?]),
            "-libjars" => {
                return Err(flag.refuse(&format!("jars are unsupported here; {USE_HOWDAH_JAR}")));
            }
            "-jt" | "-tokenCacheFile" => return Err(flag.refuse("this option is unsupported")),
            name if name.starts_with("-D") => self.generic.push(name.to_owned()),
            name if is_help(name) => self.wants_help = true,
            _ => return Err(flag.refuse("unknown option")),
        }
        Ok(())
    }

    fn set_once(&mut self, mut flag: Flag<'_>, keys: &[&str]) -> Result<(), Refusal> {
        let mut value = self.properties.get(keys[0]);
        flag.once(&mut value)?;
        keys.iter().for_each(|&key| self.properties.set(key, value.as_deref().unwrap_or_default()));
        Ok(())
    }

    fn check(&self) -> Result<(), Refusal> {
        let is_for_input =
            [&self.mapper, &self.input_format, &self.input_reader].map(Option::is_some);
        let needs_input = self.map_inputs.is_empty() || is_for_input.contains(&true);
        let complaint = match self {
            _ if self.wants_help => return Ok(()),
            _ if needs_input && self.inputs.is_empty() => "-input is required",
            Self { output: None, .. } => "-output is required",
            Self { input_format: Some(_), input_reader: Some(_), .. } => {
                "-inputformat and -inputreader exclude each other"
            }
            _ => return Ok(()),
        };
        Err(Refusal::Usage(complaint.to_owned()))
    }
}

impl Flag<'_> {
    fn value(&mut self) -> Result<String, Refusal> {
        self.rest.next().ok_or_else(|| self.refuse("a value is missing"))
    }

    /// Every argument up to the next option.
    fn values(&mut self) -> Result<Vec<String>, Refusal> {
        let mut values = vec![self.value()?];
        values.extend(std::iter::from_fn(|| self.rest.next_if(|arg| !arg.starts_with('-'))));
        Ok(values)
    }

    fn once(&mut self, slot: &mut Option<String>) -> Result<(), Refusal> {
        match slot.replace(self.value()?) {
            Some(_) => Err(self.refuse("it may be given only once")),
            None => Ok(()),
        }
    }

    fn refuse(&self, reason: &str) -> Refusal {
        Refusal::Usage(format!("{}: {reason}", self.name))
    }
}

fn items(lists: &[String]) -> impl Iterator<Item = String> {
    lists.iter().flat_map(|list| list.split(',')).map(String::from)
}

/// Splits at commas, but for those inside a glob's braces.
pub fn split_paths(list: &str) -> impl Iterator<Item = String> {
    let mut depth = 0;
    let is_separator = move |c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        c == ',' && depth == 0
    };
    list.split(is_separator).map(String::from)
}
