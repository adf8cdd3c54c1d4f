//! Where connections wait until they have proved who they are.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::timeout;

/// A full lobby puts out the oldest connection of the address that has the most. Refusing newcomers
/// instead would let a few stalled connections lock every client out.
#[derive(Clone)]
pub struct Lobby {
    waiting: Arc<Mutex<Waiting>>,
    capacity: usize,
    patience: Duration,
}

#[derive(Default)]
struct Waiting {
    next_number: u64,
    admissions: BTreeMap<u64, (IpAddr, oneshot::Sender<()>)>,
    counts: BTreeMap<IpAddr, usize>,
}

impl Waiting {
    fn remove(&mut self, number: u64) -> Option<oneshot::Sender<()>> {
        let (address, admission) = self.admissions.remove(&number)?;
        let count = self.counts.get_mut(&address)?;
        *count -= 1;
        if *count == 0 {
            self.counts.remove(&address);
        }
        Some(admission)
    }

    fn make_room(&mut self) {
        let most = self.counts.values().max();
        let mut by_age = self.admissions.iter();
        if let Some((&number, _)) = by_age.find(|(_, (from, _))| self.counts.get(from) == most) {
            self.remove(number);
        }
    }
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
    pub fn enter(&self, from: IpAddr) -> (Ticket, impl Future<Output = ()> + Send + Sync + use<>) {
        let (admission, admitted) = oneshot::channel();
        let mut waiting = self.waiting.lock();
        if waiting.admissions.len() >= self.capacity {
            waiting.make_room();
        }
        let number = waiting.next_number;
        waiting.next_number += 1;
        waiting.admissions.insert(number, (from, admission));
        *waiting.counts.entry(from).or_default() += 1;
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
        self.waiting.lock().remove(self.number)
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.leave();
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    const HERE: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);

    #[tokio::test]
    async fn only_the_oldest_stranger_makes_room() {
        let lobby = Lobby::new(2, Duration::from_hours(1));
        let admitted = lobby.enter(HERE);
        admitted.0.admit();
        let [oldest, middle, newest] = [(); 3].map(|()| lobby.enter(HERE));
        let mut evictions = Vec::new();
        for (_ticket, evicted) in [admitted, oldest, middle, newest] {
            evictions.push(timeout(Duration::ZERO, evicted).await.is_ok());
        }
        assert_eq!(evictions, [false, true, false, false]);
    }

    #[tokio::test]
    async fn a_flood_from_one_address_puts_out_only_its_own() {
        let lobby = Lobby::new(3, Duration::from_hours(1));
        let (_ticket, evicted) = lobby.enter([192, 0, 2, 1].into());
        let _flood = [(); 20].map(|()| lobby.enter(HERE));
        assert!(timeout(Duration::ZERO, evicted).await.is_err());
        assert_eq!(lobby.waiting.lock().admissions.len(), 3);
    }

    #[tokio::test]
    async fn nobody_waits_for_ever() {
        let (_ticket, evicted) = Lobby::new(2, Duration::from_millis(1)).enter(HERE);
        assert!(timeout(Duration::from_mins(1), evicted).await.is_ok());
    }
}
