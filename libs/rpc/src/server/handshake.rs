//! The server's side of a connection until it knows who is there.

use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, Bytes};
use howdah_host::net::Stream;
use howdah_kerberos::Acceptor;
use howdah_sasl::Challenge;
use howdah_security::Refusal;
use prost::Message;
use tokio::time::timeout;

use super::policy::Policy;
use super::session::{Ending, Identity};
use super::{TokenOwner, Tokens};
use crate::proto::rpc_response_header_proto::RpcErrorCodeProto as Code;
use crate::proto::rpc_sasl_proto::{SaslAuth, SaslState};
use crate::proto::{
    IpcConnectionContextProto, RpcRequestHeaderProto, RpcSaslProto, UserInformationProto,
};
use crate::sasl::{self, Layer, LevelSet, Method};
use crate::wire::Wire;
use crate::{RemoteError, frame};

/// Hadoop's realm for tokens, which is also its server id.
const REALM: &str = "default";
const MAX_USER_BYTES: usize = 1024;
const FIRST_CALL_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Handshake<'a> {
    pub socket: &'a mut Stream,
    pub wire: &'a mut Wire,
    pub policy: &'a Policy,
    pub tokens: Option<&'a dyn Tokens>,
}

enum Proof<'a> {
    None,
    Token { owner: Arc<str>, identifier: Bytes },
    Kerberos { acceptor: &'a Acceptor, principal: String },
}

impl<'a> Handshake<'a> {
    pub async fn run(mut self) -> Result<Identity, Ending> {
        let proof = match self.read_preamble().await? {
            frame::AUTH_NONE => Proof::None,
            frame::AUTH_SASL => self.negotiate().await?,
            other => {
                return Err(Ending::unauthorized(format!("unknown authentication type {other}")));
            }
        };
        let context: IpcConnectionContextProto = self.expect(frame::CONTEXT_CALL_ID).await?;
        let UserInformationProto { effective_user, real_user } =
            context.user_info.unwrap_or_default();
        let claimed = effective_user.unwrap_or_default();
        match proof {
            Proof::None if self.policy.believes_names => acting_for(claimed, real_user),
            Proof::None => Err(self.refuse_simple().await),
            Proof::Token { owner, identifier } => {
                Ok(Identity { user: owner, real_user: None, token: Some(identifier) })
            }
            Proof::Kerberos { acceptor, principal } => {
                let short_name = |name| acceptor.short_name(name).map_err(Ending::unauthorized);
                let proved = short_name(&principal)?;
                let user = match claimed.as_str() {
                    "" => proved.clone(),
                    name if name.contains('@') => short_name(name)?,
                    name => name.to_owned(),
                };
                acting_for(user, Some(proved))
            }
        }
    }

    /// Returns the type of authentication that it announces.
    async fn read_preamble(&mut self) -> Result<u8, Ending> {
        let [magic @ .., version, _service_class, auth] = loop {
            match self.wire.input.first_chunk::<{ frame::PREAMBLE_LEN }>() {
                Some(&preamble) => break preamble,
                None => self.wire.fill(self.socket).await?,
            }
        };
        self.wire.input.advance(frame::PREAMBLE_LEN);
        if magic != *frame::MAGIC || version != frame::VERSION {
            let message = format!("this port speaks only Hadoop RPC version {}", frame::VERSION);
            return Err(Ending::breach(Code::FatalVersionMismatch, message));
        }
        Ok(auth)
    }

