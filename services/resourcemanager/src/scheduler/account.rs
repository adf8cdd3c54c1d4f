//! What an application, a user or a queue holds, has claimed and must give up.

use std::collections::BTreeMap;
use std::ops::{Add, Sub};

use howdah_yarn_wire::Resources;

/// A container's size and role, which is all that limits and room depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Kind {
    pub master: bool,
    memory_mb: u64,
    vcores: u32,
}

impl Kind {
    pub fn new(size: Resources, master: bool) -> Self {
        Self { master, memory_mb: size.memory_mb, vcores: size.vcores }
    }

    pub fn size(self) -> Resources {
        Resources::new(self.memory_mb, self.vcores)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    pub count: u32,
    pub resources: Resources,
}

/// Some containers, summed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Holding {
    pub masters: Tally,
    pub tasks: Tally,
}

impl Holding {
    pub fn count(self) -> u32 {
        self.masters.count + self.tasks.count
    }

    pub fn total(self) -> Resources {
        self.masters.resources + self.tasks.resources
    }

    /// No limit stops a first master or a first task, so no limit can leave a job waiting for ever.
    pub fn has_none_like(self, kind: Kind) -> bool {
        if kind.master { self.masters.count == 0 } else { self.tasks.count == 0 }
    }

    pub fn admits(self, kind: Kind, limit: Resources) -> bool {
        self.has_none_like(kind) || (self.total() + kind.size()).fits_in(limit)
    }

    fn combine(self, other: Self, tally: impl Fn(Tally, Tally) -> Tally) -> Self {
        Self { masters: tally(self.masters, other.masters), tasks: tally(self.tasks, other.tasks) }
    }
}

impl From<Kind> for Holding {
    fn from(kind: Kind) -> Self {
        let (one, none) = (Tally { count: 1, resources: kind.size() }, Tally::default());
        let (masters, tasks) = if kind.master { (one, none) } else { (none, one) };
        Self { masters, tasks }
    }
}

impl Add for Holding {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.combine(other, |a, b| Tally {
            count: a.count + b.count,
            resources: a.resources + b.resources,
        })
    }
}

impl Sub for Holding {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.combine(other, |a, b| Tally {
            count: a.count - b.count,
            resources: a.resources - b.resources,
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Account {
    pub held: Holding,
    pub claimed: Holding,
    /// The part of `held` that is being pre-empted.
    pub doomed: Holding,
}

/// Which of an account's containers count.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum View {
    Held,
    /// With its claims.
    Promised,
    /// Once its claims have been met and its victims have gone.
    Future,
}

/// A change to an account.
#[derive(Clone, Copy)]
pub enum Posting {
    Hold(Kind),
    Release(Kind),
    Claim(Kind),
    Unclaim(Kind),
    Doom(Kind),
    Spare(Kind),
}

impl Account {
    pub fn view(&self, view: View) -> Holding {
        match view {
            View::Held => self.held,
            View::Promised => self.held + self.claimed,
            View::Future => self.held + self.claimed - self.doomed,
        }
    }

    pub fn post(&mut self, posting: Posting) {
        match posting {
            Posting::Hold(kind) => self.held = self.held + kind.into(),
            Posting::Release(kind) => self.held = self.held - kind.into(),
            Posting::Claim(kind) => self.claimed = self.claimed + kind.into(),
            Posting::Unclaim(kind) => self.claimed = self.claimed - kind.into(),
            Posting::Doom(kind) => self.doomed = self.doomed + kind.into(),
            Posting::Spare(kind) => self.doomed = self.doomed - kind.into(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.view(View::Promised).count() == 0
    }
}

/// A set that an item leaves once it has been removed as often as it was added.
pub struct Counter<T>(BTreeMap<T, usize>);

impl<T> Default for Counter<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: Ord> Counter<T> {
    pub fn add(&mut self, item: T) {
        *self.0.entry(item).or_default() += 1;
    }

    pub fn remove(&mut self, item: &T) {
        match self.0.get_mut(item) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(self.0.remove(item)),
        }
    }

    /// The distinct items, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &T> {
        self.0.keys()
    }
}
