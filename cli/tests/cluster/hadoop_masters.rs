//! Hadoop's master and container protocols on real daemons, without Java. The test plays the master,
//! with the token that a container which only sleeps has passed out to it.

use howdah_config::keys;
use howdah_rpc::CallError;
use howdah_security::TokenFile;
use howdah_yarn_client::Client;
use howdah_yarn_client::wire::hadoop::tokens::Kind;
use howdah_yarn_client::wire::hadoop::{self, exception};
use howdah_yarn_client::wire::{
    AttemptId, HadoopLaunch, Launch, Resources, State, Submission, exit_status,
};
use prost::Message;

use crate::harness::{Cluster, assert_has, wait_until};

const SMALL: Resources = Resources::new(64, 0);

fn script(command: &str) -> Launch {
    let hadoop = Some(HadoopLaunch::default());
    Launch { command: vec![command.into()], hadoop, ..Launch::default() }
}

fn class_of<T: std::fmt::Debug>(result: Result<T, CallError>) -> String {
    match result {
        Err(CallError::Remote(error)) => error.class.into(),
        other => panic!("the call was not refused: {other:?}"),
    }
}

struct Master {
    client: Client,
    attempt: AttemptId,
    rpc: howdah_rpc::Client,
    response_id: i32,
}

impl Master {
    async fn start(cluster: &Cluster) -> Self {
        let client = crate::yarn::client_of(cluster, "ann");
        let id = client.new_application().await.expect("an id");
        let put = "howdah dfs -put $HADOOP_TOKEN_FILE_LOCATION /tmp/tokens && exec sleep 600";
        let submission = Submission {
            id,
            queue: "default".into(),
            max_attempts: 1,
            master_resources: Resources::new(512, 0),
            master: script(put),
            ..Submission::default()
        };
        client.submit(submission).await.expect("the application is accepted");
        let copy = cluster.scratch().join("tokens");
        let get = ["dfs", "-get", "/tmp/tokens", copy.to_str().expect("a plain path")];
        wait_until("the master has its token", || cluster.run(&get).code == Some(0));
        let mut tokens = TokenFile::load(&copy).expect("a token file").tokens;
        let token = tokens.remove(Kind::Master.name()).expect("a master's token");
        let address = cluster.conf().require(keys::RESOURCEMANAGER_ADDRESS).expect("an address");
        let rpc = howdah_rpc::Client::new(address, hadoop::MASTER_PROTOCOL, "nobody")
            .with_token(token.identifier, token.password);
        let mut master = Self { client, attempt: id.attempt(1), rpc, response_id: 0 };
        master.register().await;
        master
    }

    /// Rides out a restart, as Hadoop's client does.
    async fn call<R: Message + Default>(
        &self,
        method: &str,
        request: &impl Message,
    ) -> Result<R, CallError> {
        loop {
            match self.rpc.call(method, request).await {
                Err(CallError::Unreachable { .. } | CallError::Unanswered { .. }) => {
                    tokio::time::sleep(std::time::Duration::from_millis(50)).await;
                }
                answer => return answer,
            }
        }
    }

    async fn register(&mut self) {
        let request = hadoop::RegisterApplicationMasterRequestProto::default();
        let reply: hadoop::RegisterApplicationMasterResponseProto =
            self.call("registerApplicationMaster", &request).await.expect("the master registers");
        assert_eq!(reply.queue(), "root.default");
        self.response_id = 0;
    }

    async fn allocate(
        &mut self,
        ask: Vec<hadoop::ResourceRequestProto>,
    ) -> Result<hadoop::AllocateResponseProto, CallError> {
        let response_id = Some(self.response_id);
        let request = hadoop::AllocateRequestProto { ask, response_id, ..Default::default() };
        let reply: hadoop::AllocateResponseProto = self.call("allocate", &request).await?;
        self.response_id = reply.response_id();
        Ok(reply)
    }