    /// Java starts SASL whenever its user holds any token, even towards a port that believes names.
    async fn negotiate(&mut self) -> Result<Proof<'a>, Ending> {
        self.expect_sasl(SaslState::Negotiate).await?;
        let challenge = Challenge::fresh(REALM, &self.policy.levels);
        let (state, auths) = (SaslState::Negotiate.into(), self.offer(challenge.encode()));
        self.wire.put_sasl(&RpcSaslProto { state, auths, ..Default::default() });
        let choice = self.expect_sasl(SaslState::Initiate).await?;
        let [auth] = &choice.auths[..] else {
            return Err(Ending::unauthorized("SASL must choose one way to authenticate"));
        };
        match (Method::of(auth), self.tokens, &self.policy.kerberos) {
            // The client expects no answer.
            (Some(Method::Simple), ..) => Ok(Proof::None),
            (Some(Method::Token), Some(tokens), _) => {
                self.verify_token(tokens, &challenge, choice.token()).await
            }
            (Some(Method::Kerberos), _, Some(acceptor)) => {
                self.verify_ticket(acceptor, choice.token()).await
            }
            _ => Err(Ending::unauthorized("that way to authenticate was not offered")),
        }
    }

    /// A client takes the first way that it can use.
    fn offer(&self, challenge: String) -> Vec<SaslAuth> {
        let named = |method: Method, protocol: &str, server: &str| SaslAuth {
            protocol: Some(protocol.into()),
            server_id: Some(server.into()),
            ..method.auth()
        };
        let token = self.tokens.map(|_| SaslAuth {
            challenge: Some(challenge.into()),
            ..named(Method::Token, "", REALM)
        });
        let principal = self.policy.kerberos.as_ref().map(Acceptor::principal);
        let kerberos = principal.map(|name| named(Method::Kerberos, name.service(), name.host()));
        let simple = self.policy.believes_names.then(|| Method::Simple.auth());
        [token, kerberos, simple].into_iter().flatten().collect()
    }

    /// Answers the first call, since hdfs-native and Go show no reason that comes under another id.
    /// The reason begins with Hadoop's own words, which tools and people search for.
    async fn refuse_simple(&mut self) -> Ending {
        let first = timeout(FIRST_CALL_TIMEOUT, self.wire.receive(self.socket)).await;
        let header =
            first.ok().and_then(|frame| frame.ok()?.message::<RpcRequestHeaderProto>().ok());
        let call_id = header.map_or(frame::INVALID_CALL_ID, |header| header.call_id);
        let methods = Vec::from_iter(self.offer(String::new()).into_iter().map(|auth| auth.method));
        let kinit = if self.policy.kerberos.is_some() { ", or run kinit" } else { "" };
        let error = RemoteError::unauthorized(format!(
            "SIMPLE authentication is not enabled.  Available:[{}]: {}{kinit}",
            methods.join(", "),
            Refusal::Missing
        ));
        Ending::Fatal { call_id, code: Code::FatalUnauthorized, error }
    }

    async fn verify_token(
        &mut self,
        tokens: &dyn Tokens,
        challenge: &Challenge,
        response: &[u8],
    ) -> Result<Proof<'a>, Ending> {
        let response = challenge.read_response(response).map_err(Ending::unauthorized)?;
        let identifier = response.identifier().map_err(Ending::unauthorized)?;
        let TokenOwner { user, password } = tokens.look_up(&identifier).await?;
        let (proof, layer) = response.verify(&password).map_err(Ending::unauthorized)?;
        self.wire.put_sasl(&sasl::message(SaslState::Success, proof));
        self.wire.protect(layer.map(Layer::Digest));
        Ok(Proof::Token { owner: user, identifier: identifier.into() })
    }

    /// Accepting asks no KDC, so it runs on this task, where the lobby bounds how many do.
    async fn verify_ticket(
        &mut self,
        acceptor: &'a Acceptor,
        ticket: &[u8],
    ) -> Result<Proof<'a>, Ending> {
        let mut context = acceptor.context().map_err(Ending::unauthorized)?;
        let mut answer = context.step(ticket).map_err(Ending::unauthorized)?;
        while !context.is_complete() {
            let response = self.challenge(answer).await?;
            answer = context.step(response.token()).map_err(Ending::unauthorized)?;
        }
        // Only a client that asked the server to prove itself gets one.
        if !answer.is_empty() {
            self.challenge(answer).await?;
        }
        let offered = &self.policy.levels;
        let offer = LevelSet::write(offered, &mut context).map_err(Ending::unauthorized)?;
        let response = self.challenge(offer).await?;
        let taken = LevelSet::read(response.token(), &mut context).map_err(Ending::unauthorized)?;
        let level = offered.iter().copied().filter(|&level| taken.contains(level)).max();
        let level = level.ok_or_else(|| Ending::unauthorized("that protection was not offered"))?;
        let principal = context.peer_name().map_err(Ending::unauthorized)?;
        let state = SaslState::Success.into();
        self.wire.put_sasl(&RpcSaslProto { state, ..Default::default() });
        self.wire.protect(Layer::kerberos(context, level));
        Ok(Proof::Kerberos { acceptor, principal })
    }

    async fn challenge(&mut self, token: Vec<u8>) -> Result<RpcSaslProto, Ending> {
        self.wire.put_sasl(&sasl::message(SaslState::Challenge, token));
        self.expect_sasl(SaslState::Response).await
    }

    async fn expect_sasl(&mut self, state: SaslState) -> Result<RpcSaslProto, Ending> {
        let message: RpcSaslProto = self.expect(frame::SASL_CALL_ID).await?;
        if message.state() != state {
            return Err(Ending::unauthorized(format!("SASL expects {}", state.as_str_name())));
        }
        Ok(message)
    }

    async fn expect<M: Message + Default>(&mut self, call_id: i32) -> Result<M, Ending> {
        loop {
            let mut frame = self.wire.receive(self.socket).await?;
            match frame.message::<RpcRequestHeaderProto>()?.call_id {
                // A flood of them must not keep the thread.
                frame::PING_CALL_ID => tokio::task::yield_now().await,
                id if id == call_id => return Ok(frame.message()?),
                id => return Err(Ending::out_of_place(id)),
            }
        }
    }
}

fn acting_for(user: String, real_user: Option<String>) -> Result<Identity, Ending> {
    let real_user = real_user.filter(|name| !name.is_empty() && *name != user);
    if user.is_empty() || real_user.iter().chain([&user]).any(|name| name.len() > MAX_USER_BYTES) {
        let message = format!("a connection must name a user of 1 to {MAX_USER_BYTES} bytes");
        return Err(Ending::unauthorized(message));
    }
    Ok(Identity { user: user.into(), real_user: real_user.map(Into::into), token: None })
}
