//! What a connection is waiting for, and for how long it may. Time is a count of ticks, each a
//! second, so that serving a request reads no clock.

use std::cmp::Reverse;

/// For a request's head from its first byte, and for the first request with the TLS handshake.
const HEAD_TICKS: u32 = 10;
const IDLE_TICKS: u32 = 60;
/// In all, so that a trickle does not keep a small body open.
const BODY_TICKS: u32 = 20;
/// A program may rest between reads of a file.
const UNREAD_TICKS: u32 = 300;

#[derive(Debug, Default)]
pub struct Activity {
    /// From a request's head to the end of its reply.
    open_requests: u32,
    /// Between requests, with no byte of the next one.
    is_resting: bool,
    awaits_body: bool,
    allows_slow_body: bool,
    is_write_blocked: bool,
    /// Since the peer last did its part.
    stalled_ticks: u32,
    body_ticks: u32,
}

impl Activity {
    pub fn received(&mut self) {
        if std::mem::take(&mut self.is_resting) {
            self.stalled_ticks = 0;
        }
    }

    pub fn began_request(&mut self) {
        let (open_requests, is_write_blocked) = (self.open_requests + 1, self.is_write_blocked);
        *self = Self { open_requests, is_write_blocked, ..Self::default() };
    }

    pub fn ended_request(&mut self) {
        self.open_requests -= 1;
        self.is_resting = self.open_requests == 0;
        self.awaits_body = false;
        self.stalled_ticks = 0;
    }

    pub fn allow_slow_body(&mut self) {
        self.allows_slow_body = true;
    }

    pub fn polled_body(&mut self, is_pending: bool) {
        self.awaits_body = is_pending;
        if !is_pending {
            self.stalled_ticks = 0;
        }
    }

    pub fn wrote(&mut self, is_pending: bool) {
        self.is_write_blocked = is_pending;
        // The writes of a TLS handshake buy no time.
        if !is_pending && (self.is_serving() || self.is_resting) {
            self.stalled_ticks = 0;
        }
    }

    pub fn is_serving(&self) -> bool {
        self.open_requests > 0
    }

    /// The error is why the connection must close.
    pub fn tick(&mut self) -> Result<(), &'static str> {
        if !self.waits_for_peer() {
            return Ok(());
        }
        self.stalled_ticks += 1;
        self.body_ticks += u32::from(self.awaits_body);
        let (ticks, limit, reason) = if self.awaits_body && !self.allows_slow_body {
            (self.body_ticks, BODY_TICKS, "the request's body came too slowly")
        } else if self.is_write_blocked && (self.is_serving() || self.is_resting) {
            (self.stalled_ticks, UNREAD_TICKS, "the reply was not read")
        } else if self.is_serving() {
            return Ok(());
        } else if self.is_resting {
            (self.stalled_ticks, IDLE_TICKS, "it was idle")
        } else {
            (self.stalled_ticks, HEAD_TICKS, "the request's head came too slowly")
        };
        if ticks < limit { Ok(()) } else { Err(reason) }
    }

    fn waits_for_peer(&self) -> bool {
        !self.is_serving() || self.awaits_body || self.is_write_blocked
    }

    /// `None` while the connection waits for us.
    pub fn wait(&self) -> Option<Wait> {
        let wait = Wait { is_serving: self.is_serving(), ticks: self.stalled_ticks };
        self.waits_for_peer().then_some(wait)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Wait {
    is_serving: bool,
    ticks: u32,
}

/// Which connection a full server drops for a new one, given the waiting ones by their order of arrival.
///
/// Anybody can open connections, so those without a request go first. But a few of them are only
/// the newcomers, which must not take turns in the little room that stalled requests leave.
pub fn least_useful(waiting: &[(u64, Wait)], capacity: usize) -> Option<u64> {
    let without_request = waiting.iter().filter(|(_, wait)| !wait.is_serving).count();
    let is_flooded = without_request > capacity / 8;
    let rank = |&&(arrival, wait): &&(u64, Wait)| {
        (is_flooded && !wait.is_serving, wait.ticks, Reverse(arrival))
    };
    waiting.iter().max_by_key(rank).map(|(arrival, _)| *arrival)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// After how many ticks it is closed, if the peer does `meanwhile` before each.
    fn lifetime(mut activity: Activity, meanwhile: impl Fn(&mut Activity)) -> Option<u32> {
        (1..1000).find(|_| {
            meanwhile(&mut activity);
            activity.tick().is_err()
        })
    }

    fn serving() -> Activity {
        let mut activity = Activity::default();
        activity.began_request();
        activity
    }

    fn resting() -> Activity {
        let mut activity = serving();
        activity.ended_request();
        activity
    }

    #[test]
    fn a_trickle_buys_a_head_no_time() {
        let handshake = |activity: &mut Activity| {
            activity.received();
            activity.wrote(false);
        };
        assert_eq!(lifetime(Activity::default(), handshake), Some(HEAD_TICKS));
        assert_eq!(lifetime(resting(), Activity::received), Some(HEAD_TICKS));
        assert_eq!(lifetime(resting(), |_| {}), Some(IDLE_TICKS));
    }

    #[test]
    fn a_body_must_come_soon_unless_its_handler_is_patient() {
        let trickle = |activity: &mut Activity| {
            activity.polled_body(false);
            activity.polled_body(true);
        };
        assert_eq!(lifetime(serving(), trickle), Some(BODY_TICKS));
        let mut upload = serving();
        upload.allow_slow_body();
        assert_eq!(lifetime(upload, |activity| activity.polled_body(true)), None);
    }

    #[test]
    fn a_reply_may_be_slow_to_make_and_to_read_but_not_unread() {
        assert_eq!(lifetime(serving(), |_| {}), None);
        for start in [serving, resting] {
            let slow_reader = |activity: &mut Activity| {
                activity.wrote(false);
                activity.wrote(true);
            };
            assert_eq!(lifetime(start(), slow_reader), None);
            assert_eq!(lifetime(start(), |activity| activity.wrote(true)), Some(UNREAD_TICKS));
        }
    }

    #[test]
    fn a_flood_displaces_itself_and_stalled_requests_yield_to_newcomers() {
        let stranger = |arrival| (arrival, Wait { is_serving: false, ticks: 0 });
        let paused = (0, Wait { is_serving: true, ticks: 30 });
        assert_eq!(least_useful(&[paused, stranger(2), stranger(1)], 8), Some(1));
        assert_eq!(least_useful(&[paused, stranger(1)], 8), Some(0));
        assert_eq!(least_useful(&[], 8), None);
        assert!(serving().wait().is_none());
    }
}
