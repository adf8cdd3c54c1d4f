//! Nodes that freeze, and disks that are only slow.

use std::sync::Arc;

use tokio::net::TcpListener;

use super::client::*;
use super::harness::TestNode;
use super::mounts::Mounts;

const IMPATIENT: [(&str, &str); 1] = [("dfs.client.socket-timeout", "1s")];

/// Takes connections and never closes one. It answers only the first `answers` requests.
async fn frozen_node(answers: usize) -> DatanodeInfoProto {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (ip_addr, xfer_port) = ("127.0.0.1".into(), listener.local_addr().unwrap().port().into());
    tokio::spawn(async move {
        let mut held = Vec::new();
        loop {
            let mut connection =
                Connection::new(listener.accept().await.unwrap().0, std::time::Duration::MAX);
            if held.len() < answers {
                connection.writer.message(&BlockOpResponseProto::default()).await.unwrap();
            }
            held.push(connection);
        }
    });
    DatanodeInfoProto {
        id: DatanodeIdProto { ip_addr, xfer_port, ..Default::default() },
        ..Default::default()
    }
}

async fn node_on(mounts: &Mounts, settings: &[(&str, &str)]) -> TestNode {
    TestNode::in_folders(Arc::new(mounts.clone()), "/data", settings).await
}

/// Two nodes, and a pipeline of three that has a frozen one at `place`.
async fn around_frozen(place: usize, answers: usize) -> ([TestNode; 2], Vec<DatanodeInfoProto>) {
    let node = async || node_on(&Mounts::default(), &IMPATIENT).await;
    let nodes = [node().await, node().await];
    let mut pipeline = targets(&nodes);
    pipeline.insert(place, frozen_node(answers).await);
    (nodes, pipeline)
}

#[tokio::test]
async fn setup_names_a_frozen_node() {
    let case = async |place| {
        let (_nodes, pipeline) = around_frozen(place, 0).await;
        assert_eq!(Stream::through(&pipeline, creation()).await.err().unwrap().bad_node, place);
    };
    tokio::join!(case(1), case(2));
}

#[tokio::test]
async fn a_node_that_freezes_is_named_even_when_the_sockets_before_it_are_full() {
    let case = async |place, packets| {
        let (_nodes, pipeline) = around_frozen(place, 1).await;
        let mut stream = Stream::through(&pipeline, creation()).await.unwrap();
        let data = vec![1; 1 << 20];
        for seqno in 0..packets {
            let header =
                PacketHeader { offset: seqno << 20, seqno: seqno as i64, ..Default::default() };
            stream.connection.writer.packet(header, ChunkChecksum::DEFAULT, &data).await.unwrap();
        }
        assert_eq!(stream.ack().await.first_failure(), Some((place, Status::Error)));
    };
    tokio::join!(case(1, 1), case(2, 1), case(1, 24), case(2, 24));
}

#[tokio::test]
async fn a_slow_disk_is_waited_for_while_the_client_hears_heartbeats() {
    let case = async |place: usize| {
        let disks: [Mounts; 3] = Default::default();
        let mut nodes = Vec::new();
        for disk in &disks {
            nodes.push(node_on(disk, &IMPATIENT).await);
        }
        let mut stream = Stream::open(&nodes, creation()).await;
        stream.flush(0..700).await;
        disks[place].hold_renames(true);
        let last = stream.send(700..700, false, true).await;
        // By the fourth, a frozen node would have been given up.
        for _ in 0..4 {
            stream.expect_ack(PacketHeader::HEARTBEAT.seqno).await;
        }
        disks[place].hold_renames(false);
        stream.expect_ack(last).await;
        assert_finalized(&mut nodes, 1, 700).await;
    };
    tokio::join!(case(0), case(1), case(2));
}

#[tokio::test]
async fn a_hung_disk_is_given_up_in_the_end() {
    let (hung, settings) = (Mounts::default(), [("howdah.datanode.stall-timeout", "2s")]);
    let sound = async || node_on(&Mounts::default(), &settings).await;
    let nodes = [sound().await, sound().await, node_on(&hung, &settings).await];
    let mut stream = Stream::open(&nodes, creation()).await;
    hung.hold_renames(true);
    stream.send(0..700, false, true).await;
    assert_eq!(stream.ack().await.first_failure(), Some((2, Status::Error)));
    hung.hold_renames(false);
}

#[tokio::test]
async fn an_idle_writer_keeps_its_pipeline() {
    let settings = [IMPATIENT[0], ("howdah.datanode.stall-timeout", "2s")];
    let node = async || node_on(&Mounts::default(), &settings).await;
    let mut nodes = [node().await, node().await];
    let mut stream = Stream::open(&nodes, creation()).await;
    stream.flush(0..700).await;
    tokio::time::sleep(std::time::Duration::from_secs(4)).await;
    stream.close(700).await;
    assert_finalized(&mut nodes, 1, 700).await;
}
