//! Gathering small pieces into splits: first those that share a node, then those that share a rack,
//! and then the rest.

use std::collections::{BTreeMap, VecDeque};

use howdah_config::Configuration;
use howdah_hdfs_client::Replica;

use super::{Cut, MAX_HOSTS, Placed};

pub const MIN_PER_NODE: &str = "mapreduce.input.fileinputformat.split.minsize.per.node";
const MIN_PER_RACK: &str = "mapreduce.input.fileinputformat.split.minsize.per.rack";

/// Opening a file takes time however small it is.
const MAX_PIECES: usize = 1000;

/// How many bytes must be left over on a node or in a rack to make a split of their own.
#[derive(Clone, Copy)]
pub struct Leftovers {
    node_bytes: u64,
    rack_bytes: u64,
}

impl Leftovers {
    pub fn read(conf: &Configuration) -> howdah_config::Result<Self> {
        let read =
            |key| conf.bytes(key).map(|set| set.filter(|&bytes| bytes > 0).unwrap_or(u64::MAX));
        Ok(Self { node_bytes: read(MIN_PER_NODE)?, rack_bytes: read(MIN_PER_RACK)? })
    }
}

/// A split is full once it has `goal_bytes`.
pub(super) fn combine(pieces: Vec<Placed<'_>>, goal_bytes: u64, leftovers: Leftovers) -> Vec<Cut> {
    let mut pool =
        Pool { is_taken: vec![false; pieces.len()], pieces, goal_bytes, cuts: Vec::new() };
    pool.gather(pool.by_place(|replica| &replica.host), leftovers.node_bytes);
    pool.gather(pool.by_place(|replica| &replica.rack), leftovers.rack_bytes);
    pool.gather([(0..pool.pieces.len()).collect()].into(), 0);
    pool.cuts
}

struct Pool<'a> {
    pieces: Vec<Placed<'a>>,
    is_taken: Vec<bool>,
    goal_bytes: u64,
    cuts: Vec<Cut>,
}

/// The pieces at one place, as indexes into the pool.
type Place = VecDeque<usize>;

impl Pool<'_> {
    fn by_place(&self, place_of: fn(&Replica) -> &String) -> VecDeque<Place> {
        let mut places = BTreeMap::<_, Place>::new();
        for (index, piece) in self.pieces.iter().enumerate() {
            for replica in piece.replicas {
                let place = places.entry(place_of(replica)).or_default();
                if place.back() != Some(&index) {
                    place.push_back(index);
                }
            }
        }
        places.into_values().collect()
    }

    /// The places take turns, so that the first does not get every piece that it has a replica of.
    fn gather(&mut self, mut places: VecDeque<Place>, leftover_bytes: u64) {
        while let Some(mut place) = places.pop_front() {
            let (mut chosen, mut bytes, mut is_full) = (Vec::new(), 0, false);
            while !is_full && let Some(index) = place.pop_front() {
                if !self.is_taken[index] {
                    chosen.push(index);
                    bytes += self.pieces[index].length();
                    is_full = bytes >= self.goal_bytes || chosen.len() == MAX_PIECES;
                }
            }
            if is_full || (bytes >= leftover_bytes && !chosen.is_empty()) {
                self.take(&chosen, bytes);
                places.push_back(place);
            }
        }
    }

    fn take(&mut self, chosen: &[usize], weight: u64) {
        let mut held = BTreeMap::<_, u64>::new();
        for &index in chosen {
            self.is_taken[index] = true;
            for replica in self.pieces[index].replicas {
                *held.entry(&replica.host).or_default() += self.pieces[index].length();
            }
        }
        // Those that hold it all, if any do. Otherwise any that holds some is a way to the right rack.
        if held.values().any(|&bytes| bytes == weight) {
            held.retain(|_, bytes| *bytes == weight);
        }
        let hosts = held.into_keys().take(MAX_HOSTS).cloned().collect();
        let pieces = chosen.iter().map(|&index| self.pieces[index].piece.clone()).collect();
        self.cuts.push(Cut { pieces, hosts, weight });
    }
}
