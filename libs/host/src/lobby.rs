//! Where connections wait until they have proved who they are.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::timeout;

/// A full lobby puts out whoever has waited longest. Refusing newcomers instead would let a few
/// stalled connections lock every client out.
#[derive(Clone)]
pub struct Lobby {
    waiting: Arc<Mutex<Waiting>>,
    capacity: usize,
    patience: Duration,
}

#[derive(Default)]
struct Waiting {
    next_number: u64,
    admissions: BTreeMap<u64, oneshot::Sender<()>>,
}

/// A place in the lobby. Dropping it gives the place up, and counts as an eviction unless admitted.
pub struct Ticket {
    waiting: Arc<Mutex<Waiting>>,
    number: u64,
}

impl Lobby {
    pub fn new(capacity: usize, patience: Duration) -> Self {
        Self { waiting: Arc::default(), capacity, patience }
    }

    /// The future ends when the connection must, and never once the ticket is admitted.
    pub fn enter(&self) -> (Ticket, impl Future<Output = ()> + Send + Sync + use<>) {
        let (admission, admitted) = oneshot::channel();
        let mut waiting = self.waiting.lock();
        if waiting.admissions.len() >= self.capacity {
            waiting.admissions.pop_first();
        }
        let number = waiting.next_number;
        waiting.next_number += 1;
        waiting.admissions.insert(number, admission);
        let verdict = timeout(self.patience, admitted);
        let evicted = async {
            if let Ok(Ok(())) = verdict.await {
                std::future::pending().await
            }
        };
        (Ticket { waiting: self.waiting.clone(), number }, evicted)
    }
}

impl Ticket {
    pub fn admit(&self) {
        if let Some(admission) = self.leave() {
            _ = admission.send(());
        }
    }

    fn leave(&self) -> Option<oneshot::Sender<()>> {
        self.waiting.lock().admissions.remove(&self.number)
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.leave();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_the_oldest_stranger_makes_room() {
        let lobby = Lobby::new(2, Duration::from_hours(1));
        let admitted = lobby.enter();
        admitted.0.admit();
        let [oldest, middle, newest] = [(); 3].map(|()| lobby.enter());
        let mut evictions = Vec::new();
        for (_ticket, evicted) in [admitted, oldest, middle, newest] {
            evictions.push(timeout(Duration::ZERO, evicted).await.is_ok());
        }
        assert_eq!(evictions, [false, true, false, false]);
    }

    #[tokio::test]
    async fn nobody_waits_for_ever() {
        let (_ticket, evicted) = Lobby::new(2, Duration::from_millis(1)).enter();
        assert!(timeout(Duration::from_mins(1), evicted).await.is_ok());
    }
}
