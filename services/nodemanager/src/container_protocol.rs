//! Hadoop's `ContainerManagementProtocol`, through which its masters start their own containers.
//!
//! The node token on the connection says which attempt is calling. A container token, signed by the
//! ResourceManager, says that a container has been granted here and how large it is.

use std::sync::Arc;

use bytes::Bytes;
use howdah_host::net::Listener;
use howdah_host::{Clock, SystemClock};
use howdah_rpc::{BoxFuture, Call, Limits, RemoteError, Service, TokenOwner, Tokens, encode};
use howdah_security::{Event, Security, audit};
use howdah_yarn_wire::hadoop::tokens::{ContainerPass, Kind, NodePass};
use howdah_yarn_wire::hadoop::{self, ContainerIdProto, ContainerStatusProto, exception};
use howdah_yarn_wire::{Assignment, ContainerId, Invalid, Launch, NodeId, Stop, exit_status};

use crate::ledger::ContainerState;
use crate::worker::Worker;

const START: &str = "startContainers";
const STOP: &str = "stopContainers";
const STATUSES: &str = "getContainerStatuses";
pub const RPC_METHODS: &[(&str, &[&str])] =
    &[(hadoop::CONTAINER_PROTOCOL, &[START, STOP, STATUSES])];

/// Serves until this future is dropped.
pub async fn serve(listener: Listener, worker: Arc<Worker>, security: Security) {
    howdah_rpc::serve(listener, Arc::new(Containers { worker }), Limits::default(), security).await;
}

struct Containers {
    worker: Arc<Worker>,
}

impl Tokens for Containers {
    fn look_up<'a>(
        &'a self,
        identifier: &'a [u8],
    ) -> BoxFuture<'a, Result<TokenOwner, RemoteError>> {
        Box::pin(async move {
            let user = NodePass::read(identifier, self.node()).map_err(invalid_token)?.user;
            let password = Kind::Node.password(&self.token_key()?, identifier);
            Ok(TokenOwner { user: user.into(), password })
        })
    }
}

impl Service for Containers {
    async fn call(&self, call: Call) -> Result<Bytes, RemoteError> {
        if call.protocol != hadoop::CONTAINER_PROTOCOL {
            return Err(call.no_such_protocol());
        }
        let token = call.caller.token.as_deref().ok_or_else(|| {
            RemoteError::new(exception::FORBIDDEN, "a master must connect with its NMToken")
        })?;
        let master = NodePass::read(token, self.node()).map_err(invalid_token)?;
        let answer = || {
            Ok(match call.method.as_str() {
                START => encode(&self.start_all(&master, call.decode()?)?),
                STOP => encode(&self.stop_all(&master, call.decode()?)),
                STATUSES => encode(&self.statuses(&master, call.decode()?)),
                _ => return Err(call.no_such_method()),
            })
        };
        let reply = answer();
        let (user, target, action) = (&master.user, &master.attempt.to_string(), &call.method);
        let (peer, allowed) = (call.caller.peer, reply.is_ok());
        audit(Event { user, real_user: None, peer, action, target, allowed });
        reply
    }

    fn tokens(&self) -> Option<&dyn Tokens> {
        Some(self)
    }
}

impl Containers {
    fn node(&self) -> &NodeId {
        &self.worker.settings.node.id
    }

    fn token_key(&self) -> Result<Bytes, RemoteError> {
        let not_yet = || invalid_token("the node has not yet joined a ResourceManager");
        self.worker.token_key().ok_or_else(not_yet)
    }

    fn start_all(
        &self,
        master: &NodePass,
        request: hadoop::StartContainersRequestProto,
    ) -> Result<hadoop::StartContainersResponseProto, RemoteError> {
        let (key, now_ms) = (self.token_key()?, SystemClock.wall_millis());
        // With a bad token there is no container to blame, so the whole call fails and starts none.
        let verify = |start: hadoop::StartContainerRequestProto| {
            let token = start.container_token.unwrap_or_default();
            let pass = ContainerPass::verify(&key, &token, self.node(), now_ms)?;
            Ok((pass, start.container_launch_context.unwrap_or_default()))
        };
        let starts: Result<Vec<_>, Invalid> =
            request.start_container_request.into_iter().map(verify).collect();
        let shuffle_port = self.worker.settings.node.shuffle_port.to_be_bytes();
        let mut reply = hadoop::StartContainersResponseProto::default();
        reply.services_meta_data.push(hadoop::StringBytesMapProto {
            key: Some(hadoop::SHUFFLE_SERVICE.into()),
            value: Some(Bytes::copy_from_slice(&shuffle_port)),
        });
        for (pass, context) in starts.map_err(invalid_token)? {
            let id = pass.container.into();
            match self.start(master, pass, context) {
                Ok(()) => reply.succeeded_requests.push(id),
                Err(reason) => reply.failed_requests.push(failure(id, &reason)),
            }
        }
        Ok(reply)
    }

