//! An unchanging picture of the records, which costs nothing to take.

use std::io;
use std::ops::Bound;
use std::sync::Arc;

use bytes::Bytes;
use serde::de::DeserializeOwned;

use super::tables::{Change, Records};
use super::{PART_BYTES, Part};
use crate::codec::decode;

/// Changes that are not on disk yet. Copies share their structure.
pub(super) type Layer = imbl::OrdMap<Bytes, Option<Bytes>>;

/// Four layers, the newest first. Changing a view changes no copy of it.
#[derive(Clone)]
pub struct View {
    /// Takes each change. It is kept small, since a change copies the path to it in a shared map.
    newest: Layer,
    pub(super) recent: Layer,
    /// What a flush is writing to disk right now.
    pub(super) flushing: Layer,
    pub(super) on_disk: Arc<Records>,
}

impl View {
    pub(super) fn of(records: Records) -> Self {
        Self {
            newest: Layer::new(),
            recent: Layer::new(),
            flushing: Layer::new(),
            on_disk: Arc::new(records),
        }
    }

    pub fn get<T: DeserializeOwned>(&self, key: &[u8]) -> io::Result<Option<T>> {
        self.read(key, decode)
    }

    pub fn read<T>(
        &self,
        key: &[u8],
        read: impl FnOnce(&[u8]) -> io::Result<T>,
    ) -> io::Result<Option<T>> {
        match [&self.newest, &self.recent, &self.flushing].iter().find_map(|layer| layer.get(key)) {
            Some(value) => value.as_deref().map(read).transpose(),
            None => self.on_disk.get(key, read),
        }
    }

    /// The keys and values from `from` and below `below`, in order.
    pub fn range<'a>(
        &'a self,
        from: &[u8],
        below: &[u8],
    ) -> io::Result<impl Iterator<Item = io::Result<(Bytes, Bytes)>> + use<'a>> {
        let below = Bytes::copy_from_slice(below);
        let on_disk = self.on_disk.range(from, &below)?;
        let changes = |layer: &'a Layer| {
            let below = below.clone();
            let from_on = layer.range::<_, [u8]>((Bound::Included(from), Bound::Unbounded));
            let within = from_on.take_while(move |(key, _)| **key < below);
            within.map(|(key, value)| Ok((key.clone(), value.clone())))
        };
        let flushed = overlay(changes(&self.flushing), on_disk);
        Ok(overlay(changes(&self.newest), overlay(changes(&self.recent), flushed)))
    }

    /// Every record. No key starts with 0xFF.
    pub fn all(&self) -> io::Result<impl Iterator<Item = io::Result<(Bytes, Bytes)>>> {
        self.range(&[], &[0xFF])
    }

    /// About a mebibyte of records from the key `from` on, and the key of the next if any is left.
    pub fn part(&self, from: &[u8]) -> io::Result<(Part, Option<Bytes>)> {
        let (mut part, mut bytes) = (Part::new(), 0);
        for record in self.range(from, &[0xFF])? {
            let (key, value) = record?;
            if bytes >= PART_BYTES {
                return Ok((part, Some(key)));
            }
            bytes += key.len() + value.len();
            part.push((key, value));
        }
        Ok((part, None))
    }

    pub fn change(&mut self, (key, value): Change) {
        self.newest.insert(key, value);
    }

    /// Moves the newest changes down a layer if there are more than `limit`.
    pub(super) fn consolidate(&mut self, limit: usize) {
        if self.newest.len() > limit {
            self.recent.extend(std::mem::take(&mut self.newest));
        }
    }
}

/// Sorted records with sorted changes applied.
pub fn overlay(
    changes: impl Iterator<Item = io::Result<Change>>,
    records: impl Iterator<Item = io::Result<(Bytes, Bytes)>>,
) -> impl Iterator<Item = io::Result<(Bytes, Bytes)>> {
    let (mut changes, mut records) = (changes.peekable(), records.peekable());
    std::iter::from_fn(move || {
        loop {
            match (changes.peek(), records.peek()) {
                (None, _) | (_, Some(Err(_))) => return records.next(),
                (Some(Ok((changed, _))), Some(Ok((key, _)))) if key < changed => {
                    return records.next();
                }
                (Some(Ok((changed, _))), Some(Ok((key, _)))) if key == changed => {
                    drop(records.next())
                }
                _ => {}
            }
            match changes.next()? {
                Ok((_, None)) => {}
                Ok((key, Some(value))) => return Some(Ok((key, value))),
                Err(error) => return Some(Err(error)),
            }
        }
    })
}
