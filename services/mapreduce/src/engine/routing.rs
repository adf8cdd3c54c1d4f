//! Which partition gets a record.

use anyhow::{Result, bail, ensure};

use super::record;
use crate::io::WritableType;
use crate::keys::{KeyFields, Partitioner, bucket, writable_hash};

/// A [`Partitioner`], ready for many keys.
pub struct Router<'a> {
    rule: Rule<'a>,
    pub partitions: u32,
}

enum Rule<'a> {
    OnlyOne,
    Hash(WritableType),
    Fields(&'a KeyFields),
    /// Nearly every search ends among the prefixes of the points.
    Ranges {
        points: &'a [Vec<u8>],
        prefixes: Vec<u64>,
    },
    Unread {
        path: &'a str,
    },
}

impl<'a> Router<'a> {
    pub fn new(partitioner: &'a Partitioner, partitions: u32) -> Self {
        let rule = match partitioner {
            _ if partitions == 1 => Rule::OnlyOne,
            Partitioner::Hash(kind) => Rule::Hash(*kind),
            Partitioner::Fields(fields) => Rule::Fields(fields),
            Partitioner::Ranges(points) => {
                let prefixes = points.iter().map(|point| record::prefix(point)).collect();
                Rule::Ranges { points, prefixes }
            }
            Partitioner::RangesInFile { path, .. } => Rule::Unread { path },
        };
        Self { rule, partitions }
    }

    #[inline]
    pub fn partition(&self, key: &[u8], sort_key: &[u8]) -> Result<u32> {
        match &self.rule {
            Rule::OnlyOne => Ok(0),
            Rule::Hash(kind) => Ok(bucket(writable_hash(*kind, key)?, self.partitions)),
            Rule::Fields(fields) => Ok(bucket(fields.hash(key), self.partitions)),
            Rule::Ranges { points, prefixes } => {
                let prefix = record::prefix(sort_key);
                let mut passed = prefixes.partition_point(|&point| point < prefix);
                if prefixes.get(passed) == Some(&prefix) {
                    passed += points[passed..].partition_point(|point| **point <= *sort_key);
                }
                self.check(passed as u32)
            }
            Rule::Unread { path } => bail!("the client did not read the partition file {path}"),
        }
    }

    #[inline]
    pub fn check(&self, partition: u32) -> Result<u32> {
        let count = self.partitions;
        ensure!(partition < count, "a key was given partition {partition}, of only {count}");
        Ok(partition)
    }
}
