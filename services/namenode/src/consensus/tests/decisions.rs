//! Who stands for election, and how a voter is admitted.

use std::collections::BTreeMap;

use openraft::{ChangeMembers, Membership};

use crate::consensus::elections::should_campaign;
use crate::consensus::membership::next_step;
use crate::consensus::report::{Report, Situation};
use crate::consensus::types::{Lineage, LogId, Member, Members, Seat, Vote, VoterId};
use crate::store::Room;

fn entry(index: u64) -> Option<LogId> {
    Some(LogId::new(*Vote::new(1, 0).leader_id(), index))
}

/// The last digit of an id is its seat.
fn member(id: VoterId) -> (VoterId, Member) {
    let lineage = Lineage { ids: vec![1], is_restored: false };
    (id, Member { seat: Seat(id as usize % 10), lineage })
}

fn members(configs: &[[VoterId; 3]], learners: &[VoterId]) -> Members {
    let nodes: BTreeMap<_, _> =
        configs.iter().flatten().chain(learners).map(|id| member(*id)).collect();
    let configs = configs.iter().map(|ids| (*ids).into()).collect();
    Members::new(entry(5), Membership::new(configs, nodes).unwrap())
}

fn voter(voter_id: VoterId, last_index: u64) -> Report {
    Report {
        voter_id,
        seat: member(voter_id).1.seat,
        lineage: vec![1],
        term: 1,
        last_entry: entry(last_index),
        situation: Situation::Leaderless,
        can_campaign: true,
        room: Room::Plenty,
    }
}

/// Those that would stand, among voters that can all reach each other.
fn candidates(voters: &[Report]) -> Vec<VoterId> {
    let stands = |own: &&Report| {
        let peers: Vec<_> = voters.iter().filter(|peer| peer != own).cloned().collect();
        should_campaign(&members(&[[0, 1, 2]], &[]), own, &peers)
    };
    voters.iter().filter(stands).map(|voter| voter.voter_id).collect()
}

#[test]
fn only_the_best_voter_stands_and_only_if_it_would_win() {
    assert_eq!(candidates(&[voter(0, 9), voter(1, 9), voter(2, 9)]), [0]);
    assert_eq!(candidates(&[voter(1, 9), voter(2, 9)]), [1]);
    assert_eq!(candidates(&[voter(0, 7), voter(1, 8), voter(2, 9)]), [2]);
    assert_eq!(candidates(&[Report { room: Room::Low, ..voter(0, 9) }, voter(1, 9)]), [1]);
    let cut_off = Report { situation: Situation::CutOff, can_campaign: false, ..voter(0, 10) };
    assert_eq!(candidates(&[cut_off, voter(1, 9), voter(2, 9)]), [1]);

    let leading = Report { situation: Situation::Leading, can_campaign: false, ..voter(0, 9) };
    let electing = Report { situation: Situation::Electing, ..voter(1, 9) };
    let new_volume = Report { can_campaign: false, ..voter(11, 0) };
    for nobody_stands in [
        vec![voter(0, 9)],
        vec![leading, voter(1, 9), voter(2, 9)],
        vec![voter(0, 9), electing],
        vec![voter(0, 9), new_volume],
    ] {
        assert!(candidates(&nobody_stands).is_empty(), "{nobody_stands:?}");
    }
}

#[test]
fn a_new_volume_votes_only_once_it_has_caught_up() {
    let step = |members: Members, matched| next_step(&members, &voter(11, 0), entry(matched));
    let promote = Some(ChangeMembers::ReplaceAllVoters([0, 11, 2].into()));
    assert_eq!(
        step(members(&[[0, 1, 2]], &[]), 0),
        Some(ChangeMembers::AddNodes([member(11)].into()))
    );
    assert_eq!(step(members(&[[0, 1, 2]], &[11]), 4), None);
    assert_eq!(step(members(&[[0, 1, 2]], &[11]), 5), promote);
    assert_eq!(step(members(&[[0, 1, 2], [0, 11, 2]], &[]), 0), promote);
    assert_eq!(
        step(members(&[[0, 11, 2]], &[21]), 5),
        Some(ChangeMembers::RemoveNodes([21].into()))
    );
    assert_eq!(step(members(&[[0, 11, 2]], &[]), 5), None);
}
