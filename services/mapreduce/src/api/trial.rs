//! Running a plan in this process, with the sort and merge that a cluster uses.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use howdah_config::Configuration;
use parking_lot::Mutex;

use super::data::{Data, Encode, Form};
use super::output::{Routing, Shape, Side, Target};
use super::plan::{MapperId, mapper_id};
use super::stages::Combining;
use super::task::Sides;
use super::{Counters, Format, Mapper, Plan, Task, reducers};
use crate::engine::{Collector, Groups, Merger, Run, Sink, SortLimits};
use crate::io::{Sample, WritableType};
use crate::keys::{Keys, Sampled};
use crate::progress::Progress;
use crate::settings::REDUCERS;

const LIMITS: SortLimits = SortLimits { buffer_bytes: 16 << 20, fan_in: 128 };

/// A job for a unit test: its input is given in the test, and its output comes back as values.
#[must_use]
pub struct Trial {
    plan: Plan,
    /// Each is one map.
    inputs: Vec<(Option<MapperId>, Result<Vec<Sample>>)>,
    next_mapper: Option<MapperId>,
    conf: Configuration,
    files: Vec<(String, PathBuf)>,
}

impl Trial {
    pub fn new(plan: Plan) -> Self {
        let (inputs, files) = (Vec::new(), Vec::new());
        Self { plan, inputs, next_mapper: None, conf: Configuration::new(), files }
    }

    /// The inputs that follow go to this mapper, and not to the plan's first.
    pub fn mapper<M: Mapper>(self) -> Self {
        Self { next_mapper: Some(mapper_id::<M>()), ..self }
    }

    /// Adds a map that reads these lines, as from [`Source::text`](super::Source::text).
    pub fn lines(self, lines: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let mut end = 0;
        self.records::<i64, String>(lines.into_iter().map(|line| {
            let offset = end;
            end += line.as_ref().len() as i64 + 1;
            (offset, line.as_ref().to_owned())
        }))
    }

    /// Adds a map that reads these records, as from a SequenceFile.
    pub fn records<K: Data, V: Data>(
        mut self,
        records: impl IntoIterator<Item = (impl Encode<K>, impl Encode<V>)>,
    ) -> Self {
        let path = format!("input-{}", self.inputs.len());
        let types: (WritableType, _) = (K::WRITABLE, V::WRITABLE);
        let samples = records.into_iter().map(|record| {
            let (mut key, mut value) = (Vec::new(), Vec::new());
            record.0.encode(Form::Writable, &mut key)?;
            record.1.encode(Form::Writable, &mut value)?;
            Ok(Sample { path: path.clone(), types, key, value })
        });
        let samples = samples.collect();
        self.inputs.push((self.next_mapper, samples));
        self
    }

    pub fn reducers(self, count: u32) -> Self {
        self.property(REDUCERS, count)
    }

    pub fn property(mut self, key: &str, value: impl ToString) -> Self {
        self.conf.set(key, value);
        self
    }

    /// Makes [`Task::file`] answer `name` with `path`.
    pub fn file(mut self, name: &str, path: impl Into<PathBuf>) -> Self {
        self.files.push((name.to_owned(), path.into()));
        self
    }

    pub fn run(self) -> Result<Outcome> {
        let Self { plan, inputs, conf, files, .. } = self;
        let reducers = if plan.has_reducer() { reducers(&conf)? } else { 0 };
        let mut maps = Vec::new();
        for (mapper, records) in inputs {
            maps.push((mapper.map_or(Ok(0), |mapper| plan.mapper_index(mapper))?, records?));
        }
        let (progress, sides) = (Progress::default(), Captured::default());
        let task = Task { conf, progress: &progress, files, hdfs: None, sides: Some(&sides) };
        let shape = plan.output_shape(reducers);
        let job = Local { code: Combining { plan, task }, maps, reducers };
        let parts = if reducers == 0 { job.map_only()? } else { job.map_and_reduce()? };
        let counters = Counters(progress.counters.lock().clone());
        let named = std::mem::take(&mut *sides.0.lock());
        Ok(Outcome { shape, parts, named, counters })
    }
}

struct Local<'a> {
    code: Combining<'a>,
    /// Each with the index of its mapper.
    maps: Vec<(usize, Vec<Sample>)>,
    reducers: u32,
}

