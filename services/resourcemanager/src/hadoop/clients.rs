//! Hadoop's `ApplicationClientProtocol`.

use std::sync::Arc;

use bytes::Bytes;
use howdah_host::{Clock, SystemClock};
use howdah_rpc::{Call, RemoteError, encode};
use howdah_yarn_wire::hadoop::tokens::client_token;
use howdah_yarn_wire::hadoop::{self, exception};
use howdah_yarn_wire::{ApplicationId, AttemptId, ContainerId, Submission};

use super::delegation::Delegations;
use super::{listing, refuse, survey};
use crate::access::Asker;
use crate::manager::{Manager, Refused};
use crate::scheduler::Unschedulable;

pub const METHODS: &[&str] = &[
    "getNewApplication",
    "submitApplication",
    "forceKillApplication",
    "failApplicationAttempt",
    "updateApplicationPriority",
    "moveApplicationAcrossQueues",
    "getApplicationReport",
    "getApplications",
    "getApplicationAttemptReport",
    "getApplicationAttempts",
    "getContainerReport",
    "getContainers",
    "getClusterMetrics",
    "getClusterNodes",
    "getQueueInfo",
    "getQueueUserAcls",
    "getResourceTypeInfo",
    "getNodeToLabels",
    "getLabelsToNodes",
    "getClusterNodeLabels",
    "getClusterNodeAttributes",
    "getAttributesToNodes",
    "getNodesToAttributes",
    "getDelegationToken",
    "renewDelegationToken",
    "cancelDelegationToken",
];

pub struct Clients {
    pub manager: Arc<Manager>,
    pub delegations: Delegations,
}

impl From<Refused> for RemoteError {
    fn from(refused: Refused) -> Self {
        let class = match refused {
            Refused::Unknown(_) => exception::NOT_FOUND,
            Refused::Forbidden(_) => exception::FORBIDDEN,
            Refused::Unavailable(_) => Self::RETRIABLE,
            Refused::Unschedulable(
                Unschedulable::TooLarge { .. } | Unschedulable::OverLimit { .. },
            ) => exception::INVALID_RESOURCES,
            _ => exception::YARN,
        };
        Self::new(class, refused.to_string())
    }
}

