//! The server's side of the protocol on one connection: bytes in, calls and bytes out, and no I/O.

use std::net::SocketAddr;

use bytes::{Buf, Bytes, BytesMut};
use prost::Message;

use super::sasl::{self, Choice, Identity, Offer};
use super::{Call, Caller, Tokens};
use crate::frame::{self, Frame};
use crate::proto::rpc_response_header_proto::{RpcErrorCodeProto as Code, RpcStatusProto};
use crate::proto::{
    IpcConnectionContextProto, RequestHeaderProto, RpcKindProto, RpcRequestHeaderProto,
    RpcResponseHeaderProto, RpcSaslProto,
};
use crate::{MalformedMessage, RemoteError};

const CLIENT_ID_LEN: usize = 16;
const MAX_USER_BYTES: usize = 1024;

/// What the connection must send next.
enum Stage {
    Preamble,
    SaslNegotiate,
    SaslChoice(Offer),
    Context { proved: Option<Identity> },
    Calls(Identity),
}

pub struct Session {
    stage: Stage,
    peer: SocketAddr,
    frame_bytes: usize,
    /// A copy of the latest client id, so that services can keep it without pinning a read buffer.
    client_id: Bytes,
}

pub enum Step {
    NeedsInput,
    /// A frame that was not a call has been dealt with.
    Handled,
    Call(Call),
}

/// A breach of the protocol, which ends the connection.
#[derive(Debug)]
pub struct Fatal {
    code: Code,
    pub error: RemoteError,
}

impl Session {
    pub fn new(peer: SocketAddr, frame_bytes: usize) -> Self {
        Self { stage: Stage::Preamble, peer, frame_bytes, client_id: Bytes::new() }
    }

    pub fn is_established(&self) -> bool {
        matches!(self.stage, Stage::Calls(_))
    }

    /// Consumes the preamble or one frame. Handshake replies go to `output`.
    pub fn step(
        &mut self,
        input: &mut BytesMut,
        output: &mut BytesMut,
        tokens: Option<&dyn Tokens>,
    ) -> Result<Step, Fatal> {
        let limit = match self.stage {
            Stage::Preamble => return self.read_preamble(input),
            Stage::Calls(_) => self.frame_bytes,
            _ => frame::MAX_HANDSHAKE_BYTES,
        };
        let frame = Frame::take(input, limit)
            .map_err(|error| Fatal::new(Code::FatalInvalidRpcHeader, error.to_string()))?;
        let Some(mut frame) = frame else { return Ok(Step::NeedsInput) };
        let header: RpcRequestHeaderProto = frame.message()?;
        self.stage = match (&self.stage, header.call_id) {
            (_, frame::PING_CALL_ID) => return Ok(Step::Handled),
            (Stage::Calls(identity), 0..) => {
                return self.read_call(identity.clone(), &header, frame).map(Step::Call);
            }
            (Stage::SaslNegotiate, frame::SASL_CALL_ID) => {
                let offer = Offer::new(&frame.message()?, tokens).map_err(Fatal::refused)?;
                put_sasl(&offer.message(), output);
                Stage::SaslChoice(offer)
            }
            (Stage::SaslChoice(offer), frame::SASL_CALL_ID) => {
                match offer.accept(&frame.message()?, tokens).map_err(Fatal::refused)? {
                    Choice::Simple => Stage::Context { proved: None },
                    Choice::Token { proved, answer } => {
                        put_sasl(&answer, output);
                        Stage::Context { proved: Some(proved) }
                    }
                }
            }
            (Stage::Context { proved }, frame::CONTEXT_CALL_ID) => Stage::Calls(match proved {
                Some(identity) => identity.clone(),
                None => claimed_identity(frame.message()?)?,
            }),
            (_, id) => {
                let message = format!("a frame with call id {id} is out of place");
                return Err(Fatal::new(Code::FatalInvalidRpcHeader, message));
            }
        };
        Ok(Step::Handled)
    }

