//! Reading what is left of a block that has no sound replica.

use std::time::Duration;

use anyhow::{Context, Result};
use bytes::Bytes;
use howdah_hdfs_client::FileSystem;
use howdah_hdfs_client::proto::{DatanodeInfoProto, LocatedBlockProto, OpReadBlockProto};
use howdah_transfer::{BlockReader, Dialer, Error, client_header, transfer_address};

const TIMEOUT: Duration = Duration::from_secs(60);
/// The step over bytes that no replica has doubles from one chunk, so a long gap takes few reads.
const FIRST_STEP_BYTES: u64 = 512;
const MAX_STEP_BYTES: u64 = 64 << 10;
/// What a DataNode says of a replica that it cannot open. Any other refusal may pass.
const FINAL_REFUSALS: [&str; 3] = ["is corrupt", "has no replica", "does not match"];

/// Yields the bytes that pass their checksums on any replica, in order.
pub struct Salvage<'a> {
    block: &'a LocatedBlockProto,
    dialer: Dialer,
    /// Within the block.
    position: u64,
    /// The read that gave the last bytes.
    reading: Option<BlockReader>,
}

impl<'a> Salvage<'a> {
    pub fn new(fs: &FileSystem, block: &'a LocatedBlockProto) -> Self {
        Self { block, dialer: fs.dialer(TIMEOUT), position: 0, reading: None }
    }

    /// The next bytes, with their offset in the file. It fails if a DataNode cannot be asked, since
    /// that says nothing of its replica.
    pub async fn next(&mut self) -> Result<Option<(u64, Bytes)>> {
        let mut step = FIRST_STEP_BYTES;
        while self.position < self.block.b.num_bytes() && !self.block.locs.is_empty() {
            if let Some(bytes) = self.read_here().await? {
                let offset = self.block.offset + self.position;
                self.position += bytes.len() as u64;
                return Ok(Some((offset, bytes)));
            }
            self.position += step;
            step = MAX_STEP_BYTES.min(2 * step);
        }
        Ok(None)
    }

    async fn read_here(&mut self) -> Result<Option<Bytes>> {
        if let Some(mut reading) = self.reading.take()
            && let Ok(Some(bytes)) = reading.next().await
        {
            self.reading = Some(reading);
            return Ok(Some(bytes));
        }
        for node in &self.block.locs {
            let found = self.read_from(node).await;
            let found =
                found.with_context(|| format!("cannot ask DataNode {}", node.id.ip_addr))?;
            if let Some((bytes, reading)) = found {
                self.reading = Some(reading);
                return Ok(Some(bytes));
            }
        }
        Ok(None)
    }

    /// A packet is taken or refused whole, so after a failure it asks for less.
    async fn read_from(
        &self,
        node: &DatanodeInfoProto,
    ) -> Result<Option<(Bytes, BlockReader)>, Error> {
        let (block, address) = (self.block, transfer_address(&node.id)?);
        let mut len = block.b.num_bytes() - self.position;
        while len > 0 {
            let header = client_header(block.b.clone(), block.block_token.clone(), "fsck");
            let request =
                OpReadBlockProto { header, offset: self.position, len, ..Default::default() };
            let attempt = async {
                let mut reading = self.dialer.read_block(address, &request).await?;
                Ok(reading.next().await?.map(|bytes| (bytes, reading)))
            };
            len = match attempt.await {
                Err(Error::Checksum { offset }) => {
                    offset.saturating_sub(self.position).min(len - 1)
                }
                // That is how a DataNode ends a read that meets a bad sector or the end of its file.
                Err(Error::Closed) if len > FIRST_STEP_BYTES => {
                    MAX_STEP_BYTES.min(len / 8).max(FIRST_STEP_BYTES)
                }
                Err(Error::Closed) => 0,
                Err(Error::Refused { message, .. })
                    if FINAL_REFUSALS.iter().any(|why| message.contains(why)) =>
                {
                    0
                }
                outcome => return outcome,
            };
        }
        Ok(None)
    }
}
