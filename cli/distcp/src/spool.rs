//! Lists that may be too long for memory, kept in batches in a nameless local file.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result};
use futures::{Stream, TryStreamExt, stream};
use howdah_host::SealedFormat;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Raise the version whenever a serialized type changes.
const FORMAT: SealedFormat = SealedFormat { magic: *b"HOWDAHCP", version: 1 };

/// Work is measured in bytes, and one path costs about as much as moving this many.
pub const PATH_COST: u64 = 256 << 10;
const BATCH_COST: u64 = 256 * PATH_COST;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Batch {
    pub offset: u64,
    pub len: usize,
    pub cost: u64,
}

/// Items of one rank share batches.
pub struct Spool<T> {
    file: File,
    end: u64,
    open: BTreeMap<u32, (Vec<T>, u64)>,
    closed: BTreeMap<u32, Vec<Batch>>,
    pub count: u64,
}

impl<T: Serialize + DeserializeOwned> Spool<T> {
    pub fn new() -> Result<Self> {
        let file = tempfile::tempfile().context("cannot create a file in TMPDIR")?;
        Ok(Self { file, end: 0, open: BTreeMap::new(), closed: BTreeMap::new(), count: 0 })
    }

    pub fn push(&mut self, rank: u32, item: T, cost: u64) -> Result<()> {
        let (items, total) = self.open.entry(rank).or_default();
        items.push(item);
        *total = total.saturating_add(cost);
        self.count += 1;
        if *total >= BATCH_COST { self.close(rank) } else { Ok(()) }
    }

    /// The batches of each rank, from the lowest rank up.
    pub fn ranks(&mut self) -> Result<Vec<(u32, Vec<Batch>)>> {
        while let Some(&rank) = self.open.keys().next() {
            self.close(rank)?;
        }
        Ok(self.closed.clone().into_iter().collect())
    }

    pub fn batches(&mut self) -> Result<Vec<Batch>> {
        Ok(self.ranks()?.into_iter().flat_map(|(_, batches)| batches).collect())
    }

    pub fn bytes(&self, batch: Batch) -> Result<Vec<u8>> {
        let mut bytes = vec![0; batch.len];
        self.file.read_exact_at(&mut bytes, batch.offset)?;
        Ok(bytes)
    }

    pub fn items(&self, batches: Vec<Batch>) -> impl Stream<Item = Result<T>> {
        unbatch(stream::iter(batches.into_iter().map(|batch| self.bytes(batch))))
    }

    fn close(&mut self, rank: u32) -> Result<()> {
        let (items, cost) = self.open.remove(&rank).unwrap_or_default();
        let bytes = encode(&items)?;
        self.file.write_all(&bytes).context("cannot keep the list of files in TMPDIR")?;
        self.closed.entry(rank).or_default().push(Batch {
            offset: self.end,
            len: bytes.len(),
            cost,
        });
        self.end += bytes.len() as u64;
        Ok(())
    }
}

pub fn unbatch<T: DeserializeOwned>(
    batches: impl Stream<Item = Result<impl AsRef<[u8]>>>,
) -> impl Stream<Item = Result<T>> {
    let decoded = batches.and_then(|bytes| std::future::ready(decode::<Vec<T>>(bytes.as_ref())));
    decoded.map_ok(|items| stream::iter(items.into_iter().map(Ok))).try_flatten()
}

pub fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    Ok(FORMAT.seal(&postcard::to_stdvec(value)?))
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    Ok(postcard::from_bytes(FORMAT.unseal(bytes)?)?)
}

pub fn total_cost(batches: &[Batch]) -> u64 {
    batches.iter().fold(0, |total, batch| total.saturating_add(batch.cost))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn items_come_back_by_rank_and_few_stay_in_memory() {
        let mut spool = Spool::new().unwrap();
        (0..2000).for_each(|number| spool.push(1 - number % 2, number, PATH_COST).unwrap());
        assert!(spool.open.values().all(|(items, _)| items.len() < 256));
        let batches = spool.batches().unwrap();
        let items: Vec<u32> = spool.items(batches).try_collect().await.unwrap();
        assert_eq!(items, Vec::from_iter((1..2000).step_by(2).chain((0..2000).step_by(2))));
    }
}
