//! Block tokens, the end of access to open files, and `howdah lsof`.

use std::io::ErrorKind::WouldBlock;
use std::time::Duration;

use howdah_admin_client::accounts::User;
use howdah_admin_client::{Accounts, Nameservice};
use howdah_hdfs_client::{CreateOptions, ErrorKind, FileSystem, Writer};
use howdah_hdfs_wire::CLIENT_DATANODE_PROTOCOL;
use howdah_hdfs_wire::proto::op_write_block_proto::BlockConstructionStage as Stage;
use howdah_hdfs_wire::proto::*;
use howdah_security::Identifier;
use howdah_transfer::{
    ChunkChecksum, Connection, Dialer, Error, Op, PacketHeader, client_header, transfer_address,
};
use rustix::process::{Signal, kill_process};

use crate::harness::{Cluster, assert_has, wait_until};
use crate::hdfs_client::{assert_holds, noise, path};
use crate::open_files::{CLIENT, begin_by_hand};

const ONE_NODE: &[&str] = &["--datanodes", "1", "-Ddfs.replication=1"];
const DATA: &[u8] = b"data";

fn client(cluster: &Cluster, user: &str) -> FileSystem {
    FileSystem::new(&cluster.conf()).expect("a client").as_caller(cluster.credential_of(user))
}

fn run(cluster: &Cluster, lines: &[&str]) {
    lines.iter().for_each(|line| _ = cluster.line(line).success());
}

async fn locate(fs: &FileSystem, file: &str) -> LocatedBlockProto {
    fs.locate(file, 0..1).await.expect("the file may be read").blocks.remove(0)
}

fn header(block: &LocatedBlockProto) -> ClientOperationHeaderProto {
    client_header(block.b.clone(), block.block_token.clone(), CLIENT)
}

async fn send(
    block: &LocatedBlockProto,
    op: Op,
    request: &impl prost::Message,
) -> Result<Connection, Error> {
    let (dialer, node) = (Dialer::new(Duration::from_mins(2)), &block.locs[0].id);
    Ok(dialer.request(transfer_address(node)?, op, request).await?.0)
}

fn read_request(block: &LocatedBlockProto) -> OpReadBlockProto {
    OpReadBlockProto { header: header(block), len: 1, ..Default::default() }
}

fn write_request(block: &LocatedBlockProto, stage: Stage) -> OpWriteBlockProto {
    OpWriteBlockProto {
        header: header(block),
        stage: stage.into(),
        min_bytes_rcvd: block.b.num_bytes(),
        max_bytes_rcvd: block.b.num_bytes(),
        requested_checksum: ChunkChecksum::DEFAULT.to_proto(),
        ..Default::default()
    }
}

async fn read(block: &LocatedBlockProto) -> Result<Connection, Error> {
    send(block, Op::READ_BLOCK, &read_request(block)).await
}

#[track_caller]
fn assert_denied(outcome: Result<Connection, Error>, why: &str) {
    match outcome.map(drop) {
        Err(Error::Refused { status: Status::ErrorAccessToken, message, .. }) => {
            assert_has(&message, &[why]);
        }
        other => panic!("expected a denial with {why:?}, and got {other:?}"),
    }
}

/// A read that its DataNode keeps open, since the reader has not said that it is done.
struct OpenRead {
    block: LocatedBlockProto,
    connection: Connection,
}

impl OpenRead {
    async fn of(cluster: &Cluster, user: &str, file: &str) -> Self {
        let block = locate(&client(cluster, user), file).await;
        let mut connection = read(&block).await.expect("the token is good");
        while !connection.reader.packet().await.expect("the data comes").header.last {}
        Self { block, connection }
    }

    async fn assert_ends(&mut self) {
        let end = self.connection.reader.packet().await;
        assert!(matches!(&end, Err(Error::Closed | Error::Io(_))), "{end:?}");
        assert_denied(read(&self.block).await, "has ended");
    }