impl Clients {
    pub async fn call(&self, asker: &Asker, call: Call) -> Result<Bytes, RemoteError> {
        let (manager, delegations) = (&self.manager, &self.delegations);
        Ok(match call.method.as_str() {
            "getNewApplication" => encode(&hadoop::GetNewApplicationResponseProto {
                application_id: Some(manager.new_application(asker).await?.into()),
                maximum_capability: Some(manager.largest().into()),
            }),
            "submitApplication" => encode(&self.submit(call.decode()?, asker).await?),
            "forceKillApplication" => encode(&self.kill(call.decode()?, asker).await?),
            "failApplicationAttempt" => encode(&self.fail(call.decode()?, asker).await?),
            "updateApplicationPriority" => encode(&self.prioritize(call.decode()?, asker).await?),
            "moveApplicationAcrossQueues" => encode(&self.relocate(call.decode()?, asker).await?),

            "getApplicationReport" => encode(&self.report(call.decode()?, asker).await?),
            "getApplications" => {
                let filter: hadoop::GetApplicationsRequestProto = call.decode()?;
                let mut reports = manager.reports(asker);
                if filter.scope() == hadoop::ApplicationsRequestScopeProto::Viewable {
                    reports.retain(|report| manager.may_view(asker, report.attempt.application));
                }
                encode(&listing::applications(&filter, asker.user(), reports))
            }
            "getApplicationAttemptReport" => encode(&self.attempt(call.decode()?, asker).await?),
            "getApplicationAttempts" => encode(&self.attempts(call.decode()?, asker).await?),
            "getContainerReport" => encode(&self.container(call.decode()?, asker).await?),
            "getContainers" => encode(&self.containers(call.decode()?, asker).await?),

            "getClusterMetrics" => encode(&survey::metrics(&manager.fleet())),
            "getClusterNodes" => {
                encode(&survey::nodes(&call.decode()?, &manager.fleet(), SystemClock.wall_millis()))
            }
            "getQueueInfo" => {
                encode(&survey::queue(&call.decode()?, &manager.fleet(), || manager.reports(asker)))
            }
            "getQueueUserAcls" => {
                encode(&survey::rights(&manager.fleet(), manager.access(), asker))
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

            "getDelegationToken" => {
                encode(&delegations.issue(call.decode()?, asker, &call.caller).await?)
            }
            "renewDelegationToken" => encode(&delegations.renew(call.decode()?, asker).await?),
            "cancelDelegationToken" => encode(&delegations.cancel(call.decode()?, asker).await?),
            _ => return Err(call.no_such_method()),
        })
    }

    async fn submit(
        &self,
        request: hadoop::SubmitApplicationRequestProto,
        asker: &Asker,
    ) -> Result<hadoop::SubmitApplicationResponseProto, RemoteError> {
        let context = request.application_submission_context.unwrap_or_default();
        self.manager.submit(asker, Submission::try_from(context).map_err(refuse)?).await?;
        Ok(hadoop::SubmitApplicationResponseProto {})
    }

    async fn kill(
        &self,
        request: hadoop::KillApplicationRequestProto,
        asker: &Asker,
    ) -> Result<hadoop::KillApplicationResponseProto, RemoteError> {
        self.manager.kill(asker, request.application_id.try_into().map_err(refuse)?).await?;
        Ok(hadoop::KillApplicationResponseProto { is_kill_completed: Some(true) })
    }

    async fn fail(
        &self,
        request: hadoop::FailApplicationAttemptRequestProto,
        asker: &Asker,
    ) -> Result<hadoop::FailApplicationAttemptResponseProto, RemoteError> {
        let attempt = AttemptId::try_from(request.application_attempt_id).map_err(refuse)?;
        self.find_attempt(asker, attempt).await?;
        self.manager.fail(asker, attempt).await?;
        Ok(hadoop::FailApplicationAttemptResponseProto {})
    }

    async fn prioritize(
        &self,
        request: hadoop::UpdateApplicationPriorityRequestProto,
        asker: &Asker,
    ) -> Result<hadoop::UpdateApplicationPriorityResponseProto, RemoteError> {
        let id = Some(request.application_id).try_into().map_err(refuse)?;
        self.manager.set_priority(asker, id, request.application_priority.priority()).await?;
        let application_priority = Some(self.manager.report(asker, id).await?.priority.into());
        Ok(hadoop::UpdateApplicationPriorityResponseProto { application_priority })
    }

    async fn relocate(
        &self,
        request: hadoop::MoveApplicationAcrossQueuesRequestProto,
        asker: &Asker,
    ) -> Result<hadoop::MoveApplicationAcrossQueuesResponseProto, RemoteError> {
        let id = Some(request.application_id).try_into().map_err(refuse)?;
        self.manager.move_to_queue(asker, id, &request.target_queue).await?;
        Ok(hadoop::MoveApplicationAcrossQueuesResponseProto {})
    }

    async fn report(
        &self,
        request: hadoop::GetApplicationReportRequestProto,
        asker: &Asker,
    ) -> Result<hadoop::GetApplicationReportResponseProto, RemoteError> {
        let id = request.application_id.try_into().map_err(refuse)?;
        let report = self.manager.report(asker, id).await?;
        // Only those who may see the application are told where its master is.
        let has_master = report.master_address.is_some() && !report.state().is_final();
        let client_to_am_token = (has_master && self.manager.access().is_enforced)
            .then(|| client_token(&self.manager.token_key(), report.attempt, asker.user()));
        let report = hadoop::ApplicationReportProto { client_to_am_token, ..report.into() };
        Ok(hadoop::GetApplicationReportResponseProto { application_report: Some(report) })
    }

    async fn attempts_of(
        &self,
        asker: &Asker,
        id: ApplicationId,
    ) -> Result<Vec<hadoop::ApplicationAttemptReportProto>, RemoteError> {
        let report = self.manager.report(asker, id).await?;
        let attempts = self.manager.attempts(asker, id).await?.into_iter();
        Ok(attempts.map(|attempt| listing::attempt(attempt, &report)).collect())
    }

    async fn find_attempt(
        &self,
        asker: &Asker,
        id: AttemptId,
    ) -> Result<hadoop::ApplicationAttemptReportProto, RemoteError> {
        let mut attempts = self.attempts_of(asker, id.application).await?.into_iter();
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
        asker: &Asker,
    ) -> Result<hadoop::GetApplicationAttemptReportResponseProto, RemoteError> {
        let id = request.application_attempt_id.try_into().map_err(refuse)?;
        let application_attempt_report = Some(self.find_attempt(asker, id).await?);
        Ok(hadoop::GetApplicationAttemptReportResponseProto { application_attempt_report })
    }

    async fn attempts(
        &self,
        request: hadoop::GetApplicationAttemptsRequestProto,
        asker: &Asker,
    ) -> Result<hadoop::GetApplicationAttemptsResponseProto, RemoteError> {
        let id = request.application_id.try_into().map_err(refuse)?;
        let application_attempts = self.attempts_of(asker, id).await?;
        Ok(hadoop::GetApplicationAttemptsResponseProto { application_attempts })
    }

    async fn containers_of(
        &self,
        asker: &Asker,
        attempt: AttemptId,
        wanted: impl Fn(ContainerId) -> bool,
    ) -> Result<Vec<hadoop::ContainerReportProto>, RemoteError> {
        let owner = self.manager.report(asker, attempt.application).await?.user;
        let mut containers = self.manager.containers(asker, attempt.application).await?;
        containers.retain(|status| status.container.attempt == attempt && wanted(status.container));
        Ok(containers.into_iter().map(|status| listing::container(status, &owner)).collect())
    }

    async fn container(
        &self,
        request: hadoop::GetContainerReportRequestProto,
        asker: &Asker,
    ) -> Result<hadoop::GetContainerReportResponseProto, RemoteError> {
        let id = ContainerId::try_from(request.container_id).map_err(refuse)?;
        let found = self.containers_of(asker, id.attempt, |other| other == id).await?.pop();
        let report = found.ok_or_else(|| {
            RemoteError::new(exception::CONTAINER_NOT_FOUND, format!("{id} is not running"))
        })?;
        Ok(hadoop::GetContainerReportResponseProto { container_report: Some(report) })
    }

    async fn containers(
        &self,
        request: hadoop::GetContainersRequestProto,
        asker: &Asker,
    ) -> Result<hadoop::GetContainersResponseProto, RemoteError> {
        let attempt = request.application_attempt_id.try_into().map_err(refuse)?;
        let containers = self.containers_of(asker, attempt, |_| true).await?;
        Ok(hadoop::GetContainersResponseProto { containers })
    }
}