    fn read_preamble(&mut self, input: &mut BytesMut) -> Result<Step, Fatal> {
        let Some(&[magic @ .., version, _service_class, auth]) =
            input.first_chunk::<{ frame::PREAMBLE_LEN }>()
        else {
            return Ok(Step::NeedsInput);
        };
        input.advance(frame::PREAMBLE_LEN);
        if magic != *frame::MAGIC || version != frame::VERSION {
            let message = format!("this port speaks only Hadoop RPC version {}", frame::VERSION);
            return Err(Fatal::new(Code::FatalVersionMismatch, message));
        }
        self.stage = match auth {
            frame::AUTH_NONE => Stage::Context { proved: None },
            frame::AUTH_SASL => Stage::SaslNegotiate,
            _ => return Err(Fatal::unauthorized(format!("unknown authentication type {auth}"))),
        };
        Ok(Step::Handled)
    }

    fn read_call(
        &mut self,
        Identity { user, token }: Identity,
        header: &RpcRequestHeaderProto,
        mut frame: Frame,
    ) -> Result<Call, Fatal> {
        if header.rpc_kind() != RpcKindProto::RpcProtocolBuffer {
            let message = "only protobuf calls are supported";
            return Err(Fatal::new(Code::FatalUnsupportedSerialization, message));
        }
        if header.client_id != self.client_id {
            if ![0, CLIENT_ID_LEN].contains(&header.client_id.len()) {
                let message = format!("a client id must have {CLIENT_ID_LEN} bytes");
                return Err(Fatal::new(Code::FatalInvalidRpcHeader, message));
            }
            self.client_id = Bytes::copy_from_slice(&header.client_id);
        }
        let request: RequestHeaderProto = frame.message()?;
        Ok(Call {
            protocol: request.declaring_class_protocol_name,
            method: request.method_name,
            argument: frame.part()?,
            caller: Caller {
                user,
                token,
                peer: self.peer,
                client_id: self.client_id.clone(),
                call_id: header.call_id,
                retry_count: header.retry_count(),
            },
        })
    }
}

fn put_sasl(message: &RpcSaslProto, output: &mut BytesMut) {
    let header = reply_header(frame::SASL_CALL_ID, RpcStatusProto::Success);
    frame::put(output, &header, &[&message.encode_to_vec()]);
}

fn claimed_identity(context: IpcConnectionContextProto) -> Result<Identity, Fatal> {
    let user = context.user_info.and_then(|info| info.effective_user).unwrap_or_default();
    if user.is_empty() || user.len() > MAX_USER_BYTES {
        let message = format!("a connection must name a user of 1 to {MAX_USER_BYTES} bytes");
        return Err(Fatal::unauthorized(message));
    }
    Ok(Identity { user: user.into(), token: None })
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

    pub fn put(self, outcome: Result<Bytes, RemoteError>, output: &mut BytesMut) {
        let mut header = reply_header(self.call_id, RpcStatusProto::Success);
        header.client_id = Some(self.client_id);
        header.retry_count = Some(self.retry_count);
        match outcome {
            Ok(result) => frame::put(output, &header, &[&result]),
            Err(error) => {
                header.set_status(RpcStatusProto::Error);
                put_failure(header, error.code(), error, output);
            }
        }
    }
}

impl Fatal {
    fn new(code: Code, message: impl Into<String>) -> Self {
        let class = match code {
            Code::FatalVersionMismatch => RemoteError::VERSION_MISMATCH,
            _ => RemoteError::BAD_REQUEST,
        };
        Self { code, error: RemoteError::new(class, message) }
    }

    fn refused(error: RemoteError) -> Self {
        Self { code: Code::FatalUnauthorized, error }
    }

    fn unauthorized(message: String) -> Self {
        Self::refused(sasl::refusal(message))
    }

    pub fn put(self, output: &mut BytesMut) {
        let header = reply_header(frame::INVALID_CALL_ID, RpcStatusProto::Fatal);
        put_failure(header, self.code, self.error, output);
    }
}

impl From<MalformedMessage> for Fatal {
    fn from(error: MalformedMessage) -> Self {
        Self::new(Code::FatalDeserializingRequest, error.to_string())
    }
}

fn reply_header(call_id: i32, status: RpcStatusProto) -> RpcResponseHeaderProto {
    RpcResponseHeaderProto {
        call_id: call_id.cast_unsigned(),
        status: status.into(),
        server_ipc_version_num: Some(frame::VERSION.into()),
        ..Default::default()
    }
}

fn put_failure(
    mut header: RpcResponseHeaderProto,
    code: Code,
    error: RemoteError,
    output: &mut BytesMut,
) {
    header.set_error_detail(code);
    header.exception_class_name = Some(error.class.into_owned());
    header.error_msg = Some(error.message);
    frame::put(output, &header, &[]);
}
