//! A limit on the memory that a server's connections receive into, all together.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Each connection has this much whatever the others hold. It fits a packet of Java's usual size.
const FREE_BYTES: usize = 80 << 10;
/// Only unusual packets need more than this.
const ORDINARY_BYTES: usize = 1 << 20;

/// Clones share it. Nobody waits for memory, since pipelines that cross would then deadlock.
#[derive(Clone)]
pub struct Budget(Option<Arc<Pool>>);

struct Pool {
    limit: usize,
    used: AtomicUsize,
}

impl Budget {
    /// Leaves each connection only its small buffer.
    pub const NONE: Self = Self(None);

    pub fn new(bytes: usize) -> Self {
        Self(Some(Arc::new(Pool { limit: bytes, used: AtomicUsize::new(0) })))
    }
}

/// One connection's part of a budget, until it is dropped.
pub(crate) struct Share {
    budget: Budget,
    bytes: usize,
}

impl Share {
    pub fn of(budget: &Budget) -> Self {
        Self { budget: budget.clone(), bytes: 0 }
    }

    pub fn is_of(&self, budget: &Budget) -> bool {
        self.budget.0.as_ref().map(Arc::as_ptr) == budget.0.as_ref().map(Arc::as_ptr)
    }

    /// Whether the connection may have a buffer of this size. Unusual ones get only the first half
    /// of the budget, so that a few stalled giants cannot keep ordinary writers out.
    pub fn grow_to(&mut self, capacity: usize) -> bool {
        let more = capacity.saturating_sub(FREE_BYTES + self.bytes);
        let Some(pool) = self.budget.0.as_ref().filter(|_| more > 0) else { return more == 0 };
        let limit = if capacity > ORDINARY_BYTES { pool.limit / 2 } else { pool.limit };
        let take = |used: usize| used.checked_add(more).filter(|total| *total <= limit);
        let is_granted = pool.used.fetch_update(Relaxed, Relaxed, take).is_ok();
        if is_granted {
            self.bytes += more;
        }
        is_granted
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        if let Some(pool) = &self.budget.0 {
            pool.used.fetch_sub(self.bytes, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn giants_get_half_and_a_small_buffer_is_never_refused() {
        let budget = Budget::new(8 << 20);
        let [mut giant, mut second] = [(); 2].map(|()| Share::of(&budget));
        assert!(giant.grow_to(4 << 20) && !second.grow_to(2 << 20));
        let mut ordinary = [(); 5].map(|()| Share::of(&budget));
        assert_eq!(
            ordinary.each_mut().map(|it| it.grow_to(1 << 20)),
            [true, true, true, true, false]
        );
        assert!(second.grow_to(FREE_BYTES) && !Share::of(&Budget::NONE).grow_to(FREE_BYTES + 1));
        drop((giant, ordinary));
        assert!(second.grow_to(4 << 20));
    }
}
