//! The frames of a connection whose user is known: calls in, replies out, and no I/O.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use bytes::Bytes;

use super::{Call, Caller};
use crate::frame::{self, Frame};
use crate::proto::rpc_response_header_proto::{RpcErrorCodeProto as Code, RpcStatusProto};
use crate::proto::{
    RequestHeaderProto, RpcKindProto, RpcRequestHeaderProto, RpcResponseHeaderProto,
};
use crate::wire::{Wire, WireError, reply_header};
use crate::{MalformedMessage, RemoteError};

const CLIENT_ID_LEN: usize = 16;

/// Who is at the other end of a connection.
pub struct Identity {
    pub user: Arc<str>,
    pub real_user: Option<Arc<str>>,
    pub token: Option<Bytes>,
}

pub struct Session {
    identity: Identity,
    peer: SocketAddr,
    /// A copy of the latest client id, so that services can keep it without pinning a read buffer.
    client_id: Bytes,
}

/// Why the server stops serving a connection.
#[derive(Debug)]
pub enum Ending {
    Io(io::Error),
    /// The client is told.
    Fatal {
        call_id: i32,
        code: Code,
        error: RemoteError,
    },
}

impl Session {
    pub fn new(identity: Identity, peer: SocketAddr) -> Self {
        Self { identity, peer, client_id: Bytes::new() }
    }

    /// The call in `frame`, unless it is a ping.
    pub fn read(&mut self, mut frame: Frame) -> Result<Option<Call>, Ending> {
        let header: RpcRequestHeaderProto = frame.message()?;
        match header.call_id {
            frame::PING_CALL_ID => return Ok(None),
            id @ ..0 => return Err(Ending::out_of_place(id)),
            0.. => {}
        }
        if header.rpc_kind() != RpcKindProto::RpcProtocolBuffer {
            let message = "only protobuf calls are supported";
            return Err(Ending::breach(Code::FatalUnsupportedSerialization, message));
        }
        if header.client_id != self.client_id {
            if ![0, CLIENT_ID_LEN].contains(&header.client_id.len()) {
                let message = format!("a client id must have {CLIENT_ID_LEN} bytes");
                return Err(Ending::breach(Code::FatalInvalidRpcHeader, message));
            }
            self.client_id = Bytes::copy_from_slice(&header.client_id);
        }
        let request: RequestHeaderProto = frame.message()?;
        Ok(Some(Call {
            protocol: request.declaring_class_protocol_name,
            method: request.method_name,
            argument: frame.part()?,
            caller: Caller {
                user: self.identity.user.clone(),
                real_user: self.identity.real_user.clone(),
                token: self.identity.token.clone(),
                peer: self.peer,
                client_id: self.client_id.clone(),
                call_id: header.call_id,
                retry_count: header.retry_count(),
            },
        }))
    }
}

/// What a reply must echo of its call.
pub struct ReplyTo {
    client_id: Bytes,
    call_id: i32,
    retry_count: i32,
}

impl ReplyTo {
    pub fn new(caller: &Caller) -> Self {
        let client_id = caller.client_id.clone();
        Self { client_id, call_id: caller.call_id, retry_count: caller.retry_count }
    }

    pub fn put(self, outcome: Result<Bytes, RemoteError>, wire: &mut Wire) {
        let mut header = reply_header(self.call_id, RpcStatusProto::Success);
        header.client_id = Some(self.client_id);
        header.retry_count = Some(self.retry_count);
        match outcome {
            Ok(result) => wire.put(&header, &[&result]),
            Err(error) => {
                header.set_status(RpcStatusProto::Error);
                put_failure(header, error.code(), error, wire);
            }
        }
    }
}

impl Ending {
    pub fn breach(code: Code, message: impl ToString) -> Self {
        let class = match code {
            Code::FatalVersionMismatch => RemoteError::VERSION_MISMATCH,
            _ => RemoteError::BAD_REQUEST,
        };
        let error = RemoteError::new(class, message.to_string());
        Self::Fatal { call_id: frame::INVALID_CALL_ID, code, error }
    }

    pub fn out_of_place(call_id: i32) -> Self {
        let message = format!("a frame with call id {call_id} is out of place");
        Self::breach(Code::FatalInvalidRpcHeader, message)
    }

    pub fn unauthorized(reason: impl ToString) -> Self {
        RemoteError::unauthorized(reason).into()
    }
}

/// A refusal of the whole connection.
impl From<RemoteError> for Ending {
    fn from(error: RemoteError) -> Self {
        Self::Fatal { call_id: frame::INVALID_CALL_ID, code: Code::FatalUnauthorized, error }
    }
}

impl From<io::Error> for Ending {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<MalformedMessage> for Ending {
    fn from(error: MalformedMessage) -> Self {
        Self::breach(Code::FatalDeserializingRequest, error)
    }
}

impl From<WireError> for Ending {
    fn from(error: WireError) -> Self {
        match error {
            WireError::Io(error) => error.into(),
            WireError::Malformed(error) => error.into(),
            WireError::TooLong(_) => Self::breach(Code::FatalInvalidRpcHeader, error),
            WireError::Unprotected | WireError::Sasl(_) => Self::unauthorized(error),
        }
    }
}

pub fn put_fatal(call_id: i32, code: Code, error: RemoteError, wire: &mut Wire) {
    // hdfs-native keeps a fatal reason from its caller, and tries again for minutes.
    if call_id != frame::INVALID_CALL_ID {
        put_failure(reply_header(call_id, RpcStatusProto::Error), code, error.clone(), wire);
    }
    put_failure(reply_header(frame::INVALID_CALL_ID, RpcStatusProto::Fatal), code, error, wire);
}

fn put_failure(
    mut header: RpcResponseHeaderProto,
    code: Code,
    error: RemoteError,
    wire: &mut Wire,
) {
    header.set_error_detail(code);
    header.exception_class_name = Some(error.class.into_owned());
    header.error_msg = Some(error.message);
    wire.put(&header, &[]);
}
