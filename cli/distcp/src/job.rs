//! The copier as a map-only job. Its files are in the user's private staging folder:
//!
//! ```text
//! distcp-FINGERPRINT/RUN/
//!     orders       the rules, and how to reach each store
//!     work-N       the files of map N
//!     started-N    tells a later attempt at map N to look for finished files
//!     output/      the failures that -i passed over
//! ```

use std::cell::RefCell;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use howdah_config::{Configuration, keys};
use howdah_hdfs_client::{CreateOptions, ErrorKind, FileSystem, Path};
use howdah_mapreduce::api::{Job, Mapper, Output, Plan, Record, Source, Task};
use howdah_mapreduce::tool;
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;

use crate::copier::Copier;
use crate::failure::Refusal;
use crate::report;
use crate::rules::Rules;
use crate::spool::{self, Batch, Spool, total_cost};
use crate::store::{Address, Location, Store};
use crate::survey::FileWork;
use crate::tally::{self, Count, Tally};
use crate::workspace::{abort_uploads, unique_name};

const FOLDER: &str = "howdah.distcp.folder";
const TAGS: &str = "mapreduce.job.tags";
const RESUMED: &str = "Maps Resumed";
const PROGRESS_INTERVAL: Duration = Duration::from_millis(500);
const PARALLEL_UPLOADS: usize = 8;
const MAX_FAILURES_TOLD_BY_A_MAP: usize = 1000;

/// Makes the job known to this process, be it the client or a container.
pub fn register() {
    tool::add_built_in(plan());
}

fn plan() -> Plan {
    Plan::map::<CopyMap>("distcp").map_only()
}

#[derive(Serialize, Deserialize)]
struct Orders {
    rules: Rules,
    sources: Vec<Address>,
    target: Address,
    drafts: String,
    /// For each map, what its file of work holds.
    shares: Vec<Vec<Batch>>,
    /// What the client has counted, which the first map takes into the job's counters.
    counted: Tally,
}

/// The cluster that runs the maps of one command.
pub struct Maps {
    conf: Configuration,
    fs: FileSystem,
    sources: Vec<Address>,
    target: Address,
    tag: String,
    /// Holds a folder for each run.
    runs: Path,
    folder: Path,
}

impl Maps {
    /// The error says why there can be no job.
    pub fn new(
        conf: &Configuration,
        stores: &[Store],
        target: &Store,
        fingerprint: &str,
    ) -> Result<Self> {
        let framework = conf.trimmed("mapreduce.framework.name");
        anyhow::ensure!(framework.as_deref() != Some("local"), "mapreduce.framework.name is local");
        conf.trimmed(keys::RESOURCEMANAGER_CONTROL_ADDRESS)
            .context("no Howdah cluster is configured")?;
        let fs = FileSystem::new(conf)?;
        let sources = stores.iter().map(|store| Address::of(store, &fs)).collect::<Result<_>>()?;
        let staging = match conf.trimmed(keys::JOB_STAGING_DIR) {
            Some(staging) => fs.qualify(&Path::new(&staging)?)?.join(fs.user()),
            None => fs.home().clone(),
        };
        let tag = format!("distcp-{fingerprint}");
        let runs = staging.join(".staging").join(&tag);
        let (target, folder) = (Address::of(target, &fs)?, runs.join(&unique_name()));
        Ok(Self { conf: conf.clone(), fs, sources, target, tag, runs, folder })
    }

    /// A job outlives a client that is killed, and would go on writing beside this run.
    pub async fn end_earlier_runs(&self) -> Result<()> {
        if !self.fs.exists(&self.runs).await? {
            return Ok(());
        }
        let yarn = howdah_yarn_client::Client::new(&self.conf)?;
        for job in howdah_yarn_client::Fleet::new(&self.conf)?.applications().await? {
            if job.user == self.fs.user() && job.tags.contains(&self.tag) && !job.state().is_final()
            {
                let id = job.attempt.application;
                report::info(format!(
                    "Killing {}, which an earlier run of this command left",
                    id.job_id()
                ));
                yarn.kill(id).await?;
            }
        }
        Ok(self.fs.delete(&self.runs, true).await.map(drop)?)
    }

