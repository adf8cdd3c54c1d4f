//! The length that a block keeps when its writer is gone.

use super::replicas::Slot;
use crate::ids::Block;

/// A pipeline node's account of its replica, once no writer can change it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Testimony {
    pub node: Slot,
    pub replica: Option<(Block, Trust)>,
}

/// In rising order of what a replica's length proves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trust {
    /// It fails its checksums, or could not be synced. It proves only that there were bytes.
    Corrupt,
    /// Found on disk after a restart, so it may have lost acknowledged bytes.
    Reloaded,
    /// It has every acknowledged byte, and perhaps more.
    Writing,
    /// The writer, or an earlier recovery, ended the block at this length.
    Finalized,
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    /// These nodes are to cut their replicas to this length.
    Keep { length: u64, nodes: Vec<Slot> },
    /// No node has a sound replica. The block is recorded with this length, so that unless it is 0
    /// it shows as missing and whatever is left of it is kept.
    Lost { length: u64 },
    /// A node that has not answered may have more.
    Undecided,
}

/// The pipeline's nodes that have not answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Silent {
    /// There are none, but for those that an administrator has given up.
    None,
    /// All of them are dead. They may yet return, so no byte is given up that they may hold.
    Dead,
    Expected,
}

/// `recorded` is the block as the namespace has it: its length is the least that was promised, or
/// with `truncates` the length wanted.
pub fn judge(
    recorded: Block,
    truncates: bool,
    testimonies: &[Testimony],
    silent: Silent,
) -> Verdict {
    let verdict = judge_by_answers(recorded, truncates, testimonies, silent != Silent::Expected);
    let loses_bytes = match verdict {
        Verdict::Keep { length, .. } => length < recorded.length,
        // One node may have lost its replica. If two have none, no byte was ever synced.
        Verdict::Lost { length } => length > 0 || testimonies.len() < 2,
        Verdict::Undecided => false,
    };
    if loses_bytes && silent == Silent::Dead { Verdict::Undecided } else { verdict }
}

fn judge_by_answers(
    recorded: Block,
    truncates: bool,
    testimonies: &[Testimony],
    all_heard: bool,
) -> Verdict {
    let usable: Vec<(Slot, u64, Trust)> = testimonies
        .iter()
        .filter_map(|testimony| Some((testimony.node, testimony.replica?)))
        .filter(|(_, (block, trust))| {
            block.stamp >= recorded.stamp && block.length > 0 && *trust != Trust::Corrupt
        })
        .map(|(node, (block, trust))| (node, block.length, trust))
        .collect();
    let lengths = |wanted: Trust| {
        let alike = usable.iter().filter(move |(_, _, trust)| *trust == wanted);
        alike.map(|(_, length, _)| *length).filter(|length| *length >= recorded.length)
    };
    let longest = usable.iter().map(|(_, length, _)| *length).max();
    let length = if truncates {
        longest.filter(|longest| *longest >= recorded.length).map(|_| recorded.length)
    } else {
        // Bytes past the shortest live replica were never acknowledged.
        lengths(Trust::Finalized).max().or(lengths(Trust::Writing).min())
    };
    match length.or(longest.filter(|_| all_heard)) {
        Some(length) => {
            let long_enough = usable.iter().filter(|(_, own, _)| *own >= length);
            Verdict::Keep { length, nodes: long_enough.map(|(node, ..)| *node).collect() }
        }
        None if all_heard => {
            let corrupt = testimonies
                .iter()
                .filter_map(|testimony| testimony.replica)
                .filter(|(_, trust)| *trust == Trust::Corrupt && !truncates);
            Verdict::Lost {
                length: corrupt
                    .map(|(block, _)| block.length.max(1))
                    .fold(recorded.length, u64::max),
            }
        }
        None => Verdict::Undecided,
    }
}