    /// The connection is still there, and its token is still good.
    async fn assert_goes_on(&mut self) {
        let Self { block, connection } = self;
        let done = ClientReadStatusProto { status: Status::ChecksumOk.into() };
        connection.writer.message(&done).await.expect("it is open");
        connection.request(Op::READ_BLOCK, &read_request(block)).await.expect("it is let in");
        while !connection.reader.packet().await.expect("the data comes").header.last {}
    }
}

/// The mode, user and path of each line.
fn lsof(cluster: &Cluster, asker: Option<&str>, top: &str) -> Vec<String> {
    let line = format!("lsof {top}");
    let text =
        asker.map_or_else(|| cluster.line(&line), |user| cluster.line_as(user, &line)).success();
    let brief = |line: &str| {
        let [mode, user, address, _, _, path] = line.split_whitespace().collect::<Vec<_>>()[..]
        else {
            panic!("a strange line: {line}");
        };
        assert!(address.starts_with("127."), "{line}");
        format!("{mode} {user} {path}")
    };
    text.lines().skip(1).map(brief).collect()
}

async fn add_line(writer: &mut Writer) -> howdah_hdfs_client::Result<()> {
    writer.write(b"line\n").await?;
    writer.hflush().await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_read_token_opens_its_own_block_on_both_ports_and_nothing_else() {
    let cluster = Cluster::start(ONE_NODE);
    ["/open", "/private"].iter().for_each(|file| cluster.put(file, DATA));
    run(&cluster, &["dfs -chmod 600 /private"]);
    let (admin, bob) = (FileSystem::new(&cluster.conf()).unwrap(), client(&cluster, "bob"));
    let (open, private) = (locate(&bob, "/open").await, locate(&admin, "/private").await);
    let with = |block_token| LocatedBlockProto { block_token, ..private.clone() };
    let unsigned = TokenProto { password: vec![0; 32].into(), ..private.block_token.clone() };

    read(&open).await.unwrap();
    assert_denied(read(&with(TokenProto::default())).await, "no block token");
    assert_denied(read(&with(unsigned.clone())).await, "altered");
    assert_denied(read(&with(open.block_token.clone())).await, "that block");
    let append = write_request(&open, Stage::PipelineSetupAppend);
    assert_denied(send(&open, Op::WRITE_BLOCK, &append).await, "that operation");

    let node = &open.locs[0].id;
    let length_of = async |block: &LocatedBlockProto, token: &TokenProto| {
        let address = format!("{}:{}", node.ip_addr, node.ipc_port);
        let client = howdah_rpc::Client::new(address, CLIENT_DATANODE_PROTOCOL, "bob")
            .with_token(token.identifier.clone(), token.password.clone());
        let request = GetReplicaVisibleLengthRequestProto { block: block.b.clone() };
        let reply = client.call("getReplicaVisibleLength", &request).await;
        reply.ok().map(|GetReplicaVisibleLengthResponseProto { length }| length)
    };
    assert_eq!(length_of(&open, &open.block_token).await, Some(DATA.len() as u64));
    assert_eq!(length_of(&private, &open.block_token).await, None);
    assert_eq!(length_of(&private, &unsigned).await, None);

    let listing = GetListingRequestProto {
        src: "/private".into(),
        need_location: true,
        ..Default::default()
    };
    let listing: GetListingResponseProto = bob.call("getListing", listing).await.unwrap();
    let listed = listing.dir_list.unwrap().partial_listing.remove(0).locations.unwrap();
    assert_denied(read(&listed.blocks[0]).await, "no block token");
    let report = |block| {
        bob.call::<()>("reportBadBlocks", ReportBadBlocksRequestProto { blocks: vec![block] })
    };
    report(open.clone()).await.unwrap();
    assert_eq!(report(private).await.unwrap_err().kind(), ErrorKind::PermissionDenied);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_write_token_reaches_only_datanodes_and_changes_no_closed_block() {
    let cluster = Cluster::start(ONE_NODE);
    let (alice, bob) = (client(&cluster, "alice"), client(&cluster, "bob"));
    let mut block = begin_by_hand(&alice, "/tmp/file").await;
    let write =
        async |block: &LocatedBlockProto, request| send(block, Op::WRITE_BLOCK, &request).await;
    let creation = write_request(&block, Stage::PipelineSetupCreate);

    let bystander = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    bystander.set_nonblocking(true).unwrap();
    let xfer_port = bystander.local_addr().unwrap().port().into();
    let id = DatanodeIdProto { ip_addr: "127.0.0.1".into(), xfer_port, ..block.locs[0].id.clone() };
    let targets = vec![DatanodeInfoProto { id, ..Default::default() }];
    let astray = OpWriteBlockProto { targets: targets.clone(), ..creation.clone() };
    assert_denied(write(&block, astray).await, "not known to be a DataNode");
    let circle = OpWriteBlockProto { targets: vec![block.locs[0].clone(); 2], ..creation.clone() };
    assert_denied(write(&block, circle).await, "twice");
    let future = OpWriteBlockProto { latest_generation_stamp: u64::MAX, ..creation.clone() };
    assert_denied(write(&block, future).await, "stamp");
    assert_denied(write(&block, write_request(&block, Stage::TransferFinalized)).await, "stage");
    assert_denied(read(&block).await, "that operation");

    let mut stream = write(&block, creation).await.unwrap();
    let end = PacketHeader { offset: DATA.len() as u64, seqno: 1, last: true, sync: false };
    for (header, data) in [(PacketHeader::default(), DATA), (end, &[])] {
        stream.writer.packet(header, ChunkChecksum::DEFAULT, data).await.unwrap();
        while stream.reader.ack().await.unwrap().seqno != header.seqno {}
    }
    block.b.num_bytes = Some(DATA.len() as u64);

    let (src, client_name) = ("/tmp/file".to_owned(), CLIENT.to_owned());
    let enlarge = |blk| GetAdditionalDatanodeRequestProto {
        src: src.clone(),
        client_name: client_name.clone(),
        blk,
        existings: targets.clone(),
        ..Default::default()
    };
    let reply: GetAdditionalDatanodeResponseProto =
        alice.call("getAdditionalDatanode", enlarge(block.b.clone())).await.unwrap();
    let copy = OpTransferBlockProto {
        header: header(&reply.block),
        targets: targets.clone(),
        ..Default::default()
    };
    assert_denied(send(&block, Op::TRANSFER_BLOCK, &copy).await, "not known to be a DataNode");
    assert_eq!(bystander.accept().unwrap_err().kind(), WouldBlock);

    let of_bob = begin_by_hand(&bob, "/tmp/other").await.b;
    let restamp =
        |block| UpdateBlockForPipelineRequestProto { block, client_name: client_name.clone() };
    for refusal in [
        alice.call::<()>("getAdditionalDatanode", enlarge(of_bob.clone())).await,
        alice.call::<()>("updateBlockForPipeline", restamp(of_bob)).await,
    ] {
        assert_eq!(refusal.unwrap_err().kind(), ErrorKind::LeaseLost);
    }

    let last = Some(block.b.clone());
    let complete = CompleteRequestProto {
        src: src.clone(),
        client_name: client_name.clone(),
        last,
        file_id: None,
    };
    alice.call::<()>("complete", complete).await.unwrap();
    assert_denied(
        write(&block, write_request(&block, Stage::PipelineSetupAppend)).await,
        "has ended",
    );
    let append = AppendRequestProto { src, client_name, flag: None };
    let reopened =
        alice.call::<AppendResponseProto>("append", append).await.unwrap().block.unwrap();
    let anew = write_request(&reopened, Stage::PipelineSetupCreate);
    assert_denied(write(&reopened, anew).await, "holds data");
    write(&reopened, write_request(&reopened, Stage::PipelineSetupAppend)).await.unwrap();
    assert_holds(&alice, &path("/tmp/file"), DATA).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn each_way_of_losing_the_right_to_read_ends_the_stream_and_its_token() {
    let cluster = Cluster::start(ONE_NODE);
    let accounts = Accounts::new(Nameservice::new(&cluster.conf()).unwrap());
    let carol = |groups| vec![User { name: "carol".into(), groups, ..User::default() }];
    accounts.declare(carol(vec!["staff".into()])).await.unwrap();
    run(&cluster, &["dfs -mkdir -p /d/parent"]);
    let losses = [
        ("bob", "/d/mode"),
        ("bob", "/d/owner"),
        ("bob", "/d/acl"),
        ("bob", "/d/parent/file"),
        ("bob", "/d/deleted"),
        ("carol", "/d/group"),
        ("dave", "/d/token"),
    ];
    losses.iter().for_each(|(_, file)| cluster.put(file, DATA));
    cluster.put("/d/kept", DATA);
    run(
        &cluster,
        &[
            "dfs -chmod 640 /d/owner /d/acl /d/group",
            "dfs -chown bob /d/owner",
            "dfs -setfacl -m user:bob:r-- /d/acl",
            "dfs -chgrp staff /d/group",
            "dfsadmin -allowSnapshot /d",
            "dfs -createSnapshot /d s",
        ],
    );
    let mut doomed = Vec::new();
    for (user, file) in losses {
        doomed.push(OpenRead::of(&cluster, user, file).await);
    }
    let mut renamed = OpenRead::of(&cluster, "bob", "/d/kept").await;
    let mut in_snapshot = OpenRead::of(&cluster, "bob", "/d/.snapshot/s/mode").await;
    wait_until("all are listed", || lsof(&cluster, None, "/").len() == losses.len() + 2);
    assert_eq!(lsof(&cluster, None, "/d/mode"), ["read bob /d/mode"]);
    assert_eq!(lsof(&cluster, None, "/d/.snapshot/s"), ["read bob /d/.snapshot/s/mode"]);

    let daves = cluster.credential_of("dave").token().unwrap();
    run(
        &cluster,
        &[
            "dfs -mv /d/kept /d/renamed",
            "dfs -chmod 600 /d/mode",
            "dfs -chown alice /d/owner",
            "dfs -setfacl -x user:bob /d/acl",
            "dfs -chmod 744 /d/parent",
            "dfs -rm -skipTrash /d/deleted",
        ],
    );
    accounts.declare(carol(Vec::new())).await.unwrap();
    accounts.revoke(Identifier::decode(&daves.identifier).unwrap().id).await.unwrap();
    for reader in &mut doomed {
        reader.assert_ends().await;
    }
    renamed.assert_goes_on().await;
    in_snapshot.assert_goes_on().await;
    let left = ["read bob /d/.snapshot/s/mode", "read bob /d/renamed"];
    wait_until("only those that go on are listed", || lsof(&cluster, None, "/") == left);
    run(&cluster, &["dfs -deleteSnapshot /d s"]);
    in_snapshot.assert_ends().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_appender_is_cut_off_by_chmod_and_an_owner_is_not() {
    let cluster = Cluster::start(&["--datanodes", "2", "-Ddfs.replication=2"]);
    let (alice, bob) = (client(&cluster, "alice"), client(&cluster, "bob"));
    let options = CreateOptions { mode: 0o444, ..Default::default() };
    let mut owner = alice.create(&path("/tmp/own"), &options).await.unwrap();
    add_line(&mut owner).await.unwrap();
    alice.set_permission(&path("/tmp/own"), 0).await.unwrap();
    alice.rename2(&path("/tmp/own"), &path("/tmp/hidden"), false).await.unwrap();
    cluster.put("/tmp/shared", DATA);
    run(&cluster, &["dfs -chmod 666 /tmp/shared"]);
    let mut appender = bob.append(&path("/tmp/shared")).await.unwrap();
    add_line(&mut appender).await.unwrap();

    let both = ["write alice /tmp/hidden", "write bob /tmp/shared"];
    assert_eq!(lsof(&cluster, None, "/tmp"), both);
    assert_eq!(lsof(&cluster, Some("alice"), "/"), both);
    assert_eq!(lsof(&cluster, Some("bob"), "/"), both[1..]);
    assert_has(&cluster.line("lsof /nowhere").failure(255), &["does not exist"]);

    run(&cluster, &["dfs -chmod 644 /tmp/shared"]);
    let (runtime, mut outcome) = (tokio::runtime::Handle::current(), Ok(()));
    tokio::task::block_in_place(|| {
        wait_until("the appender fails", || {
            outcome = runtime.block_on(add_line(&mut appender));
            outcome.is_err()
        });
    });
    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::PermissionDenied);
    add_line(&mut owner).await.unwrap();
    owner.close().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn streams_outlast_the_namenodes_and_the_next_active_ends_them() {
    let cluster = Cluster::start(&[&["--ha"], ONE_NODE].concat());
    ["/early", "/late"].iter().for_each(|file| cluster.put(file, DATA));
    let mut early = OpenRead::of(&cluster, "bob", "/early").await;
    let mut late = OpenRead::of(&cluster, "bob", "/late").await;
    let mut writer =
        client(&cluster, "bob").create(&path("/tmp/log"), &Default::default()).await.unwrap();
    add_line(&mut writer).await.unwrap();
    run(&cluster, &["dfs -chmod 600 /early"]);
    early.assert_ends().await;

    let is_first = cluster.line("haadmin -getServiceState nn0").success().trim() == "active";
    let [active, standby] =
        [!is_first, is_first].map(|second| format!("namenode-{}", u8::from(second)));
    for daemon in [&active, &standby] {
        kill_process(cluster.pid(daemon), Signal::STOP).unwrap();
    }
    let log = || std::fs::read_to_string(cluster.dir().join("logs/datanode-0.log")).unwrap();
    wait_until("the DataNode misses them", || log().contains("no NameNode reviews"));
    late.assert_goes_on().await;
    add_line(&mut writer).await.unwrap();
    assert_denied(read(&early.block).await, "has ended");

    cluster.kill(&active);
    kill_process(cluster.pid(&standby), Signal::CONT).unwrap();
    let open = ["read bob /late", "write bob /tmp/log"];
    wait_until("the next active lists them", || lsof(&cluster, None, "/") == open);
    run(&cluster, &["dfs -chmod 600 /late"]);
    late.assert_ends().await;
    writer.close().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn datanodes_copy_and_serve_over_encrypted_connections() {
    let cluster = Cluster::start(&["--datanodes", "2", "-Dhowdah.security.encryption=true"]);
    let (fs, file, data) = (client(&cluster, "bob"), path("/tmp/file"), noise(300_000));
    let options = CreateOptions { replication: Some(1), ..Default::default() };
    let mut writer = fs.create(&file, &options).await.unwrap();
    writer.write(&data).await.unwrap();
    writer.hflush().await.unwrap();
    assert_holds(&fs, &file, &data).await;
    writer.close().await.unwrap();
    run(&cluster, &["dfs -setrep -w 2 /tmp/file"]);
    let block = locate(&fs, "/tmp/file").await;
    assert_eq!(block.locs.len(), 2);
    assert!(matches!(read(&block).await, Err(Error::Refused { .. })));
}

#[tokio::test(flavor = "multi_thread")]
async fn where_names_are_believed_readers_are_listed_and_never_cut_off() {
    let cluster = Cluster::start(&[&["--auth", "simple"], ONE_NODE].concat());
    cluster.put("/file", DATA);
    let mut reader = OpenRead::of(&cluster, "bob", "/file").await;
    run(&cluster, &["dfs -chmod 600 /file"]);
    // It is a review after the chmod that lists this second reader.
    cluster.put("/later", DATA);
    let _later = OpenRead::of(&cluster, "carol", "/later").await;
    let both = ["read bob /file", "read carol /later"];
    wait_until("both are listed", || lsof(&cluster, None, "/") == both);
    assert_eq!(lsof(&cluster, Some("bob"), "/"), both[1..]);
    reader.assert_goes_on().await;
    read(&LocatedBlockProto { block_token: TokenProto::default(), ..reader.block }).await.unwrap();
}
