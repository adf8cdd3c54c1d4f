//! Who this volume is.

use std::io;
use std::path::Path;

use howdah_host::{Disk, SealedFormat};
use serde::{Deserialize, Serialize};

use super::types::{Seat, VoterId};
use crate::codec::{decode, encode, read_twice};

pub const FILE_NAME: &str = "identity";
const FORMAT: SealedFormat = SealedFormat { magic: *b"HWDHVOTR", version: 1 };

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pub voter_id: VoterId,
    pub seat: Seat,
    pub seats: usize,
    pub phase: Phase,
}

/// A voter starts only in the first of these.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Phase {
    Voting,
    Restoring,
    Recovering,
    /// Its group was recovered from another voter.
    Superseded,
}

impl Identity {
    pub fn load(disk: &dyn Disk, folder: &Path) -> io::Result<Option<Self>> {
        let stored = read_twice(|| FORMAT.load(disk, &folder.join(FILE_NAME)))?;
        stored.map(|stored| decode(&stored)).transpose()
    }

    pub fn store(&self, disk: &dyn Disk, folder: &Path) -> io::Result<()> {
        FORMAT.store(disk, &folder.join(FILE_NAME), &encode(self))
    }
}

impl Phase {
    /// Why a voter must not start in this phase, and what to do about it.
    pub fn obstacle(self) -> Option<&'static str> {
        match self {
            Self::Voting => None,
            Self::Restoring => Some("a restore was interrupted. Run `howdah restore` again"),
            Self::Recovering => {
                Some("a recovery was interrupted. Run `howdah namenode recover` again")
            }
            Self::Superseded => Some(
                "the nameservice was recovered from another voter, and this folder holds the \
                 history that was given up. Move it away, and this voter joins the recovered one",
            ),
        }
    }
}
