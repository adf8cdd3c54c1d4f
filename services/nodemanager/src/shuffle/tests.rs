//! The real server against the real fetcher.

use std::fs;

use howdah_yarn_client::ShuffleClient;
use howdah_yarn_wire::shuffle::{Segment, ShuffleKey};
use howdah_yarn_wire::{ApplicationId, Assignment, Mandate};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use super::*;
use crate::application::Application;

const APPLICATION: ApplicationId = ApplicationId { cluster_timestamp: 17, sequence: 1 };

fn key(secret: &'static str) -> ShuffleKey {
    ShuffleKey::new(secret.into())
}

fn map(number: usize) -> MapId {
    format!("attempt_17_0001_m_{number:06}_0").parse().unwrap()
}

struct Node {
    _disks: [TempDir; 2],
    scratch: Vec<PathBuf>,
    address: SocketAddr,
}

impl Node {
    async fn start() -> Self {
        let disks = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let folders = disks.iter().map(|disk| disk.path().to_owned()).collect();
        let applications = Arc::new(Applications::default());
        let new = || Application::new(APPLICATION, "ann".into(), Mandate::default(), folders);
        let application = applications.get_or_insert(APPLICATION, new);
        application.learn_shuffle_key(&Assignment {
            shuffle_key: "secret".into(),
            ..Assignment::default()
        });
        let listener = Listener::bind(([127, 0, 0, 1], 0).into()).unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(serve(listener, applications, Security::simple()));
        Self { _disks: disks, scratch: application.scratch(), address }
    }

    fn write(&self, number: usize, parts: &[&[u8]]) {
        let (map, disk) = (map(number), &self.scratch[number % 2]);
        let mut end = 0;
        let segment = |part: &&[u8]| {
            let length = part.len() as u64;
            end += length;
            Segment { offset: end - length, raw_length: length, stored_length: length }
        };
        let index = shuffle::encode_index(&parts.iter().map(segment).collect::<Vec<_>>());
        fs::create_dir_all(map.folder(disk)).unwrap();
        fs::write(map.data_file(disk), parts.concat()).unwrap();
        fs::write(map.index_file(disk), index).unwrap();
    }

    async fn fetch(
        &self,
        secret: &'static str,
        reducer: u32,
        maps: std::ops::Range<usize>,
    ) -> io::Result<Vec<Vec<u8>>> {
        let request = Request { application: APPLICATION, reducer, maps: maps.map(map).collect() };
        let mut segments = ShuffleClient::new(key(secret), &Security::simple())
            .fetch(self.address, request)
            .await?;
        let mut parts = Vec::new();
        while segments.next_segment().await?.is_some() {
            let mut part = Vec::new();
            while let Some(chunk) = segments.next_chunk().await? {
                part.extend(chunk);
            }
            parts.push(part);
        }
        Ok(parts)
    }
}

#[tokio::test]
async fn a_reducer_gets_its_own_part_of_each_map() {
    let node = Node::start().await;
    let chunk = CHUNK_BYTES as usize;
    // The first puts the second's header across the edge of a chunk.
    let sizes =
        [chunk - 40, 0, 1, 3 * chunk + 7].into_iter().chain(4..shuffle::MAX_MAPS_PER_REQUEST);
    let parts: Vec<Vec<u8>> =
        sizes.map(|size| (0..size).map(|at| ((at + size) % 251) as u8).collect()).collect();
    for (number, part) in parts.iter().enumerate() {
        node.write(number, &[b"before", part, b"after"]);
    }
    assert!(node.fetch("secret", 1, 0..parts.len()).await.unwrap() == parts);
    assert_eq!(node.fetch("secret", 2, 1..2).await.unwrap(), [b"after"]);
}

#[tokio::test]
async fn a_wrong_key_and_missing_output_are_told_apart() {
    let node = Node::start().await;
    node.write(0, &[b"data"]);
    assert_eq!(node.fetch("guess", 0, 0..1).await.unwrap_err().kind(), ErrorKind::PermissionDenied);
    assert_eq!(node.fetch("secret", 1, 0..1).await.unwrap_err().kind(), ErrorKind::NotFound);
    let error = node.fetch("secret", 0, 0..2).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotFound);
    assert!(error.to_string().contains(&map(1).to_string()), "{error}");
}

#[tokio::test]
async fn a_link_does_not_lead_to_another_applications_output() {
    let (node, other) = (Node::start().await, Node::start().await);
    other.write(0, &[b"private"]);
    fs::create_dir_all(&node.scratch[0]).unwrap();
    std::os::unix::fs::symlink(other.scratch[0].join("output"), node.scratch[0].join("output"))
        .unwrap();
    assert!(map(0).data_file(&node.scratch[0]).is_file());
    assert_eq!(node.fetch("secret", 0, 0..1).await.unwrap_err().kind(), ErrorKind::NotFound);
}

#[tokio::test]
async fn damaged_output_is_never_served() {
    let node = Node::start().await;
    node.write(0, &[b"data"]);
    fs::write(map(0).data_file(&node.scratch[0]), b"dat").unwrap();
    assert!(
        node.fetch("secret", 0, 0..1)
            .await
            .unwrap_err()
            .to_string()
            .contains("shorter than its index")
    );
    fs::write(map(0).index_file(&node.scratch[0]), [1; 32]).unwrap();
    assert!(node.fetch("secret", 0, 0..1).await.unwrap_err().to_string().contains("checksum"));
}

#[tokio::test]
async fn javas_requests_are_answered_one_after_another_on_one_connection() {
    let node = Node::start().await;
    node.write(0, &[b"first", b"other"]);
    let mut stream = BufReader::new(tokio::net::TcpStream::connect(node.address).await.unwrap());
    for (reducer, data) in [(0, b"first"), (1, b"other")] {
        let target =
            format!("/mapOutput?job=job_17_0001&reduce={reducer}&map={}&keepAlive=true", map(0));
        let hash = key("secret").sign_request(node.address.port(), &target);
        let request = format!(
            "GET {target} HTTP/1.1\r\nUrlHash: {hash}\r\nname: mapreduce\r\nversion: 1.0.0\r\n\
             Host: node\r\nConnection: keep-alive\r\n\r\n"
        );
        stream.write_all(request.as_bytes()).await.unwrap();
        let mut head = String::new();
        while stream.read_line(&mut head).await.unwrap() > "\r\n".len() {}
        let header = SegmentHeader { map: map(0), stored_length: 5, raw_length: 5, reducer };
        let expected = [&header.encode()[..], data].concat();
        let length = format!("content-length: {}\r\n", expected.len());
        for part in ["200 OK", "name: mapreduce", &length, &key("secret").sign(&hash)] {
            assert!(head.contains(part), "no {part:?} in {head}");
        }
        let mut body = vec![0; expected.len()];
        stream.read_exact(&mut body).await.unwrap();
        assert_eq!(body, expected);
    }
}
