//! Folders that earlier builds wrote must stay readable. `howdah_samples` says how to add one.

use std::fs;

use crate::folder::{Folder, State};
use crate::shape::Shape;

#[test]
fn a_clusters_state_opens_with_all_its_contents() {
    const NAME: &str = "cluster.state";
    let expected = State {
        shape: Shape { datanodes: 5, racks: 2, ha: true },
        ports: [("first".into(), 8020), ("second".into(), 65535)].into(),
    };
    let dir = tempfile::tempdir().unwrap();
    let (folder, path) = (Folder::lock(dir.path(), "").unwrap(), dir.path().join(NAME));
    folder.store_state(&expected).unwrap();
    howdah_samples::check(env!("CARGO_MANIFEST_DIR"), NAME, &fs::read(&path).unwrap(), |sample| {
        fs::write(&path, sample).unwrap();
        let State { shape, ports } = folder.load_state().unwrap().unwrap();
        assert_eq!((shape, &ports), (expected.shape, &expected.ports));
    });
}
