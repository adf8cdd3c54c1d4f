//! Hadoop's `ApplicationClientProtocol`.

use std::sync::Arc;

use bytes::Bytes;
use howdah_host::{Clock, SystemClock};
use howdah_rpc::{Call, RemoteError, encode};
use howdah_yarn_wire::hadoop::{self, exception};
use howdah_yarn_wire::{ApplicationId, AttemptId, ContainerId, Submission};

use super::delegation::Delegations;
use super::{listing, refuse, survey};
use crate::manager::{Manager, Refused};
use crate::scheduler::Unschedulable;

pub struct Clients {
    pub manager: Arc<Manager>,
    pub delegations: Delegations,
}

impl From<Refused> for RemoteError {
    fn from(refused: Refused) -> Self {
        let class = match refused {
            Refused::Unknown(_) => exception::NOT_FOUND,
            Refused::Unschedulable(
                Unschedulable::TooLarge { .. } | Unschedulable::OverLimit { .. },
            ) => exception::INVALID_RESOURCES,
            _ => exception::YARN,
        };
        Self::new(class, refused.to_string())
    }
}

impl Clients {
    pub async fn call(&self, call: Call) -> Result<Bytes, RemoteError> {
        let (user, manager, delegations) = (&*call.caller.user, &self.manager, &self.delegations);
        Ok(match call.method.as_str() {
            "getNewApplication" => encode(&hadoop::GetNewApplicationResponseProto {
                application_id: Some(manager.new_application().into()),
                maximum_capability: Some(manager.largest().into()),
            }),
            "submitApplication" => encode(&self.submit(call.decode()?, user).await?),
            "forceKillApplication" => encode(&self.kill(call.decode()?, user).await?),
            "failApplicationAttempt" => encode(&self.fail(call.decode()?, user).await?),
            "updateApplicationPriority" => encode(&self.prioritize(call.decode()?, user).await?),
            "moveApplicationAcrossQueues" => encode(&self.relocate(call.decode()?, user).await?),

            "getApplicationReport" => encode(&self.report(call.decode()?).await?),
            "getApplications" => {
                encode(&listing::applications(&call.decode()?, user, manager.reports()))
            }
            "getApplicationAttemptReport" => encode(&self.attempt(call.decode()?).await?),
            "getApplicationAttempts" => encode(&self.attempts(call.decode()?).await?),
            "getContainerReport" => encode(&self.container(call.decode()?).await?),
            "getContainers" => encode(&self.containers(call.decode()?).await?),

            "getClusterMetrics" => encode(&survey::metrics(&manager.fleet())),
            "getClusterNodes" => {
                encode(&survey::nodes(&call.decode()?, &manager.fleet(), SystemClock.wall_millis()))
            }
            "getQueueInfo" => {
                encode(&survey::queue(&call.decode()?, &manager.fleet(), || manager.reports()))
            }
            "getQueueUserAcls" => {
                encode(&survey::rights(&manager.fleet(), manager.is_administrator(user)))
            }
            "getResourceTypeInfo" => encode(&hadoop::GetAllResourceTypeInfoResponseProto {
                resource_type_info: hadoop::resource_types(),
            }),
            // Each of these replies is one list, and no node has labels or attributes.
            "getNodeToLabels"
            | "getLabelsToNodes"
            | "getClusterNodeLabels"
            | "getClusterNodeAttributes"
            | "getAttributesToNodes"
            | "getNodesToAttributes" => Bytes::new(),

            "getDelegationToken" => encode(&delegations.issue(call.decode()?, &call.caller).await?),
            "renewDelegationToken" => encode(&delegations.renew(call.decode()?, user).await?),
            "cancelDelegationToken" => encode(&delegations.cancel(call.decode()?, user).await?),
            _ => return Err(call.no_such_method()),
        })
    }

    async fn submit(
        &self,
        request: hadoop::SubmitApplicationRequestProto,
        user: &str,
    ) -> Result<hadoop::SubmitApplicationResponseProto, RemoteError> {
        let context = request.application_submission_context.unwrap_or_default();
        self.manager.submit(user, Submission::try_from(context).map_err(refuse)?).await?;
        Ok(hadoop::SubmitApplicationResponseProto {})
    }

    async fn kill(
        &self,
        request: hadoop::KillApplicationRequestProto,
        user: &str,
    ) -> Result<hadoop::KillApplicationResponseProto, RemoteError> {
        self.manager.kill(user, request.application_id.try_into().map_err(refuse)?).await?;
        Ok(hadoop::KillApplicationResponseProto { is_kill_completed: Some(true) })
    }

