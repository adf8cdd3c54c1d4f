use super::*;
use crate::blocks::salvage::Trust::{self, Corrupt, Finalized, Reloaded, Writing};
use crate::blocks::salvage::{Silent, Testimony, Verdict, judge};

const RECORDED: Block = Block { length: 10, ..BLOCK };

/// Each replica is a stamp, a length and a trust.
fn testimonies(replicas: &[Option<(u64, u64, Trust)>]) -> Vec<Testimony> {
    let testimony = |(node, replica): (u16, &Option<_>)| Testimony {
        node: Slot(node),
        replica: replica
            .map(|(stamp, length, trust)| (Block { stamp: Stamp(stamp), length, ..BLOCK }, trust)),
    };
    (0..).zip(replicas).map(testimony).collect()
}

fn verdict(silent: Silent, replicas: &[Option<(u64, u64, Trust)>]) -> Verdict {
    judge(RECORDED, false, &testimonies(replicas), silent)
}

fn keep(length: u64, nodes: &[u16]) -> Verdict {
    Verdict::Keep { length, nodes: nodes.iter().copied().map(Slot).collect() }
}

#[test]
fn recovery_keeps_every_acknowledged_byte() {
    let (short, long) = (Some((11, 20, Writing)), Some((13, 30, Writing)));
    assert_eq!(verdict(Silent::Expected, &[short, long]), keep(20, &[0, 1]));
    assert_eq!(verdict(Silent::None, &[short, Some((11, 25, Finalized)), long]), keep(25, &[1, 2]));
    let outdated = [Some((9, 15, Writing)), Some((11, 12, Reloaded)), long];
    assert_eq!(verdict(Silent::None, &outdated), keep(30, &[2]));
    let reloaded = [Some((11, 12, Reloaded)), Some((11, 40, Reloaded))];
    assert_eq!(verdict(Silent::Dead, &reloaded), keep(40, &[1]));
    assert_eq!(verdict(Silent::Expected, &reloaded), Verdict::Undecided);
    let whole = testimonies(&[Some((11, 50, Finalized))]);
    assert_eq!(judge(RECORDED, true, &whole, Silent::Expected), keep(10, &[0]));
}

#[test]
fn bytes_are_given_up_only_when_no_node_can_bring_them_back() {
    for (replicas, last_word) in [
        (&[][..], Verdict::Lost { length: 10 }),
        (&[None], Verdict::Lost { length: 10 }),
        (&[None, Some((11, 70, Corrupt))], Verdict::Lost { length: 70 }),
        (&[Some((11, 5, Reloaded))], keep(5, &[0])),
    ] {
        assert_eq!(verdict(Silent::Expected, replicas), Verdict::Undecided);
        assert_eq!(verdict(Silent::Dead, replicas), Verdict::Undecided);
        assert_eq!(verdict(Silent::None, replicas), last_word);
    }
}

#[test]
fn a_block_that_two_nodes_never_got_is_empty() {
    let verdict =
        |replicas| judge(Block { length: 0, ..BLOCK }, false, &testimonies(replicas), Silent::Dead);
    assert_eq!(verdict(&[None, None]), Verdict::Lost { length: 0 });
    assert_eq!(verdict(&[None]), Verdict::Undecided);
}
