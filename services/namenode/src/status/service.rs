//! The calls of the operator and the command line.

use std::sync::Arc;
use std::time::Duration;

use howdah_control::Caller;
use howdah_control::admin::admin_server::{Admin, AdminServer};
use howdah_control::admin::{self as wire, *};
use tokio::time::timeout;
use tonic::{Request, Response, Status};

use crate::blocks::{BalanceProgress, Fleet, Node, Threshold};
use crate::control::{audit, status as refusal};
use crate::ids::NodeId;
use crate::namenode::NameNode;
use crate::namespace::{Duty, ROLLED_BACK, Tree};

const DEFAULT_MAINTENANCE_SECONDS: u64 = 3600;
const MAX_NAMES: usize = 4096;
/// Status is asked for most when things are going wrong, so it waits no longer than this for a quorum.
const PROOF_PATIENCE: Duration = Duration::from_millis(500);

type Reply<T> = Result<Response<T>, Status>;

pub struct Service(Arc<NameNode>);

pub fn service(namenode: Arc<NameNode>) -> AdminServer<Service> {
    AdminServer::new(Service(namenode))
}

/// The nodes that each name stands for: those that are `preferred`, if it matches any such.
fn resolve<'a>(
    fleet: &'a Fleet,
    names: &'a [String],
    preferred: fn(&Node) -> bool,
) -> Result<impl Iterator<Item = (&'a String, Vec<&'a Node>)>, Status> {
    if !(1..=MAX_NAMES).contains(&names.len()) {
        return Err(Status::invalid_argument(format!("name from 1 to {MAX_NAMES} DataNodes")));
    }
    Ok(names.iter().map(move |name| {
        let matching = fleet.nodes().filter(|node| node.answers_to(name));
        let (best, others): (Vec<_>, Vec<_>) = matching.partition(|node| preferred(node));
        (name, if best.is_empty() { others } else { best })
    }))
}

impl Service {
    /// Fails unless this NameNode is the active and can prove it.
    async fn check_active(&self) -> Result<(), Status> {
        self.0.await_active().await.map_err(|error| refusal(error.into()))?;
        self.0.read().await.map(drop).map_err(refusal)
    }

    fn check_not_rolled_back(&self) -> Result<(), Status> {
        match Tree::of(&self.0.consensus.local().view).superblock()?.is_rolled_back() {
            true => Err(Status::failed_precondition(ROLLED_BACK)),
            false => Ok(()),
        }
    }

    /// The status, in which no node may stop on the word of a leader that may have been replaced.
    async fn proven_status(&self) -> Result<StatusReply, Status> {
        let mut status = self.0.status().map_err(refusal)?;
        if status.datanodes.iter().any(|node| node.may_stop) {
            let is_proven = matches!(timeout(PROOF_PATIENCE, self.0.read()).await, Ok(Ok(_)));
            let doubt = match (is_proven, status.rolled_back) {
                (false, _) => "this NameNode cannot prove that it is still the active one",
                (true, true) => "the namespace is rolled back, so it may not know all blocks",
                (true, false) => return Ok(status),
            };
            for node in status.datanodes.iter_mut().filter(|node| node.may_stop) {
                (node.may_stop, node.waiting_for) = (false, doubt.to_owned());
            }
        }
        Ok(status)
    }

    fn to_assign(&self, names: &[String]) -> Result<Vec<NodeId>, Status> {
        let (fleet, mut ids) = (self.0.blocks.fleet.read(), Vec::new());
        for (name, nodes) in resolve(&fleet, names, |node| !node.is_dead())? {
            if nodes.is_empty() {
                return Err(Status::not_found(format!("no DataNode is known as {name:?}")));
            }
            ids.extend(nodes.iter().map(|node| node.id.clone()));
        }
        Ok(ids)
    }

    fn to_forget(&self, names: &[String]) -> Result<Vec<NodeId>, Status> {
        let (fleet, mut ids) = (self.0.blocks.fleet.read(), Vec::new());
        for (_, nodes) in resolve(&fleet, names, |node| node.session().is_none())? {
            if let Some(node) = nodes.iter().find(|node| node.session().is_some()) {
                return Err(Status::failed_precondition(format!(
                    "the DataNode {node} is connected; decommission and stop it first"
                )));
            }
            ids.extend(nodes.iter().map(|node| node.id.clone()));
        }
        Ok(ids)
    }
}