    async fn fail(
        &self,
        request: hadoop::FailApplicationAttemptRequestProto,
        user: &str,
    ) -> Result<hadoop::FailApplicationAttemptResponseProto, RemoteError> {
        let attempt = AttemptId::try_from(request.application_attempt_id).map_err(refuse)?;
        self.find_attempt(attempt).await?;
        let owner = self.manager.report(attempt.application).await?.user;
        if owner != user && !self.manager.is_administrator(user) {
            return Err(refuse(format!("{user} may not fail {attempt}, which belongs to {owner}")));
        }
        self.manager.fail_attempt(attempt, &format!("{user} failed the attempt"));
        Ok(hadoop::FailApplicationAttemptResponseProto {})
    }

    async fn prioritize(
        &self,
        request: hadoop::UpdateApplicationPriorityRequestProto,
        user: &str,
    ) -> Result<hadoop::UpdateApplicationPriorityResponseProto, RemoteError> {
        let id = Some(request.application_id).try_into().map_err(refuse)?;
        self.manager.set_priority(user, id, request.application_priority.priority()).await?;
        let application_priority = Some(self.manager.report(id).await?.priority.into());
        Ok(hadoop::UpdateApplicationPriorityResponseProto { application_priority })
    }

    async fn relocate(
        &self,
        request: hadoop::MoveApplicationAcrossQueuesRequestProto,
        user: &str,
    ) -> Result<hadoop::MoveApplicationAcrossQueuesResponseProto, RemoteError> {
        let id = Some(request.application_id).try_into().map_err(refuse)?;
        self.manager.move_to_queue(user, id, &request.target_queue).await?;
        Ok(hadoop::MoveApplicationAcrossQueuesResponseProto {})
    }

    async fn report(
        &self,
        request: hadoop::GetApplicationReportRequestProto,
    ) -> Result<hadoop::GetApplicationReportResponseProto, RemoteError> {
        let report =
            self.manager.report(request.application_id.try_into().map_err(refuse)?).await?;
        Ok(hadoop::GetApplicationReportResponseProto { application_report: Some(report.into()) })
    }

    async fn attempts_of(
        &self,
        id: ApplicationId,
    ) -> Result<Vec<hadoop::ApplicationAttemptReportProto>, RemoteError> {
        let report = self.manager.report(id).await?;
        let attempts = self.manager.attempts(id).into_iter();
        Ok(attempts.map(|attempt| listing::attempt(attempt, &report)).collect())
    }

    async fn find_attempt(
        &self,
        id: AttemptId,
    ) -> Result<hadoop::ApplicationAttemptReportProto, RemoteError> {
        let mut attempts = self.attempts_of(id.application).await?.into_iter();
        attempts.find(|attempt| attempt.application_attempt_id == Some(id.into())).ok_or_else(
            || {
                RemoteError::new(
                    exception::ATTEMPT_NOT_FOUND,
                    format!("there is no record of {id}"),
                )
            },
        )
    }

    async fn attempt(
        &self,
        request: hadoop::GetApplicationAttemptReportRequestProto,
    ) -> Result<hadoop::GetApplicationAttemptReportResponseProto, RemoteError> {
        let id = request.application_attempt_id.try_into().map_err(refuse)?;
        let application_attempt_report = Some(self.find_attempt(id).await?);
        Ok(hadoop::GetApplicationAttemptReportResponseProto { application_attempt_report })
    }

    async fn attempts(
        &self,
        request: hadoop::GetApplicationAttemptsRequestProto,
    ) -> Result<hadoop::GetApplicationAttemptsResponseProto, RemoteError> {
        let id = request.application_id.try_into().map_err(refuse)?;
        let application_attempts = self.attempts_of(id).await?;
        Ok(hadoop::GetApplicationAttemptsResponseProto { application_attempts })
    }

    async fn containers_of(
        &self,
        attempt: AttemptId,
        wanted: impl Fn(ContainerId) -> bool,
    ) -> Result<Vec<hadoop::ContainerReportProto>, RemoteError> {
        let owner = self.manager.report(attempt.application).await?.user;
        let mut containers = self.manager.containers(attempt.application);
        containers.retain(|status| status.container.attempt == attempt && wanted(status.container));
        Ok(containers.into_iter().map(|status| listing::container(status, &owner)).collect())
    }

    async fn container(
        &self,
        request: hadoop::GetContainerReportRequestProto,
    ) -> Result<hadoop::GetContainerReportResponseProto, RemoteError> {
        let id = ContainerId::try_from(request.container_id).map_err(refuse)?;
        let found = self.containers_of(id.attempt, |other| other == id).await?.pop();
        let report = found.ok_or_else(|| {
            RemoteError::new(exception::CONTAINER_NOT_FOUND, format!("{id} is not running"))
        })?;
        Ok(hadoop::GetContainerReportResponseProto { container_report: Some(report) })
    }

    async fn containers(
        &self,
        request: hadoop::GetContainersRequestProto,
    ) -> Result<hadoop::GetContainersResponseProto, RemoteError> {
        let attempt = request.application_attempt_id.try_into().map_err(refuse)?;
        let containers = self.containers_of(attempt, |_| true).await?;
        Ok(hadoop::GetContainersResponseProto { containers })
    }
}
