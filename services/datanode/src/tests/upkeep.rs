//! What a running node finds out by itself.

use std::path::Path;
use std::sync::Arc;

use howdah_control::datanode::ReplicaState;
use howdah_host::{Disk, MemoryDisk};

use super::client::*;
use super::harness::TestNode;
use super::mounts::Mounts;

#[tokio::test]
async fn the_scrubber_reports_rot_that_nobody_reads() {
    let disk = MemoryDisk::new();
    let mut nodes = [TestNode::on(&disk, &[("dfs.datanode.scan.period.hours", "1s")]).await];
    write_block(&mut nodes, 1_000_003).await;
    let file = Path::new("/data/pools/pool/00/1073741824_1_1000003");
    disk.flip_bit(file, 8 * 900_000);
    assert_eq!(nodes[0].change().await, (ReplicaState::Corrupt, 1, 1_000_003));
    disk.flip_bit(&file.with_extension("bad"), 8 * 900_000);
    assert_finalized(&mut nodes, 1, 1_000_003).await;
}

#[tokio::test]
async fn a_removed_file_is_reported_without_the_scrubber() {
    let disk = MemoryDisk::new();
    let mut nodes = [TestNode::on(&disk, &[("dfs.datanode.directoryscan.interval", "1")]).await];
    write_block(&mut nodes, 700).await;
    disk.remove(Path::new("/data/pools/pool/00/1073741824_1_700")).unwrap();
    assert_eq!(nodes[0].change().await.0, ReplicaState::Absent);
}

#[tokio::test]
async fn a_vanished_volume_is_reported_and_the_node_serves_on() {
    let mounts = Mounts::default();
    let mut nodes = [TestNode::in_folders(Arc::new(mounts.clone()), "/a,/b", &[]).await];
    write_block(&mut nodes, 700).await;
    let holder = if mounts.replicas("/a").is_empty() { "/b" } else { "/a" };
    mounts.mount(holder, MemoryDisk::new());
    assert_eq!(nodes[0].change().await.0, ReplicaState::Absent);
    write_block(&mut nodes, 800).await;
    assert_holds(&nodes[0], 1, 800).await;
    nodes[0].reconnect().await;
    assert_eq!(nodes[0].hello.usage.unwrap().failed_volumes, 1);
    assert_eq!(mounts.disk(holder).files(), []);
}

#[tokio::test]
async fn a_full_node_is_named_and_says_why() {
    let reserving = [("dfs.datanode.du.reserved", "2t")];
    let nodes = [TestNode::start().await, TestNode::on(&MemoryDisk::new(), &reserving).await];
    let error = Stream::try_open(&nodes, creation()).await.err().unwrap();
    assert_eq!(error.bad_node, 1);
    assert!(error.to_string().contains("no space left on this DataNode's volume /data"));
}
