//! What the data port does about connections that stall or ask for too much.

use std::time::Duration;

use howdah_host::MemoryDisk;
use tokio::net::TcpStream;

use super::client::*;
use super::harness::TestNode;

async fn connect(node: &TestNode) -> Connection {
    Connection::new(TcpStream::connect(node.address()).await.unwrap(), Duration::from_mins(2))
}

async fn is_closed(connection: &mut Connection) -> bool {
    matches!(connection.reader.op().await, Err(Error::Closed | Error::Io(_)))
}

#[tokio::test]
async fn stalled_strangers_make_way_for_each_other_and_not_for_a_writer() {
    let settings =
        [("howdah.datanode.max-unauthenticated", "1"), ("howdah.datanode.request-timeout", "1h")];
    let mut nodes = [TestNode::on(&MemoryDisk::new(), &settings).await];
    let mut writer = Stream::open(&nodes, creation()).await;
    let (mut one, mut other) = (connect(&nodes[0]).await, connect(&nodes[0]).await);
    assert!(tokio::select! {
        closed = is_closed(&mut one) => closed,
        closed = is_closed(&mut other) => closed,
    });
    writer.flush(0..10).await;
    writer.close(10).await;
    assert_finalized(&mut nodes, 1, 10).await;
}

#[tokio::test]
async fn a_request_that_trickles_in_is_given_up() {
    let node =
        TestNode::on(&MemoryDisk::new(), &[("howdah.datanode.request-timeout", "50ms")]).await;
    let mut slow = connect(&node).await;
    // A read whose message is to have 16 KiB.
    slow.writer.send(&[0, 28, 81, 0x80, 0x80, 1]).await.unwrap();
    let mut sent = 0;
    while slow.writer.send(&[0]).await.is_ok() {
        sent += 1;
        assert!(sent < 16_000);
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

#[tokio::test]
async fn a_packet_for_which_no_memory_is_left_fails_its_write_alone() {
    let nodes = [TestNode::on(&MemoryDisk::new(), &[("howdah.datanode.buffer-memory", "0")]).await];
    let mut stream = Stream::open(&nodes, creation()).await;
    stream.flush(0..64 << 10).await;
    stream.send(64 << 10..160 << 10, false, false).await;
    assert_eq!(stream.ack().await.replies, [Status::Error]);
    assert_holds(&nodes[0], 1, 64 << 10).await;
}

#[tokio::test]
async fn a_small_request_that_would_be_huge_once_parsed_is_refused() {
    let node = TestNode::on(&MemoryDisk::new(), &[]).await;
    let mut client = connect(&node).await;
    // A write whose message of 32 KiB is nothing but empty targets.
    let request = [&[0, 28, 80, 0x80, 0x80, 2][..], &[0x12, 0].repeat(16 << 10)].concat();
    client.writer.send(&request).await.unwrap();
    let refusal: howdah_hdfs_wire::proto::BlockOpResponseProto =
        client.reader.message().await.unwrap();
    assert!(refusal.message().contains("nested messages"), "{refusal:?}");
}
