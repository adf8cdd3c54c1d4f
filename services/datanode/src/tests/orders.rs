use std::path::Path;

use howdah_control::datanode::from_data_node::Message;
use howdah_control::datanode::order::Action;
use howdah_control::datanode::{
    Bandwidth, BlockVersion, Copy, Delete, Fence, Finalize, Fork, ReplicaState, Verify,
};
use howdah_host::{Disk, MemoryDisk};

use super::client::*;
use super::content;
use super::harness::TestNode;

fn version(stamp: u64, length: u64) -> BlockVersion {
    BlockVersion { block_id: BLOCK_ID, stamp, length }
}

fn copy_to(target: &TestNode, length: u64) -> Action {
    copy_order(target, length, true)
}

fn copy_order(target: &TestNode, length: u64, urgent: bool) -> Action {
    Action::Copy(Copy {
        block: Some(version(1, length)),
        target_uuid: target.hello.uuid.clone(),
        target_ip: target.hello.ip.clone(),
        target_transfer_port: target.hello.transfer_port,
        urgent,
    })
}

#[tokio::test]
async fn a_new_session_starts_with_the_cluster_and_every_replica() {
    let mut nodes = [TestNode::start().await];
    write_block(&mut nodes, 700).await;
    let [node] = &mut nodes;
    assert_eq!((&*node.hello.cluster_id, node.full_report.len()), ("", 0));
    node.reconnect().await;
    assert_eq!((&*node.hello.cluster_id, node.full_report.len()), ("cluster", 1));
    assert_eq!(node.hello.usage.unwrap().used_bytes, 8192);
}

#[tokio::test]
async fn only_the_newest_leader_of_the_cluster_can_delete() {
    let mut nodes = [TestNode::start().await];
    write_block(&mut nodes, 700).await;
    let [node] = &mut nodes;
    let delete = |stamp| Action::Delete(Delete { blocks: vec![version(stamp, 0)] });
    // Naming an older stamp deletes nothing, and makes the node say how the replica stands.
    node.order(delete(0)).await;
    assert_eq!(node.change().await, (ReplicaState::Finalized, 1, 700));
    for (cluster, term) in [("cluster", 4), ("another", 6)] {
        node.order_as(cluster, term, delete(1)).await;
        assert_eq!(node.change().await, (ReplicaState::Finalized, 1, 700));
    }
    node.order(delete(1)).await;
    assert_eq!(node.change().await.0, ReplicaState::Absent);
}

#[tokio::test]
async fn a_copy_is_verified_on_its_way() {
    let disk = MemoryDisk::new();
    let mut nodes = [TestNode::on(&disk, &[]).await, TestNode::start().await];
    write_block(&mut nodes[..1], 1_000_003).await;
    nodes[0].order(copy_to(&nodes[1], 1_000_003)).await;
    assert_finalized(&mut nodes[1..], 1, 1_000_003).await;

    let file = disk.open(Path::new("/data/pools/pool/00/1073741824_1_1000003")).unwrap();
    file.write_at(&[0], 900_000).unwrap();
    let mut third = TestNode::start().await;
    nodes[0].order(copy_to(&third, 1_000_003)).await;
    let messages = [nodes[0].receive().await, nodes[0].receive().await];
    assert!(messages.iter().any(|message| matches!(message, Message::CopyFailed(_))));
    assert!(messages.iter().any(|message| {
        matches!(message, Message::Report(report) if report.replicas[0].state() == ReplicaState::Corrupt)
    }));
    third.reconnect().await;
    assert_eq!(third.full_report, []);
    let damaged = read(&dialer(), &nodes[0], &read_request(1, 0..1_000_003)).await;
    assert!(matches!(damaged, Err(Error::Checksum { .. })));
}

#[tokio::test]
async fn balancing_keeps_to_its_bandwidth_and_holds_up_no_repair() {
    let crawling = [("dfs.datanode.balance.bandwidthPerSec", "1")];
    let mut source = [TestNode::on(&MemoryDisk::new(), &crawling).await];
    let [mut moved, mut repaired] = [[TestNode::start().await], [TestNode::start().await]];
    write_block(&mut source, 100_000).await;
    for _ in 0..10 {
        source[0].order(copy_order(&moved[0], 100_000, false)).await;
    }
    source[0].order(copy_to(&repaired[0], 100_000)).await;
    assert_finalized(&mut repaired, 1, 100_000).await;
    moved[0].reconnect().await;
    assert_eq!(moved[0].full_report, []);

    source[0].order(Action::Bandwidth(Bandwidth { bytes_per_second: 1 << 30 })).await;
    assert_finalized(&mut moved, 1, 100_000).await;
}

#[tokio::test]
async fn a_suspect_replica_is_sound_only_in_the_version_named_and_undamaged() {
    let disk = MemoryDisk::new();
    let mut nodes = [TestNode::on(&disk, &[]).await];
    write_block(&mut nodes, 700).await;
    let [node] = &mut nodes;
    let mut is_sound = async |block| {
        node.order(Action::Verify(Verify { block: Some(block) })).await;
        loop {
            if let Message::Verified(verified) = node.receive().await {
                assert_eq!(verified.block, Some(block));
                return verified.sound;
            }
        }
    };
    for other in [version(2, 700), version(1, 699), BlockVersion { block_id: 1, ..version(1, 700) }]
    {
        assert!(!is_sound(other).await);
    }
    assert!(is_sound(version(1, 700)).await);
    disk.fail_next_read();
    assert!(!is_sound(version(1, 700)).await);
    assert!(is_sound(version(1, 700)).await);
    disk.flip_bit(Path::new("/data/pools/pool/00/1073741824_1_700"), 8 * 4200);
    assert!(!is_sound(version(1, 700)).await);
}

#[tokio::test]
async fn lease_recovery_fences_a_live_writer_and_cuts_the_replica() {
    let mut nodes = [TestNode::start().await];
    let mut stream = Stream::open(&nodes, creation()).await;
    stream.flush(0..700).await;
    nodes[0].order(Action::Fence(Fence { block_id: BLOCK_ID, recovery_stamp: 3 })).await;
    let Message::Fenced(fenced) = nodes[0].receive().await else { panic!("no answer") };
    assert_eq!((fenced.recovery_stamp, fenced.replica.unwrap().length), (3, 700));
    assert_eq!(stream.ack().await.first_failure(), Some((0, Status::Error)));
    let comeback = takeover(Stage::PipelineSetupStreamingRecovery, 700, 700);
    assert!(Stream::try_open(&nodes, comeback).await.is_err());

    nodes[0]
        .order(Action::Finalize(Finalize { block: Some(version(3, 600)), from_stamp: 1 }))
        .await;
    assert_finalized(&mut nodes, 3, 600).await;
}

#[tokio::test]
async fn a_fork_takes_the_start_of_a_replica_and_leaves_it_whole() {
    let mut nodes = [TestNode::start().await];
    write_block(&mut nodes, 1_000_003).await;
    let [node] = &mut nodes;
    let block = Some(BlockVersion { block_id: BLOCK_ID + 1, ..version(4, 500_001) });
    for _ in 0..2 {
        node.order(Action::Fork(Fork { source: Some(version(1, 1_000_003)), block })).await;
        assert_eq!(node.change().await, (ReplicaState::Finalized, 4, 500_001));
    }
    let mut request = read_request(4, 0..500_001);
    request.header.base_header.block.block_id += 1;
    assert!(read(&dialer(), node, &request).await.unwrap() == content(500_001));
    assert_holds(node, 1, 1_000_003).await;
}
