//! The client's side of SASL: proving a token before the first call.

use std::io;

use bytes::{Bytes, BytesMut};
use howdah_host::net::Stream;
use prost::Message;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::connection::{closed, failure, not_hadoop_rpc};
use crate::digest::{self, Response};
use crate::frame::{self, Frame};
use crate::proto::rpc_response_header_proto::RpcStatusProto;
use crate::proto::rpc_sasl_proto::{SaslAuth, SaslState};
use crate::proto::{RpcRequestHeaderProto, RpcResponseHeaderProto, RpcSaslProto};

pub struct Token {
    pub identifier: Bytes,
    pub password: Bytes,
}

/// Sends the preamble too. A refusal by the server comes back as a [`crate::RemoteError`] inside
/// the I/O error.
pub async fn prove(socket: &mut Stream, token: &Token) -> io::Result<()> {
    socket.write_all(&frame::preamble(frame::AUTH_SASL)).await?;
    let opening = RpcSaslProto { state: SaslState::Negotiate.into(), ..Default::default() };
    let offered = ask(socket, &opening)
        .await?
        .auths
        .into_iter()
        .find(|auth| (&*auth.method, &*auth.mechanism) == (digest::METHOD, digest::MECHANISM));
    let offered = offered.ok_or_else(|| denied("the server accepts no tokens"))?;
    let response = Response::to(offered.challenge(), &token.identifier, &token.password)
        .map_err(not_hadoop_rpc)?;
    let choice = RpcSaslProto {
        state: SaslState::Initiate.into(),
        token: Some(response.encode().into()),
        auths: vec![SaslAuth { challenge: None, ..offered }],
        version: None,
    };
    let answer = ask(socket, &choice).await?;
    match response.verify(&token.password) {
        Ok(proof) if answer.token() == proof.as_bytes() => Ok(()),
        _ => Err(denied("the server did not prove that it knows the token")),
    }
}

async fn ask(socket: &mut Stream, message: &RpcSaslProto) -> io::Result<RpcSaslProto> {
    let header = RpcRequestHeaderProto { call_id: frame::SASL_CALL_ID, ..Default::default() };
    let mut buffer = BytesMut::new();
    frame::put(&mut buffer, &header, &[&message.encode_to_vec()]);
    socket.write_all_buf(&mut buffer).await?;
    let mut reply = loop {
        match Frame::take(&mut buffer, frame::MAX_HANDSHAKE_BYTES).map_err(not_hadoop_rpc)? {
            Some(reply) => break reply,
            None => frame::reserve_for_read(&mut buffer),
        }
        if socket.read_buf(&mut buffer).await? == 0 {
            return Err(closed());
        }
    };
    let header: RpcResponseHeaderProto = reply.message().map_err(not_hadoop_rpc)?;
    match header.status() {
        RpcStatusProto::Success => reply.message().map_err(not_hadoop_rpc),
        _ => Err(denied(failure(&header))),
    }
}

fn denied(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> io::Error {
    io::Error::new(io::ErrorKind::PermissionDenied, cause)
}
