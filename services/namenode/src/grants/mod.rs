//! Access to blocks, which lasts only as long as the right to it.
//!
//! Each block token holds a [`Grant`]: who was let at which file. DataNodes ask about the grants in
//! use, and each is judged afresh by the namespace, so nothing is recorded when a file is opened and
//! a new active needs no handover.
//!
//! - `notary` signs the tokens, and `service` answers the DataNodes.
//! - `readers` remembers who they said is reading, and `listing` answers `howdah lsof`.

mod listing;
mod notary;
mod readers;
mod service;

use std::sync::Arc;

use howdah_security::{Principal, TokenId};
use serde::{Deserialize, Serialize};

pub use self::notary::Notary;
pub use self::readers::Readers;
pub use self::service::service;
use crate::error::Result;
use crate::ids::{BlockId, InodeId};
use crate::namespace::{Chain, Moment, Tree, User};

#[derive(Serialize, Deserialize)]
pub struct Grant {
    user: Arc<str>,
    real_user: Option<Arc<str>>,
    /// The number of the token that the user proved.
    token: Option<u32>,
    target: Target,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Target {
    /// Any block of the file.
    Read(Source),
    /// One block, for as long as it is being written.
    Write(BlockId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Source {
    file: InodeId,
    snapshot: Option<Moment>,
}

impl Grant {
    pub fn new(principal: &Principal, target: Target) -> Self {
        let Principal { user, real_user, token, .. } = principal;
        let token = token.map(|TokenId(number)| number);
        Self { user: user.clone(), real_user: real_user.clone(), token, target }
    }
}

impl Target {
    pub fn reading(chain: &Chain) -> Self {
        Self::Read(Source { file: chain.id(), snapshot: chain.snapshot() })
    }

    pub fn is_open_to(self, user: &User, tree: Tree) -> Result<bool> {
        Ok(match self {
            Self::Read(Source { file, snapshot }) => {
                tree.follow(file, snapshot)?.is_some_and(|chain| user.may_read(&chain))
            }
            Self::Write(block) => {
                tree.file_writing(block)?.is_some_and(|chain| user.check_writer(&chain).is_ok())
            }
        })
    }
}
