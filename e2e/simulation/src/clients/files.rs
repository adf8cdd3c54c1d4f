//! Data: a file keeps every byte that a close or an hsync acknowledged, and shows no other's.

use std::time::Duration;

use howdah_hdfs_client::{CreateOptions, ErrorKind, FileSystem, Path, Result, Writer};
use rand::RngExt;

use super::snapshots::Snapshot;
use super::{SharedModel, path, rest};
use crate::report::{fail, tally};

pub const CLOSES: &str = "files closed";
pub const SYNCS: &str = "hsyncs";
pub const TRUNCATIONS: &str = "truncations";
pub const RECOVERIES: &str = "open files recovered";
pub const READS: &str = "files read";
pub const ROOT: &str = "/files";

const BLOCK_BYTES: u64 = 4096;
const MAX_WRITE_BYTES: usize = 3000;
const FILES_PER_WRITER: usize = 4;
const PACE: Duration = Duration::from_millis(400);

pub struct File {
    pub path: Path,
    /// All that was handed to its writers. The file is a prefix of this.
    pub bytes: Vec<u8>,
    /// While the file is open: how long it must at least turn out to be.
    promised: Option<usize>,
}

/// What writers leave behind.
#[derive(Default)]
pub struct Holdings {
    pub files: Vec<File>,
    pub snapshots: Vec<Snapshot>,
}

/// Works on a few files of its own, and leaves them in the model when it stops.
pub async fn work(fs: FileSystem, model: SharedModel, writer: usize) {
    let (mut own, mut steps) = (Holdings::default(), 0);
    while rest(&model, PACE).await {
        steps += 1;
        // A lease for each step, so that an abandoned writer is a stranger to the next.
        let (fs, new_path) = (fs.with_own_lease(), path(&format!("{ROOT}/{writer}-{steps}")));
        // A refused change may still arrive by an earlier attempt, so what it concerned is given up.
        if let Err(error) = own.take_step(&fs, &model, new_path).await
            && !model.lock().metadata_disk_was_full
        {
            fail(format!("a change to a file failed: {error}"));
        }
    }
    let all = &mut model.lock().holdings;
    all.files.extend(own.files);
    all.snapshots.extend(own.snapshots);
}

impl Holdings {
    async fn take_step(&mut self, fs: &FileSystem, model: &SharedModel, new: Path) -> Result<()> {
        let place = rand::random_range(0..FILES_PER_WRITER);
        if rand::random_ratio(1, 10) {
            match self.snapshots.pop() {
                None => self.snapshots.push(Snapshot::take(fs, &self.files).await?),
                Some(snapshot) if snapshot.check(fs).await => snapshot.delete(fs).await?,
                unreadable => self.snapshots.extend(unreadable),
            }
        } else if place < self.files.len() {
            let file = self.files.swap_remove(place).take_step(fs, model).await?;
            self.files.extend(file);
        } else {
            self.files.push(File::create(fs, model, new).await?);
        }
        Ok(())
    }
}

fn random_replication(model: &SharedModel) -> u16 {
    rand::random_range(model.lock().least_replication..=3)
}

impl File {
    async fn create(fs: &FileSystem, model: &SharedModel, path: Path) -> Result<Self> {
        let (replication, block_size) = (Some(random_replication(model)), Some(BLOCK_BYTES));
        let options = CreateOptions { replication, block_size, ..CreateOptions::default() };
        let writer = fs.create(&path, &options).await?;
        let mut file = Self { path, bytes: Vec::new(), promised: None };
        file.write(writer, model).await;
        Ok(file)
    }

    /// The same file in a snapshot, if it is closed.
    pub fn copy_in(&self, folder: &Path) -> Option<Self> {
        let (path, bytes) = (folder.join(self.path.name()), self.bytes.clone());
        self.promised.is_none().then_some(Self { path, bytes, promised: None })
    }

    /// Returns the file unless it was deleted.
    async fn take_step(mut self, fs: &FileSystem, model: &SharedModel) -> Result<Option<Self>> {
        if !self.settle(fs).await {
            return Ok(Some(self));
        }
        match rand::random_range(0..10) {
            0..3 => match fs.append(&self.path).await {
                Ok(writer) => self.write(writer, model).await,
                Err(error) => {
                    tracing::debug!(path = %self.path, %error, "cannot append");
                    self.promised = Some(self.bytes.len());
                }
            },
            3..5 => drop(self.check(fs).await),
            5 => self.truncate(fs).await,
            6..9 => drop(fs.set_replication(&self.path, random_replication(model)).await?),
            _ if fs.delete(&self.path, false).await? => return Ok(None),
            _ => fail(format!("wrong answer: {} was not there to delete", self.path)),
        }
        Ok(Some(self))
    }