#[tonic::async_trait]
impl Admin for Service {
    async fn status(&self, _: Request<StatusRequest>) -> Reply<StatusReply> {
        self.proven_status().await.map(Response::new)
    }

    async fn set_duty(&self, request: Request<SetDutyRequest>) -> Reply<SetDutyReply> {
        let (caller, request) = (Caller::of(&request), request.into_inner());
        let seconds = match request.maintenance_seconds {
            0 => DEFAULT_MAINTENANCE_SECONDS,
            seconds => seconds,
        };
        let ends_ms = self.0.clock.wall_millis().saturating_add(seconds.saturating_mul(1000));
        let duty = match wire::Duty::try_from(request.duty) {
            Ok(wire::Duty::InService) => Duty::InService,
            Ok(wire::Duty::Maintenance) => Duty::Maintenance { ends_ms },
            Ok(wire::Duty::Decommission) => Duty::Decommission,
            Err(_) => return Err(Status::unimplemented("that duty is unsupported")),
        };
        self.check_active().await?;
        let nodes = self.to_assign(&request.nodes)?;
        self.0.set_duty(nodes.clone(), duty).await.map_err(refusal)?;
        audit(&caller, request.duty().as_str_name(), &request.nodes.join(" "), true);
        let mut datanodes = self.proven_status().await?.datanodes;
        datanodes.retain(|node| nodes.iter().any(|id| *id.0 == node.uuid));
        Ok(Response::new(SetDutyReply { datanodes }))
    }

    async fn balance(&self, request: Request<BalanceRequest>) -> Reply<BalanceReply> {
        let threshold = Threshold::of_points(request.get_ref().threshold_percent)
            .map_err(|reason| Status::invalid_argument(format!("invalid threshold: {reason}")))?;
        self.check_active().await?;
        self.check_not_rolled_back()?;
        if !self.0.blocks.fleet.read().is_surveyed() {
            return Err(Status::unavailable("DataNodes have yet to report their blocks"));
        }
        let BalanceProgress { bytes_left, bytes_moving, bytes_moved, is_stuck } =
            self.0.blocks.request_pass(threshold);
        Ok(Response::new(BalanceReply {
            bytes_left_to_move: bytes_left,
            bytes_being_moved: bytes_moving,
            bytes_moved,
            stuck: is_stuck,
        }))
    }

    async fn forget(&self, request: Request<ForgetRequest>) -> Reply<ForgetReply> {
        self.check_active().await?;
        let nodes = self.to_forget(&request.get_ref().nodes)?;
        let uuids = nodes.iter().map(|id| id.0.to_string()).collect();
        self.0.forget(nodes).await.map_err(refusal)?;
        audit(&Caller::of(&request), "forget", &request.get_ref().nodes.join(" "), true);
        Ok(Response::new(ForgetReply { uuids }))
    }

    async fn list_open(&self, request: Request<ListOpenRequest>) -> Reply<ListOpenReply> {
        let (caller, ListOpenRequest { path, user }) = (Caller::of(&request), request.into_inner());
        self.0.await_active().await.map_err(|error| refusal(error.into()))?;
        let user = match caller.principal {
            Some(principal) => self.0.accounts.user(&principal),
            None if self.0.settings.security.is_enforced() => {
                return Err(Status::permission_denied("open files are listed only for a user"));
            }
            None => {
                self.0.accounts.user_now(&user, None, None).map_err(howdah_control::status_of)?
            }
        };
        self.0.list_open(user, path).await.map(Response::new).map_err(refusal)
    }

    async fn discard_orphans(
        &self,
        request: Request<DiscardOrphansRequest>,
    ) -> Reply<DiscardOrphansReply> {
        self.check_active().await?;
        self.check_not_rolled_back()?;
        let replicas = self.0.blocks.discard_orphans();
        let replicas =
            replicas.ok_or_else(|| Status::unavailable("the orphans are still being counted"))?;
        audit(&Caller::of(&request), "discardOrphans", "", true);
        tracing::warn!(replicas, "discarding the replicas of a lost history");
        Ok(Response::new(DiscardOrphansReply { replicas }))
    }
}
