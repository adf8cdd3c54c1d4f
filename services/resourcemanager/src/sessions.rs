//! The gRPC services, for watchers, native masters, NodeManagers and administrators.

mod fleet;

use std::sync::Arc;
use std::time::Duration;

use futures::stream::{BoxStream, StreamExt};
use howdah_admin_client::Accounts;
use howdah_control::{Access, Caller, Guard, Rules};
use howdah_host::net::Listener;
use howdah_security::{Principal, Role, Security};
use howdah_yarn_wire::applications_server::{Applications, ApplicationsServer};
use howdah_yarn_wire::fleet_server::FleetServer;
use howdah_yarn_wire::hadoop::tokens::is_master_secret;
use howdah_yarn_wire::nodes_server::{Nodes, NodesServer};
use howdah_yarn_wire::{
    ApplicationId, FromMaster, FromNode, NodeId, Report, ToMaster, ToNode, from_master, from_node,
};
use tokio::time::timeout;
use tokio_stream::wrappers::{ReceiverStream, WatchStream};
use tonic::{Code, Request, Response, Status, Streaming};

use crate::access::Asker;
use crate::manager::{Manager, MasterSender, MasterSession, Published, Refused};

/// Pings find a master or a watcher that has frozen or lost its network.
const PING_INTERVAL: Duration = Duration::from_secs(10);
const PING_TIMEOUT: Duration = Duration::from_secs(50);
const GREETING_TIMEOUT: Duration = Duration::from_secs(30);
/// A hello lists a node's latest completions, with their diagnostics.
const MAX_NODE_MESSAGE_BYTES: usize = 256 << 20;

/// Each method's handler decides what its caller may see of an application.
pub const RULES: Rules = &[
    ("/howdah.yarn.Applications/Watch", Access::Anyone),
    ("/howdah.yarn.Applications/Run", Access::Anyone),
    ("/howdah.yarn.Fleet/Survey", Access::Anyone),
    ("/howdah.yarn.Fleet/SetDraining", Access::Admin),
    ("/howdah.yarn.Fleet/ListApplications", Access::Anyone),
    ("/howdah.yarn.Fleet/ListContainers", Access::Anyone),
    ("/howdah.yarn.Fleet/ListAttempts", Access::Anyone),
    ("/howdah.yarn.Nodes/Join", Access::Daemons(&[Role::NodeManager])),
];

type Outgoing<Message> = BoxStream<'static, Result<Message, Status>>;

pub async fn serve(
    listener: Listener,
    manager: Arc<Manager>,
    node_expiry: Duration,
    security: &Security,
    accounts: &Accounts,
) -> anyhow::Result<()> {
    let sessions = Sessions { manager, node_expiry };
    let guard = Guard::new(security.clone(), Arc::new(accounts.clone()), RULES);
    let server = howdah_control::server(guard)
        .http2_keepalive_interval(Some(PING_INTERVAL))
        .http2_keepalive_timeout(Some(PING_TIMEOUT))
        .add_service(ApplicationsServer::new(sessions.clone()))
        .add_service(FleetServer::new(sessions.clone()))
        .add_service(NodesServer::new(sessions).max_decoding_message_size(MAX_NODE_MESSAGE_BYTES));
    Ok(server.serve_with_incoming(howdah_control::incoming(listener, security)).await?)
}

#[derive(Clone)]
struct Sessions {
    manager: Arc<Manager>,
    node_expiry: Duration,
}

#[tonic::async_trait]
impl Applications for Sessions {
    type WatchStream = Outgoing<Report>;
    type RunStream = Outgoing<ToMaster>;

    async fn watch(
        &self,
        request: Request<ApplicationId>,
    ) -> Result<Response<Self::WatchStream>, Status> {
        let asker = asker_of(&request);
        let reports = self.manager.watch(request.into_inner()).await?;
        let watching = Some((WatchStream::new(reports), self.manager.clone(), asker));
        let reports = futures::stream::unfold(watching, async |watching| {
            let (mut changes, manager, asker) = watching?;
            loop {
                match changes.next().await? {
                    Published::Nothing => {}
                    Published::Rejected(reason) => {
                        return Some((Err(Status::not_found(reason)), None));
                    }
                    Published::Report(report) => {
                        let report = manager.show(&asker, *report);
                        let rest =
                            (!report.state().is_final()).then_some((changes, manager, asker));
                        return Some((Ok(report), rest));
                    }
                }
            }
        });
        Ok(Response::new(reports.boxed()))
    }