    fn start(
        &self,
        master: &NodePass,
        pass: ContainerPass,
        context: hadoop::ContainerLaunchContextProto,
    ) -> Result<(), Invalid> {
        let container = own(master, pass.container.into())?;
        let launch = Launch::try_from(context)?;
        launch.validate()?;
        let ContainerPass { user, resources, mandate, .. } = pass;
        let assignment =
            Assignment { container, user, resources, launch, mandate, ..Assignment::default() };
        self.worker.start(assignment, true).map_err(Invalid::new)
    }

    fn stop_all(
        &self,
        master: &NodePass,
        request: hadoop::StopContainersRequestProto,
    ) -> hadoop::StopContainersResponseProto {
        let (succeeded_requests, failed_requests) = for_each(request.container_id, |id| {
            self.worker.stop(Stop {
                container: own(master, id)?,
                exit_status: exit_status::STOPPED_BY_MASTER,
                reason: "Stopped by the master".into(),
            });
            Ok(id)
        });
        hadoop::StopContainersResponseProto { succeeded_requests, failed_requests }
    }

    fn statuses(
        &self,
        master: &NodePass,
        request: hadoop::GetContainerStatusesRequestProto,
    ) -> hadoop::GetContainerStatusesResponseProto {
        let (status, failed_requests) = for_each(request.container_id, |id| {
            let container = own(master, id)?;
            match self.worker.status(container) {
                Some(ContainerState::Completed(completion)) => Ok(completion.into()),
                Some(ContainerState::Running(resources)) => Ok(ContainerStatusProto {
                    container_id: Some(id),
                    state: Some(hadoop::ContainerStateProto::CRunning.into()),
                    diagnostics: Some(String::new()),
                    exit_status: None,
                    capability: Some(resources.into()),
                }),
                None => Err(Invalid::new(format!("{container} is unknown on {}", self.node()))),
            }
        });
        hadoop::GetContainerStatusesResponseProto { status, failed_requests }
    }
}

/// The container, if it is the caller's.
fn own(master: &NodePass, id: ContainerIdProto) -> Result<ContainerId, Invalid> {
    let container = ContainerId::try_from(Some(id))?;
    if container.attempt != master.attempt {
        return Err(Invalid::new(format!("{container} does not belong to {}", master.attempt)));
    }
    Ok(container)
}

/// The results for the containers on which `action` succeeds, and the failures for the others.
fn for_each<T>(
    ids: Vec<ContainerIdProto>,
    action: impl Fn(ContainerIdProto) -> Result<T, Invalid>,
) -> (Vec<T>, Vec<hadoop::ContainerExceptionMapProto>) {
    let (mut results, mut failures) = (Vec::new(), Vec::new());
    for id in ids {
        match action(id) {
            Ok(result) => results.push(result),
            Err(reason) => failures.push(failure(id, &reason)),
        }
    }
    (results, failures)
}

fn failure(id: ContainerIdProto, reason: &Invalid) -> hadoop::ContainerExceptionMapProto {
    let exception = hadoop::SerializedExceptionProto {
        message: Some(reason.to_string()),
        class_name: Some(exception::YARN.into()),
    };
    hadoop::ContainerExceptionMapProto { container_id: Some(id), exception: Some(exception) }
}

fn invalid_token(reason: impl ToString) -> RemoteError {
    RemoteError::new(RemoteError::INVALID_TOKEN, reason.to_string())
}

#[cfg(test)]
mod tests {
    use howdah_yarn_wire::AttemptId;

    use super::*;

    #[test]
    fn a_master_reaches_only_its_own_containers() {
        let attempt: AttemptId = "appattempt_1_1_2".parse().unwrap();
        let master = NodePass { attempt, user: "alice".into() };
        let others = ["container_1_1_1_2", "container_1_2_2_2"];
        let others = others.map(|id| id.parse::<ContainerId>().unwrap().into());
        let ids = [&[attempt.container(2).into(), ContainerIdProto::default()], &others[..]];
        let (reached, failures) = for_each(ids.concat(), |id| own(&master, id));
        assert_eq!((reached, failures.len()), (vec![attempt.container(2)], 3));
    }
}
