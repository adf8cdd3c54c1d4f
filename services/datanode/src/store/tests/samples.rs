//! Volumes that earlier builds wrote must stay readable. `samples/README.md` says how to add one.

use std::collections::BTreeMap;
use std::fs;

use howdah_control::datanode::ReplicaState::{Corrupt, Finalized, Unfinished};

use super::super::identity::Identity;
use super::*;

const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/samples");
const PLACE: Place = Place { unvisited: Some((8, 9)), credit_bytes: 1234 };

/// Contents by path within the volume.
type Files = BTreeMap<PathBuf, Vec<u8>>;

fn identity() -> Identity {
    Identity { uuid: "5a3f1c0e-7b42-4d19-9e86-0c2d4f6a8b1d".into(), cluster_id: "cluster".into() }
}

/// A volume with one of everything, as this build writes it.
fn written_now() -> Files {
    let disk = MemoryDisk::new();
    identity().store(open_store(&disk).unwrap().volumes()).unwrap();
    let pool = start(&disk);
    assert!(pool.authority.admit(&leader(3, 100)));
    pool.store_place(VolumeId(0), PLACE).unwrap();

    write_as(&pool, BlockId(7), 300, 7200).unwrap();
    let mut open = pool.create(BlockId(8), Stamp(301), ChunkChecksum::DEFAULT).unwrap();
    write(&mut open, 0, 600).and_then(|()| open.sync()).unwrap();
    write(&mut open, 600, 700).unwrap();
    let crc32 = ChunkChecksum::DEFAULT.with_crc(Some(Crc::Crc32));
    let mut rotten = pool.create(BlockId(9), Stamp(302), crc32).unwrap();
    write(&mut rotten, 0, 600).and_then(|()| rotten.finish(600)).unwrap();
    disk.flip_bit(&Path::new(SHARD).join("9_302_600"), 8 * (4096 + 599));
    assert!(pool.verify(BlockId(9)).is_err());

    let relative = |path: &Path| path.strip_prefix("/data").unwrap().to_owned();
    disk.files().iter().map(|(path, _)| (relative(path), disk.read(path).unwrap())).collect()
}

fn read_tree(root: &Path) -> Files {
    let (mut files, mut folders) = (Files::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            match path.is_dir() {
                true => folders.push(path),
                false => {
                    _ = files
                        .insert(path.strip_prefix(root).unwrap().into(), fs::read(&path).unwrap())
                }
            }
        }
    }
    files
}

fn write_tree(disk: &dyn Disk, root: &Path, files: &Files) {
    for (path, bytes) in files {
        disk.create_dir_all(root.join(path).parent().unwrap()).unwrap();
        disk.create(&root.join(path)).unwrap().write_at(bytes, 0).unwrap();
    }
}

fn samples() -> Vec<Files> {
    let folders = fs::read_dir(SAMPLES).unwrap().map(|entry| entry.unwrap().path());
    folders.filter(|path| path.is_dir()).map(|folder| read_tree(&folder)).collect()
}

#[test]
fn every_sample_opens_with_all_its_contents() {
    assert!(!samples().is_empty());
    for files in samples() {
        let disk = MemoryDisk::new();
        write_tree(&disk, Path::new("/data"), &files);
        let store = open_store(&disk).unwrap();
        assert_eq!(store.identity(), identity());
        let pool = store.pool("pool").unwrap();
        assert_eq!((pool.settled_term(), pool.authority.mark()), (3, leader(3, 100).mark));
        assert_eq!(pool.load_place(VolumeId(0)).unwrap(), PLACE);

        let replicas = pool.subscribe().0;
        let found: Vec<_> =
            replicas.iter().map(|one| (one.block_id, one.stamp, one.length, one.state())).collect();
        assert_eq!(
            found,
            [(7, 300, 7200, Finalized), (8, 301, 700, Unfinished), (9, 302, 600, Corrupt)]
        );
        let reader = |block| pool.read(BlockId(block), Stamp(0)).unwrap();
        assert_eq!(read_whole(&reader(7)).unwrap(), content(7200));
        assert_eq!(read_whole(&reader(8)).unwrap(), content(700));
        let mut intact = Vec::new();
        reader(9).read_verified(0..512, &mut Vec::new(), &mut intact).unwrap();
        assert_eq!((intact, read_whole(&reader(9)).is_err()), (content(512), true));
    }
}

#[test]
fn what_this_build_writes_is_among_the_samples() {
    let files = written_now();
    if !samples().contains(&files) {
        let folder = tempfile::tempdir().unwrap().keep();
        write_tree(&howdah_host::RealDisk, &folder, &files);
        panic!("a format has changed: raise its version, and move {folder:?} into {SAMPLES}");
    }
}
