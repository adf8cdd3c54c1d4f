//! How much of something each user may hold at once.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

/// Clones share it.
#[derive(Clone)]
pub struct Quota {
    per_user: usize,
    used: Arc<Mutex<HashMap<Arc<str>, usize>>>,
}

/// A part of one user's quota, until it is dropped.
pub struct Held {
    quota: Quota,
    user: Arc<str>,
    amount: usize,
}

impl Quota {
    pub fn new(per_user: usize) -> Self {
        Self { per_user, used: Arc::default() }
    }

    pub fn none_yet(&self, user: &Arc<str>) -> Held {
        Held { quota: self.clone(), user: user.clone(), amount: 0 }
    }

    pub fn take_one(&self, user: &Arc<str>) -> Option<Held> {
        let mut held = self.none_yet(user);
        held.grow(1).then_some(held)
    }
}

impl Held {
    /// False if the user would be over the quota.
    pub fn grow(&mut self, more: usize) -> bool {
        let mut used = self.quota.used.lock();
        let total = used.get(&self.user).map_or(more, |used| used + more);
        let fits = total <= self.quota.per_user;
        if fits {
            used.insert(self.user.clone(), total);
            self.amount += more;
        }
        fits
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let mut used = self.quota.used.lock();
        if let Some(total) = used.get_mut(&self.user) {
            *total -= self.amount;
            if *total == 0 {
                used.remove(&self.user);
            }
        }
    }
}
