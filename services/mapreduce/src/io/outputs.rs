//! The files that an attempt writes: its part, and others by name.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;

use super::input::RECORDS_PER_COUNT;
use super::output_file::OutputFile;
use super::{OutputFolder, OutputFormat, WritableType};
use crate::counters::Counter;
use crate::engine::Sink;
use crate::ids::TaskId;
use crate::progress::Progress;

/// Each open file takes buffers, and a connection to a DataNode.
pub(super) const MAX_OPEN_FILES: usize = 256;
const MAX_FILES: usize = 10_000;

/// A task's main output.
pub struct Part<'a> {
    folder: &'a dyn OutputFolder,
    format: &'a OutputFormat,
    name: String,
    progress: &'a Progress,
    record_counter: Counter,
    uncounted: u64,
    file: Option<OutputFile>,
    by_key: ByKey,
}

#[derive(Default)]
struct ByKey {
    open: HashMap<Vec<u8>, OutputFile>,
    /// The keys in `open`, oldest first.
    order: VecDeque<Vec<u8>>,
    /// How many files each key has had.
    made: HashMap<Vec<u8>, u32>,
    total: usize,
}

impl<'a> Part<'a> {
    pub fn create(
        folder: &'a dyn OutputFolder,
        format: &'a OutputFormat,
        name: String,
        record_counter: Counter,
        progress: &'a Progress,
    ) -> Result<Self> {
        let file = (!format.is_lazy).then(|| OutputFile::create(folder, &name, &format.layout));
        let (file, by_key) = (file.transpose()?, ByKey::default());
        Ok(Self { folder, format, name, progress, record_counter, uncounted: 0, file, by_key })
    }

    /// Returns once the files are durable.
    pub fn close(mut self) -> Result<()> {
        self.count();
        let mut files = self.file.into_iter().chain(self.by_key.open.into_values());
        files.try_for_each(|file| file.close(self.progress))
    }

    fn count(&mut self) {
        self.progress.counters.lock().add(self.record_counter, std::mem::take(&mut self.uncounted));
    }

    /// If too many are open the oldest is closed, and should its key come again, it gets a new file.
    fn file_for(&mut self, kind: WritableType, key: &[u8]) -> Result<&mut OutputFile> {
        let ByKey { open, order, made, total } = &mut self.by_key;
        if !open.contains_key(key) {
            *total += 1;
            ensure!(*total <= MAX_FILES, "the task makes more than the limit of {MAX_FILES} files");
            if open.len() == MAX_OPEN_FILES
                && let Some(oldest) = order.pop_front().and_then(|key| open.remove(&key))
            {
                oldest.close(self.progress)?;
            }
            let mut text = Vec::new();
            kind.print(key, &mut text)?;
            let folder =
                String::from_utf8(text).context("a key that names a folder is not UTF-8")?;
            check_name(&folder)?;
            let base = match made.entry(key.to_vec()).and_modify(|count| *count += 1).or_default() {
                0 => format!("{folder}/{}", self.name),
                earlier => format!("{folder}/{}-{earlier}", self.name),
            };
            open.insert(key.to_vec(), OutputFile::create(self.folder, &base, &self.format.layout)?);
            order.push_back(key.to_vec());
        }
        Ok(open.get_mut(key).expect("it was just opened"))
    }
}

impl Sink for Part<'_> {
    #[inline]
    fn emit(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        self.uncounted += 1;
        if self.uncounted == RECORDS_PER_COUNT {
            self.count();
        }
        let file = match (&mut self.file, self.format.folder_key) {
            (Some(file), _) => file,
            (None, Some(kind)) => self.file_for(kind, key)?,
            (file, None) => {
                file.insert(OutputFile::create(self.folder, &self.name, &self.format.layout)?)
            }
        };
        file.write(key, value)
    }
}

/// Files beside the part file, named as by Hadoop's `MultipleOutputs`.
pub struct Outputs<'a> {
    folder: &'a dyn OutputFolder,
    task: TaskId,
    progress: &'a Progress,
    files: Mutex<BTreeMap<String, (OutputFormat, NamedOutput)>>,
}

/// `None` once it is closed.
#[derive(Clone)]
pub struct NamedOutput(Arc<Mutex<Option<OutputFile>>>);

impl<'a> Outputs<'a> {
    pub fn new(folder: &'a dyn OutputFolder, task: TaskId, progress: &'a Progress) -> Self {
        Self { folder, task, progress, files: Mutex::default() }
    }

    /// The file `NAME-m-00000` or `NAME-r-00000`, which is made the first time that it is asked for.
    pub fn named(&self, name: &str, format: &OutputFormat) -> Result<NamedOutput> {
        let mut files = self.files.lock();
        if let Some((known, output)) = files.get(name) {
            ensure!(known == format, "the output {name} is already open in another format");
            return Ok(output.clone());
        }
        check_name(name)?;
        ensure!(name != "part", "the name `part` is taken by the job's main output");
        ensure!(
            files.len() < MAX_OPEN_FILES,
            "the task has more than the limit of {MAX_OPEN_FILES} named outputs"
        );
        let base = format!("{name}-{}-{:05}", self.task.kind.letter(), self.task.index);
        let file = OutputFile::create(self.folder, &base, &format.layout)?;
        let output = NamedOutput(Arc::new(Mutex::new(Some(file))));
        files.insert(name.to_owned(), (format.clone(), output.clone()));
        Ok(output)
    }

    /// Returns once the files are durable.
    pub fn close(&self) -> Result<()> {
        let files = self.files.lock();
        let mut open = files.values().filter_map(|(_, output)| output.0.lock().take());
        open.try_for_each(|file| file.close(self.progress))
    }
}

impl Sink for NamedOutput {
    fn emit(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        self.0.lock().as_mut().context("the task's outputs are closed")?.write(key, value)
    }
}

/// Names come from the data, and must not lead out of the output folder.
fn check_name(name: &str) -> Result<()> {
    let is_valid = |part: &str| !matches!(part, "" | "." | "..") && !part.contains([':', '\0']);
    ensure!(
        name.split('/').all(is_valid),
        "{name:?} cannot name an output: it must be a relative path without `.`, `..` or `:`"
    );
    Ok(())
}
