//! The service for administrators and the operator.

use howdah_yarn_wire::fleet_server::Fleet;
use howdah_yarn_wire::{
    ApplicationId, ApplicationList, AttemptList, ContainerList, FleetStatus,
    ListApplicationsRequest, SetDrainingRequest, SurveyRequest,
};
use tonic::{Request, Response, Status};

use super::{Sessions, asker_of};

type Reply<T> = Result<Response<T>, Status>;

#[tonic::async_trait]
impl Fleet for Sessions {
    async fn survey(&self, _: Request<SurveyRequest>) -> Reply<FleetStatus> {
        Ok(Response::new(self.manager.fleet()))
    }

    async fn set_draining(&self, request: Request<SetDrainingRequest>) -> Reply<FleetStatus> {
        let asker = asker_of(&request);
        let SetDrainingRequest { hosts, draining } = request.into_inner();
        let target = hosts.join(",");
        let changed = self.manager.set_draining(hosts, draining);
        changed.map_err(|invalid| Status::invalid_argument(invalid.to_string()))?;
        asker.audit(if draining { "drain" } else { "undrain" }, target, true);
        Ok(Response::new(self.manager.fleet()))
    }

    async fn list_applications(
        &self,
        request: Request<ListApplicationsRequest>,
    ) -> Reply<ApplicationList> {
        Ok(Response::new(ApplicationList { reports: self.manager.reports(&asker_of(&request)) }))
    }

    async fn list_containers(&self, request: Request<ApplicationId>) -> Reply<ContainerList> {
        let containers = self.manager.containers(&asker_of(&request), *request.get_ref()).await?;
        Ok(Response::new(ContainerList { containers }))
    }

    async fn list_attempts(&self, request: Request<ApplicationId>) -> Reply<AttemptList> {
        let attempts = self.manager.attempts(&asker_of(&request), *request.get_ref()).await?;
        Ok(Response::new(AttemptList { attempts }))
    }
}