    /// Returns how many files the job passed over. A signal kills it.
    pub async fn run(self, work: Work<'_>, max_maps: usize) -> Result<u64> {
        let (fs, runs, folder) = (self.fs.clone(), self.runs.clone(), self.folder.clone());
        let outcome = self.submit(work, max_maps).await;
        match fs.delete(&folder, true).await {
            // It is not empty if a later run has taken over.
            Ok(_) => _ = fs.delete(&runs, false).await,
            Err(error) => report::warn(format!("cannot delete {folder}: {error}")),
        }
        outcome
    }

    async fn submit(self, work: Work<'_>, max_maps: usize) -> Result<u64> {
        let Self { conf, fs, sources, target, tag, folder, .. } = self;
        let Work { rules, files, drafts, tally, target: destination } = work;
        let shares = share_out(files.batches()?, max_maps);
        let maps = shares.len() as u64;
        let orders = Orders {
            rules,
            sources,
            target,
            drafts: drafts.path.clone(),
            shares,
            counted: tally.clone(),
        };
        stage(&fs, &folder, &orders, files)
            .await
            .with_context(|| format!("cannot write in {folder}"))?;

        let output = folder.join("output");
        let job = Job::new(plan(), output.as_str())
            .input(Source::numbers((0..maps).map(|map| map..map + 1)))
            .lazy_output()
            .property(FOLDER, folder.as_str())
            .property(TAGS, [conf.list(TAGS), vec![tag]].concat().join(","))
            // A second attempt beside the first would move the same bytes.
            .property("mapreduce.map.speculative", false)
            .property("mapreduce.output.fileoutputformat.compress", false);
        let ran = tokio::task::block_in_place(|| tool::cluster(conf, Handle::current())?.run(job));
        let counters = ran.map_err(|error| match tool::is_interrupt(&error) {
            true => Refusal::Interrupted.into(),
            false => error,
        })?;
        if counters.get(tally::GROUP, RESUMED) > 0 {
            abort_uploads(destination).await;
        }
        for part in fs.glob(&output.join("part-*")).await? {
            String::from_utf8_lossy(&fs.read(&part.path).await?).lines().for_each(report::warn);
        }
        Ok(counters.get(tally::GROUP, Count::FilesFailed.name()).unsigned_abs())
    }
}

/// What a survey has left to do.
pub struct Work<'a> {
    pub rules: Rules,
    pub files: &'a mut Spool<FileWork>,
    pub target: &'a Location,
    pub drafts: &'a Location,
    pub tally: &'a Tally,
}

/// Gives each batch, the costliest first, to the map that has least.
fn share_out(mut batches: Vec<Batch>, max_maps: usize) -> Vec<Vec<Batch>> {
    batches.sort_by_key(|batch| std::cmp::Reverse(batch.cost));
    let mut shares = vec![(0u64, Vec::new()); batches.len().min(max_maps)];
    for batch in batches {
        if let Some((cost, share)) = shares.iter_mut().min_by_key(|(cost, _)| *cost) {
            *cost = cost.saturating_add(batch.cost);
            share.push(batch);
        }
    }
    shares.into_iter().map(|(_, share)| share).collect()
}

fn private_file() -> CreateOptions {
    CreateOptions { create_parents: false, mode: 0o600, ..CreateOptions::default() }
}

