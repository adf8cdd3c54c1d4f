//! Reading files.

mod block_map;
mod checksum;
mod replicas;

use std::sync::Arc;

use bytes::{Buf, Bytes, BytesMut};
use howdah_hdfs_wire::proto::{LocatedBlockProto, OpReadBlockProto};
use howdah_transfer::{BlockReader, ChunkChecksum, client_header, transfer_address};
use tokio::runtime::Handle;

use self::block_map::BlockMap;
pub use self::checksum::{ChecksumKind, FileChecksum};
use self::replicas::Failover;
pub(crate) use self::replicas::Suspects;
use crate::{FileSystem, Path, Result};

/// A seek this far ahead reads on, which is cheaper than losing the connection.
const MAX_SKIP_BYTES: u64 = 1 << 20;
/// The smallest request beyond the expected end. Later ones double.
const MIN_OVERRUN_BYTES: u64 = 64 << 10;

/// A file as it was when it was opened. Every byte is checked against its checksum.
pub struct Reader {
    file: Arc<BlockMap>,
    position: u64,
    expected_end: u64,
    /// Received bytes that start at `position`.
    buffered: Bytes,
    stream: Option<Stream>,
    pub(crate) runtime: Handle,
}

/// A read in progress from one replica.
struct Stream {
    reader: BlockReader,
    block: Arc<LocatedBlockProto>,
    replica: usize,
    /// The offsets in the file that are still to come.
    position: u64,
    end: u64,
}

impl FileSystem {
    /// A file that is being written is read up to its last flush.
    pub async fn open(&self, path: &Path) -> Result<Reader> {
        Ok(Reader::new(Arc::new(BlockMap::open(self.clone(), self.src(path)?).await?)))
    }

    /// The whole file, in memory.
    pub async fn read(&self, path: &Path) -> Result<Bytes> {
        let reader = self.open(path).await?;
        self.spend_read_budget(path, reader.len())?;
        reader.read_at(0, usize::MAX).await
    }
}

impl Reader {
    fn new(file: Arc<BlockMap>) -> Self {
        Self {
            expected_end: file.len,
            file,
            position: 0,
            buffered: Bytes::new(),
            stream: None,
            runtime: Handle::current(),
        }
    }

    pub fn len(&self) -> u64 {
        self.file.len
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether a writer held the file when it was opened.
    pub fn is_being_written(&self) -> bool {
        self.file.is_being_written
    }

    /// How the replica that gave the last bytes is checksummed.
    pub fn chunk_checksum(&self) -> Option<ChunkChecksum> {
        self.stream.as_ref().map(|stream| stream.reader.checksum())
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    /// Beyond the end there is nothing to read.
    pub fn seek(&mut self, position: u64) {
        match position.checked_sub(self.position) {
            Some(ahead) if ahead <= self.buffered.len() as u64 => {
                self.buffered.advance(ahead as usize)
            }
            _ => self.buffered.clear(),
        }
        self.position = position;
    }

    /// Says where reading will probably stop, so that little more is fetched. It is only a hint.
    pub fn expect_end(&mut self, end: u64) {
        self.expected_end = end;
    }

    /// The next bytes as they arrived, never empty, or `None` at the end of the file.
    pub async fn next_chunk(&mut self) -> Result<Option<Bytes>> {
        self.fill().await?;
        let chunk = std::mem::take(&mut self.buffered);
        self.position += chunk.len() as u64;
        Ok((!chunk.is_empty()).then_some(chunk))
    }

    /// Another reader of the same blocks, which costs no call to the NameNode.
    pub fn fork(&self, position: u64) -> Self {
        Self { position, ..Self::new(self.file.clone()) }
    }

    /// Reads `len` bytes, or up to the end of the file, without moving. Many may run at once.
    pub async fn read_at(&self, offset: u64, len: usize) -> Result<Bytes> {
        let len = self.len().saturating_sub(offset).min(len as u64) as usize;
        let mut reader = self.fork(offset);
        reader.expect_end(offset + len as u64);
        let mut gathered = BytesMut::new();
        while gathered.len() < len
            && let Some(chunk) = reader.next_chunk().await?
        {
            if chunk.len() == len {
                return Ok(chunk);
            }
            gathered.reserve(len - gathered.len());
            gathered.extend_from_slice(&chunk);
        }
        Ok(gathered.freeze())
    }

    pub(crate) fn buffered(&self) -> &[u8] {
        &self.buffered
    }

    /// Leaves the buffer empty only at the end of the file.
    pub(crate) async fn fill(&mut self) -> Result<()> {
        let mut failover = Failover::new();
        while self.buffered.is_empty() && self.position < self.len() {
            // The stream is put back only after a whole step, so a cancelled read leaves no half of one.
            let mut stream = match self.stream.take() {
                Some(stream) if stream.leads_to(self.position) => stream,
                _ => self.connect(&mut failover).await?,
            };
            match stream.reader.next().await {
                Ok(chunk) => {
                    let Some(mut chunk) = chunk else { continue };
                    let unwanted = (self.position - stream.position).min(chunk.len() as u64);
                    stream.position += chunk.len() as u64;
                    chunk.advance(unwanted as usize);
                    (self.buffered, self.stream) = (chunk, Some(stream));
                }
                Err(error) => failover.note(&self.file, &stream.block, stream.replica, error).await,
            }
        }
        Ok(())
    }

    async fn connect(&self, failover: &mut Failover) -> Result<Stream> {
        let shared = &self.file.fs.0;
        loop {
            let (block, replica) = failover.next_replica(&self.file, self.position).await?;
            let end = self.request_end().min(block.offset + block.b.num_bytes()).min(self.len());
            let request = OpReadBlockProto {
                header: client_header(
                    block.b.clone(),
                    block.block_token.clone(),
                    &shared.client_name,
                ),
                offset: self.position - block.offset,
                len: end - self.position,
                ..Default::default()
            };
            let dialer = failover.dialer(shared);
            let opening = async {
                dialer.read_block(transfer_address(&block.locs[replica].id)?, &request).await
            };
            match opening.await {
                Ok(reader) => {
                    return Ok(Stream { reader, block, replica, position: self.position, end });
                }
                Err(error) => failover.note(&self.file, &block, replica, error).await,
            }
        }
    }

    fn request_end(&self) -> u64 {
        match self.position.checked_sub(self.expected_end) {
            None => self.expected_end,
            Some(overrun) => self.position.saturating_add(overrun.max(MIN_OVERRUN_BYTES)),
        }
    }
}

impl Stream {
    fn leads_to(&self, position: u64) -> bool {
        (self.position..self.end).contains(&position) && position - self.position <= MAX_SKIP_BYTES
    }
}
