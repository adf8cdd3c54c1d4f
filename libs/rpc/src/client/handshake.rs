//! The client's side of a connection until the server knows who is there.

use std::io;

use bytes::Bytes;
use howdah_host::net::Stream;
use howdah_kerberos::{Context, Initiator, Name};
use howdah_sasl::{Level, Login, Response};
use howdah_security::{Credential, Refusal, Token};

use super::connection::{failure, not_hadoop_rpc};
use super::copy_of;
use crate::proto::rpc_response_header_proto::RpcStatusProto;
use crate::proto::rpc_sasl_proto::{SaslAuth, SaslState};
use crate::proto::{RpcResponseHeaderProto, RpcSaslProto};
use crate::sasl::{self, Layer, LevelSet, Method};
use crate::wire::{End, Wire, WireError};
use crate::{RemoteError, frame};

/// As much of a token as SASL needs.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret {
    pub identifier: Bytes,
    pub password: Bytes,
}

impl From<Token> for Secret {
    fn from(token: Token) -> Self {
        Self { identifier: token.identifier, password: token.password }
    }
}

pub enum Failure {
    /// By either end.
    Refused(RemoteError),
    Io(io::Error),
}

impl Failure {
    fn refused(reason: impl ToString) -> Self {
        Self::Refused(RemoteError::unauthorized(reason))
    }
}

impl Clone for Failure {
    fn clone(&self) -> Self {
        match self {
            Self::Refused(refusal) => Self::Refused(refusal.clone()),
            Self::Io(error) => Self::Io(copy_of(error)),
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

/// Returns the connection's buffers, and the name to give if nothing was proved.
pub async fn greet<'a>(
    socket: &mut Stream,
    credential: &'a Credential,
    token: Option<&Secret>,
) -> Result<(Wire, Option<&'a str>), Failure> {
    let mut wire = Wire::new(End::Client);
    if token.is_none() && !credential.kerberos() {
        if credential.needs_privacy() {
            return Err(Failure::Refused(Refusal::Missing.into()));
        }
        wire.output = frame::preamble(frame::AUTH_NONE);
        return Ok((wire, Some(credential.user())));
    }
    wire.output = frame::preamble(frame::AUTH_SASL);
    let at_least = if credential.needs_privacy() { Level::Privacy } else { Level::Authentication };
    let method = Handshake { socket, wire: &mut wire, at_least }.run(credential, token).await?;
    Ok((wire, (method == Method::Simple).then(|| credential.user())))
}

struct Handshake<'a> {
    socket: &'a mut Stream,
    wire: &'a mut Wire,
    at_least: Level,
}

impl Handshake<'_> {
    async fn run(
        mut self,
        credential: &Credential,
        token: Option<&Secret>,
    ) -> Result<Method, Failure> {
        let opening = RpcSaslProto { state: SaslState::Negotiate.into(), ..Default::default() };
        let offer = self.ask(&opening).await?;
        let offered = |method| offer.auths.iter().find(|auth| Method::of(auth) == Some(method));
        if let (Some(auth), Some(token)) = (offered(Method::Token), token) {
            return self.prove_token(auth, token).await.map(|()| Method::Token);
        }
        if let Some(auth) = offered(Method::Kerberos).filter(|_| credential.kerberos()) {
            check_principal(auth, credential.kerberos_server())?;
            return self.prove_ticket(auth).await.map(|()| Method::Kerberos);
        }
        // A Java server that only believes names offers nothing, and declares success.
        let is_over = offer.state() == SaslState::Success;
        if !is_over && offered(Method::Simple).is_none() {
            let methods = Vec::from_iter(offer.auths.iter().map(|auth| &*auth.method)).join(", ");
            let missing = Refusal::Missing;
            return Err(Failure::refused(format!(
                "cannot authenticate via [{methods}]: {missing}"
            )));
        }
        if self.at_least != Level::Authentication {
            return Err(Failure::refused(howdah_sasl::Error::TooWeak(self.at_least)));
        }
        if !is_over {
            self.wire.put_sasl(&initiate(&Method::Simple.auth(), Bytes::new()));
        }
        Ok(Method::Simple)
    }

    async fn prove_token(&mut self, auth: &SaslAuth, token: &Secret) -> Result<(), Failure> {
        let login = Login::token(&token.identifier, &token.password);
        let uri = format!("{}/{}", auth.protocol(), auth.server_id());
        let response = Response::to(auth.challenge(), &uri, &login, self.at_least)
            .map_err(Failure::refused)?;
        let answer = self.ask(&initiate(auth, response.encode())).await?;
        let layer = response.confirm(&token.password, answer.token()).map_err(Failure::refused)?;
        self.wire.protect(layer.map(Layer::Digest));
        Ok(())
    }

    async fn prove_ticket(&mut self, auth: &SaslAuth) -> Result<(), Failure> {
        let (mut context, ticket) = get_ticket(auth).await?;
        let mut challenge = self.ask(&initiate(auth, ticket)).await?;
        while !context.is_complete() {
            let response = context.step(challenge.token()).map_err(Failure::refused)?;
            challenge = self.ask(&sasl::message(SaslState::Response, response)).await?;
        }
        let offered = LevelSet::read(challenge.token(), &mut context).map_err(Failure::refused)?;
        let level =
            self.at_least.choose(|level| offered.contains(level)).map_err(Failure::refused)?;
        let choice = LevelSet::write(&[level], &mut context).map_err(Failure::refused)?;
        if self.ask(&sasl::message(SaslState::Response, choice)).await?.state()
            != SaslState::Success
        {
            return Err(not_hadoop_rpc("GSSAPI did not end").into());
        }
        self.wire.protect(Layer::kerberos(context, level));
        Ok(())
    }

    async fn ask(&mut self, message: &RpcSaslProto) -> Result<RpcSaslProto, Failure> {
        self.wire.put_sasl(message);
        let mut reply = self.wire.receive(self.socket).await.map_err(|error| match error {
            WireError::Io(error) => error,
            other => not_hadoop_rpc(other),
        })?;
        let header: RpcResponseHeaderProto = reply.message().map_err(not_hadoop_rpc)?;
        match header.status() {
            RpcStatusProto::Success => Ok(reply.message().map_err(not_hadoop_rpc)?),
            _ => Err(Failure::Refused(failure(&header))),
        }
    }
}

fn initiate(auth: &SaslAuth, token: impl Into<Bytes>) -> RpcSaslProto {
    let auths = vec![SaslAuth { challenge: None, ..auth.clone() }];
    RpcSaslProto { auths, ..sasl::message(SaslState::Initiate, token) }
}

/// Any service in the realm could prove its own name, so the settings must say which is meant.
fn check_principal(auth: &SaslAuth, expected: Option<&str>) -> Result<(), Failure> {
    let (service, host) = (auth.protocol(), auth.server_id());
    let expected = expected.and_then(|name| name.parse::<Name>().ok());
    if expected.is_some_and(|name| (name.service(), name.host()) == (service, host)) {
        return Ok(());
    }
    Err(Failure::refused(format!(
        "the server calls itself {service}/{host}, which is not this client's \
         howdah.security.kerberos.principal"
    )))
}

/// May wait for the KDC.
async fn get_ticket(auth: &SaslAuth) -> Result<(Context, Vec<u8>), Failure> {
    let auth = auth.clone();
    let asking = tokio::task::spawn_blocking(move || {
        let mut context = Initiator::context(auth.protocol(), auth.server_id())?;
        context.step(&[]).map(|ticket| (context, ticket))
    });
    asking.await.map_err(io::Error::other)?.map_err(Failure::refused)
}
