//! Who the DataNodes have lately said is reading. It is soft state, whole again one report after a
//! failover.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::Source;

/// DataNodes report every two seconds. This spans one that is late.
const REMEMBERED_FOR: Duration = Duration::from_secs(5);
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);
const MAX_READERS: usize = 1 << 18;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reader {
    pub source: Source,
    pub user: Arc<str>,
    pub ip: String,
    pub name: String,
}

#[derive(Default)]
pub struct Readers(Mutex<Table>);

#[derive(Default)]
struct Table {
    sightings: HashMap<Reader, Sighting>,
    swept_at: Duration,
}

struct Sighting {
    since_ms: u64,
    seen_at: Duration,
}

impl Readers {
    pub fn note(&self, reader: Reader, since_ms: u64, now: Duration) {
        let mut table = self.0.lock();
        table.sweep(now);
        if let Some(known) = table.sightings.get_mut(&reader) {
            *known = Sighting { since_ms: since_ms.min(known.since_ms), seen_at: now };
        } else if table.sightings.len() < MAX_READERS {
            table.sightings.insert(reader, Sighting { since_ms, seen_at: now });
        }
    }

    /// Each with the time since when it reads.
    pub fn all(&self, now: Duration) -> Vec<(Reader, u64)> {
        let mut table = self.0.lock();
        table.sweep(now);
        table.sightings.iter().map(|(reader, seen)| (reader.clone(), seen.since_ms)).collect()
    }
}

impl Table {
    fn sweep(&mut self, now: Duration) {
        if now.saturating_sub(self.swept_at) >= SWEEP_INTERVAL {
            self.sightings.retain(|_, seen| now.saturating_sub(seen.seen_at) < REMEMBERED_FOR);
            self.swept_at = now;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ids::InodeId;

    #[test]
    fn a_reader_keeps_its_first_time_until_no_node_reports_it() {
        let source = Source { file: InodeId(7), snapshot: None };
        let reader = Reader { source, user: "bob".into(), ip: "10.0.0.1".into(), name: "c".into() };
        let (readers, at) = (Readers::default(), Duration::from_secs);
        readers.note(reader.clone(), 100, at(10));
        readers.note(reader.clone(), 200, at(12));
        assert_eq!(readers.all(at(16)), [(reader, 100)]);
        assert_eq!(readers.all(at(17)), []);
    }
}
