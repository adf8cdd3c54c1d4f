//! Files that a writer has flushed and not closed.

use std::time::Duration;

use howdah_hdfs_client::{CreateOptions, FileSystem, Path};
use howdah_hdfs_wire::proto::*;

use crate::harness::{Cluster, wait_until};
use crate::hdfs_client::{Frozen, assert_holds, client, noise, path};

/// Past the first block, and inside a checksum chunk.
const FLUSHED: usize = (1 << 20) + 70_001;
pub const CLIENT: &str = "by-hand";

/// Creates a file and gets its first block, as a client would.
pub async fn begin_by_hand(fs: &FileSystem, src: &str) -> LocatedBlockProto {
    let (src, client_name) = (src.to_owned(), CLIENT.to_owned());
    let create = CreateRequestProto {
        src: src.clone(),
        client_name: client_name.clone(),
        masked: FsPermissionProto { perm: 0o600 },
        create_flag: CreateFlagProto::Create as u32,
        replication: 1,
        block_size: 1 << 20,
        ..Default::default()
    };
    fs.call::<()>("create", create).await.expect("the file is made");
    let add = AddBlockRequestProto { src, client_name, ..Default::default() };
    fs.call::<AddBlockResponseProto>("addBlock", add).await.expect("a block").block
}

fn recover(fs: &FileSystem, file: &Path) {
    let runtime = tokio::runtime::Handle::current();
    tokio::task::block_in_place(|| {
        // A NameNode that has just started may refuse until its DataNodes have reported.
        wait_until("the file is closed", || {
            matches!(runtime.block_on(fs.recover_lease(file)), Ok(true))
        });
    });
}

#[tokio::test(flavor = "multi_thread")]
async fn another_client_can_tail_an_open_file() {
    let cluster = Cluster::start(&[]);
    let (file, data, follower) = (path("/log"), noise(FLUSHED), client(&cluster));
    let mut writer = client(&cluster).create(&file, &CreateOptions::default()).await.unwrap();
    let mut seen = 0;
    for end in [1, 300, 512, 513, 100_000, 1 << 20, (1 << 20) + 1, FLUSHED] {
        writer.write(&data[seen..end]).await.unwrap();
        writer.hflush().await.unwrap();
        let reader = follower.open(&file).await.unwrap();
        assert_eq!(reader.len(), end as u64);
        assert!(reader.read_at(seen as u64, end - seen).await.unwrap() == data[seen..end]);
        seen = end;
    }
    assert!(!follower.is_file_closed(&file).await.unwrap());
}

#[tokio::test(flavor = "multi_thread")]
async fn lease_recovery_keeps_what_was_flushed_and_fences_the_live_writer() {
    let cluster = Cluster::start(&[]);
    let (file, data, heir) = (path("/log"), noise(FLUSHED + 1000), client(&cluster));
    let mut writer = client(&cluster).create(&file, &CreateOptions::default()).await.unwrap();
    writer.write(&data[..FLUSHED]).await.unwrap();
    writer.hflush().await.unwrap();

    recover(&heir, &file);
    assert_eq!(heir.status(&file).await.unwrap().len, FLUSHED as u64);
    let late = async {
        writer.write(b"too late").await?;
        writer.hflush().await
    };
    assert!(late.await.is_err());

    let mut successor = heir.append(&file).await.unwrap();
    successor.write(&data[FLUSHED..]).await.unwrap();
    successor.close().await.unwrap();
    assert_holds(&heir, &file, &data).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_flushed_file_is_readable_after_its_datanodes_restart() {
    let cluster = Cluster::start(&[]);
    let (file, data) = (path("/log"), noise(FLUSHED));
    let mut writer = client(&cluster).create(&file, &CreateOptions::default()).await.unwrap();
    writer.write(&data).await.unwrap();
    writer.hflush().await.unwrap();

    let datanodes = ["datanode-0", "datanode-1", "datanode-2"];
    let pid_file = |name| std::fs::read(cluster.dir().join(format!("run/{name}.pid"))).ok();
    let before = datanodes.map(pid_file);
    datanodes.iter().for_each(|name| cluster.kill(name));
    for (name, old) in datanodes.into_iter().zip(before) {
        wait_until("the DataNode restarts", || pid_file(name).is_some_and(|new| Some(new) != old));
    }

    let fs = client(&cluster);
    assert_holds(&fs, &file, &data).await;
    assert!(!fs.is_file_closed(&file).await.unwrap());
    recover(&fs, &file);
    assert_holds(&fs, &file, &data).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_flushed_file_is_readable_after_every_daemon_is_killed() {
    let mut cluster = Cluster::start(&[]);
    let (file, data) = (path("/log"), noise(FLUSHED));
    let mut writer = client(&cluster).create(&file, &CreateOptions::default()).await.unwrap();
    writer.write(&data).await.unwrap();
    writer.hflush().await.unwrap();
    cluster.crash();
    cluster.restart(&[]);

    let fs = client(&cluster);
    assert_holds(&fs, &file, &data).await;
    recover(&fs, &file);
    assert_eq!(fs.status(&file).await.unwrap().len, FLUSHED as u64);
    assert_holds(&fs, &file, &data).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_namenode_that_has_just_started_waits_for_a_datanode_to_offer_to_a_writer() {
    let cluster = Cluster::start(&["--datanodes", "2"]);
    let fs = client(&cluster);
    let block = begin_by_hand(&fs, "/log").await;
    let frozen = ["datanode-0", "datanode-1"].map(|name| Frozen::new(&cluster, name));
    cluster.kill("namenode-0");
    fs.status(&path("/log")).await.unwrap();

    let request = GetAdditionalDatanodeRequestProto {
        src: "/log".into(),
        client_name: CLIENT.into(),
        blk: block.b,
        existings: block.locs,
        num_additional_nodes: 1,
        ..Default::default()
    };
    let asking = fs.call::<GetAdditionalDatanodeResponseProto>("getAdditionalDatanode", request);
    let thawing = async {
        tokio::time::sleep(Duration::from_millis(500)).await;
        drop(frozen);
    };
    let (reply, ()) = tokio::join!(asking, thawing);
    assert_eq!(reply.unwrap().block.locs.len(), 2);
}
