//! What the handles of one file have in common, for as long as any of them holds it.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use fuser::INodeNo;
use parking_lot::Mutex;

pub struct Shared<T>(Mutex<HashMap<INodeNo, Weak<T>>>);

impl<T> Shared<T> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    pub fn get(&self, node: INodeNo) -> Option<Arc<T>> {
        self.0.lock().get(&node)?.upgrade()
    }

    /// `choose` is given what is held now, and returns what is to be.
    pub fn update(&self, node: INodeNo, choose: impl FnOnce(Option<Arc<T>>) -> Arc<T>) -> Arc<T> {
        let mut all = self.0.lock();
        let value = choose(all.get(&node).and_then(Weak::upgrade));
        all.insert(node, Arc::downgrade(&value));
        value
    }

    pub fn forget_if_unused(&self, node: INodeNo) {
        let mut all = self.0.lock();
        if all.get(&node).is_some_and(|value| value.strong_count() == 0) {
            all.remove(&node);
        }
    }
}
