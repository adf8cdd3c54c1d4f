//! A default cluster on which alice has files, a finished job and a running one.

use std::net::SocketAddr;

use howdah_admin_client::accounts::{IssueRequest, Purpose};
use howdah_admin_client::{Accounts, Nameservice};
use howdah_hdfs_wire::CLIENT_PROTOCOL;
use howdah_hdfs_wire::proto::{
    AddBlockResponseProto, CreateResponseProto, LocatedBlockProto, TokenProto,
};
use howdah_security::{Identifier, Role, Token, TokenId};
use howdah_yarn_client::wire::ApplicationId;
use howdah_yarn_client::wire::hadoop::{
    ApplicationAttemptIdProto, ApplicationIdProto, ContainerIdProto,
};
use howdah_yarn_client::wire::shuffle::ShuffleKey;
use prost::Message;

use super::endpoints::{self, Caller, Endpoint, Subject};
use super::requests::{Facts, hadoop_request};
use crate::harness::{Cluster, Outcome, wait_until};
use crate::security::ports::{self, Port, Serves};

/// The name of alice's files, and so a word that nobody else may be told.
pub const SECRET: &str = "diary";
/// Anybody may list this folder, and only alice may enter `HIDDEN`.
pub const HOME: &str = "/user/alice";
pub const HIDDEN: &str = "/user/alice/hidden";

pub struct Scene {
    pub cluster: Cluster,
    pub accounts: Accounts,
    pub ports: Vec<Port>,
    pub finished: Job,
    pub running: Job,
}

pub struct Job {
    pub id: ApplicationId,
    pub shuffle_key: ShuffleKey,
}

/// A file that its owner is writing, with one block that no DataNode has yet.
pub struct OpenFile {
    pub id: u64,
    pub block: LocatedBlockProto,
    /// All that the writer's own calls say, the name of its lease included.
    pub facts: Facts,
}

impl Scene {
    pub fn new() -> Self {
        let cluster = Cluster::start(&["--datanodes", "1"]);
        cluster.put("/tmp/in", "words\n");
        cluster.line_as("alice", &format!("dfs -mkdir -p {HIDDEN}")).success();
        cluster.dfs(&["-chmod", "755", HOME]);
        cluster.dfs(&["-chmod", "700", HIDDEN]);
        let finished = Job::start(&cluster, "finished", &[], "cat");
        let running = Job::start(&cluster, "running", &["-background"], "sleep 600");
        let ports = ports::find(&cluster);
        let masters = ports.iter().filter(|port| matches!(port.serves, Serves::Workers));
        assert_ne!(masters.count(), 0, "the running job's master has a port");
        let accounts = Accounts::new(Nameservice::new(&cluster.conf()).unwrap());
        Self { cluster, accounts, ports, finished, running }
    }

    /// An empty `owner` is the cluster's, who is its administrator.
    pub async fn token(&self, owner: &str) -> Token {
        self.issue(owner, Purpose::User).await
    }

    /// The kind of token that every port may be asked to renew and cancel.
    pub async fn delegation_token(&self, owner: &str) -> Token {
        self.issue(owner, Purpose::Delegation).await
    }

    async fn issue(&self, owner: &str, purpose: Purpose) -> Token {
        let (owner, renewer) = (owner.into(), owner.into());
        let request = IssueRequest { owner, renewer, purpose, ..Default::default() };
        self.accounts.issue(request).await.unwrap()
    }

    pub fn caller(&self, token: impl Into<Option<Token>>) -> Caller {
        Caller::new(self.cluster.conf(), token.into())
    }

    pub fn port(&self, role: Role, serves: fn(Serves) -> bool) -> Port {
        *self.ports.iter().find(|port| port.role == role && serves(port.serves)).unwrap()
    }

    pub fn rpc_address(&self, role: Role) -> SocketAddr {
        self.port(role, |serves| matches!(serves, Serves::Rpc(_))).address
    }