impl Local<'_> {
    fn map_only(&self) -> Result<Vec<File>> {
        let Combining { plan, task } = &self.code;
        let parts = self.maps.iter().map(|(mapper, records)| {
            let mut part = File::default();
            plan.run_mapper(*mapper, task, &mut records.iter(), part.target())?;
            Ok(part)
        });
        parts.collect()
    }

    fn map_and_reduce(&self) -> Result<Vec<File>> {
        let Combining { plan, task } = &self.code;
        let (keys, folder) = (self.keys()?, tempfile::tempdir()?);
        let (folder, progress) = (folder.path(), task.progress);
        let mut partitions = vec![Vec::new(); self.reducers as usize];
        for (mapper, records) in &self.maps {
            let combiner = plan.combiner(&self.code);
            let mut collector =
                Collector::new(self.reducers, &keys, LIMITS, combiner, folder, progress);
            let target = plan.shuffle(&mut collector, self.reducers);
            plan.run_mapper(*mapper, task, &mut records.iter(), target)?;
            let mut file = Vec::new();
            let (lengths, counters) = collector.finish(&mut file)?;
            progress.counters.lock().merge(&counters)?;
            let mut file = Bytes::from(file);
            for (runs, length) in partitions.iter_mut().zip(lengths) {
                runs.push(Run::Memory(file.split_to(length as usize)));
            }
        }
        let parts = partitions.into_iter().map(|runs| {
            let mut merge = Merger::new(LIMITS.fan_in, folder, progress).open(runs)?;
            let mut part = File::default();
            plan.run_reducer(task, &mut Groups::new(&mut merge, &keys, progress)?, part.target())?;
            Ok(part)
        });
        parts.collect()
    }

    fn keys(&self) -> Result<Keys> {
        let Combining { plan, task } = &self.code;
        // What the mappers count or write on the side while sampling is dropped.
        let (progress, sides) = (&Progress::default(), Captured::default());
        let (conf, files) = (task.conf.clone(), task.files.clone());
        let task = Task { conf, progress, files, hdfs: None, sides: Some(&sides) };
        let mut sample = Sampled::default();
        for (mapper, records) in self.maps.iter().filter(|_| plan.is_total_order()) {
            plan.run_mapper(*mapper, &task, &mut records.iter(), plan.shuffle(&mut sample, 1))?;
        }
        Ok(plan.keys(sample.into_keys(), self.reducers))
    }
}

/// What a [`Trial`] wrote.
pub struct Outcome {
    shape: Shape,
    parts: Vec<File>,
    named: BTreeMap<String, (Shape, File)>,
    pub counters: Counters,
}

impl Outcome {
    /// The records of all the part files, in order. `K` and `V` must be the types that were written.
    pub fn records<K: Data, V: Data>(&self) -> Result<Vec<(K, V)>> {
        Ok(self.parts()?.into_iter().flatten().collect())
    }

    /// The records of each part file.
    pub fn parts<K: Data, V: Data>(&self) -> Result<Vec<Vec<(K, V)>>> {
        self.parts.iter().map(|part| part.decode(self.shape)).collect()
    }

    /// The records that all tasks wrote with [`Output::emit_named`](super::Output::emit_named).
    pub fn named<K: Data, V: Data>(&self, name: &str) -> Result<Vec<(K, V)>> {
        let (shape, file) =
            self.named.get(name).with_context(|| format!("nothing went to {name}"))?;
        file.decode(*shape)
    }
}

type Bare = (Vec<u8>, Vec<u8>);

/// Records in the form of the shuffle, which loses nothing.
#[derive(Clone, Default)]
struct File(Arc<Mutex<Vec<Bare>>>);

impl File {
    fn target(&mut self) -> Target<'_> {
        Target { sink: self, form: Form::Shuffle, routing: Routing::BySink }
    }

    fn decode<K: Data, V: Data>(&self, written: Shape) -> Result<Vec<(K, V)>> {
        let wanted = Shape::of::<K, V>();
        ensure!(wanted.id == written.id, "the records are {}, not {}", written.name, wanted.name);
        self.0.lock().iter().map(|(key, value)| Ok((K::decode(key)?, V::decode(value)?))).collect()
    }
}

impl Sink for File {
    fn emit(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        self.0.lock().push((key.to_vec(), value.to_vec()));
        Ok(())
    }
}

/// Named outputs, in memory.
#[derive(Default)]
pub(super) struct Captured(Mutex<BTreeMap<String, (Shape, File)>>);

impl Sides for Captured {
    fn open(
        &self,
        name: &str,
        format: Format,
        shape: Shape,
        _: &Configuration,
    ) -> Result<Side<'_>> {
        let mut files = self.0.lock();
        let (shape, file) = files.entry(name.to_owned()).or_insert((shape, File::default()));
        Ok(Side { sink: Box::new(file.clone()), form: Form::Shuffle, format, shape: *shape })
    }
}
