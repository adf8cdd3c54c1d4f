//! Checksums of whole files, which the DataNodes derive from stored CRCs without reading the data.

use futures::{StreamExt, TryStreamExt, stream};
use howdah_hdfs_wire::proto::*;
use howdah_transfer::{ChunkChecksum, Crc, Error as TransferError, Op, transfer_address};
use md5::{Digest, Md5};

use super::block_map::BlockMap;
use super::replicas::Failover;
use crate::{Error, ErrorKind, FileSystem, Path, Reader, Result};

const PARALLEL_BLOCKS: usize = 8;
/// Java hashes its whole buffer of digests, which starts at this size and doubles.
const MIN_DIGEST_BUFFER_BYTES: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChecksumKind {
    /// The MD5 of each block's MD5 of its CRCs. It depends on the block and chunk sizes.
    Md5Md5Crc,
    /// The CRC of the whole file, however it is laid out.
    CompositeCrc,
}

/// The same name and bytes as Apache's client gives.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileChecksum {
    pub algorithm: String,
    pub bytes: Vec<u8>,
}

impl FileChecksum {
    pub fn hex(&self) -> String {
        hex::encode(&self.bytes)
    }
}

struct BlockChecksum {
    len: u64,
    crc: Crc,
    reply: OpBlockChecksumResponseProto,
}

impl FileSystem {
    /// Of the kind that `dfs.checksum.combine.mode` names.
    pub async fn checksum(&self, path: &Path) -> Result<FileChecksum> {
        self.checksum_as(path, self.0.settings.file_checksum).await
    }

    pub async fn checksum_as(&self, path: &Path, kind: ChecksumKind) -> Result<FileChecksum> {
        self.open(path).await?.checksum(kind).await
    }
}

impl Reader {
    /// Of the whole file, wherever this reader is.
    pub async fn checksum(&self, kind: ChecksumKind) -> Result<FileChecksum> {
        let file = &*self.file;
        let mut offsets = Vec::new();
        let mut offset = 0;
        while offset < file.len {
            offsets.push(offset);
            let block = file.block_at(offset).await?;
            offset = block.offset + block.b.num_bytes();
        }
        let asking = stream::iter(offsets).map(|offset| of_block(file, offset, kind));
        let blocks: Vec<_> = asking.buffered(PARALLEL_BLOCKS).try_collect().await?;
        combine(&blocks, kind).map_err(|why| {
            Error::new(ErrorKind::Other, format!("{} has no checksum: {why}", file.src))
        })
    }
}

async fn of_block(file: &BlockMap, offset: u64, kind: ChecksumKind) -> Result<BlockChecksum> {
    let block_kind = match kind {
        ChecksumKind::Md5Md5Crc => BlockChecksumTypeProto::Md5crc,
        ChecksumKind::CompositeCrc => BlockChecksumTypeProto::CompositeCrc,
    };
    let options = BlockChecksumOptionsProto {
        block_checksum_type: Some(block_kind.into()),
        stripe_length: None,
    };
    let mut failover = Failover::new();
    loop {
        let (block, replica) = failover.next_replica(file, offset).await?;
        let header = BaseHeaderProto {
            block: block.b.clone(),
            token: Some(block.block_token.clone()),
            trace_info: None,
        };
        let request = OpBlockChecksumProto { header, block_checksum_options: Some(options) };
        let dialer = failover.dialer(&file.fs.0);
        let asking = async {
            let address = transfer_address(&block.locs[replica].id)?;
            let (_, response) = dialer.request(address, Op::BLOCK_CHECKSUM, &request).await?;
            let no_checksum = || TransferError::Protocol("the replica has no checksums".into());
            let reply = response.checksum_response.ok_or_else(no_checksum)?;
            let stored = ChecksumProto {
                r#type: reply.crc_type().into(),
                bytes_per_checksum: reply.bytes_per_crc,
            };
            let crc = ChunkChecksum::from_proto(&stored)?.crc().ok_or_else(no_checksum)?;
            Ok(BlockChecksum { len: block.b.num_bytes(), crc, reply })
        };
        match asking.await {
            Ok(checksum) => return Ok(checksum),
            Err(error) => failover.note(file, &block, replica, error).await,
        }
    }
}

fn combine(
    blocks: &[BlockChecksum],
    kind: ChecksumKind,
) -> std::result::Result<FileChecksum, &'static str> {
    // An empty file has this one checksum, whichever kind is asked for.
    let Some(first) = blocks.first() else { return Ok(md5_of_digests(Crc::Crc32, 0, 0, blocks)) };
    if blocks.iter().any(|block| block.crc != first.crc) {
        return Err("its blocks use different CRCs");
    }
    if kind == ChecksumKind::CompositeCrc {
        let whole = blocks.iter().try_fold(0, |so_far, block| {
            let crc = block.reply.block_checksum[..]
                .try_into()
                .map_err(|_| "a DataNode gave no composite CRC")?;
            Ok::<_, &str>(first.crc.joiner(block.len).join(so_far, u32::from_be_bytes(crc)))
        })?;
        return Ok(FileChecksum {
            algorithm: format!("COMPOSITE-{}", name(first.crc)),
            bytes: whole.to_be_bytes().into(),
        });
    }
    if blocks.iter().any(|block| block.reply.bytes_per_crc != first.reply.bytes_per_crc) {
        return Err("its blocks use different chunk sizes");
    }
    let crcs_per_block = if blocks.len() > 1 { first.reply.crc_per_block } else { 0 };
    Ok(md5_of_digests(first.crc, first.reply.bytes_per_crc, crcs_per_block, blocks))
}

fn md5_of_digests(
    crc: Crc,
    chunk_bytes: u32,
    crcs_per_block: u64,
    blocks: &[BlockChecksum],
) -> FileChecksum {
    let mut digests: Vec<u8> =
        blocks.iter().flat_map(|block| block.reply.block_checksum.clone()).collect();
    digests.resize(digests.len().next_power_of_two().max(MIN_DIGEST_BUFFER_BYTES), 0);
    FileChecksum {
        algorithm: format!("MD5-of-{crcs_per_block}MD5-of-{chunk_bytes}{}", name(crc)),
        bytes: [
            &chunk_bytes.to_be_bytes()[..],
            &crcs_per_block.to_be_bytes(),
            &Md5::digest(digests),
        ]
        .concat(),
    }
}

fn name(crc: Crc) -> &'static str {
    match crc {
        Crc::Crc32 => "CRC32",
        Crc::Crc32c => "CRC32C",
    }
}