    /// Writes may fail, since a pipeline can lose all its nodes.
    async fn write(&mut self, writer: Writer, model: &SharedModel) {
        self.promised = Some(self.bytes.len());
        let outcome = self.try_write(writer, model).await;
        let (length, promised) = (self.bytes.len(), self.promised);
        tracing::debug!(path = %self.path, length, promised, ?outcome, "wrote");
    }

    async fn try_write(&mut self, mut writer: Writer, model: &SharedModel) -> Result<()> {
        for _ in 0..rand::random_range(1..=4) {
            let mut data = vec![0; rand::random_range(1..MAX_WRITE_BYTES)];
            rand::rng().fill(&mut data[..]);
            self.bytes.extend(&data);
            writer.write(&data).await?;
            match rand::random_range(0..3) {
                0 => continue,
                1 => writer.hflush().await?,
                _ => {
                    writer.hsync().await?;
                    self.promised = Some(self.bytes.len());
                    tally(SYNCS);
                }
            }
            if !rest(model, PACE).await {
                return Ok(());
            }
        }
        if rand::random_ratio(4, 5) {
            writer.close().await?;
            self.promised = None;
            tally(CLOSES);
        }
        Ok(())
    }

    async fn truncate(&mut self, fs: &FileSystem) {
        let length = rand::random_range(0..=self.bytes.len());
        self.promised = Some(length);
        let outcome = fs.truncate(&self.path, length as u64).await;
        tracing::debug!(path = %self.path, length, ?outcome, "truncated");
        if outcome.is_ok() {
            self.bytes.truncate(length);
            tally(TRUNCATIONS);
        }
    }

    /// Has the NameNode close the file if it may be open, and says whether it is closed now.
    pub async fn settle(&mut self, fs: &FileSystem) -> bool {
        let Some(promised) = self.promised else { return true };
        let recovery = async { Ok(fs.recover_lease(&self.path).await?.then_some(())) };
        if self.unless_lost(recovery.await).flatten().is_none() {
            return false;
        }
        let Some(status) = self.unless_lost(fs.status(&self.path).await) else { return false };
        let (length, possible) = (status.len as usize, promised..=self.bytes.len());
        tracing::debug!(path = %self.path, length, "recovered");
        if !possible.contains(&length) {
            fail(format!("lost data: {} has {length} bytes, not {possible:?}", self.path));
        }
        self.bytes.truncate(length);
        if self.unless_lost(self.drop_unpromised_wreck(fs, promised).await) != Some(false) {
            return false;
        }
        self.promised = None;
        tally(RECOVERIES);
        true
    }

    /// A power cut can take the sound replicas of a last block that was never synced. If a corrupt
    /// one is left, it is rightly kept and the block reported missing, until somebody gives it up.
    async fn drop_unpromised_wreck(&self, fs: &FileSystem, promised: usize) -> Result<bool> {
        let blocks = fs.block_locations(&self.path, 0..u64::MAX).await?;
        match blocks.last().filter(|last| last.corrupt && last.offset >= promised as u64) {
            Some(wreck) => {
                tally("unsynced blocks given up for having only a corrupt replica");
                fs.truncate(&self.path, wreck.offset).await.map(|_| true)
            }
            None => Ok(false),
        }
    }

    /// Reads a closed file. That may fail while nodes are away, but must give no wrong byte.
    pub async fn check(&self, fs: &FileSystem) -> bool {
        let Some(bytes) = self.unless_lost(fs.read(&self.path).await) else { return false };
        if bytes != self.bytes {
            let (path, read, written) = (&self.path, bytes.len(), self.bytes.len());
            fail(format!("lost data: the {read} bytes of {path} are not the {written} written"));
        }
        tally(READS);
        true
    }

    fn unless_lost<T>(&self, outcome: Result<T>) -> Option<T> {
        let complain = |error: &howdah_hdfs_client::Error| match error.kind() {
            ErrorKind::NotFound => fail(format!("lost data: {error}")),
            _ => tracing::debug!(path = %self.path, %error, "a call failed"),
        };
        outcome.inspect_err(complain).ok()
    }
}
