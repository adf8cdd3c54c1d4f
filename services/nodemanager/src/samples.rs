//! Files that earlier builds wrote must stay readable. `howdah_samples` says how to add one.

use std::fs;

use howdah_yarn_client::logs::bundle::{self, Entry, Frame, Reader};
use howdah_yarn_wire::{Acl, Mandate};

use crate::logs::{self, Owner};

#[test]
fn the_owner_of_logs_is_read_back() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("owner");
    let mandate = Mandate { token: "token".into(), viewers: Acl::parse("bob staff") };
    let owner = Owner { user: "ann".into(), mandate };
    logs::write_owner(folder.path(), &owner).unwrap();
    howdah_samples::check(
        env!("CARGO_MANIFEST_DIR"),
        "owner",
        &fs::read(&path).unwrap(),
        |sample| {
            fs::write(&path, sample).unwrap();
            assert!(logs::owner(folder.path()).unwrap() == owner);
        },
    );
}

#[test]
fn gathered_logs_open_with_all_their_contents() {
    let entry = Entry {
        container: "container_e02_17_0001_01_000003".parse().unwrap(),
        node: "worker-0:8041".into(),
        name: "stderr".into(),
        skipped: 7,
        length: 4,
        modified_ms: 1_700_000_000_000,
    };
    let written =
        [bundle::start(), bundle::entry(&entry), bundle::data(b"oops"), bundle::end()].concat();
    howdah_samples::check(env!("CARGO_MANIFEST_DIR"), "logs.bundle", &written, |sample| {
        futures::executor::block_on(async {
            let mut reader = Reader::open(sample).await.unwrap();
            assert_eq!(reader.next().await.unwrap(), Some(Frame::Entry(entry.clone())));
            assert_eq!(reader.next().await.unwrap(), Some(Frame::Data("oops".into())));
            assert_eq!(reader.next().await.unwrap(), None);
        });
    });
}