    /// Gets a container and starts it, and returns a client of its node.
    async fn launch(&mut self, command: &str) -> (hadoop::ContainerIdProto, howdah_rpc::Client) {
        let one = hadoop::ResourceRequestProto {
            resource_name: Some(hadoop::ANY_PLACE.into()),
            capability: Some(SMALL.into()),
            num_containers: Some(1),
            ..Default::default()
        };
        let mut reply = self.allocate(vec![one]).await.expect("a reply");
        while reply.allocated_containers.is_empty() {
            reply = self.allocate(Vec::new()).await.expect("a reply");
        }
        let container = reply.allocated_containers.remove(0);
        let token = reply.nm_tokens.remove(0).token.expect("a node token");
        let anyone = howdah_rpc::Client::new(token.service, hadoop::CONTAINER_PROTOCOL, "ann");
        let start = hadoop::StartContainersRequestProto {
            start_container_request: vec![hadoop::StartContainerRequestProto {
                container_launch_context: Some(script(command).into()),
                container_token: container.container_token,
            }],
        };
        let send = async |node: &howdah_rpc::Client| {
            node.call::<_, hadoop::StartContainersResponseProto>("startContainers", &start).await
        };
        assert_eq!(class_of(send(&anyone).await), exception::FORBIDDEN);
        let (node, id) = (anyone.with_token(token.identifier, token.password), container.id);
        assert_eq!(send(&node).await.expect("a reply").succeeded_requests, Vec::from_iter(id));
        let again = send(&node).await.expect("a reply");
        assert_eq!(again.failed_requests.len(), 1, "a token starts only one container");
        (id.expect("an id"), node)
    }

    async fn completion(&mut self) -> hadoop::ContainerStatusProto {
        loop {
            let mut reply = self.allocate(Vec::new()).await.expect("a reply");
            if let Some(status) = reply.completed_container_statuses.pop() {
                return status;
            }
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_master_keeps_its_containers_and_tokens_across_a_restart() {
    let cluster = Cluster::start(&["--datanodes", "1"]);
    let mut master = Master::start(&cluster).await;
    let (id, node) = master.launch("sleep 600").await;

    cluster.kill("resourcemanager-0");
    assert_eq!(class_of(master.allocate(Vec::new()).await), exception::NOT_REGISTERED);
    master.register().await;
    let query = hadoop::GetContainerStatusesRequestProto { container_id: vec![id] };
    let reply: hadoop::GetContainerStatusesResponseProto =
        node.call("getContainerStatuses", &query).await.unwrap();
    assert_eq!(reply.status[0].state(), hadoop::ContainerStateProto::CRunning);
    let stop = hadoop::StopContainersRequestProto { container_id: vec![id] };
    let _: hadoop::StopContainersResponseProto = node.call("stopContainers", &stop).await.unwrap();
    let ended = master.completion().await;
    assert_eq!(ended.container_id, Some(id));
    assert_eq!(ended.exit_status(), exit_status::STOPPED_BY_MASTER);

    master.launch("exit 7").await;
    assert_eq!(master.completion().await.exit_status(), 7);

    let mut finish = hadoop::FinishApplicationMasterRequestProto::default();
    finish.set_final_application_status(hadoop::FinalApplicationStatusProto::AppSucceeded);
    for _ in 0..2 {
        let reply: hadoop::FinishApplicationMasterResponseProto =
            master.call("finishApplicationMaster", &finish).await.unwrap();
        assert!(reply.is_unregistered());
    }
    let report = master.client.watch(master.attempt.application).end().await.unwrap();
    assert_eq!((report.state(), report.attempt), (State::Succeeded, master.attempt));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_master_that_stops_calling_loses_its_attempt() {
    let expiry = "-Dyarn.am.liveness-monitor.expiry-interval-ms=8s";
    let cluster = Cluster::start(&["--datanodes", "1", expiry]);
    let mut master = Master::start(&cluster).await;
    let report = master.client.watch(master.attempt.application).end().await.unwrap();
    assert_eq!(report.state(), State::Failed);
    assert_has(&report.diagnostics, &["has not called for 8s"]);
    assert_eq!(class_of(master.allocate(Vec::new()).await), exception::ATTEMPT_NOT_FOUND);
}
