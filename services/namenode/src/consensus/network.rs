//! Calls from this voter to the others.

use std::future::Future;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::future::join_all;
use futures::{Stream, stream};
use howdah_control::Channel;
use howdah_control::raft::raft_client::RaftClient;
use howdah_control::raft::{IdentifyRequest, Moment, Reply, Request, SnapshotPart};
use howdah_security::Role;
use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::RPCOption;
use openraft::raft::{
    AppendEntriesRequest, AppendResult, SnapshotResponse, TransferLeaderRequest,
    TransferLeaderResponse, VoteRequest, VoteResponse,
};
use openraft::{RaftNetworkFactory, RaftNetworkV2};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::RwLock;
use tokio::time::timeout;
use tonic::Status;

use super::report::Report;
use super::types::{AppendReply, Member, Seat, Snapshot, Types, Vote, VoterId};
use crate::codec::{decode, encode};
use crate::settings::Settings;
use crate::store::{Room, View};

const CALL_TIMEOUT: Duration = Duration::from_secs(10);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
const KEEP_ALIVE: Duration = Duration::from_secs(2);
pub const IDENTIFY_TIMEOUT: Duration = Duration::from_secs(1);

/// A connection to each seat, made on first use and again after any failure. Its name is
/// resolved anew each time, off Raft's thread.
#[derive(Clone)]
pub struct Network {
    clients: Arc<[RaftClient<Channel>]>,
    /// Read-locked by each snapshot that is being sent.
    transfers: Arc<RwLock<()>>,
}

impl Network {
    pub fn new(settings: &Settings) -> anyhow::Result<Self> {
        let connect = |address: &String| {
            let endpoint = howdah_control::endpoint(address)?
                .connect_timeout(CONNECT_TIMEOUT)
                .http2_keep_alive_interval(KEEP_ALIVE)
                .keep_alive_timeout(KEEP_ALIVE * 2);
            Ok(RaftClient::new(howdah_control::lazy_channel(
                endpoint,
                Role::NameNode,
                &settings.security,
            )))
        };
        let clients = settings.voters.iter().map(connect).collect::<anyhow::Result<_>>()?;
        Ok(Self { clients, transfers: Arc::default() })
    }

    pub fn is_sending_snapshot(&self) -> bool {
        self.transfers.try_write().is_err()
    }

    pub fn other_seats(&self, own: Seat) -> impl Iterator<Item = Seat> + use<> {
        (0..self.clients.len()).map(Seat).filter(move |seat| *seat != own)
    }

    /// Who sits there, if anyone answers in time.
    pub async fn identify(&self, seat: Seat) -> Option<Report> {
        timeout(IDENTIFY_TIMEOUT, self.identify_at(seat, Moment::Now)).await.ok()?
    }

    /// Waits for the answer for as long as the connection lasts.
    pub async fn identify_at(&self, seat: Seat, when: Moment) -> Option<Report> {
        let mut client = self.clients.get(seat.0)?.clone();
        let reply = client.identify(IdentifyRequest { when: when.into() }).await.ok()?;
        // While addresses change, a name can lead to another voter.
        Some(Report::from(reply.into_inner())).filter(|report| report.seat == seat)
    }

    /// What the other voters say of themselves. Those that do not answer are left out.
    pub async fn survey(&self, own: Seat, patience: Duration) -> Vec<Report> {
        let ask = |seat| timeout(patience, self.identify_at(seat, Moment::Now));
        let answers = join_all(self.other_seats(own).map(ask)).await;
        answers.into_iter().filter_map(|answer| answer.ok()?).collect()
    }
}

impl RaftNetworkFactory<Types> for Network {
    type Network = Peer;

    async fn new_client(&mut self, voter_id: VoterId, member: &Member) -> Peer {
        Peer { voter_id, seat: member.seat, network: self.clone() }
    }
}

pub struct Peer {
    voter_id: VoterId,
    seat: Seat,
    network: Network,
}

impl Peer {
    fn client(&self) -> Result<RaftClient<Channel>, Unreachable<Types>> {
        let client = self.network.clients.get(self.seat.0).cloned();
        client.ok_or_else(|| Unreachable::from_string("the voter has no address"))
    }

    fn request(&self, body: &impl Serialize) -> Request {
        Request { voter_id: self.voter_id, body: encode(body) }
    }
}

async fn answer<T: DeserializeOwned>(
    call: impl Future<Output = Result<tonic::Response<Reply>, Status>>,
) -> Result<T, Unreachable<Types>> {
    let reply = call.await.map_err(|status| Unreachable::from_string(status.message()))?;
    decode(&reply.into_inner().body).map_err(|error| Unreachable::new(&error))
}

async fn answer_soon<T: DeserializeOwned>(
    call: impl Future<Output = Result<tonic::Response<Reply>, Status>>,
) -> Result<T, RPCError<Types>> {
    let answer = timeout(CALL_TIMEOUT, answer(call)).await;
    Ok(answer.map_err(|elapsed| Unreachable::new(&elapsed))??)
}

impl RaftNetworkV2<Types> for Peer {
    type SnapshotData = View;

    async fn append_entries(
        &mut self,
        call: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Result<AppendResult<Types>, RPCError<Types>> {
        answer_soon(self.client()?.append_entries(self.request(&call))).await.map(AppendReply::into)
    }

    async fn vote(
        &mut self,
        call: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        answer_soon(self.client()?.vote(self.request(&call))).await
    }

    async fn pre_vote(
        &mut self,
        call: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        answer_soon(self.client()?.pre_vote(self.request(&call))).await
    }

    async fn transfer_leader(
        &mut self,
        call: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Result<TransferLeaderResponse<Types>, RPCError<Types>> {
        answer_soon(self.client()?.transfer_leader(self.request(&call))).await
    }

    async fn full_snapshot(
        &mut self,
        vote: Vote,
        Snapshot { meta, snapshot: view }: Snapshot,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        let send = async {
            // Reading the store is wasted on a voter that cannot take it.
            let peer = self.network.identify(self.seat).await;
            if !peer.is_some_and(|peer| peer.voter_id == self.voter_id && peer.room == Room::Plenty)
            {
                return Err(Unreachable::from_string("the voter is away, or its disk is full"));
            }
            let _sending = self.network.transfers.read().await;
            let parts = parts(view, self.request(&(vote, meta)));
            answer(self.client()?.install_snapshot(parts)).await
        };
        tokio::select! {
            closed = cancel => Err(closed.into()),
            reply = send => Ok(reply?),
        }
    }
}

/// Ends without `install` if the store cannot be read.
fn parts(view: View, install: Request) -> impl Stream<Item = SnapshotPart> + Send {
    stream::unfold(Some(Bytes::new()), move |from| {
        let (view, install) = (view.clone(), install.clone());
        async move {
            let from = from?;
            let read = howdah_host::spawn_blocking(move || {
                let (records, next) = view.part(&from)?;
                io::Result::Ok((encode(&records), next))
            });
            let (records, next) = (read.await.ok()?)
                .inspect_err(|error| tracing::warn!(%error, "could not send the namespace"))
                .ok()?;
            Some((SnapshotPart { records, install: next.is_none().then_some(install) }, next))
        }
    })
}
