//! When an operator may take the Lease that lets it act.

use std::time::Duration;

/// A Lease that has not changed for this long is free.
pub const LEASE_DURATION: Duration = Duration::from_secs(15);
/// A leader that has not renewed for this long stops, well before another can start.
pub const RENEW_DEADLINE: Duration = Duration::from_secs(10);
pub const ATTEMPT_PERIOD: Duration = Duration::from_secs(2);

/// Judges a Lease by how long it has been seen unchanged, so that no two clocks have to agree.
pub struct Candidate {
    pub identity: String,
    /// The Lease's latest version, and when that was first seen.
    seen: Option<(String, Duration)>,
}

impl Candidate {
    pub fn new(identity: String) -> Self {
        Self { identity, seen: None }
    }

    /// `now` is from any fixed moment.
    pub fn may_take(&mut self, holder: &str, version: &str, now: Duration) -> bool {
        let unchanged = self.seen.take().filter(|(seen, _)| seen == version);
        let (_, since) = self.seen.insert(unchanged.unwrap_or((version.to_owned(), now)));
        holder.is_empty() || holder == self.identity || now.saturating_sub(*since) >= LEASE_DURATION
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lease_is_taken_only_when_released_or_left_unrenewed() {
        let mut candidate = Candidate::new("me".into());
        let sightings = [
            ("other", "1", 100, false),
            ("other", "1", 114, false),
            ("other", "2", 116, false),
            ("other", "2", 130, false),
            ("other", "2", 131, true),
            ("third", "3", 132, false),
            ("", "4", 133, true),
            ("me", "5", 134, true),
        ];
        for (holder, version, second, expected) in sightings {
            let taken = candidate.may_take(holder, version, Duration::from_secs(second));
            assert_eq!(taken, expected, "at {second} s");
        }
    }
}
