//! Calls to this voter: from the other voters, and from tools.

use std::fmt::Display;
use std::io;
use std::sync::Arc;

use howdah_control::Caller;
use howdah_control::raft::raft_server::{self, RaftServer};
use howdah_control::raft::{IdentifyRequest, Identity, Moment, Reply, Request, SnapshotPart};
use howdah_control::voters::voters_server::{Voters, VotersServer};
use howdah_control::voters::{HandOverReply, HandOverRequest};
use openraft::raft::VoteRequest;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tonic::{Response, Status, Streaming};

use super::Consensus;
use super::handover::HandOverError;
use super::report::Situation;
use super::types::{AppendReply, Seat, Snapshot, Store, Types};
use crate::codec::{decode, encode};
use crate::store::{Staging, View};

/// Above the largest entry, which is the deletion of a file with the most blocks allowed.
const MAX_MESSAGE_BYTES: usize = 128 << 20;

pub struct Service(Arc<Consensus>);

impl Consensus {
    pub fn raft_service(self: &Arc<Self>) -> RaftServer<Service> {
        RaftServer::new(Service(self.clone())).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    pub fn voters_service(self: &Arc<Self>) -> VotersServer<Service> {
        VotersServer::new(Service(self.clone()))
    }
}

impl Service {
    fn open<T: DeserializeOwned>(&self, request: &Request) -> Result<T, Status> {
        if request.voter_id != self.0.identity.voter_id {
            return Err(Status::not_found("another voter holds this address now"));
        }
        decode(&request.body).map_err(|error| Status::invalid_argument(error.to_string()))
    }

    /// Writes the arriving records to disk, and returns them with the request that ended them.
    async fn stage(
        &self,
        staging: Staging,
        mut parts: Streaming<SnapshotPart>,
    ) -> io::Result<(View, Request)> {
        loop {
            let part = parts.message().await.map_err(io::Error::other)?;
            let part = part.ok_or_else(|| io::Error::other("the snapshot was cut short"))?;
            let stage = move |store: &Store| store.stage(staging, decode(&part.records)?);
            let view = self.0.machine.blocking(stage).await?;
            if let Some(install) = part.install {
                return Ok((view, install));
            }
        }
    }

    async fn install(&self, staging: Staging, parts: Streaming<SnapshotPart>) -> Answer {
        let (view, install) = self.stage(staging, parts).await.map_err(unavailable)?;
        let (vote, meta) = self.open(&install)?;
        reply(self.0.raft.install_full_snapshot(vote, Snapshot { meta, snapshot: view }).await)
    }
}

type Answer = Result<Response<Reply>, Status>;

fn reply(result: Result<impl Serialize, impl Display>) -> Answer {
    Ok(Response::new(Reply { body: encode(&result.map_err(unavailable)?) }))
}

fn unavailable(error: impl Display) -> Status {
    Status::unavailable(error.to_string())
}

#[tonic::async_trait]
impl raft_server::Raft for Service {
    async fn identify(
        &self,
        request: tonic::Request<IdentifyRequest>,
    ) -> Result<Response<Identity>, Status> {
        match request.get_ref().when() {
            Moment::Now => {}
            Moment::Active => self.0.await_settled().await,
            Moment::Never => std::future::pending().await,
        }
        Ok(Response::new(self.0.report().into()))
    }

    async fn append_entries(&self, request: tonic::Request<Request>) -> Answer {
        let appended = self.0.raft.append_entries(self.open(request.get_ref())?).await;
        reply(appended.map(AppendReply::from))
    }

    async fn vote(&self, request: tonic::Request<Request>) -> Answer {
        let mut call: VoteRequest<Types> = self.open(request.get_ref())?;
        // Raft refuses votes until its leader's lease is over, unless that leader has resigned.
        // No read here relies on a lease, so a leader that we know to be gone counts as resigned.
        if *self.0.situation.borrow() == Situation::Leaderless {
            call.leadership_transfer_from = Some(self.0.with_metrics(|metrics| metrics.vote));
        }
        reply(self.0.raft.vote(call).await)
    }

    async fn pre_vote(&self, request: tonic::Request<Request>) -> Answer {
        reply(self.0.raft.pre_vote(self.open(request.get_ref())?).await)
    }

    async fn transfer_leader(&self, request: tonic::Request<Request>) -> Answer {
        reply(self.0.raft.handle_transfer_leader(self.open(request.get_ref())?).await)
    }

    async fn install_snapshot(&self, request: tonic::Request<Streaming<SnapshotPart>>) -> Answer {
        let machine = &self.0.machine;
        let staging = machine.blocking(Store::begin_staging).await.map_err(unavailable)?;
        let answer = self.install(staging, request.into_inner()).await;
        machine.blocking(move |store| store.end_staging(staging)).await.map_err(unavailable)?;
        answer
    }
}

#[tonic::async_trait]
impl Voters for Service {
    async fn hand_over(
        &self,
        request: tonic::Request<HandOverRequest>,
    ) -> Result<Response<HandOverReply>, Status> {
        let to = request.get_ref().to.map(|seat| Seat(seat as usize));
        let active = self.0.hand_over(to).await.map_err(|error| match error {
            HandOverError::NoSuchNameNode(_) => Status::invalid_argument(error.to_string()),
            HandOverError::Unfinished(_) => unavailable(error),
            _ => Status::failed_precondition(error.to_string()),
        })?;
        crate::control::audit(
            &Caller::of(&request),
            "handOver",
            &format!("voter {}", active.0),
            true,
        );
        Ok(Response::new(HandOverReply { active: active.0 as u32 }))
    }
}
