//! `-move` and `-delete`: what becomes of a file that has lost a block.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use howdah_admin_client::Nameservice;
use howdah_control::admin::{Duty, StatusReply};
use howdah_hdfs_client::proto::{HdfsFileStatusProto, LocatedBlockProto};
use howdah_hdfs_client::{CreateOptions, FileSystem, Path, Writer};

use crate::Options;
use crate::inspect::is_lost;
use crate::salvage::Salvage;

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
        ensure!(!options.snapshots, "-includeSnapshots goes with neither -move nor -delete");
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
            let runs = save(fs, path, &blocks, &folder, file.permission.perm as u16).await?;
            for (number, Range { start, end }) in runs.into_iter().enumerate() {
                *text += &format!("\n{name}: bytes {start} up to {end} are in {folder}/{number}");
            }
        }
        if self.options.delete {
            ensure!(
                self.options.rescue || !can_be_pieced_together(fs, &blocks).await?,
                "every byte of it is intact on some replica; save it with -move"
            );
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

async fn can_be_pieced_together(fs: &FileSystem, blocks: &[LocatedBlockProto]) -> Result<bool> {
    for block in blocks.iter().filter(|block| is_lost(block)) {
        let (mut salvage, mut end) = (Salvage::new(fs, block), block.offset);
        while let Some((_, bytes)) = salvage.next().await?.filter(|(offset, _)| *offset == end) {
            end += bytes.len() as u64;
        }
        if end < block.offset + block.b.num_bytes() {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Makes `folder` with a file for each run of readable bytes, or else leaves none.
async fn save(
    fs: &FileSystem,
    source: &Path,
    blocks: &[LocatedBlockProto],
    folder: &Path,
    mode: u16,
) -> Result<Vec<Range<u64>>> {
    ensure!(!fs.exists(folder).await?, "{folder} exists already");
    // The way to the original may have been closed to others, whatever its own mode.
    fs.mkdir(folder, 0o700, true).await?;
    let options = CreateOptions { mode: mode & 0o777, ..CreateOptions::default() };
    let runs = Runs { fs, folder, options, ranges: Vec::new(), writer: None };
    let saved = runs.fill(source, blocks).await;
    if saved.is_err() {
        _ = fs.delete(folder, true).await;
    }
    saved
}

/// The numbered files in a damaged file's folder.
struct Runs<'a> {
    fs: &'a FileSystem,
    folder: &'a Path,
    options: CreateOptions,
    /// The bytes of the damaged file that each holds.
    ranges: Vec<Range<u64>>,
    /// Of the last.
    writer: Option<Writer>,
}

impl Runs<'_> {
    async fn fill(
        mut self,
        source: &Path,
        blocks: &[LocatedBlockProto],
    ) -> Result<Vec<Range<u64>>> {
        let mut reader = self.fs.open(source).await?;
        for block in blocks {
            if is_lost(block) {
                let mut salvage = Salvage::new(self.fs, block);
                while let Some((offset, bytes)) = salvage.next().await? {
                    self.add(offset, bytes).await?;
                }
                continue;
            }
            // A chunk never spans two blocks.
            let end = block.offset.saturating_add(block.b.num_bytes());
            reader.seek(block.offset);
            reader.expect_end(end);
            while reader.position() < end {
                let offset = reader.position();
                self.add(offset, reader.next_chunk().await?.context("it has become shorter")?)
                    .await?;
            }
        }
        self.close_last().await?;
        Ok(self.ranges)
    }

    async fn add(&mut self, offset: u64, bytes: Bytes) -> Result<()> {
        let end = offset + bytes.len() as u64;
        let writer = match (&mut self.writer, self.ranges.last_mut()) {
            (Some(writer), Some(last)) if last.end == offset => {
                last.end = end;
                writer
            }
            _ => {
                self.close_last().await?;
                let path = self.folder.join(&self.ranges.len().to_string());
                self.ranges.push(offset..end);
                self.writer.insert(self.fs.create(&path, &self.options).await?)
            }
        };
        Ok(writer.write_bytes(bytes).await?)
    }

    async fn close_last(&mut self) -> Result<()> {
        if let Some(writer) = self.writer.take() {
            writer.close().await?;
        }
        Ok(())
    }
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
