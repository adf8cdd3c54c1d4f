//! Running jobs.

use std::io::Read;

use anyhow::{Context, Result, ensure};
use howdah_config::Configuration;
use tokio::runtime::Handle;

use super::stages::{self, EXECUTABLE, Stages};
use super::trial::Captured;
use super::{Job, Plan, Task};
use crate::client::{self, Refusal, Request, apply_generic_options};
use crate::counters;
use crate::io::{self, InputSpec};
use crate::keys::{self, Keys, name_and_location};
use crate::programs::{Hdfs, Program};
use crate::progress::Progress;
use crate::settings::{self, JOB_NAME, MAX_TASKS, REDUCERS};
use crate::storage::{Storage, location};

/// The cluster that a program runs its jobs on. Every method blocks.
pub struct Cluster {
    conf: Configuration,
    storage: Storage,
    runtime: Handle,
    /// From the command line, for every job.
    files: Vec<String>,
    archives: Vec<String>,
}

impl Cluster {
    /// Takes Hadoop's generic options from the front of `args`. `runtime` must be multi-threaded.
    pub(crate) fn new(
        mut conf: Configuration,
        args: &mut Vec<String>,
        runtime: Handle,
    ) -> Result<Self> {
        let (mut files, mut archives) = (Vec::new(), Vec::new());
        loop {
            apply_generic_options(&mut conf, args)?;
            let (list, items) = match &args[..] {
                [option, items, ..] if option == "-files" => (&mut files, items),
                [option, items, ..] if option == "-archives" => (&mut archives, items),
                _ => break,
            };
            list.extend(items.split(',').map(String::from));
            args.drain(..2);
        }
        let storage = runtime.block_on(async { Storage::new(&conf) })?;
        Ok(Self { conf, storage, runtime, files, archives })
    }

    /// Runs a job to its end, and prints its progress on stderr. SIGINT and SIGTERM kill it.
    pub fn run(&self, job: Job) -> Result<Counters> {
        let Job { plan, inputs, output, format, is_lazy, properties, files, archives } = job;
        let is_known = plan.is_like(&stages::find(&plan.name)?);
        ensure!(is_known, "`main` was given a different plan named {:?}", plan.name);
        ensure!(!inputs.is_empty(), "the job {:?} has no input", plan.name);
        let mut conf = self.conf.clone();
        conf.merge(&properties);
        settings::rename_old_keys(&mut conf);
        Keys::refuse_classes(&conf)?;
        let reducers = if plan.has_reducer() { reducers(&conf)? } else { 0 };
        conf.set(REDUCERS, reducers);

        let (mut mappers, mut specs) = (Vec::new(), Vec::new());
        for (mapper, source) in inputs {
            mappers.push(mapper.map_or(Ok(0), |mapper| plan.mapper_index(mapper))?);
            specs.push(source.into_spec(&conf)?);
        }
        let sent = [&self.files, &self.archives, &files, &archives].into_iter().flatten();
        let stages = Stages {
            plan: plan.name.clone(),
            is_users_program: stages::is_users_program(),
            mappers,
            reducers,
            form: format.form(),
            files: sent.map(|item| name_and_location(item).0.to_owned()).collect(),
        };
        let mut sample = Vec::new();
        if plan.is_total_order() && reducers > 1 {
            let sampled = self.sample(&plan, &stages, &specs, &conf, &files);
            sample = sampled.context("cannot sample the input for a total order")?;
        }
        let output_format = format.for_files(&conf, plan.output_shape(reducers))?;
        // This link still leads to the running program when a build has replaced its file.
        let executable = stages.executable().map(|_| format!("/proc/self/exe#{EXECUTABLE}"));
        let request = Request {
            conf,
            program: Program::Rust(Box::new(stages)),
            inputs: specs,
            keys: plan.keys(sample, reducers),
            output_format: if is_lazy { output_format.lazy() } else { output_format },
            output,
            files: files.into_iter().chain(executable).collect(),
            archives,
            background: false,
        };
        self.submit(&plan.name, request)
    }

    /// A setting from the site files or from `-D`.
    pub fn property(&self, key: &str) -> Option<String> {
        self.conf.get(key)
    }

    pub fn hdfs(&self) -> Hdfs<'_> {
        Hdfs::new(&self.storage, &self.runtime)
    }

    pub(crate) fn conf(&self) -> &Configuration {
        &self.conf
    }

    /// Adds the command line's files to the request, and a name unless it has one.
    pub(crate) fn submit(&self, name: &str, mut request: Request) -> Result<Counters> {
        if request.conf.trimmed(JOB_NAME).is_none() {
            request.conf.set(JOB_NAME, name);
        }
        request.files.extend_from_slice(&self.files);
        request.archives.extend_from_slice(&self.archives);
        let counters: Result<_, Refusal> = self.runtime.block_on(client::run(request));
        Ok(Counters(counters?))
    }

    /// The keys that the mappers make of some records of each input.
    fn sample(
        &self,
        plan: &Plan,
        stages: &Stages,
        inputs: &[InputSpec],
        conf: &Configuration,
        files: &[String],
    ) -> Result<Vec<Vec<u8>>> {
        let local = files.iter().chain(&self.files).map(|item| name_and_location(item));
        let local = local.filter(|(_, location)| !location.contains("://"));
        let (progress, discarded) = (Progress::default(), Captured::default());
        let task = Task {
            conf: conf.clone(),
            progress: &progress,
            files: local.map(|(name, location)| (name.to_owned(), location.into())).collect(),
            hdfs: Some(self.hdfs()),
            sides: Some(&discarded),
        };
        let mut keys = keys::Sampled::default();
        for (input, &mapper) in inputs.iter().zip(&stages.mappers) {
            let records = self.runtime.block_on(io::sample(
                &self.storage,
                input,
                keys::sample_size(conf)?,
            ))?;
            plan.run_mapper(mapper, &task, &mut records.iter(), plan.shuffle(&mut keys, 1))?;
        }
        Ok(keys.into_keys())
    }
}

pub(crate) fn reducers(conf: &Configuration) -> Result<u32> {
    Ok(settings::number(conf, REDUCERS, 0..=MAX_TASKS)?.unwrap_or(1))
}

impl Hdfs<'_> {
    /// The files that a glob matches, one after another, in memory. No match is an error.
    pub fn read(self, pattern: &str) -> Result<Vec<u8>> {
        let files = self.runtime.block_on(self.storage.glob(pattern))?;
        ensure!(!files.is_empty(), "{pattern} matches no file");
        let mut bytes = Vec::new();
        for file in files {
            self.runtime
                .block_on(self.storage.open(&location(&file.path)))?
                .read_to_end(&mut bytes)?;
        }
        Ok(bytes)
    }

    /// Deletes a file or a whole folder, for good. Returns whether there was one.
    pub fn delete(self, path: &str) -> Result<bool> {
        self.runtime.block_on(self.storage.delete(path))
    }
}

/// What a job counted. It prints as Hadoop's list of counters.
#[derive(Clone, Debug)]
pub struct Counters(pub(super) counters::Counters);

impl Counters {
    /// The total of a counter that tasks added to with [`Task::count`], or else 0.
    pub fn get(&self, group: &str, name: &str) -> i64 {
        self.0.user(group, name)
    }
}

impl std::fmt::Display for Counters {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}
