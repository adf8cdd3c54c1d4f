//! The native HDFS client against real daemons, some of which fail under it.

use std::fs;
use std::io::{BufRead, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use bytes::Bytes;
use howdah_hdfs_client::{CreateOptions, ErrorKind, FileSystem, Path, Replica};
use rand::rngs::StdRng;
use rand::{Rng, RngExt, SeedableRng};
use rustix::process::{Pid, Signal, kill_process};
use tokio::runtime::Handle;
use tokio::task::block_in_place;

use crate::harness::{Cluster, wait_until};

const CHUNK: usize = 512;
const PACKET: usize = 256 << 10;
const BLOCK: usize = 1 << 20;

/// A client whose files have small blocks.
pub fn client(cluster: &Cluster) -> FileSystem {
    client_with(cluster, &[])
}

fn client_with(cluster: &Cluster, settings: &[(&str, &str)]) -> FileSystem {
    let mut conf = cluster.conf();
    conf.set("dfs.blocksize", BLOCK);
    settings.iter().for_each(|(key, value)| conf.set(*key, value));
    FileSystem::new(&conf).expect("valid settings")
}

pub fn path(text: &str) -> Path {
    Path::new(text).expect("a valid path")
}

pub fn noise(len: usize) -> Bytes {
    let mut bytes = vec![0; len];
    StdRng::seed_from_u64(len as u64).fill_bytes(&mut bytes);
    bytes.into()
}

fn one_block() -> CreateOptions {
    CreateOptions { block_size: Some(128 << 20), ..Default::default() }
}

pub async fn assert_holds(fs: &FileSystem, file: &Path, expected: &[u8]) {
    let actual = fs.read(file).await.expect("the file can be read");
    assert_eq!(actual.len(), expected.len(), "{file}");
    assert!(actual == expected, "{file} has other bytes");
}

async fn replicas(fs: &FileSystem, file: &Path) -> Vec<Replica> {
    fs.block_locations(file, 0..1).await.expect("the file exists").remove(0).replicas
}

/// `howdah up` gives DataNode n the host name 127.0.0.(10 + n).
fn daemon_of(replica: &Replica) -> String {
    let last_octet = replica.host.rsplit('.').next().and_then(|n| n.parse::<u8>().ok());
    format!("datanode-{}", last_octet.expect("an IPv4 address") - 10)
}

/// A daemon that is stopped until this is dropped. Its sockets stay open.
pub struct Frozen(Pid);

impl Frozen {
    pub fn new(cluster: &Cluster, daemon: &str) -> Self {
        let pid = cluster.pid(daemon);
        kill_process(pid, Signal::STOP).expect("the daemon runs");
        Self(pid)
    }
}

impl Drop for Frozen {
    fn drop(&mut self) {
        // A daemon that has gone needs no waking.
        let _ = kill_process(self.0, Signal::CONT);
    }
}

/// Flips a bit in the stored copy of `marker`, wherever under `folder` that is.
pub fn corrupt(folder: PathBuf, marker: &[u8]) -> bool {
    let entries = fs::read_dir(folder).expect("a folder").flatten();
    entries.map(|entry| entry.path()).any(|path| {
        if path.is_dir() {
            return corrupt(path, marker);
        }
        let offset = memchr::memmem::find(&fs::read(&path).unwrap_or_default(), marker);
        offset.is_some_and(|offset| {
            let file = fs::OpenOptions::new().write(true).open(path).expect("a replica");
            file.write_all_at(&[marker[0] ^ 1], offset as u64).is_ok()
        })
    })
}

#[tokio::test(flavor = "multi_thread")]
async fn files_of_every_edge_length_come_back_unchanged() {
    let cluster = Cluster::start(&[]);
    let (fs, options) = (client(&cluster), CreateOptions::default());
    for len in [1, CHUNK, PACKET, BLOCK, 2 * BLOCK].into_iter().flat_map(|edge| edge - 1..=edge + 1)
    {
        let (data, whole, pieces) =
            (noise(len), path(&format!("/whole/{len}")), path(&format!("/pieces/{len}")));
        fs.write(&whole, data.clone(), &options).await.unwrap();
        let mut writer = fs.create(&pieces, &options).await.unwrap();
        let (head, rest) = data.split_at(len / 7);
        writer.write(head).await.unwrap();
        for piece in rest.chunks(200_001) {
            writer.write_bytes(data.slice_ref(piece)).await.unwrap();
        }
        writer.close().await.unwrap();
        for file in [whole, pieces] {
            assert_holds(&fs, &file, &data).await;
            assert_eq!(
                fs.block_locations(&file, 0..u64::MAX).await.unwrap().len(),
                len.div_ceil(BLOCK)
            );
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn seeks_and_ranges_give_the_right_bytes() {
    let cluster = Cluster::start(&[]);
    let (fs, file, data) = (client(&cluster), path("/file"), noise(3 * BLOCK + 777));
    let writer = fs.create(&file, &CreateOptions::default()).await.unwrap();
    tokio::task::block_in_place(|| {
        let mut writer = writer.blocking();
        data.chunks(4096).for_each(|piece| writer.write_all(piece).unwrap());
        writer.close().unwrap();
    });

    let mut random = StdRng::seed_from_u64(1);
    let mut ranges = vec![0..0, BLOCK - 1..BLOCK + 1, BLOCK..BLOCK + 1, data.len() - 1..data.len()];
    ranges.extend((0..60).map(|_| {
        let start = random.random_range(0..data.len());
        start..data.len().min(start + (1 << random.random_range(0..21)))
    }));
    let mut reader = fs.open(&file).await.unwrap();
    for range in ranges.clone() {
        assert!(reader.read_at(range.start as u64, range.len()).await.unwrap() == data[range]);
    }
    assert_eq!(reader.read_at(data.len() as u64 - 5, 100).await.unwrap().len(), 5);
    assert!(reader.read_at(u64::MAX, 100).await.unwrap().is_empty());

    reader.expect_end(BLOCK as u64 + 100);
    tokio::task::block_in_place(|| {
        let mut reader = reader.blocking();
        for range in ranges {
            let mut bytes = vec![0; range.len()];
            reader.seek(SeekFrom::Start(range.start as u64)).unwrap();
            reader.read_exact(&mut bytes).unwrap();
            assert!(bytes == data[range]);
        }
        reader.seek(SeekFrom::End(1)).unwrap();
        assert!(reader.fill_buf().unwrap().is_empty());
    });
}

#[tokio::test(flavor = "multi_thread")]
async fn appends_and_flushes_are_visible_at_any_length() {
    let cluster = Cluster::start(&[]);
    let (fs, file, data) = (client(&cluster), path("/log"), noise(2 * BLOCK + 10));
    fs.write(&file, Bytes::new(), &CreateOptions::default()).await.unwrap();
    let sessions: [&[usize]; 6] = [
        &[0, 5, 100],
        &[],
        &[101, 300, CHUNK, 700],
        &[701, PACKET + 3, BLOCK],
        &[BLOCK + 1],
        &[data.len()],
    ];
    let mut len = 0;
    for flush_points in sessions {
        let mut writer = fs.append(&file).await.unwrap();
        assert_eq!(writer.position(), len as u64);
        for &end in flush_points {
            writer.write(&data[len..end]).await.unwrap();
            len = end;
            if end % 2 == 0 {
                writer.hflush().await.unwrap();
                assert_holds(&fs, &file, &data[..len]).await;
            }
            writer.hsync().await.unwrap();
            assert_holds(&fs, &file, &data[..len]).await;
        }
        let rival = client(&cluster).append(&file).await;
        assert_eq!(rival.err().unwrap().kind(), ErrorKind::FileBusy);
        writer.close().await.unwrap();
        assert_eq!(fs.status(&file).await.unwrap().len, len as u64);
    }
    assert_holds(&fs, &file, &data).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn names_can_be_listed_matched_and_changed() {
    let cluster = Cluster::start(&[]);
    let (fs, options) = (client(&cluster), CreateOptions::default());
    for file in ["/d/a/1.txt", "/d/a/2.log", "/d/b/3.txt", "/d/c", "home.txt"] {
        fs.write(&path(file), file, &options).await.unwrap();
    }
    let glob = async |pattern| {
        let matches = fs.glob(&path(pattern)).await.unwrap();
        matches.iter().map(|status| status.path.as_str()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(glob("/d/*/*.txt").await, "/d/a/1.txt /d/b/3.txt");
    assert_eq!(glob("/d/{c,a/[2-9]*,c,x}").await, "/d/a/2.log /d/c");
    assert_eq!(glob("/d/*/3.txt").await, "/d/b/3.txt");
    assert_eq!(glob("/d/c/*").await + &glob("/d/c/x").await + &glob("/none/*").await, "");
    assert_eq!(glob("h?me.*").await, format!("/user/{}/home.txt", fs.user()));

    let (a, c, moved) = (path("/d/a"), path("/d/c"), path("/d/a/c"));
    let failures = [
        (fs.write(&c, "", &options).await, ErrorKind::AlreadyExists),
        (fs.mkdirs(&c.join("x")).await, ErrorKind::ParentNotDirectory),
        (fs.delete(&a, false).await.map(drop), ErrorKind::NotEmpty),
        (fs.read(&moved).await.map(drop), ErrorKind::NotFound),
        (
            fs.as_caller(cluster.credential_of("guest")).rename2(&c, &moved, false).await,
            ErrorKind::PermissionDenied,
        ),
        (fs.mkdirs(&path("hdfs://elsewhere/d")).await, ErrorKind::InvalidInput),
    ];
    for (outcome, kind) in failures {
        assert_eq!(outcome.unwrap_err().kind(), kind);
    }
    assert!(fs.rename(&c, &a).await.unwrap());
    fs.set_permission(&moved, 0o640).await.unwrap();
    fs.set_owner(&moved, Some("ada"), None).await.unwrap();
    fs.set_times(&moved, Some(1234), None).await.unwrap();
    assert!(fs.set_replication(&moved, 2).await.unwrap());
    let status = fs.status(&moved).await.unwrap();
    assert_eq!(
        (status.mode, &*status.owner, status.modified_ms, status.replication),
        (0o640, "ada", 1234, 2)
    );
    assert_eq!(fs.list(&moved).await.unwrap(), [status]);
    let summary = fs.content_summary(&path("/d")).await.unwrap();
    assert_eq!(
        (summary.len, summary.files, summary.directories, summary.name_quota),
        (34, 4, 3, None)
    );

    let many: Vec<_> = (0..2100).map(|n| fs.root().join(&format!("many/{n:04}"))).collect();
    futures::future::try_join_all(many.iter().map(|directory| fs.mkdirs(directory))).await.unwrap();
    let listed = fs.list(&path("/many")).await.unwrap();
    assert!(listed.iter().map(|status| &status.path).eq(&many));
}

#[tokio::test(flavor = "multi_thread")]
async fn files_can_be_joined_and_cut() {
    let cluster = Cluster::start(&[]);
    let (fs, data) = (client(&cluster), noise(BLOCK + 5000));
    let (first, second) = (path("/d/first"), path("/d/second"));
    fs.write(&first, data.slice(..1000), &CreateOptions::default()).await.unwrap();
    fs.write(&second, data.slice(1000..), &CreateOptions::default()).await.unwrap();
    fs.concat(&first, &[second]).await.unwrap();
    assert_holds(&fs, &first, &data).await;
    assert!(fs.truncate(&first, 1000).await.unwrap());
    assert_holds(&fs, &first, &data[..1000]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_write_outlives_all_but_one_datanode() {
    let cluster = Cluster::start(&[]);
    let (fs, file, data) = (client(&cluster), path("/file"), noise(24 << 20));
    let mut writer = fs.create(&file, &one_block()).await.unwrap();
    writer.write(&data[..1000]).await.unwrap();
    writer.hflush().await.unwrap();
    // Each kill finds packets in flight.
    writer.write_bytes(data.slice(1000..12 << 20)).await.unwrap();
    cluster.kill("datanode-0");
    writer.hsync().await.unwrap();
    writer.write_bytes(data.slice(12 << 20..)).await.unwrap();
    cluster.kill("datanode-1");
    writer.close().await.unwrap();
    assert_holds(&fs, &file, &data).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_spare_datanode_takes_the_place_of_a_dead_one() {
    let cluster = Cluster::start(&["--datanodes", "4"]);
    let (fs, file, data) = (client(&cluster), path("/file"), noise(BLOCK));
    let mut writer = fs.create(&file, &one_block()).await.unwrap();
    writer.write(&data[..300_001]).await.unwrap();
    writer.hflush().await.unwrap();
    let victim = replicas(&fs, &file).await.remove(1);
    cluster.kill(&daemon_of(&victim));
    writer.write(&data[300_001..]).await.unwrap();
    writer.hflush().await.unwrap();
    let pipeline = replicas(&fs, &file).await;
    assert!(pipeline.len() == 3 && !pipeline.contains(&victim), "{pipeline:?}");
    // This one dies with nothing left to send but the end of the block.
    cluster.kill(&daemon_of(&pipeline[0]));
    writer.close().await.unwrap();
    for replica in &pipeline[1..] {
        assert_holds(&client_with(&cluster, &[("howdah.node.host", &replica.host)]), &file, &data)
            .await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_read_moves_on_when_its_datanode_dies() {
    let cluster = Cluster::start(&[]);
    // The file is larger than any socket buffer, so the read cannot finish from the dead node.
    let (fs, file, data) = (client(&cluster), path("/file"), noise(BLOCK).repeat(48));
    fs.write(&file, data.clone(), &one_block()).await.unwrap();
    let local = replicas(&fs, &file).await.remove(0);
    let mut reader =
        client_with(&cluster, &[("howdah.node.host", &local.host)]).open(&file).await.unwrap();
    let mut received = reader.next_chunk().await.unwrap().unwrap().to_vec();
    cluster.kill(&daemon_of(&local));
    fs.write(&path("/small"), "written meanwhile", &CreateOptions::default()).await.unwrap();
    while let Some(chunk) = reader.next_chunk().await.unwrap() {
        received.extend_from_slice(&chunk);
    }
    assert!(received == data);
}

#[tokio::test(flavor = "multi_thread")]
async fn writers_and_readers_leave_a_frozen_datanode_and_no_other() {
    let cluster = Cluster::start(&[]);
    let data = noise(BLOCK);
    let mut writers = Vec::new();
    // Each node leads four pipelines, so the frozen one is all but sure to be in every position.
    for number in 0..12 {
        let host = format!("127.0.0.{}", 10 + number % 3);
        let fs = client_with(&cluster, &[("howdah.node.host", &host)]);
        let file = path(&format!("/{number}"));
        let mut writer = fs.create(&file, &one_block()).await.unwrap();
        writer.write(&data[..1000]).await.unwrap();
        writer.hflush().await.unwrap();
        writers.push((fs, file, writer));
    }
    let _frozen = Frozen::new(&cluster, "datanode-0");
    let mut endings = tokio::task::JoinSet::new();
    for (fs, file, mut writer) in writers {
        let data = data.clone();
        endings.spawn(async move {
            assert_holds(&fs, &file, &data[..1000]).await;
            writer.write_bytes(data.slice(1000..)).await.unwrap();
            writer.hsync().await.unwrap();
            let mut pipeline: Vec<_> = replicas(&fs, &file).await.iter().map(daemon_of).collect();
            pipeline.sort();
            assert_eq!(pipeline, ["datanode-1", "datanode-2"]);
            writer.close().await.unwrap();
            assert_holds(&fs, &file, &data).await;
        });
    }
    endings.join_all().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_write_rides_out_the_freezing_of_either_namenode() {
    let cluster = Cluster::start(&["--ha"]);
    let (fs, file, data) = (client(&cluster), path("/file"), noise(3 * BLOCK));
    let mut writer = fs.create(&file, &CreateOptions::default()).await.unwrap();
    for (index, part) in data.chunks(BLOCK + BLOCK / 2).enumerate() {
        let _frozen = Frozen::new(&cluster, &format!("namenode-{index}"));
        writer.write(part).await.unwrap();
        writer.hflush().await.unwrap();
    }
    writer.close().await.unwrap();
    assert_holds(&fs, &file, &data).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn damaged_bytes_are_never_returned() {
    let cluster = Cluster::start(&[]);
    let (fs, file, data) = (client(&cluster), path("/file"), noise(BLOCK - 1));
    fs.write(&file, data.clone(), &CreateOptions::default()).await.unwrap();
    let local = replicas(&fs, &file).await.remove(0);
    assert!(corrupt(cluster.dir().join(daemon_of(&local)), &data[700_000..700_032]));
    assert_holds(&client_with(&cluster, &[("howdah.node.host", &local.host)]), &file, &data).await;

    let (only_copy, data) = (path("/only-copy"), noise(1000));
    let options = CreateOptions { replication: Some(1), ..Default::default() };
    fs.write(&only_copy, data.clone(), &options).await.unwrap();
    assert!(corrupt(
        cluster.dir().join(daemon_of(&replicas(&fs, &only_copy).await[0])),
        &data[600..632]
    ));
    let error = fs.read(&only_copy).await.unwrap_err();
    assert!(
        error.kind() == ErrorKind::BlockUnavailable && error.to_string().contains("checksum"),
        "{error}"
    );
    // The NameNode believes a reader only once the DataNode has looked for itself.
    let is_marked = async || fs.block_locations(&only_copy, 0..1).await.unwrap()[0].corrupt;
    block_in_place(|| {
        wait_until("the NameNode knows of the damage", || Handle::current().block_on(is_marked()));
    });
}

#[tokio::test(flavor = "multi_thread")]
async fn a_write_rides_out_the_death_of_any_namenode() {
    for (flags, namenodes) in [(&[][..], 1), (&["--ha"][..], 2)] {
        let cluster = Cluster::start(flags);
        let (fs, file, data) = (client(&cluster), path("/file"), noise(4 * BLOCK + 1));
        let mut writer = fs.create(&file, &CreateOptions::default()).await.unwrap();
        for (index, part) in data.chunks(BLOCK + BLOCK / 2).enumerate() {
            writer.write(part).await.unwrap();
            writer.hflush().await.unwrap();
            if index < namenodes {
                cluster.kill(&format!("namenode-{index}"));
            }
        }
        writer.close().await.unwrap();
        assert_holds(&fs, &file, &data).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reader_never_mixes_two_files_of_one_name() {
    let cluster = Cluster::start(&[]);
    let (fs, file) = (client(&cluster), path("/file"));
    let options = CreateOptions { overwrite: true, replication: Some(1), ..Default::default() };
    fs.write(&file, "old", &options).await.unwrap();
    let (reader, holder) = (fs.open(&file).await.unwrap(), replicas(&fs, &file).await.remove(0));
    fs.write(&file, "new", &options).await.unwrap();
    // This makes the reader ask again where the blocks are.
    cluster.kill(&daemon_of(&holder));
    let error = reader.read_at(0, 3).await.unwrap_err();
    assert!(error.to_string().contains("was replaced"), "{error}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reader_is_told_that_its_file_was_truncated() {
    let cluster = Cluster::start(&[]);
    let (fs, file, data) = (client(&cluster), path("/file"), noise(2000));
    fs.write(&file, data.clone(), &CreateOptions::default()).await.unwrap();
    let reader = fs.open(&file).await.unwrap();
    cluster.dfs(&["-truncate", "-w", "700", "/file"]);
    let error = reader.read_at(0, 2000).await.unwrap_err();
    assert!(error.to_string().contains("or truncated"), "{error}");
    assert_eq!(reader.read_at(0, 700).await.unwrap(), data[..700]);
}
