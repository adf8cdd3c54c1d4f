//! The server's side of SASL: what it offers, and what a client's choice proves.

use std::sync::Arc;

use bytes::Bytes;

use crate::RemoteError;
use crate::digest::{self, BadDigest, Challenge};
use crate::proto::RpcSaslProto;
use crate::proto::rpc_sasl_proto::{SaslAuth, SaslState};

const SIMPLE: &str = "SIMPLE";

/// The tokens that a port accepts.
pub trait Tokens: Send + Sync {
    /// Fails, as [`RemoteError::INVALID_TOKEN`], for one that is unknown, expired or cancelled.
    /// Nothing has been proved yet, so `identifier` may be anything.
    fn look_up(&self, identifier: &[u8]) -> Result<TokenOwner, RemoteError>;
}

pub struct TokenOwner {
    pub user: Arc<str>,
    pub password: Bytes,
}

/// Who is at the other end of a connection.
#[derive(Clone)]
pub struct Identity {
    pub user: Arc<str>,
    pub token: Option<Bytes>,
}

pub enum Choice {
    /// The client expects no answer, and will name its user itself.
    Simple,
    Token {
        proved: Identity,
        answer: RpcSaslProto,
    },
}

/// The ways to authenticate that one connection has been offered.
pub struct Offer(Option<Challenge>);

impl Offer {
    /// Java starts SASL whenever its user holds any token, even towards an open port.
    pub fn new(request: &RpcSaslProto, tokens: Option<&dyn Tokens>) -> Result<Self, RemoteError> {
        if request.state() != SaslState::Negotiate {
            return Err(refusal("SASL must begin with NEGOTIATE"));
        }
        Ok(Self(tokens.map(|_| Challenge::fresh())))
    }

    /// A client takes the first way that it can use.
    pub fn message(&self) -> RpcSaslProto {
        let token = self.0.as_ref().map(|challenge| SaslAuth {
            method: digest::METHOD.into(),
            mechanism: digest::MECHANISM.into(),
            protocol: Some(String::new()),
            server_id: Some(digest::REALM.into()),
            challenge: Some(challenge.encode().into()),
        });
        let simple = SaslAuth { method: SIMPLE.into(), ..Default::default() };
        let auths = token.into_iter().chain([simple]).collect();
        RpcSaslProto { state: SaslState::Negotiate.into(), auths, ..Default::default() }
    }

    pub fn accept(
        &self,
        choice: &RpcSaslProto,
        tokens: Option<&dyn Tokens>,
    ) -> Result<Choice, RemoteError> {
        let (SaslState::Initiate, [auth]) = (choice.state(), &choice.auths[..]) else {
            return Err(refusal("SASL must go on with INITIATE and one way to authenticate"));
        };
        match (&*auth.method, &*auth.mechanism, &self.0, tokens) {
            (SIMPLE, ..) => Ok(Choice::Simple),
            (digest::METHOD, digest::MECHANISM, Some(challenge), Some(tokens)) => {
                verify_token(challenge, choice.token(), tokens)
            }
            _ => Err(refusal("that way to authenticate was not offered")),
        }
    }
}

fn verify_token(
    challenge: &Challenge,
    response: &[u8],
    tokens: &dyn Tokens,
) -> Result<Choice, RemoteError> {
    let response = challenge.read_response(response)?;
    let identifier = response.identifier()?;
    let TokenOwner { user, password } = tokens.look_up(&identifier)?;
    let answer = RpcSaslProto {
        state: SaslState::Success.into(),
        token: Some(response.verify(&password)?.into()),
        ..Default::default()
    };
    Ok(Choice::Token { proved: Identity { user, token: Some(identifier.into()) }, answer })
}

pub fn refusal(message: impl Into<String>) -> RemoteError {
    RemoteError::new(RemoteError::UNAUTHORIZED, message)
}

impl From<BadDigest> for RemoteError {
    fn from(error: BadDigest) -> Self {
        refusal(error.to_string())
    }
}
