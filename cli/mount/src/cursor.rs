//! The reading side of one open file. It reads ahead while the program reads in order.

use bytes::Bytes;
use howdah_hdfs_client::{FileSystem, Path, Reader, Result};
use tokio::sync::mpsc;

/// Packets that are fetched and checked before they are asked for, of some 64 KiB each.
/// Many more would leave the processor's cache before they are read.
const PACKETS_AHEAD: usize = 16;
/// A shorter run may be a header or a footer, after which the program jumps.
const RUN_BYTES: u64 = 256 << 10;

pub struct Cursor {
    reader: Reader,
    /// The span of the latest reads that each began where the last one ended.
    run: std::ops::Range<u64>,
    ahead: Option<Ahead>,
}

/// The bytes from the end of the run on.
struct Ahead {
    front: Bytes,
    rest: mpsc::Receiver<Result<Bytes>>,
}

impl Cursor {
    pub async fn open(fs: &FileSystem, path: &Path) -> Result<Self> {
        Ok(Self { reader: fs.open(path).await?, run: 0..0, ahead: None })
    }

    /// Of the file when it was opened.
    pub fn len(&self) -> u64 {
        self.reader.len()
    }

    /// `size` bytes in pieces, or fewer at the end of the file.
    pub async fn read(&mut self, offset: u64, size: usize) -> Result<Vec<Bytes>> {
        if offset != self.run.end {
            (self.run, self.ahead) = (offset..offset, None);
        }
        let mut wanted = self.len().saturating_sub(offset).min(size as u64) as usize;
        let end = offset + wanted as u64;
        if self.ahead.is_none() && (offset - self.run.start < RUN_BYTES || wanted == 0) {
            let bytes = self.reader.read_at(offset, wanted).await?;
            self.run.end = end;
            return Ok(vec![bytes]);
        }
        // It is put back only after a whole read, so a failed one starts afresh.
        let mut ahead = self.ahead.take().unwrap_or_else(|| Ahead::start(self.reader.fork(offset)));
        let mut pieces = Vec::new();
        while wanted > 0 {
            if ahead.front.is_empty() {
                ahead.front = ahead.rest.recv().await.expect("the task ends only with the file")?;
            }
            let piece = ahead.front.split_to(wanted.min(ahead.front.len()));
            wanted -= piece.len();
            pieces.push(piece);
        }
        (self.run.end, self.ahead) = (end, Some(ahead));
        Ok(pieces)
    }
}

impl Ahead {
    fn start(mut reader: Reader) -> Self {
        let (packets, rest) = mpsc::channel(PACKETS_AHEAD);
        tokio::spawn(async move {
            while let Some(packet) = reader.next_chunk().await.transpose() {
                let has_failed = packet.is_err();
                if packets.send(packet).await.is_err() || has_failed {
                    break;
                }
            }
        });
        Self { front: Bytes::new(), rest }
    }
}
