//! `-move` and `-delete`: what becomes of a file that has lost a block.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use howdah_admin_client::Nameservice;
use howdah_control::admin::{Duty, StatusReply};
use howdah_hdfs_client::proto::{HdfsFileStatusProto, LocatedBlockProto};
use howdah_hdfs_client::{CreateOptions, FileSystem, Path};

use crate::Options;
use crate::inspect::is_lost;

const LOST_AND_FOUND: &str = "/lost+found";

pub struct Rescuer<'a> {
    fs: &'a FileSystem,
    nameservice: Nameservice,
    options: Options,
}

impl<'a> Rescuer<'a> {
    pub async fn new(
        fs: &'a FileSystem,
        nameservice: &Result<Nameservice>,
        options: Options,
    ) -> Result<Self> {
        ensure!(
            !options.list_corrupt,
            "-list-corruptfileblocks goes with neither -move nor -delete"
        );
        let nameservice = match nameservice {
            Ok(nameservice) => nameservice.clone(),
            Err(error) => bail!("-move and -delete need the NameNode's status: {error:#}"),
        };
        check_losses_are_real(&nameservice.active().await?.1)?;
        Ok(Self { fs, nameservice, options })
    }

    /// Deals with one damaged file, and adds what was done to `text`.
    pub async fn treat(
        &self,
        path: &Path,
        file: &HdfsFileStatusProto,
        text: &mut String,
    ) -> Result<()> {
        let (fs, name) = (self.fs, path.as_str());
        let blocks = blocks_if_damaged(fs, path).await?;
        if self.options.rescue {
            let folder = Path::new(&format!("{LOST_AND_FOUND}{name}"))?;
            let runs = readable_runs(&blocks);
            copy_runs(fs, path, &runs, &folder, file.permission.perm as u16).await?;
            for (number, Range { start, end }) in runs.into_iter().enumerate() {
                *text += &format!("\n{name}: bytes {start} up to {end} are in {folder}/{number}");
            }
        }
        if self.options.delete {
            // The walk and the copy take time, in which the cluster and the file may change.
            check_losses_are_real(&self.nameservice.active().await?.1)?;
            let losses = |blocks: &[LocatedBlockProto]| -> Vec<_> {
                blocks.iter().map(|block| (block.b.block_id, is_lost(block))).collect()
            };
            let now = blocks_if_damaged(fs, path).await?;
            ensure!(losses(&now) == losses(&blocks), "it has just changed");
            fs.delete(path, false).await?;
            *text += &format!("\n{name}: deleted");
        }
        text.push('\n');
        Ok(())
    }
}

/// A block only seems lost while its DataNodes are known to be on their way back.
fn check_losses_are_real(status: &StatusReply) -> Result<()> {
    ensure!(
        !status.awaiting_reports,
        "some DataNodes have yet to report; try again when they have"
    );
    let mut away = status.datanodes.iter().filter(|node| !node.live);
    if let Some(node) = away.find(|node| node.duty() == Duty::Maintenance) {
        bail!(
            "DataNode {} is away for maintenance and may hold the blocks; wait for it, or end that \
             with dfsadmin -recommission",
            node.uuid
        );
    }
    Ok(())
}

/// A fresh look, since the listing that showed the damage may be old.
async fn blocks_if_damaged(fs: &FileSystem, path: &Path) -> Result<Vec<LocatedBlockProto>> {
    let located = fs.locate(path.as_str(), 0..u64::MAX).await?;
    ensure!(!located.under_construction, "it is being written");
    ensure!(located.blocks.iter().any(is_lost), "it can be read again");
    Ok(located.blocks)
}

/// The byte ranges between the lost blocks.
fn readable_runs(blocks: &[LocatedBlockProto]) -> Vec<Range<u64>> {
    let bytes = |run: &[LocatedBlockProto]| {
        let last = run.last()?;
        Some(run.first()?.offset..last.offset.saturating_add(last.b.num_bytes()))
    };
    blocks.split(is_lost).filter_map(bytes).collect()
}

/// Makes `folder` with a file for each run, or else leaves none.
async fn copy_runs(
    fs: &FileSystem,
    source: &Path,
    runs: &[Range<u64>],
    folder: &Path,
    mode: u16,
) -> Result<()> {
    ensure!(!fs.exists(folder).await?, "{folder} exists already");
    // The way to the original may have been closed to others, whatever its own mode.
    fs.mkdir(folder, 0o700, true).await?;
    for (number, run) in runs.iter().enumerate() {
        let copied = copy(fs, source, run, &folder.join(&number.to_string()), mode).await;
        if copied.is_err() {
            _ = fs.delete(folder, true).await;
            return copied;
        }
    }
    Ok(())
}

async fn copy(fs: &FileSystem, from: &Path, run: &Range<u64>, to: &Path, mode: u16) -> Result<()> {
    let mut reader = fs.open(from).await?;
    reader.seek(run.start);
    reader.expect_end(run.end);
    let options = CreateOptions { mode: mode & 0o777, ..CreateOptions::default() };
    let mut writer = fs.create(to, &options).await?;
    // A chunk never spans two blocks, so none goes past the run.
    while reader.position() < run.end {
        writer.write_bytes(reader.next_chunk().await?.context("it has become shorter")?).await?;
    }
    Ok(writer.close().await?)
}

#[cfg(test)]
mod tests {
    use howdah_control::admin::DataNodeStatus;

    use super::*;

    #[test]
    fn nothing_is_given_up_while_a_datanode_is_expected() {
        let allows = |awaiting_reports, live, duty: Duty| {
            let datanodes = vec![DataNodeStatus { live, duty: duty.into(), ..Default::default() }];
            check_losses_are_real(&StatusReply {
                awaiting_reports,
                datanodes,
                ..Default::default()
            })
            .is_ok()
        };
        assert!(allows(false, true, Duty::Maintenance) && allows(false, false, Duty::InService));
        assert!(!allows(false, false, Duty::Maintenance) && !allows(true, true, Duty::InService));
    }
}
