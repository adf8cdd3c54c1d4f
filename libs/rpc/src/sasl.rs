//! The ways to authenticate, and the protection that a token or Kerberos leaves on a connection.

use bytes::Bytes;
use howdah_kerberos::Context;
use howdah_sasl::Level;

use crate::proto::RpcSaslProto;
use crate::proto::rpc_sasl_proto::{SaslAuth, SaslState};

/// The longest wrapped message that we ask a Kerberos peer to send: 64 KiB, in three bytes.
const MAX_BUFFER: [u8; 3] = [1, 0, 0];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Token,
    Kerberos,
    Simple,
}

impl Method {
    pub fn of(auth: &SaslAuth) -> Option<Self> {
        let is_meant = |method: &Self| method.names() == (&*auth.method, &*auth.mechanism);
        [Self::Token, Self::Kerberos, Self::Simple].into_iter().find(is_meant)
    }

    pub fn auth(self) -> SaslAuth {
        let (method, mechanism) = self.names();
        SaslAuth { method: method.into(), mechanism: mechanism.into(), ..Default::default() }
    }

    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Token => ("TOKEN", howdah_sasl::MECHANISM),
            Self::Kerberos => ("KERBEROS", "GSSAPI"),
            Self::Simple => ("SIMPLE", ""),
        }
    }
}

pub fn message(state: SaslState, token: impl Into<Bytes>) -> RpcSaslProto {
    RpcSaslProto { state: state.into(), token: Some(token.into()), ..Default::default() }
}

#[derive(Debug, thiserror::Error)]
pub enum SaslError {
    #[error(transparent)]
    Digest(#[from] howdah_sasl::Error),
    #[error(transparent)]
    Kerberos(#[from] howdah_kerberos::Error),
    #[error("a message came unencrypted, although privacy was agreed")]
    NotConfidential,
}

pub enum Layer {
    Digest(howdah_sasl::Layer),
    Kerberos { context: Context, confidential: bool },
}

impl Layer {
    pub fn kerberos(context: Context, level: Level) -> Option<Self> {
        let confidential = level == Level::Privacy;
        (level != Level::Authentication).then_some(Self::Kerberos { context, confidential })
    }

    pub fn wrap(&mut self, message: &[u8]) -> Result<Vec<u8>, SaslError> {
        match self {
            Self::Digest(layer) => {
                let mut wrapped = Vec::new();
                layer.outgoing.wrap(message, &mut wrapped)?;
                Ok(wrapped)
            }
            Self::Kerberos { context, confidential } => Ok(context.wrap(message, *confidential)?),
        }
    }

    pub fn unwrap(&mut self, wrapped: &[u8]) -> Result<Vec<u8>, SaslError> {
        match self {
            Self::Digest(layer) => Ok(layer.incoming.unwrap(wrapped)?),
            Self::Kerberos { context, confidential } => {
                let message = context.unwrap(wrapped)?;
                if *confidential && !message.was_confidential {
                    return Err(SaslError::NotConfidential);
                }
                Ok(message.bytes)
            }
        }
    }
}

/// The last two messages of GSSAPI (RFC 4752): the levels that a server offers, and the one that its
/// client takes. Each is a bit of the first byte.
pub struct LevelSet(u8);

impl LevelSet {
    pub fn write(levels: &[Level], context: &mut Context) -> Result<Vec<u8>, SaslError> {
        let bits = levels.iter().fold(0, |bits, &level| bits | Self::bit(level));
        Ok(context.wrap(&[&[bits][..], &MAX_BUFFER].concat(), false)?)
    }

    pub fn read(wrapped: &[u8], context: &mut Context) -> Result<Self, SaslError> {
        Ok(Self(context.unwrap(wrapped)?.bytes.first().copied().unwrap_or_default()))
    }

    pub fn contains(&self, level: Level) -> bool {
        self.0 & Self::bit(level) != 0
    }

    fn bit(level: Level) -> u8 {
        match level {
            Level::Authentication => 1,
            Level::Integrity => 2,
            Level::Privacy => 4,
        }
    }
}
