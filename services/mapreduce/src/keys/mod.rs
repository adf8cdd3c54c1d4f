//! What a job makes of its keys: which reducer gets each, how they sort, and which of them are
//! reduced together.
//!
//! The engine only ever compares bytes. Any other [`Order`] turns each key into a *sort key*, whose
//! bytes order as the key should.

mod fields;
mod hash;
mod number;
mod points;
pub mod sortable;
#[cfg(test)]
mod tests;

use anyhow::Result;
use howdah_config::{Configuration, Error};
use serde::{Deserialize, Serialize};

pub use self::fields::KeyFields;
pub use self::hash::{bucket, writable_hash};
pub use self::points::{MAX_SAMPLE_SIZE, Sampled, name_and_location, sample_size, split_points};
use crate::io::WritableType;

const PARTITIONER_CLASSES: [&str; 2] =
    ["mapred.partitioner.class", "mapreduce.job.partitioner.class"];
const ORDER_CLASS: &str = "mapreduce.job.output.key.comparator.class";
const GROUPING_CLASS: &str = "mapreduce.job.output.group.comparator.class";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Keys {
    pub partitioner: Partitioner,
    pub order: Order,
    /// Neighbours that this order finds equal are one group. Without it, `order` decides.
    pub grouping: Option<Order>,
}

/// Which reducer gets a key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Partitioner {
    /// Hadoop's `HashPartitioner` for keys of this type.
    Hash(WritableType),
    /// Hadoop's `KeyFieldBasedPartitioner`.
    Fields(KeyFields),
    /// A total order. These are the sort keys, ascending, at which each reducer but the first begins.
    Ranges(Vec<Vec<u8>>),
    /// A total order from Hadoop's partition file. [`Keys::settle`] turns it into `Ranges`.
    RangesInFile { path: String, key: WritableType },
}

impl Default for Partitioner {
    fn default() -> Self {
        Self::Hash(WritableType::Text)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Order {
    /// As unsigned bytes.
    #[default]
    Bytes,
    /// By the value of a numeric `Writable`.
    Number(WritableType),
    /// Hadoop's `KeyFieldBasedComparator`.
    Fields(KeyFields),
    Descending(Box<Order>),
}

impl Keys {
    /// Goes by the Java classes that a job names. `partitioner_class` wins over the settings.
    pub fn from_conf(
        conf: &Configuration,
        partitioner_class: Option<&str>,
        key: WritableType,
    ) -> howdah_config::Result<Self> {
        let flag = partitioner_class.map(|class| ("-partitioner", class.to_owned()));
        let setting = || PARTITIONER_CLASSES.iter().find_map(|&at| Some((at, conf.trimmed(at)?)));
        let partitioner = match flag.or_else(setting) {
            None => Partitioner::Hash(key),
            Some((at, class)) => match short_name(&class) {
                "HashPartitioner" => Partitioner::Hash(key),
                "KeyFieldBasedPartitioner" if key == WritableType::Text => {
                    Partitioner::Fields(KeyFields::for_partitions(conf)?)
                }
                "TotalOrderPartitioner" => {
                    Partitioner::RangesInFile { path: points::file(conf), key }
                }
                _ => return Err(unsupported(at, &class, key)),
            },
        };
        let order = Order::named(conf, ORDER_CLASS, key)?.unwrap_or_else(|| Order::natural(key));
        let grouping = Order::named(conf, GROUPING_CLASS, key)?.filter(|other| *other != order);
        Ok(Self { partitioner, order, grouping })
    }

    /// For programs that treat their keys in a way of their own.
    pub fn refuse_classes(conf: &Configuration) -> howdah_config::Result<()> {
        let mut settings = PARTITIONER_CLASSES.into_iter().chain([ORDER_CLASS, GROUPING_CLASS]);
        match settings.find_map(|at| Some((at, conf.trimmed(at)?))) {
            Some((at, class)) => Err(Error::invalid(at, class, "it is unsupported for this job")),
            None => Ok(()),
        }
    }
}

impl Order {
    /// How Hadoop sorts keys of this type by default.
    fn natural(key: WritableType) -> Self {
        use WritableType::{Byte, Double, Float, Int, Long, Short, VInt, VLong};
        match key {
            Byte | Short | Int | Long | VInt | VLong | Float | Double => Self::Number(key),
            _ => Self::Bytes,
        }
    }

    /// The order of the comparator class that the setting `at` names.
    fn named(
        conf: &Configuration,
        at: &str,
        key: WritableType,
    ) -> howdah_config::Result<Option<Self>> {
        let Some(class) = conf.trimmed(at) else { return Ok(None) };
        let nested_in_key = key.class().and_then(|key_class| class.strip_prefix(key_class));
        Ok(Some(match (short_name(&class), nested_in_key, key) {
            ("KeyFieldBasedComparator", _, WritableType::Text) => {
                KeyFields::for_order(conf)?.map_or(Self::Bytes, Self::Fields)
            }
            (_, Some("$Comparator"), _) => Self::natural(key),
            (_, Some("$DecreasingComparator"), WritableType::Long) => {
                Self::Descending(Box::new(Self::natural(key)))
            }
            _ => return Err(unsupported(at, &class, key)),
        }))
    }

    /// Appends the sort key of `key`.
    pub fn write_sort_key(&self, key: &[u8], sort_key: &mut Vec<u8>) -> Result<()> {
        match self {
            Self::Bytes => sort_key.extend_from_slice(key),
            Self::Number(kind) => sortable::write_number(*kind, key, sort_key)?,
            Self::Fields(fields) => fields.write_sort_key(key, sort_key),
            Self::Descending(order) => {
                let start = sort_key.len();
                order.write_sort_key(key, sort_key)?;
                sortable::terminate(sort_key, start);
                sortable::invert(&mut sort_key[start..]);
            }
        }
        Ok(())
    }

    fn sort_key(&self, key: &[u8]) -> Result<Vec<u8>> {
        let mut sort_key = Vec::new();
        self.write_sort_key(key, &mut sort_key)?;
        Ok(sort_key)
    }
}

/// Hadoop has each of these classes twice, once for each of its APIs.
fn short_name(class: &str) -> &str {
    let packages = ["org.apache.hadoop.mapred.lib.", "org.apache.hadoop.mapreduce.lib.partition."];
    packages.iter().find_map(|package| class.strip_prefix(package)).unwrap_or(class)
}

fn unsupported(at: &str, class: &str, key: WritableType) -> Error {
    Error::invalid(at, class, format!("this Java class is unsupported for keys of type {key:?}"))
}
