//! The guard against orders from a NameNode that has been replaced or set back in time.

use std::io;
use std::time::Duration;

use howdah_control::datanode::{Authority, Mark};
use howdah_host::SealedFormat;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::mirror::Mirror;

const FORMAT: SealedFormat = SealedFormat { magic: *b"HWDHAUTH", version: 1 };
/// Within a tenure the mark is stored no more often than this. The next heartbeat's answer catches up.
const STORE_INTERVAL: Duration = Duration::from_millis(500);

/// The newest leader that this node has followed. A later one compares greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Followed {
    incarnation: u64,
    tenure: u64,
    token: u64,
    revision: u64,
    term: u64,
}

impl Followed {
    fn new(Mark { incarnation, tenure, token, revision }: Mark, term: u64) -> Self {
        Self { incarnation, tenure, token, revision, term }
    }

    fn mark(self) -> Mark {
        let Self { incarnation, tenure, token, revision, .. } = self;
        Mark { incarnation, tenure, token, revision }
    }
}

/// Whether a node that has seen `known` may obey a leader that is at `offered`. Only the leader can
/// tell whether a new tenure continues what the node has seen, and `vetted` is its word for that.
fn may_follow(known: Option<Mark>, offered: Mark, vetted: Option<Mark>) -> bool {
    let Some(known) = known else { return true };
    let continues = |mark: Mark| mark.token == known.token && mark.revision >= known.revision;
    continues(offered)
        || (offered.token != known.token
            && offered.incarnation >= known.incarnation
            && vetted.is_some_and(continues))
}

pub struct AuthorityFence {
    file: Mirror,
    /// Never held during I/O.
    followed: Mutex<Option<Followed>>,
    /// What this process stored last, and when. Held while storing.
    stored: Mutex<Option<(Followed, Instant)>>,
}

impl AuthorityFence {
    pub(super) fn load(file: Mirror) -> io::Result<Self> {
        let followed = file.load::<Followed>(FORMAT)?.into_iter().max();
        Ok(Self { file, followed: Mutex::new(followed), stored: Mutex::new(None) })
    }

    /// Does not block.
    pub(super) fn term(&self) -> u64 {
        self.followed.lock().map_or(0, |followed| followed.term)
    }

    /// Does not block.
    pub fn mark(&self) -> Option<Mark> {
        self.followed.lock().map(Followed::mark)
    }

    /// Says whether to obey a leader of this cluster, and if so remembers it. Does not block, so
    /// that a disk which is full or has hung stops no order. [`Self::store_if_due`] must follow.
    pub fn follow(&self, authority: &Authority) -> bool {
        let Some(offered) = authority.mark else { return false };
        let mut followed = self.followed.lock();
        let is_admitted = may_follow(followed.map(Followed::mark), offered, authority.vetted);
        if is_admitted {
            *followed = Some(Followed::new(offered, authority.term));
        }
        is_admitted
    }

    /// Leaves it to the next call if another is under way.
    pub fn store_if_due(&self) {
        let Some(mut stored) = self.stored.try_lock() else { return };
        let Some(followed) = *self.followed.lock() else { return };
        let is_due = stored.is_none_or(|(last, at)| {
            last.token != followed.token || (last != followed && at.elapsed() >= STORE_INTERVAL)
        });
        if is_due {
            match self.file.store(FORMAT, &followed) {
                Ok(()) => *stored = Some((followed, Instant::now())),
                Err(error) => tracing::warn!(%error, "cannot record the NameNode's authority"),
            }
        }
    }

    /// Both steps, as a session takes them.
    #[cfg(test)]
    pub fn admit(&self, authority: &Authority) -> bool {
        let is_admitted = self.follow(authority);
        self.store_if_due();
        is_admitted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_follows_only_what_continues_the_history_that_it_has_seen() {
        let known = Mark { incarnation: 5, tenure: 10, token: 77, revision: 100 };
        let earlier = Mark { revision: 99, ..known };
        let next = Mark { tenure: 20, token: 78, revision: 500, ..known };
        let restored = Mark { incarnation: 30, tenure: 30, token: 79, revision: 1 };
        for (offered, vetted, expected) in [
            (known, None, true),
            (Mark { revision: 101, ..known }, None, true),
            (earlier, Some(known), false),
            (next, Some(known), true),
            (next, Some(Mark { revision: 101, ..known }), true),
            (next, Some(earlier), false),
            (next, Some(next), false),
            (next, None, false),
            (restored, Some(known), true),
            (restored, None, false),
            (Mark { incarnation: 4, ..next }, Some(known), false),
        ] {
            assert_eq!(may_follow(Some(known), offered, vetted), expected, "{offered:?}");
        }
        assert!(may_follow(None, known, None));
    }
}
