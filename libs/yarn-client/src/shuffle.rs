//! Fetching map output from a node's shuffle server.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use bytes::{Buf, Bytes};
use howdah_http::Client;
use howdah_security::{Role, Security};
use howdah_yarn_wire::shuffle::{self, MapId, Request, SegmentHeader, ShuffleKey};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;

use crate::error::with_causes;

const STALL_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_ERROR_BYTES: usize = 4096;

/// Fetches an application's map output, keeping connections open for reuse. Clones share them.
#[derive(Clone)]
pub struct ShuffleClient {
    http: Client,
    key: ShuffleKey,
}

impl ShuffleClient {
    pub fn new(key: ShuffleKey, security: &Security) -> Self {
        Self { http: Client::without_token(security, Role::NodeManager), key }
    }

    /// Fails with [`io::ErrorKind::NotFound`] if the node lacks any of the maps.
    pub async fn fetch(&self, server: SocketAddr, request: Request) -> io::Result<Segments> {
        let target = request.path_and_query();
        let signature = self.key.sign_request(server.port(), &target);
        let mut get = http::Request::get(&target).header(shuffle::URL_HASH, &signature);
        for (name, value) in shuffle::IDENTITY_HEADERS {
            get = get.header(name, value);
        }
        let (reply, body) = unless_stalled(
            self.http.send(server, get.body(Default::default()).map_err(io::Error::other)?),
        )
        .await?
        .into_parts();
        if !reply.status.is_success() {
            return Err(refusal(reply.status, body).await);
        }
        let reply_hash =
            reply.headers.get(shuffle::REPLY_HASH).and_then(|value| value.to_str().ok());
        if !reply_hash.is_some_and(|reply_hash| self.key.verify(&signature, reply_hash)) {
            return Err(invalid("the shuffle server does not hold the application's key"));
        }
        let (reducer, expected) = (request.reducer, request.maps.into_iter());
        Ok(Segments { body, buffered: Bytes::new(), reducer, expected, unread: 0 })
    }
}

/// The reply to one request: a segment for each map, in the order asked.
pub struct Segments {
    body: Incoming,
    buffered: Bytes,
    reducer: u32,
    expected: std::vec::IntoIter<MapId>,
    /// What is left of the current segment.
    unread: u64,
}

impl Segments {
    /// Moves to the next map's segment, skipping what is unread of the current one.
    pub async fn next_segment(&mut self) -> io::Result<Option<SegmentHeader>> {
        while self.next_chunk().await?.is_some() {}
        let Some(map) = self.expected.next() else { return Ok(None) };
        let header = loop {
            if let Some((header, length)) =
                SegmentHeader::decode(&self.buffered).map_err(invalid)?
            {
                self.buffered.advance(length);
                break header;
            }
            let more = self.receive().await?;
            self.buffered = if self.buffered.is_empty() {
                more
            } else {
                [&self.buffered[..], &more].concat().into()
            };
        };
        if header.map != map || header.reducer != self.reducer {
            let (sent, part) = (header.map, header.reducer);
            return Err(invalid(format!(
                "asked for part {} of {map} and got part {part} of {sent}",
                self.reducer
            )));
        }
        self.unread = header.stored_length;
        Ok(Some(header))
    }

    /// The next bytes of the current segment, or `None` at its end.
    pub async fn next_chunk(&mut self) -> io::Result<Option<Bytes>> {
        if self.unread == 0 {
            return Ok(None);
        }
        while self.buffered.is_empty() {
            self.buffered = self.receive().await?;
        }
        let length = self.unread.min(self.buffered.len() as u64);
        self.unread -= length;
        Ok(Some(self.buffered.split_to(length as usize)))
    }

    async fn receive(&mut self) -> io::Result<Bytes> {
        match unless_stalled(async { self.body.frame().await.transpose() }).await? {
            Some(frame) => Ok(frame.into_data().unwrap_or_default()),
            None => Err(io::Error::new(
                io::ErrorKind::UnexpectedEof,
                "the shuffle server's reply ended early",
            )),
        }
    }
}

async fn unless_stalled<T, E: std::error::Error>(
    step: impl Future<Output = Result<T, E>>,
) -> io::Result<T> {
    match tokio::time::timeout(STALL_TIMEOUT, step).await {
        Ok(result) => result.map_err(|error| io::Error::other(with_causes(&error))),
        Err(_) => {
            Err(io::Error::new(io::ErrorKind::TimedOut, "the shuffle server stopped answering"))
        }
    }
}

async fn refusal(status: http::StatusCode, body: Incoming) -> io::Error {
    let kind = match status {
        http::StatusCode::NOT_FOUND => io::ErrorKind::NotFound,
        http::StatusCode::UNAUTHORIZED => io::ErrorKind::PermissionDenied,
        _ => io::ErrorKind::Other,
    };
    let text =
        match tokio::time::timeout(STALL_TIMEOUT, Limited::new(body, MAX_ERROR_BYTES).collect())
            .await
        {
            Ok(Ok(text)) => text.to_bytes(),
            _ => Bytes::new(),
        };
    io::Error::new(
        kind,
        format!("the shuffle server answered {status}: {}", String::from_utf8_lossy(&text)),
    )
}

fn invalid(reason: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, reason.to_string())
}
