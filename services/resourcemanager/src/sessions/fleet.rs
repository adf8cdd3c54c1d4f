//! The service for administrators and the operator.

use howdah_yarn_wire::fleet_server::Fleet;
use howdah_yarn_wire::{
    ApplicationId, ApplicationList, AttemptList, ContainerList, FleetStatus,
    ListApplicationsRequest, SetDrainingRequest, SurveyRequest,
};
use tonic::{Request, Response, Status};

use super::{Sessions, not_found};

type Reply<T> = Result<Response<T>, Status>;

#[tonic::async_trait]
impl Fleet for Sessions {
    async fn survey(&self, _: Request<SurveyRequest>) -> Reply<FleetStatus> {
        Ok(Response::new(self.manager.fleet()))
    }

    async fn set_draining(&self, request: Request<SetDrainingRequest>) -> Reply<FleetStatus> {
        let SetDrainingRequest { hosts, draining } = request.into_inner();
        let changed = self.manager.set_draining(hosts, draining);
        changed.map_err(|invalid| Status::invalid_argument(invalid.to_string()))?;
        Ok(Response::new(self.manager.fleet()))
    }

    async fn list_applications(
        &self,
        _: Request<ListApplicationsRequest>,
    ) -> Reply<ApplicationList> {
        Ok(Response::new(ApplicationList { reports: self.manager.reports() }))
    }

    async fn list_containers(&self, request: Request<ApplicationId>) -> Reply<ContainerList> {
        let id = request.into_inner();
        self.manager.report(id).await.map_err(not_found)?;
        Ok(Response::new(ContainerList { containers: self.manager.containers(id) }))
    }

    async fn list_attempts(&self, request: Request<ApplicationId>) -> Reply<AttemptList> {
        let id = request.into_inner();
        self.manager.report(id).await.map_err(not_found)?;
        Ok(Response::new(AttemptList { attempts: self.manager.attempts(id) }))
    }
}
