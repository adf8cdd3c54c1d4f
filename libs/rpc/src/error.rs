//! A failure as it crosses the wire.

use std::borrow::Cow;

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
    pub(crate) const VERSION_MISMATCH: &str = "org.apache.hadoop.ipc.RPC$VersionMismatch";
    pub(crate) const UNAUTHORIZED: &str = "org.apache.hadoop.security.AccessControlException";

    pub fn new(class: impl Into<Cow<'static, str>>, message: impl Into<String>) -> Self {
        Self { class: class.into(), message: message.into() }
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
