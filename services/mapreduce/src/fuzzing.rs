//! The entries by which `e2e/fuzz` reaches this crate's private parsers.

use anyhow::Result;
use howdah_config::Configuration;

pub use crate::client::fuzzing::*;
use crate::encoding::decode;
use crate::engine::{Merger, Records, Run};
pub use crate::examples::fuzzing::*;
use crate::io::WritableType;
use crate::job::JobFile;
use crate::keys::{Keys, Partitioner};
pub use crate::programs::streaming::fuzzing::*;
use crate::progress::Progress;
use crate::protocol::{Hello, Order, Update};
use crate::staging::journal_records;
use crate::status::Account;

/// Sorts and partitions `key` as the options, such as `-k2,3nr`, say.
pub fn key_fields(options: &str, key: &[u8]) -> Result<()> {
    let conf = Configuration::from_iter([
        ("mapreduce.job.output.key.comparator.class", "KeyFieldBasedComparator"),
        ("mapreduce.partition.keycomparator.options", options),
        ("mapreduce.partition.keypartitioner.options", options),
    ]);
    let keys = Keys::from_conf(&conf, Some("KeyFieldBasedPartitioner"), WritableType::Text)?;
    if let Partitioner::Fields(fields) = &keys.partitioner {
        fields.hash(key);
    }
    keys.order.write_sort_key(key, &mut Vec::new())
}

/// Merges a run of sorted records with itself.
pub fn run(bytes: &[u8]) -> Result<()> {
    let (run, progress) = (Run::Memory(bytes.to_vec().into()), Progress::default());
    let mut merge = Merger::new(2, "unused".as_ref(), &progress).open(vec![run; 2])?;
    while merge.advance()? {
        std::hint::black_box(merge.current());
    }
    Ok(())
}

/// As each file of the staging folder, and each message between a master and its workers.
pub fn sealed(bytes: &[u8]) {
    _ = (decode::<JobFile>(bytes), decode::<Account>(bytes));
    _ = (decode::<Hello>(bytes), decode::<Order>(bytes), decode::<Update>(bytes));
}

pub fn journal(bytes: &[u8]) {
    journal_records(bytes).for_each(drop);
}
