//! `howdah streaming`.

mod classes;
#[cfg(fuzzing)]
pub mod fuzzing;
mod options;
#[cfg(test)]
mod tests;

use std::io::{stderr, stdout};
use std::process::ExitCode;

use howdah_config::{Configuration, Error};
use howdah_hdfs_client::{FileSystem, Path};
use howdah_object_store::is_secret;

use self::classes::Classes;
use self::options::Options;
pub use self::options::split_paths;
use super::{Refusal, Request, is_help, log, print};
use crate::io::{self, InputSpec, TEXTS};
use crate::keys::Keys;
use crate::programs::Program;
use crate::programs::streaming::{Commands, MapStep, Steps};
use crate::settings::REDUCERS;
use crate::storage::Storage;

const USAGE: &str = "\
Usage: howdah streaming -input PATH... -output FOLDER [OPTION]...

  -input PATH...        files, folders or globs in HDFS
  -output FOLDER        must not exist
  -mapper COMMAND       run without a shell; quotes group words
  -combiner COMMAND     a reducer to run over each map's output
  -reducer COMMAND      or aggregate; NONE makes a map-only job; without it, records are only sorted
  -numReduceTasks N     default 1
  -inputformat CLASS    such as KeyValueTextInputFormat; default TextInputFormat
  -inputreader SPEC     StreamXmlRecordReader,begin=TEXT,end=TEXT
  -mapinput PATH CLASS COMMAND
                        another input, with its own format and mapper
  -outputformat CLASS   such as SequenceFileOutputFormat; default TextOutputFormat
  -lazyOutput           make no empty part files
  -partitioner CLASS    such as org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner
  -io PROTOCOL          text, keyonlytext, rawbytes or typedbytes
  -files A,B#NAME       local or hdfs:// files or folders, for each task's working folder
  -archives A,B#NAME    the same, unpacked
  -cmdenv NAME=VALUE    a variable for the commands
  -mapdebug COMMAND     run when a map fails; also -reducedebug
  -background           return once the job is submitted
  -verbose              print the job's properties
  -D KEY=VALUE          a job property; also -conf FILE and -fs URI

Hadoop's older -file, -cacheFile, -cacheArchive, -jobconf, -dfs and -additionalconfspec work too.";

/// Settings through which Hadoop's client passes its options on, and what to use instead.
const INTERNAL_SETTINGS: [(&str, &str); 7] = [
    ("mapred.input.format.class", "-inputformat"),
    ("mapred.output.format.class", "-outputformat"),
    ("stream.combine.streamprocessor", "-combiner"),
    ("stream.io.identifier.resolver.class", "-io"),
    ("stream.map.streamprocessor", "-mapper"),
    ("stream.recordreader.class", "-inputreader"),
    ("stream.reduce.streamprocessor", "-reducer"),
];

/// Runs `howdah streaming ARGS...`.
pub async fn streaming(conf: Configuration, args: Vec<String>) -> ExitCode {
    if args.first().is_some_and(|arg| is_help(arg)) {
        print(stdout(), USAGE);
        return ExitCode::SUCCESS;
    }
    let Err(refusal) = run(conf, args).await else { return ExitCode::SUCCESS };
    log("ERROR streaming.StreamJob", &refusal);
    ExitCode::from(match refusal {
        Refusal::Usage(_) => {
            print(stderr(), "Try -help for more information");
            1
        }
        Refusal::JobFailed => 1,
        Refusal::MissingFile(_) => 2,
        Refusal::Setting(_) => 3,
        Refusal::OutputExists(_) => 4,
        Refusal::Other(_) => 5,
        Refusal::Interrupted => 6,
    })
}

async fn run(mut conf: Configuration, args: Vec<String>) -> Result<(), Refusal> {
    let mut options = Options::parse(&mut conf, args)?;
    if options.wants_help {
        print(stdout(), USAGE);
        return Ok(());
    }
    let mut inputs = inputs(&conf, &options)?;
    for (spec, step) in &mut inputs {
        if spec.format.types().is_none() && step.mapper.passes_types_on() {
            let first = io::sample(&Storage::new(&conf)?, spec, 1).await?;
            step.types = first.first().map_or(TEXTS, |record| record.types);
        }
    }
    for (cached, items) in [
        (&options.cached_files, &mut options.files),
        (&options.cached_archives, &mut options.archives),
    ] {
        for item in cached {
            items.push(in_hdfs(&conf, item)?);
        }
    }
    let is_verbose = options.is_verbose;
    let request = request(conf, options, inputs)?;
    if is_verbose {
        for (key, value) in request.conf.iter().filter(|(key, _)| !is_secret(key)) {
            print(stdout(), &format!("STREAM: {key}={value}"));
        }
    }
    let output = request.output.clone();
    super::run(request).await?;
    log("INFO streaming.StreamJob", format!("Output directory: {output}"));
    Ok(())
}

/// An item of the older cache options is in HDFS even if it has no scheme.
fn in_hdfs(conf: &Configuration, item: &str) -> Result<String, Refusal> {
    Ok(FileSystem::new(conf)?.qualify(&Path::new(item)?)?.to_string())
}

fn inputs(conf: &Configuration, options: &Options) -> Result<Vec<(InputSpec, MapStep)>, Refusal> {
    for (key, flag) in INTERNAL_SETTINGS {
        if let Some(value) = conf.trimmed(key) {
            return Err(
                Error::invalid(key, value, format!("this is unsupported; use {flag}")).into()
            );
        }
    }
    let classes = Classes { conf, files: &options.files };
    let input = |paths: &[String], format: io::InputFormat, mapper: Option<&str>| {
        let step = MapStep::new(classes.mapper(mapper)?, &format, conf)?;
        Ok((InputSpec::paths(format, paths.to_vec()), step))
    };
    let main = (!options.inputs.is_empty()).then(|| {
        let format = match &options.input_reader {
            Some(reader) => classes.input_reader(reader)?,
            None => classes.input_format(options.input_format.as_deref())?,
        };
        input(&options.inputs, format, options.mapper.as_deref())
    });
    let others = options.map_inputs.iter().map(|other| {
        input(&other.paths, classes.input_format(Some(&other.format))?, Some(&other.mapper))
    });
    main.into_iter().chain(others).collect()
}

fn request(
    conf: Configuration,
    options: Options,
    inputs: Vec<(InputSpec, MapStep)>,
) -> Result<Request, Refusal> {
    let classes = Classes { conf: &conf, files: &options.files };
    let (inputs, mappers) = inputs.into_iter().unzip();
    let (combiner, reducer) = if conf.parse::<u32>(REDUCERS)? == Some(0) {
        (None, None)
    } else {
        classes.combiner_and_reducer(options.combiner.as_deref(), options.reducer.as_deref())?
    };
    let commands = Commands::new(Steps { mappers, combiner, reducer }, options.variables, &conf)?;
    let (shuffled, written) = (commands.shuffled_types(), commands.output_types());
    let output_format = classes.output_format(options.output_format.as_deref(), written)?;
    Ok(Request {
        keys: Keys::from_conf(&conf, options.partitioner.as_deref(), shuffled.0)?,
        output_format: if options.is_lazy { output_format.lazy() } else { output_format },
        program: Program::Streaming(Box::new(commands)),
        output: options.output.unwrap_or_default(),
        files: options.files,
        archives: options.archives,
        background: options.is_background,
        inputs,
        conf,
    })
}
