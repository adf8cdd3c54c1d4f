//! A failure as it crosses the wire.

use std::borrow::Cow;

use howdah_security::Refusal;

use crate::proto::rpc_response_header_proto::RpcErrorCodeProto;

/// A failed call, described as a Java exception because clients act on its class.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct RemoteError {
    pub class: Cow<'static, str>,
    pub message: String,
}

impl RemoteError {
    pub const NO_SUCH_METHOD: &str = "org.apache.hadoop.ipc.RpcNoSuchMethodException";
    pub const NO_SUCH_PROTOCOL: &str = "org.apache.hadoop.ipc.RpcNoSuchProtocolException";
    /// The request could not be understood.
    pub const BAD_REQUEST: &str = "org.apache.hadoop.ipc.RpcServerException";
    pub const INVALID_TOKEN: &str = "org.apache.hadoop.security.token.SecretManager$InvalidToken";
    pub const UNAUTHORIZED: &str = "org.apache.hadoop.security.AccessControlException";
    /// The same server may answer differently in a moment.
    pub const RETRIABLE: &str = "org.apache.hadoop.ipc.RetriableException";
    pub(crate) const VERSION_MISMATCH: &str = "org.apache.hadoop.ipc.RPC$VersionMismatch";

    pub fn new(class: impl Into<Cow<'static, str>>, message: impl Into<String>) -> Self {
        Self { class: class.into(), message: message.into() }
    }

    pub(crate) fn unauthorized(reason: impl ToString) -> Self {
        Self::new(Self::UNAUTHORIZED, reason.to_string())
    }

    /// Whether the caller or the credential is at fault, and not the server's state.
    pub(crate) fn is_denial(&self) -> bool {
        [Self::UNAUTHORIZED, Self::INVALID_TOKEN].contains(&&*self.class)
    }

    pub(crate) fn code(&self) -> RpcErrorCodeProto {
        match &*self.class {
            Self::NO_SUCH_METHOD => RpcErrorCodeProto::ErrorNoSuchMethod,
            Self::NO_SUCH_PROTOCOL => RpcErrorCodeProto::ErrorNoSuchProtocol,
            Self::BAD_REQUEST => RpcErrorCodeProto::ErrorRpcServer,
            _ => RpcErrorCodeProto::ErrorApplication,
        }
    }
}

impl From<Refusal> for RemoteError {
    fn from(refusal: Refusal) -> Self {
        let class = match refusal {
            Refusal::Missing | Refusal::Forbidden(_) => Self::UNAUTHORIZED,
            Refusal::Invalid(_) => Self::INVALID_TOKEN,
            Refusal::Unavailable(_) => Self::RETRIABLE,
        };
        Self::new(class, refusal.to_string())
    }
}
