//! Real DataNodes on loopback, with the test playing the NameNode and the client.

mod client;
mod harness;
mod limits;
mod mounts;
mod orders;
mod reads;
mod stalls;
mod upkeep;
mod writes;

use howdah_control::datanode::{Authority, Mark};

pub use self::mounts::Mounts;

/// The claim of the NameNode that leads in `term`, to a node that has followed no other.
pub fn leader(term: u64, revision: u64) -> Authority {
    let mark = Some(Mark { incarnation: 1, tenure: term, token: term, revision });
    Authority { cluster_id: "cluster".into(), term, mark, vetted: None }
}

/// The bytes that every test block starts with. None is zero, unlike a hole in a file.
pub fn content(length: usize) -> Vec<u8> {
    (0..length).map(|index| (index % 251) as u8 + 1).collect()
}
