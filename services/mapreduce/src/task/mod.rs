//! A worker: the process in a task container. It runs the attempts that the master assigns, one at a
//! time on a thread of their own, and tells the master how they go.

mod fetch;
mod map;
mod output;
mod reduce;
mod serve;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use howdah_object_store::{is_secret, is_url};
use howdah_yarn_client::wire::ApplicationId;
use howdah_yarn_client::wire::shuffle::MapId;
use howdah_yarn_client::{Container, ShuffleClient};
use tokio::runtime::Handle;

use self::fetch::MasterLink;
pub use self::serve::serve;
use crate::counters::Counter;
use crate::ids::{AttemptId, Kind};
use crate::io::{Outputs, StoredFile};
use crate::job::{Job, Piece, Source, Split};
use crate::programs::{Hdfs, Surroundings};
use crate::progress::Progress;
use crate::protocol::{Assignment, Input};
use crate::staging::Staging;
use crate::status::OutputFile;
use crate::storage::Storage;

/// What lasts from one attempt to the next, connections above all.
struct Worker {
    container: Container,
    job: Job,
    storage: Storage,
    staging: Staging,
    shuffle: ShuffleClient,
    runtime: Handle,
}

/// An attempt while it runs.
struct Attempt<'a> {
    id: AttemptId,
    worker: &'a Worker,
    progress: &'a Progress,
    /// For spills. It is deleted when the attempt ends.
    folder: &'a Path,
}

impl Worker {
    /// Returns the files that the attempt has left for the output folder.
    fn run(
        &self,
        assignment: &Assignment,
        master: MasterLink,
        progress: &Progress,
    ) -> Result<Vec<OutputFile>> {
        let cpu_before = cpu_millis();
        let folder = tempfile::TempDir::with_prefix_in("attempt-", std::env::current_dir()?)?;
        let attempt =
            Attempt { id: assignment.attempt, worker: self, progress, folder: folder.path() };
        let outputs = Outputs::new(&attempt, attempt.id.task, progress);
        let functions = self.job.program.load(Surroundings {
            progress,
            is_map_only: self.job.settings.reducers == 0,
            folder: attempt.folder,
            files: &self.job.files,
            properties: self.properties(assignment),
            hdfs: Some(Hdfs::new(&self.storage, &self.runtime)),
            outputs: Some(&outputs),
        })?;
        match &assignment.input {
            Input::Split(split) => map::run(&attempt, &*functions, split)?,
            Input::MapOutputs(maps) => reduce::run(&attempt, &*functions, *maps, master)?,
        }
        outputs.close()?;

        let (files, bytes) = self.runtime.block_on(self.staging.attempt_files(attempt.id))?;
        let mut counters = progress.counters.lock();
        if first_piece(assignment).is_none_or(|piece| !is_url(&piece.path)) {
            let bytes_read = counters.get(Counter::BytesRead);
            counters.add(Counter::HdfsBytesRead, bytes_read);
        }
        counters.add(Counter::HdfsBytesWritten, bytes);
        if let Some((before, after)) = cpu_before.zip(cpu_millis()) {
            counters.add(Counter::CpuMillis, after.saturating_sub(before));
        }
        Ok(files)
    }

    /// The job's properties but for its secrets, and those that Hadoop adds for an attempt.
    fn properties(&self, assignment: &Assignment) -> BTreeMap<String, String> {
        let (attempt, id) = (assignment.attempt, self.application());
        let in_full = |path: &str| match is_url(path) {
            true => path.to_owned(),
            false => self.storage.fs().root().join(path).to_string(),
        };
        let mut properties = self.job.properties.clone();
        properties.retain(|key, _| !is_secret(key));
        let mut set = |key: &str, value| properties.insert(key.to_owned(), value);
        set("mapreduce.job.id", id.job_id());
        set("mapreduce.task.id", attempt.task.name(id));
        set("mapreduce.task.attempt.id", attempt.name(id));
        set("mapreduce.task.partition", attempt.task.index.to_string());
        set("mapreduce.task.ismap", (attempt.task.kind == Kind::Map).to_string());
        set("mapreduce.task.output.dir", in_full(self.staging.attempt_folder(attempt).as_str()));
        if let Some(piece) = first_piece(assignment) {
            set("mapreduce.map.input.file", in_full(&piece.path));
            set("mapreduce.map.input.start", piece.range.start.to_string());
            set("mapreduce.map.input.length", (piece.range.end - piece.range.start).to_string());
        }
        properties
    }

    fn application(&self) -> ApplicationId {
        self.container.id.application()
    }

    fn map_id(&self, attempt: AttemptId) -> Result<MapId> {
        Ok(attempt.name(self.application()).parse()?)
    }
}

impl Attempt<'_> {
    fn count(&self, counter: Counter, amount: u64) {
        self.progress.counters.lock().add(counter, amount);
    }

    /// A file that appears as `name`, which may have folders, in the output folder if this attempt
    /// wins. The caller closes it.
    fn create_file(&self, name: &str) -> Result<Box<dyn StoredFile>> {
        let creating = self.worker.staging.create_attempt_file(self.id, name);
        self.worker.runtime.block_on(creating).with_context(|| format!("cannot create {name}"))
    }
}

fn first_piece(assignment: &Assignment) -> Option<&Piece> {
    match &assignment.input {
        Input::Split(Split { source: Source::Files(pieces), .. }) => pieces.first(),
        _ => None,
    }
}

/// The processor time of this process and of the children that it has waited for.
fn cpu_millis() -> Option<u64> {
    let stat = std::fs::read_to_string("/proc/self/stat").ok()?;
    // Fields 14 to 17. The second is the name in brackets, which may hold anything.
    let fields = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(4);
    let ticks: u64 = fields.map(|field| field.parse::<u64>().ok()).sum::<Option<_>>()?;
    (ticks * 1000).checked_div(rustix::param::clock_ticks_per_second())
}