    async fn run(
        &self,
        request: Request<Streaming<FromMaster>>,
    ) -> Result<Response<Self::RunStream>, Status> {
        let asker = asker_of(&request);
        let mut incoming = request.into_inner();
        let Some(from_master::Message::Register(register)) = greeting(&mut incoming).await?.message
        else {
            return Err(Status::invalid_argument("a master must register first"));
        };
        self.manager.in_office().await;
        let (manager, attempt) = (self.manager.clone(), register.attempt);
        // Every container has the application's token, so that does not show who is the master.
        if manager.access().is_enforced
            && !is_master_secret(&manager.token_key(), attempt, &register.secret)
        {
            asker.audit("register as the master of", attempt, false);
            return Err(Status::permission_denied(format!("this is not the master of {attempt}")));
        }
        let session = manager.attach(register).map_err(Status::failed_precondition)?;
        let sender = session.sender();
        tokio::spawn(async move {
            match listen_to_master(&sender, incoming).await {
                Ok(()) => sender.close(),
                Err(violation) => manager.fail_attempt(attempt, &violation),
            }
        });
        Ok(Response::new(speak_to_master(session)))
    }
}

/// Fails on a message that would only be repeated in another session.
async fn listen_to_master(
    sender: &MasterSender,
    mut incoming: Streaming<FromMaster>,
) -> Result<(), String> {
    loop {
        match incoming.message().await {
            Ok(Some(FromMaster { message: Some(message) })) => sender.send(message),
            Ok(Some(_)) => return Err("the master sent an unsupported message".into()),
            Err(status) if status.code() == Code::OutOfRange => {
                return Err(format!("the master sent too much at once: {}", status.message()));
            }
            Ok(None) | Err(_) => return Ok(()),
        }
    }
}

fn speak_to_master(session: MasterSession) -> Outgoing<ToMaster> {
    let messages = futures::stream::unfold(Some(session), async |session| {
        let mut session = session?;
        match session.recv().await {
            Some(message) => Some((Ok(ToMaster { message: Some(message) }), Some(session))),
            None => Some((Err(Status::aborted(session.dismissal()?)), None)),
        }
    });
    messages.boxed()
}

#[tonic::async_trait]
impl Nodes for Sessions {
    type JoinStream = Outgoing<ToNode>;

    async fn join(
        &self,
        request: Request<Streaming<FromNode>>,
    ) -> Result<Response<Self::JoinStream>, Status> {
        let mut incoming = request.into_inner();
        let Some(from_node::Message::Hello(hello)) = greeting(&mut incoming).await?.message else {
            return Err(Status::invalid_argument("a node must say hello first"));
        };
        self.manager.in_office().await;
        let (node, capacity) = (hello.node.id.clone(), hello.node.capacity);
        let running = hello.running.len();
        let inbox = self.manager.join(hello, self.node_expiry.as_millis() as u64);
        let inbox = inbox.map_err(|invalid| Status::failed_precondition(invalid.to_string()))?;
        tracing::info!(%node, %capacity, running, "a node joined");
        let sessions = self.clone();
        tokio::spawn(async move {
            let reason = sessions.listen_to_node(&node, incoming).await;
            sessions.manager.node_lost(&node, &reason);
        });
        let orders = ReceiverStream::new(inbox).map(|order| match order {
            Ok(message) => Ok(ToNode { message: Some(message) }),
            Err(reason) => Err(Status::aborted(reason)),
        });
        Ok(Response::new(orders.boxed()))
    }
}

impl Sessions {
    /// Returns why the session ended.
    async fn listen_to_node(&self, node: &NodeId, mut incoming: Streaming<FromNode>) -> String {
        loop {
            match timeout(self.node_expiry, incoming.message()).await {
                Ok(Ok(Some(FromNode { message: Some(message) }))) => {
                    self.manager.node_said(node, message);
                }
                Ok(Ok(Some(FromNode { message: None }))) => {}
                Ok(Ok(None)) => return "it left the cluster".into(),
                Ok(Err(_)) => return "its connection closed".into(),
                Err(_) => return format!("it sent no heartbeat for {:?}", self.node_expiry),
            }
        }
    }
}

async fn greeting<Message>(incoming: &mut Streaming<Message>) -> Result<Message, Status> {
    let first = timeout(GREETING_TIMEOUT, incoming.message()).await.unwrap_or(Ok(None))?;
    first.ok_or_else(|| Status::deadline_exceeded("the session has no first message"))
}

/// A daemon, or any caller under `simple`, goes by a name that no application's user can have.
fn asker_of<Message>(request: &Request<Message>) -> Asker {
    let Caller { peer, role, principal } = Caller::of(request);
    let principal = principal.unwrap_or_else(|| Principal {
        user: format!("/{}", role.map(Role::as_str).unwrap_or_default()).into(),
        real_user: None,
        groups: Arc::default(),
        is_admin: role == Some(Role::Operator),
        token: None,
    });
    Asker { principal, peer }
}

impl From<Refused> for Status {
    fn from(refused: Refused) -> Self {
        let code = match refused {
            Refused::Forbidden(_) => Code::PermissionDenied,
            Refused::Unavailable(_) => Code::Unavailable,
            _ => Code::NotFound,
        };
        Self::new(code, refused.to_string())
    }
}