async fn stage(
    fs: &FileSystem,
    folder: &Path,
    orders: &Orders,
    files: &Spool<FileWork>,
) -> Result<()> {
    fs.mkdir(folder, 0o700, true).await?;
    fs.write(&folder.join("orders"), spool::encode(orders)?, &private_file()).await?;
    let shares = stream::iter(orders.shares.iter().enumerate()).map(Ok);
    let uploading = shares.try_for_each_concurrent(PARALLEL_UPLOADS, |(map, share)| async move {
        let mut writer = fs.create(&folder.join(&format!("work-{map}")), &private_file()).await?;
        for batch in share {
            writer.write(&files.bytes(*batch)?).await?;
        }
        Ok(writer.close().await?)
    });
    uploading.await
}

struct CopyMap;

impl Mapper for CopyMap {
    type Key = String;
    type Value = ();

    fn setup(_: &Task<'_>) -> Result<Self> {
        Ok(Self)
    }

    fn map(&mut self, map: Record<'_>, output: &mut Output<'_, String, ()>) -> Result<()> {
        let task = output.task();
        let failures = task.hdfs()?.runtime.block_on(copy_share(task, map.key()?))?;
        failures.into_iter().try_for_each(|line| output.emit(line, ()))
    }
}

/// Returns a line for each file that was passed over.
async fn copy_share(task: &Task<'_>, map: u64) -> Result<Vec<String>> {
    let (own, folder) = (task.hdfs()?, Path::new(&task.parse::<String>(FOLDER)?)?);
    let orders: Orders = spool::decode(&own.fs.read(&folder.join("orders")).await?)?;
    let open = |address: &Address| address.open(task.configuration(), own);
    let stores = orders.sources.iter().map(open).collect::<Result<Vec<_>>>()?;
    let drafts = open(&orders.target)?.at(orders.drafts);
    let share = orders.shares.get(map as usize).context("the orders have no such map")?;
    let tally = if map == 0 { orders.counted } else { Tally::default() };

    let mut copier = Copier::new(orders.rules, &stores, &drafts, &tally);
    copier.is_resumed = !is_first_attempt(own.fs, &folder.join(&format!("started-{map}"))).await?;
    let work = own.fs.open(&folder.join(&format!("work-{map}"))).await?;
    let mut end = 0;
    let batches = stream::iter(share).then(|batch| {
        end += batch.len as u64;
        work.read_at(end - batch.len as u64, batch.len)
    });
    let failures = RefCell::new(Vec::new());
    let copying = copier.run(spool::unbatch(batches.err_into()), |error| {
        let mut failures = failures.borrow_mut();
        if failures.len() < MAX_FAILURES_TOLD_BY_A_MAP {
            failures.push(report::one_line(format!("FAIL: {error:#}")));
        }
    });
    let (total, mut reported) = (total_cost(share), 0);
    let report_progress = || {
        // Saying nothing lets a map that is stuck time out.
        if std::mem::replace(&mut reported, copier.done.get()) != copier.done.get() {
            task.set_progress(reported, total);
        }
    };
    report::ticking(copying, PROGRESS_INTERVAL, report_progress).await?;

    for (name, total) in tally.named().chain(copier.is_resumed.then_some((RESUMED, 1))) {
        task.count(tally::GROUP, name, total.try_into().unwrap_or(i64::MAX))?;
    }
    Ok(failures.into_inner())
}

async fn is_first_attempt(fs: &FileSystem, mark: &Path) -> Result<bool> {
    match fs.write(mark, Vec::new(), &private_file()).await {
        Err(error) if matches!(error.kind(), ErrorKind::AlreadyExists | ErrorKind::FileBusy) => {
            Ok(false)
        }
        written => Ok(written.map(|()| true)?),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn maps_get_even_shares_and_none_is_idle() {
        let costs = |max_maps| {
            let batches = [1, 2, 9, 3, 3].map(|cost| Batch { offset: 0, len: 0, cost });
            Vec::from_iter(
                share_out(batches.into(), max_maps).iter().map(|share| total_cost(share)),
            )
        };
        assert_eq!(costs(2), [9, 9]);
        assert_eq!(costs(20), [9, 3, 3, 2, 1]);
    }
}
