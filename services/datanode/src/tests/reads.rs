use std::sync::Arc;

use howdah_host::RealDisk;
use md5::{Digest, Md5};

use super::client::*;
use super::content;
use super::harness::TestNode;

const LENGTH: usize = 1_000_003;

#[tokio::test]
async fn any_range_reads_back_from_both_kinds_of_disk() {
    let folder = tempfile::tempdir().unwrap();
    let real = TestNode::in_folders(Arc::new(RealDisk), folder.path().to_str().unwrap(), &[]).await;
    let mut nodes = [real, TestNode::start().await];
    write_block(&mut nodes, LENGTH).await;
    let (dialer, content) = (dialer(), content(LENGTH));
    for range in [0..LENGTH, 0..0, 0..1, 511..513, 400_000..470_000, LENGTH - 1..LENGTH] {
        for (node, checksums) in nodes.iter().flat_map(|node| [(node, true), (node, false)]) {
            let request = read_request(1, range.clone());
            let request = OpReadBlockProto { send_checksums: Some(checksums), ..request };
            assert!(read(&dialer, node, &request).await.unwrap() == content[range.clone()]);
        }
    }
}

#[tokio::test]
async fn bad_requests_are_refused_with_the_reason() {
    let mut nodes = [TestNode::start().await];
    let refusal = async |node: &TestNode, request| {
        read(&dialer(), node, &request).await.unwrap_err().to_string()
    };
    assert!(refusal(&nodes[0], read_request(1, 0..1)).await.contains("no replica"));
    write_block(&mut nodes, 700).await;
    let [node] = &nodes;
    assert!(refusal(node, read_request(2, 0..1)).await.contains("generation stamp 1"));
    assert!(refusal(node, read_request(1, 0..701)).await.contains("700 bytes"));
    let huge = OpReadBlockProto { offset: u64::MAX, len: u64::MAX, ..read_request(1, 0..0) };
    assert!(refusal(node, huge).await.contains("700 bytes"));
    let mut foreign = read_request(1, 0..1);
    foreign.header.base_header.block.pool_id = "other".into();
    assert!(refusal(node, foreign).await.contains("block pool"));

    let unknown = dialer().request(node.address(), Op(87), &read_request(1, 0..1)).await;
    assert!(matches!(unknown, Err(Error::Refused { status: Status::ErrorUnsupported, .. })));
}

#[tokio::test]
async fn block_checksums_match_the_data() {
    let mut nodes = [TestNode::start().await];
    write_block(&mut nodes, LENGTH).await;
    let digest = async |length: usize, kind: BlockChecksumTypeProto, stripe_length| {
        let options =
            BlockChecksumOptionsProto { block_checksum_type: Some(kind.into()), stripe_length };
        let request = OpBlockChecksumProto {
            header: header(1, length as u64).base_header,
            block_checksum_options: Some(options),
        };
        let reply = dialer().request(nodes[0].address(), Op::BLOCK_CHECKSUM, &request).await;
        let answer = reply.unwrap().1.checksum_response.unwrap();
        assert_eq!((answer.bytes_per_crc, answer.crc_per_block), (512, 1954));
        assert_eq!(answer.block_checksum_options, Some(options));
        answer.block_checksum
    };
    for length in [LENGTH, 500_000, 1024, 1] {
        let data = content(length);
        let crcs = |size| -> Vec<u8> {
            data.chunks(size).flat_map(|part| Crc::Crc32c.of(part).to_be_bytes()).collect()
        };
        let (md5, composite) =
            (BlockChecksumTypeProto::Md5crc, BlockChecksumTypeProto::CompositeCrc);
        assert_eq!(digest(length, md5, None).await, Md5::digest(crcs(512))[..]);
        assert_eq!(digest(length, composite, None).await, crcs(length));
        assert_eq!(digest(length, composite, Some(65_536)).await, crcs(65_536));
    }
}

#[tokio::test]
async fn an_older_and_shorter_version_is_served_during_an_append() {
    let mut nodes = [TestNode::start().await];
    write_block(&mut nodes, 700).await;
    let request = OpBlockChecksumProto { header: header(1, 700).base_header, ..Default::default() };
    let digest = async || {
        let reply = dialer().request(nodes[0].address(), Op::BLOCK_CHECKSUM, &request).await;
        reply.unwrap().1.checksum_response.unwrap().block_checksum
    };
    let before = digest().await;
    let mut stream = Stream::open(&nodes, takeover(Stage::PipelineSetupAppend, 700, 700)).await;
    stream.flush(700..900).await;
    assert_holds(&nodes[0], 1, 700).await;
    assert_eq!(digest().await, before);
}
