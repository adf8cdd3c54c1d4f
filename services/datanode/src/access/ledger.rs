//! The grants in use, and what a NameNode last said of each. No I/O.

use std::collections::HashMap;
use std::net::IpAddr;
use std::time::Duration;

use bytes::Bytes;
use howdah_block_token::Permit;
use howdah_control::datanode::Use;
use tokio::sync::watch;
use tokio::time::Instant;

use super::{FRESH_FOR, Request};

/// A withdrawal is kept so that it also holds while no NameNode answers.
const WITHDRAWAL_KEPT_FOR: Duration = Duration::from_mins(10);
/// Past this, all that have no transfer under way are forgotten, which costs only questions.
const MAX_HOLDERS: usize = 1 << 16;
const MAX_CLIENT_NAME_BYTES: usize = 256;
/// Far more than a NameNode writes. Only an unsigned token can have a longer one.
const MAX_GRANT_BYTES: usize = 1024;

/// One client with one grant.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Holder {
    grant: Bytes,
    ip: IpAddr,
    name: String,
}

impl Holder {
    /// `None` for a DataNode's own token.
    pub fn of(permit: &Permit, request: &Request<'_>) -> Option<Self> {
        let name = request.client_name;
        let name = &name[..name.floor_char_boundary(MAX_CLIENT_NAME_BYTES)];
        (1..=MAX_GRANT_BYTES).contains(&permit.grant.len()).then(|| Self {
            grant: permit.grant.clone(),
            ip: request.peer.ip(),
            name: name.to_owned(),
        })
    }

    pub fn to_wire(&self, since_ms: u64) -> Use {
        let (client_ip, client_name) = (self.ip.to_string(), self.name.clone());
        Use { grant: self.grant.clone(), client_ip, client_name, since_ms }
    }
}

/// Changes when the transfer that holds it must end.
pub type Withdrawal = watch::Receiver<()>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Confirmed,
    Withdrawn,
    /// It was never reviewed, or not lately.
    Unknown,
}

#[derive(Default)]
pub struct Ledger(HashMap<Holder, Entry>);

struct Entry {
    /// Has a receiver for each transfer under way.
    transfers: watch::Sender<()>,
    since_ms: u64,
    used_at: Instant,
    /// It was used again since the last round. A single short read is not worth a review.
    is_busy: bool,
    /// Whether it held, and when that was asked.
    verdict: Option<(bool, Instant)>,
}

impl Entry {
    fn is_open(&self) -> bool {
        self.transfers.receiver_count() > 0
    }

    fn standing(&self, now: Instant) -> Standing {
        match self.verdict {
            Some((false, _)) => Standing::Withdrawn,
            Some((true, asked_at)) if now - asked_at < FRESH_FOR => Standing::Confirmed,
            _ => Standing::Unknown,
        }
    }
}

impl Ledger {
    pub fn begin(
        &mut self,
        holder: &Holder,
        since_ms: u64,
        now: Instant,
    ) -> (Standing, Withdrawal) {
        if let Some(entry) = self.0.get_mut(holder) {
            (entry.used_at, entry.is_busy) = (now, true);
            return (entry.standing(now), entry.transfers.subscribe());
        }
        if self.0.len() >= MAX_HOLDERS {
            self.0.retain(|_, entry| entry.is_open());
        }
        let (transfers, withdrawal) = watch::channel(());
        let entry = Entry { transfers, since_ms, used_at: now, is_busy: false, verdict: None };
        self.0.insert(holder.clone(), entry);
        (Standing::Unknown, withdrawal)
    }

    /// Answers may overtake each other, so the one that was asked for last counts.
    pub fn record(&mut self, holder: &Holder, holds: bool, asked_at: Instant) {
        if let Some(entry) = self.0.get_mut(holder)
            && entry.verdict.is_none_or(|(_, earlier)| earlier <= asked_at)
        {
            entry.verdict = Some((holds, asked_at));
            if !holds {
                entry.transfers.send_replace(());
            }
        }
    }

    /// Records the answer that a new transfer waited for. An older one that came meanwhile, such as
    /// about a block that was closed and is now reopened, must not end that transfer.
    pub fn settle(
        &mut self,
        holder: &Holder,
        holds: bool,
        asked_at: Instant,
        own: &mut Withdrawal,
    ) {
        self.record(holder, holds, asked_at);
        if self.0.get(holder).is_some_and(|entry| matches!(entry.verdict, Some((true, _)))) {
            own.mark_unchanged();
        }
    }

    /// Those to review in this round, each with the time since when it is in use. Forgets the idle.
    pub fn due(&mut self, now: Instant) -> Vec<(Holder, u64)> {
        let mut due = Vec::new();
        self.0.retain(|holder, entry| {
            if std::mem::take(&mut entry.is_busy) || entry.is_open() {
                entry.used_at = now;
                due.push((holder.clone(), entry.since_ms));
            }
            let is_withdrawn = entry.standing(now) == Standing::Withdrawn;
            now - entry.used_at < if is_withdrawn { WITHDRAWAL_KEPT_FOR } else { FRESH_FOR }
        });
        due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holder(grant: &'static str) -> Holder {
        Holder { grant: grant.into(), ip: [127, 0, 0, 1].into(), name: "client".into() }
    }

    fn clock() -> impl Fn(u64) -> Instant {
        let start = Instant::now();
        move |seconds| start + Duration::from_secs(seconds)
    }

    #[test]
    fn only_open_and_repeated_uses_are_reviewed() {
        let (mut ledger, at) = (Ledger::default(), clock());
        let _open = ledger.begin(&holder("open"), 1, at(0));
        for (grant, since_ms) in [("once", 2), ("twice", 3), ("twice", 4)] {
            ledger.begin(&holder(grant), since_ms, at(0));
        }
        let mut due = ledger.due(at(2));
        due.sort_by_key(|(_, since_ms)| *since_ms);
        assert_eq!(due, [(holder("open"), 1), (holder("twice"), 3)]);
        assert_eq!(ledger.due(at(6)), [(holder("open"), 1)]);
        assert_eq!(ledger.0.len(), 1);
    }

    #[test]
    fn a_new_transfer_is_ended_only_by_an_answer_newer_than_its_own() {
        for (withdrawn_at, is_ended) in [(1, false), (3, true)] {
            let (mut ledger, at, holder) = (Ledger::default(), clock(), holder("grant"));
            let (_, mut transfer) = ledger.begin(&holder, 0, at(2));
            ledger.record(&holder, false, at(withdrawn_at));
            ledger.settle(&holder, true, at(2), &mut transfer);
            assert_eq!(transfer.has_changed().unwrap(), is_ended);
        }
    }

    #[test]
    fn a_confirmation_goes_stale_and_a_withdrawal_stays() {
        let (mut ledger, at, holder) = (Ledger::default(), clock(), holder("grant"));
        let (_, transfer) = ledger.begin(&holder, 0, at(0));
        ledger.record(&holder, true, at(2));
        ledger.record(&holder, false, at(1));
        assert!(!transfer.has_changed().unwrap());
        assert_eq!(ledger.begin(&holder, 0, at(5)).0, Standing::Confirmed);
        assert_eq!(ledger.begin(&holder, 0, at(6)).0, Standing::Unknown);

        ledger.record(&holder, false, at(7));
        assert!(transfer.has_changed().unwrap());
        drop(transfer);
        ledger.due(at(8));
        ledger.due(at(300));
        let (standing, later) = ledger.begin(&holder, 0, at(300));
        assert_eq!((standing, later.has_changed().unwrap()), (Standing::Withdrawn, false));
    }
}
