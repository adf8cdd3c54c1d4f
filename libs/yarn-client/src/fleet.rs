//! The administrator's side.

use howdah_config::{Configuration, keys};
use howdah_control::Channel;
use howdah_security::Security;
use howdah_yarn_wire::fleet_client::FleetClient;
use howdah_yarn_wire::{
    ApplicationId, AttemptSummary, ContainerStatus, FleetStatus, ListApplicationsRequest, Report,
    SetDrainingRequest, SurveyRequest,
};
use tonic::{Response, Status};

use crate::Result;
use crate::control::{Dialer, Retry, verdict};

const MAX_REPLY_BYTES: usize = 256 << 20;

/// Shows nodes, queues and applications, and drains nodes. Every call outlasts a restart of the
/// ResourceManager.
pub struct Fleet {
    dialer: Dialer,
    retry: Retry,
}

impl Fleet {
    /// Each call makes its own connection.
    pub fn new(conf: &Configuration) -> Result<Self> {
        Self::with_security(conf, Security::for_client(conf)?)
    }

    pub fn with_security(conf: &Configuration, security: Security) -> Result<Self> {
        let retry = Retry::new(conf, keys::RESOURCEMANAGER_CONTROL_ADDRESS)?;
        Ok(Self { dialer: Dialer::pinging(conf, &security)?, retry })
    }

    pub async fn survey(&self) -> Result<FleetStatus> {
        self.call(|mut fleet| async move { fleet.survey(SurveyRequest {}).await }).await
    }

    /// A new ResourceManager knows of no drain, so ask again until the nodes may stop.
    pub async fn set_draining(&self, hosts: Vec<String>, draining: bool) -> Result<FleetStatus> {
        let request = &SetDrainingRequest { hosts, draining };
        self.call(|mut fleet| async move { fleet.set_draining(request.clone()).await }).await
    }

    /// Newest first, without the masters' status payloads.
    pub async fn applications(&self) -> Result<Vec<Report>> {
        let request = ListApplicationsRequest {};
        let list = self.call(|mut fleet| async move { fleet.list_applications(request).await });
        Ok(list.await?.reports)
    }

    /// Those that have been granted and have not completed.
    pub async fn containers(&self, id: ApplicationId) -> Result<Vec<ContainerStatus>> {
        let list = self.call(|mut fleet| async move { fleet.list_containers(id).await });
        Ok(list.await?.containers)
    }

    /// The latest ones, oldest first.
    pub async fn attempts(&self, id: ApplicationId) -> Result<Vec<AttemptSummary>> {
        let list = self.call(|mut fleet| async move { fleet.list_attempts(id).await });
        Ok(list.await?.attempts)
    }

    async fn call<Reply, Call>(&self, call: impl Fn(FleetClient<Channel>) -> Call) -> Result<Reply>
    where
        Call: Future<Output = std::result::Result<Response<Reply>, Status>>,
    {
        let (mut dialer, mut retry) = (self.dialer.clone(), self.retry.clone());
        loop {
            let fleet = FleetClient::new(dialer.next_channel());
            match call(fleet.max_decoding_message_size(MAX_REPLY_BYTES)).await {
                Ok(reply) => return Ok(reply.into_inner()),
                Err(status) => match verdict(&status) {
                    Some(error) => return Err(error),
                    None => retry.after(status.message()).await?,
                },
            }
        }
    }
}
