//! An attempt's latest completions, kept for a master that may have missed them.

use std::collections::{HashMap, VecDeque};

use howdah_yarn_wire::{Completion, ContainerId};

/// A native master that missed an older one hears only that the container is gone.
const KEPT: usize = 4096;

#[derive(Default)]
pub struct Completions {
    by_container: HashMap<ContainerId, Completion>,
    oldest_first: VecDeque<ContainerId>,
}

impl Completions {
    /// False, changing nothing, if that container has completed before.
    pub fn insert(&mut self, completion: &Completion) -> bool {
        if self.get(completion.container).is_some() {
            return false;
        }
        if self.oldest_first.len() == KEPT
            && let Some(oldest) = self.oldest_first.pop_front()
        {
            self.by_container.remove(&oldest);
        }
        self.oldest_first.push_back(completion.container);
        self.by_container.insert(completion.container, completion.clone());
        true
    }

    pub fn get(&self, container: ContainerId) -> Option<&Completion> {
        self.by_container.get(&container)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Completion> {
        self.oldest_first.iter().map(|container| &self.by_container[container])
    }
}
