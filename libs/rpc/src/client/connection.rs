//! A client's connection: a task that writes queued calls and hands each answer to its waiter.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use howdah_host::net::Stream;
use prost::Message;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::{mpsc, oneshot};
use tokio::task::AbortHandle;

use super::{Identity, Request, copy_of};
use crate::proto::rpc_request_header_proto::OperationProto;
use crate::proto::rpc_response_header_proto::RpcStatusProto;
use crate::proto::{
    IpcConnectionContextProto, RpcKindProto, RpcRequestHeaderProto, RpcResponseHeaderProto,
    UserInformationProto,
};
use crate::wire::{Wire, closed};
use crate::{RemoteError, frame};

const MAX_CALLS_IN_FLIGHT: usize = 1024;
const MAX_QUEUED_CALLS: usize = 256;
const MAX_REPLY_BYTES: usize = 128 << 20;

type Answer = Result<Bytes, RemoteError>;
type Waiter = oneshot::Sender<io::Result<Answer>>;

/// The task ends when the last clone is dropped.
#[derive(Clone)]
pub struct Connection {
    queue: mpsc::Sender<(Request, Waiter)>,
    task: AbortHandle,
    /// An aborted task takes a moment to stop, and no new call may be queued for it meanwhile.
    closed: Arc<AtomicBool>,
}

impl Connection {
    /// Takes over a connection whose handshake is done. `user` is who it then claims to act for.
    pub fn start(socket: Stream, wire: Wire, identity: &Identity, user: Option<&str>) -> Self {
        let (queue, calls) = mpsc::channel(MAX_QUEUED_CALLS);
        let exchange = Exchange::new(wire, identity, user);
        let task = tokio::spawn(exchange.run(socket, calls)).abort_handle();
        Self { queue, task, closed: Arc::default() }
    }

    pub fn is_open(&self) -> bool {
        !self.queue.is_closed() && !self.closed.load(Ordering::Relaxed)
    }

    /// Lets the calls in flight finish, and takes no more.
    pub fn retire(&self) {
        self.closed.store(true, Ordering::Relaxed);
    }

    pub fn close(&self) {
        self.retire();
        self.task.abort();
    }

    pub async fn call(&self, request: Request) -> io::Result<Answer> {
        let (waiter, answer) = oneshot::channel();
        self.queue.send((request, waiter)).await.map_err(|_| closed())?;
        answer.await.map_err(|_| closed())?
    }
}

struct Exchange {
    client_id: Bytes,
    wire: Wire,
    waiters: HashMap<i32, Waiter>,
}

impl Exchange {
    /// The greeting needs no reply, so it leaves together with the first call.
    fn new(wire: Wire, identity: &Identity, user: Option<&str>) -> Self {
        let client_id = identity.client_id.clone();
        let mut exchange = Self { client_id, wire, waiters: HashMap::new() };
        let user = UserInformationProto { effective_user: user.map(Into::into), real_user: None };
        let context = IpcConnectionContextProto {
            user_info: Some(user),
            protocol: Some(identity.protocol.clone()),
        };
        exchange.put(frame::CONTEXT_CALL_ID, -1, &[&context.encode_to_vec()]);
        exchange
    }

    async fn run(mut self, socket: Stream, mut calls: mpsc::Receiver<(Request, Waiter)>) {
        let ending = self.exchange(socket, &mut calls).await;
        calls.close();
        let failure = || match &ending {
            Ok(Some(refusal)) => Ok(Err(refusal.clone())),
            Ok(None) => Err(closed()),
            Err(error) => Err(copy_of(error)),
        };
        for waiter in self.waiters.into_values() {
            // A caller that gave up needs no answer.
            let _ = waiter.send(failure());
        }
    }

    /// Returns the server's reason if it ends the connection with one.
    async fn exchange(
        &mut self,
        socket: Stream,
        calls: &mut mpsc::Receiver<(Request, Waiter)>,
    ) -> io::Result<Option<RemoteError>> {
        let (mut reader, mut writer) = socket.into_split();
        loop {
            self.wire.flush().map_err(io::Error::other)?;
            let (mut input, output) = self.wire.buffers();
            // Calls come first, so that all those waiting share one write.
            tokio::select! {
                biased;
                call = calls.recv(), if self.waiters.len() < MAX_CALLS_IN_FLIGHT => {
                    let Some((request, waiter)) = call else { return Ok(None) };
                    self.put(request.call_id, request.attempts, &[&request.method, &request.argument]);
                    self.waiters.insert(request.call_id, waiter);
                }
                read = reader.read_buf(&mut input) => {
                    if read? == 0 {
                        return Ok(None);
                    }
                    if let Some(refusal) = self.deliver_answers()? {
                        return Ok(Some(refusal));
                    }
                }
                written = writer.write_buf(output), if !output.is_empty() => {
                    written?;
                }
            }
        }
    }

    fn put(&mut self, call_id: i32, retry_count: i32, parts: &[&[u8]]) {
        let header = RpcRequestHeaderProto {
            rpc_kind: Some(RpcKindProto::RpcProtocolBuffer.into()),
            rpc_op: Some(OperationProto::RpcFinalPacket.into()),
            call_id,
            client_id: self.client_id.clone(),
            retry_count: Some(retry_count),
            state_id: None,
        };
        self.wire.put(&header, parts);
    }

    fn deliver_answers(&mut self) -> io::Result<Option<RemoteError>> {
        while let Some(mut frame) = self.wire.take(MAX_REPLY_BYTES).map_err(not_hadoop_rpc)? {
            let header: RpcResponseHeaderProto = frame.message().map_err(not_hadoop_rpc)?;
            let answer = match RpcStatusProto::try_from(header.status).map_err(not_hadoop_rpc)? {
                RpcStatusProto::Success => Ok(frame.part().map_err(not_hadoop_rpc)?),
                RpcStatusProto::Error => Err(failure(&header)),
                RpcStatusProto::Fatal => return Ok(Some(failure(&header))),
            };
            if let Some(waiter) = self.waiters.remove(&header.call_id.cast_signed()) {
                // A caller that gave up needs no answer.
                let _ = waiter.send(Ok(answer));
            }
        }
        Ok(None)
    }
}

pub fn failure(header: &RpcResponseHeaderProto) -> RemoteError {
    RemoteError::new(header.exception_class_name().to_owned(), header.error_msg())
}

pub fn not_hadoop_rpc(error: impl std::fmt::Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("the reply is not Hadoop RPC: {error}"))
}
