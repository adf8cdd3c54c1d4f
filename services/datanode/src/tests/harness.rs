//! A DataNode with a mock NameNode of its own.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use howdah_config::{Configuration, keys};
use howdah_control::datanode::from_data_node::Message as Report;
use howdah_control::datanode::sessions_server::{Sessions, SessionsServer};
use howdah_control::datanode::to_data_node::Message as Reply;
use howdah_control::datanode::*;
use howdah_hdfs_wire::proto::DatanodeIdProto;
use howdah_host::{Disk, MemoryDisk};
use howdah_telemetry::Readiness;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_stream::wrappers::{ReceiverStream, TcpListenerStream};
use tonic::{Request, Response, Status, Streaming};

use super::leader;
use crate::node::serve;
use crate::settings::Settings;

pub const POOL: &str = "pool";

type Session = (Streaming<FromDataNode>, mpsc::Sender<Result<ToDataNode, Status>>);

struct MockNameNode(mpsc::Sender<Session>);

#[tonic::async_trait]
impl Sessions for MockNameNode {
    type OpenStream = ReceiverStream<Result<ToDataNode, Status>>;

    async fn open(
        &self,
        request: Request<Streaming<FromDataNode>>,
    ) -> Result<Response<Self::OpenStream>, Status> {
        let (sender, receiver) = mpsc::channel(16);
        self.0
            .send((request.into_inner(), sender))
            .await
            .map_err(|_| Status::unavailable("gone"))?;
        Ok(Response::new(ReceiverStream::new(receiver)))
    }
}

pub struct TestNode {
    pub hello: Hello,
    /// The replicas in the session's full report.
    pub full_report: Vec<Replica>,
    session: Session,
    sessions: mpsc::Receiver<Session>,
    changes: std::vec::IntoIter<Replica>,
    tasks: JoinSet<()>,
    volume: (Arc<dyn Disk>, PathBuf),
}

impl TestNode {
    pub async fn start() -> Self {
        Self::on(&MemoryDisk::new(), &[]).await
    }

    pub async fn on(disk: &MemoryDisk, settings: &[(&str, &str)]) -> Self {
        Self::in_folders(Arc::new(disk.clone()), "/data", settings).await
    }

    pub async fn in_folders(disk: Arc<dyn Disk>, folders: &str, settings: &[(&str, &str)]) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut conf = Configuration::from_iter(settings.iter().copied());
        conf.set(keys::NAMENODE_VOTERS, listener.local_addr().unwrap());
        conf.set(keys::AUTHENTICATION, "simple");
        conf.set(keys::DATANODE_DIR, folders);
        conf.set(keys::DATANODE_TRANSFER_PORT, 0);
        conf.set(keys::DATANODE_IPC_PORT, 0);
        let settings = Settings::from_conf(&conf).unwrap();

        let (opened, mut sessions) = mpsc::channel(1);
        let namenode = tonic::transport::Server::builder().serve_with_incoming(
            SessionsServer::new(MockNameNode(opened)),
            TcpListenerStream::new(listener),
        );
        let volume = (disk.clone(), settings.store.folders[0].clone());
        let mut tasks = JoinSet::new();
        tasks.spawn(async { namenode.await.unwrap() });
        tasks.spawn(async {
            serve(settings, disk, Readiness::new(), Default::default()).await.unwrap()
        });
        let session = sessions.recv().await.unwrap();
        let (hello, full_report, changes) = Default::default();
        let mut node = Self { hello, full_report, session, sessions, changes, tasks, volume };
        node.greet().await;
        node
    }

    /// Ends the session, and takes the next.
    pub async fn reconnect(&mut self) {
        self.session.1.send(Err(Status::unavailable("restarting"))).await.unwrap();
        self.session = self.sessions.recv().await.unwrap();
        self.greet().await;
    }

    /// Returns once the node's last thread has let go of the volume.
    pub async fn kill(&mut self) {
        self.tasks.shutdown().await;
        while self.volume.0.lock(&self.volume.1).is_err() {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }

    async fn greet(&mut self) {
        let Report::Hello(hello) = self.receive().await else { panic!("no hello") };
        self.hello = hello;
        let welcome =
            Welcome { cluster_id: "cluster".into(), block_pool_id: POOL.into(), block_keys: None };
        self.send(Reply::Welcome(welcome)).await;
        let Report::Report(report) = self.receive().await else { panic!("no report") };
        assert!(report.complete);
        self.full_report = report.replicas;
    }

    async fn send(&self, message: Reply) {
        self.session.1.send(Ok(ToDataNode { message: Some(message) })).await.unwrap();
    }

    /// The next message that is not a heartbeat.
    pub async fn receive(&mut self) -> Report {
        loop {
            match self.session.0.message().await.unwrap().unwrap().message.unwrap() {
                Report::Heartbeat(_) => self.send(Reply::Pong(Pong::default())).await,
                message => return message,
            }
        }
    }

    /// The state, stamp and length in the next change reported.
    pub async fn change(&mut self) -> (ReplicaState, u64, u64) {
        loop {
            if let Some(replica) = self.changes.next() {
                return (replica.state(), replica.stamp, replica.length);
            }
            match self.receive().await {
                Report::Report(report) => self.changes = report.replicas.into_iter(),
                other => panic!("expected a report, and got {other:?}"),
            }
        }
    }

    /// Skips the reports of a replica on its way, and returns its stamp and length once finalized.
    pub async fn finalized(&mut self) -> (u64, u64) {
        loop {
            match self.change().await {
                (ReplicaState::Finalized, stamp, length) => return (stamp, length),
                (state, ..) => assert_eq!(state, ReplicaState::Unfinished),
            }
        }
    }

    pub async fn order(&self, action: order::Action) {
        self.order_as("cluster", 5, action).await;
    }

    pub async fn order_as(&self, cluster_id: &str, term: u64, action: order::Action) {
        let authority = Authority { cluster_id: cluster_id.into(), ..leader(term, 100) };
        self.send(Reply::Order(Order { authority: Some(authority), action: Some(action) })).await;
    }

    pub fn id(&self) -> DatanodeIdProto {
        let (ip_addr, xfer_port) = (self.hello.ip.clone(), self.hello.transfer_port);
        DatanodeIdProto { ip_addr, xfer_port, ..Default::default() }
    }

    pub fn address(&self) -> SocketAddr {
        howdah_transfer::transfer_address(&self.id()).unwrap()
    }
}

pub async fn three_nodes() -> [TestNode; 3] {
    [TestNode::start().await, TestNode::start().await, TestNode::start().await]
}
