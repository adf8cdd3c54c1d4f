//! A voter's files as some version wrote them. `namespace/tests/samples.rs` has the tests.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use howdah_host::{Disk, MemoryDisk};
use openraft::{EntryPayload, Membership};

use super::{FOLDER, folder};
use crate::codec::encode;
use crate::consensus::folder::Opened;
use crate::consensus::identity::{Identity, Phase};
use crate::consensus::log::Record;
use crate::consensus::machine::apply;
use crate::consensus::types::{Decision, Entry, Lineage, LogId, Member, Seat, Vote};
use crate::store::{Change, View};

const FILES: [&str; 3] = ["identity", "log/00000000000000000000.log", "namespace.redb"];
const IDENTITY: Identity =
    Identity { voter_id: 0xC0FFEE, seat: Seat(0), seats: 1, phase: Phase::Voting };

fn log_id(index: u64) -> LogId {
    LogId::new(*Vote::new(3, IDENTITY.voter_id).leader_id(), index)
}

fn members() -> Membership<u64, Member> {
    let member =
        Member { seat: Seat(0), lineage: Lineage { ids: vec![11, 12], is_restored: true } };
    let nodes = BTreeMap::from([(IDENTITY.voter_id, member)]);
    Membership::new(vec![[IDENTITY.voter_id].into()], nodes).unwrap()
}

fn decision(index: u64, revision: u64, changes: &[Change]) -> Entry {
    let payload = EntryPayload::Normal(Decision { revision, changes: encode(&changes) });
    Entry { log_id: log_id(index), payload }
}

/// Writes a voter whose store has `stored`, and whose log has `logged` and every kind of record.
pub fn write(to: &Path, stored: &[Change], logged: &[Change]) {
    let disk = MemoryDisk::new();
    let folder = folder(&disk, "1k");
    let Opened { store, mut writer, .. } = folder.open().unwrap();
    folder.store_identity(IDENTITY).unwrap();
    let membership =
        |index| Entry { log_id: log_id(index), payload: EntryPayload::Membership(members()) };
    for entry in [membership(0), decision(1, 0, stored)] {
        store.update(|state| apply(state, entry)).unwrap();
    }
    store.flush().unwrap();
    let blank = Entry { log_id: log_id(2), payload: EntryPayload::Blank };
    writer.write(&[Record::Vote(Vote::new_committed(3, IDENTITY.voter_id))]).unwrap();
    writer.write(&[Record::Purge(log_id(1)), Record::Entry(blank)]).unwrap();
    let entries = [membership(3), decision(4, 1, logged), decision(5, 4, &[])];
    writer.write(&entries.map(Record::Entry)).unwrap();
    writer.write(&[Record::TruncateFrom(5)]).unwrap();
    fs::create_dir_all(to.join("log")).unwrap();
    for name in FILES {
        let bytes = disk.read(&Path::new(FOLDER).join(name)).unwrap();
        let packed = zstd::encode_all(&bytes[..], 19).unwrap();
        fs::write(to.join(name).with_added_extension("zst"), packed).unwrap();
    }
}

/// Checks all that is Raft's, and returns the records with the log applied.
pub fn read(from: &Path) -> View {
    let disk = MemoryDisk::new();
    disk.create_dir_all(&Path::new(FOLDER).join("log")).unwrap();
    for name in FILES {
        let packed = fs::read(from.join(name).with_added_extension("zst")).unwrap();
        let file = disk.create(&Path::new(FOLDER).join(name)).unwrap();
        file.write_at(&zstd::decode_all(&packed[..]).unwrap(), 0).unwrap();
    }
    let folder = folder(&disk, "1k");
    folder.mark_suspect().unwrap();
    let Opened { identity, store, log, .. } = folder.open().unwrap();
    assert_eq!(identity, IDENTITY);
    assert_eq!(log.vote, Some(Vote::new_committed(3, IDENTITY.voter_id)));
    assert_eq!((log.purged, log.last()), (Some(log_id(1)), Some(log_id(4))));
    assert!(matches!(log.entries[&2].payload, EntryPayload::Blank));
    assert!(matches!(&log.entries[&3].payload, EntryPayload::Membership(it) if *it == members()));
    let mut state = Arc::unwrap_or_clone(store.current());
    assert_eq!((state.mark.log_id, state.mark.membership.membership()), (log.purged, &members()));
    log.entries.into_values().for_each(|entry| _ = apply(&mut state, entry).unwrap());
    state.view
}