    pub fn endpoints(&self, subject: &Subject) -> Vec<Endpoint> {
        self.ports.iter().flat_map(|port| endpoints::of(*port, subject)).collect()
    }

    /// Makes a call to the NameNode, which must succeed.
    pub async fn ask<R: Message + Default>(
        &self,
        who: &mut Caller,
        method: &str,
        facts: &Facts,
    ) -> R {
        let namenode = who.connection(self.rpc_address(Role::NameNode), CLIENT_PROTOCOL);
        namenode.call(method, &facts.fill(&hadoop_request(method).unwrap())).await.unwrap()
    }

    pub async fn open_file(&self, writer: &mut Caller, path: &str) -> OpenFile {
        let facts = Facts::default()
            .text(&["src", "dst", "trg", "srcs", "path", "paths", "filename"], path)
            .text(&["clientName", "client", "holder"], path)
            .number("perm", 0o600)
            .number("blockSize", 1 << 20);
        let created: CreateResponseProto = self.ask(writer, "create", &facts).await;
        let AddBlockResponseProto { block } = self.ask(writer, "addBlock", &facts).await;
        let id = created.fs.unwrap().file_id();
        let facts = facts.number("fileId", id).message("ExtendedBlockProto", &block.b);
        OpenFile { id, block, facts }
    }

    /// The calls are about `path`, the running job, and the finished one's history.
    pub fn subject(&self, path: &str, facts: Facts) -> Subject {
        let container = self.running.id.attempt(1).master_container();
        let facts = facts
            .message("ApplicationId", &self.running.id)
            .message("ApplicationIdProto", &ApplicationIdProto::from(self.running.id))
            .message(
                "ApplicationAttemptIdProto",
                &ApplicationAttemptIdProto::from(container.attempt),
            )
            .message("ContainerIdProto", &ContainerIdProto::from(container))
            .text(&["target_queue"], "default")
            .message("app_id", &ApplicationIdProto::from(self.finished.id))
            .nested("JobIdProto")
            .number("task_type", 1)
            .nested("TaskIdProto")
            .nested("TaskAttemptIdProto");
        let (application, container) = (self.running.id.to_string(), container.to_string());
        Subject { facts, path: path.into(), query: String::new(), application, container }
    }
}

impl Job {
    /// Returns once its reducer has told the job's shuffle key, and goes on to `then`.
    fn start(cluster: &Cluster, name: &str, flags: &[&str], then: &str) -> Self {
        let key_file = format!("/tmp/{name}.key");
        let reducer =
            format!("sh -c 'echo $HOWDAH_SHUFFLE_KEY | howdah dfs -put - {key_file}; {then}'");
        let mut command =
            cluster.command(&["streaming", &format!("-Dmapreduce.job.name={SECRET}")]);
        command.args(flags).args(["-input", "/tmp/in", "-output", &format!("/tmp/{name}")]);
        command.args(["-mapper", "cat", "-reducer", &reducer]);
        let submitted = Outcome::of(cluster.act_as("alice", &mut command), b"");
        assert_eq!(submitted.code, Some(0), "{}", submitted.stderr);
        let mut words = submitted.stderr.split_whitespace();
        let id = words.find_map(|word| ApplicationId::from_job_id(word).ok()).unwrap();
        wait_until("the reducer runs", || cluster.run(&["dfs", "-ls", &key_file]).code == Some(0));
        Self { id, shuffle_key: cluster.dfs(&["-cat", &key_file]).trim().parse().unwrap() }
    }
}

pub fn id_of(token: &Token) -> TokenId {
    Identifier::decode(&token.identifier).unwrap().id
}

pub fn from_proto(TokenProto { identifier, password, kind, service }: TokenProto) -> Token {
    Token { identifier, password, kind, service }
}

/// With one bit of its password changed.
pub fn altered(token: &Token) -> Token {
    let mut password = token.password.to_vec();
    password[0] ^= 1;
    Token { password: password.into(), ..token.clone() }
}
