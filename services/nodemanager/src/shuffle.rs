//! Serves map output to reducers, in the protocol of [`howdah_yarn_wire::shuffle`].

#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::ConnectInfo;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use howdah_host::net::Listener;
use howdah_security::{Event, Security, audit};
use howdah_yarn_wire::shuffle::{self, MapId, Request, SegmentHeader};

use crate::application::Applications;
use crate::blocking;
use crate::metrics::METRICS;
use crate::walk::open_beneath;

/// Small segments share one read job and one write of about this size.
const CHUNK_BYTES: u64 = 512 << 10;
/// Enough for over a million reducers.
const MAX_INDEX_BYTES: u64 = 32 << 20;

type Refusal = (StatusCode, String);

pub const ROUTES: [(&str, &str); 1] = [("GET", shuffle::PATH)];

pub async fn serve(
    listener: Listener,
    applications: Arc<Applications>,
    security: Security,
) -> io::Result<()> {
    let port = listener.local_addr()?.port();
    let handler = async move |ConnectInfo(peer), uri: Uri, headers: HeaderMap| {
        (shuffle::IDENTITY_HEADERS, answer(&applications, port, peer, &uri, &headers).await)
    };
    let [(_, path)] = ROUTES;
    howdah_http::serve(listener, Router::new().route(path, get(handler)), security).await
}

async fn answer(
    applications: &Applications,
    port: u16,
    peer: SocketAddr,
    uri: &Uri,
    headers: &HeaderMap,
) -> Result<Response, Refusal> {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let refuse = |target: &str| {
        audit(Event { user: "", real_user: None, peer, action: "shuffle", target, allowed: false });
        let reason = "the request is not signed with the key of an application on this node";
        (StatusCode::UNAUTHORIZED, reason.to_owned())
    };
    let url_hash = header(shuffle::URL_HASH);
    if url_hash.is_empty() {
        return Err(refuse(""));
    }
    if shuffle::IDENTITY_HEADERS.iter().any(|&(name, value)| header(name) != value) {
        return Err((
            StatusCode::BAD_REQUEST,
            "the name and version headers are not this protocol's".into(),
        ));
    }
    let query = uri.query().unwrap_or_default();
    let request = Request::from_query(query)
        .map_err(|invalid| (StatusCode::BAD_REQUEST, invalid.to_string()))?;
    let signed = format!("{}?{query}", uri.path());
    let (folders, key) = applications
        .get(request.application)
        .and_then(|application| Some((application.scratch(), application.shuffle_key()?)))
        .filter(|(_, key)| key.verify_request(port, &signed, url_hash))
        .ok_or_else(|| refuse(&request.application.to_string()))?;
    let reply_hash = key.sign(url_hash);

    // Every map is found before the first byte is sent, while a failure can still have a status.
    let find = move |map| Part::find(&folders, map, request.reducer);
    let parts: VecDeque<Part> =
        blocking(move || request.maps.into_iter().map(find).collect::<Result<_, _>>()).await?;
    let length: u64 = parts.iter().map(Part::length).sum();
    let chunks = futures::stream::try_unfold(parts, |mut parts| async move {
        if parts.is_empty() {
            return Ok(None);
        }
        blocking(move || read_chunk(&mut parts).map(|chunk| Some((chunk, parts)))).await
    });
    let headers =
        [(header::CONTENT_LENGTH.as_str(), length.to_string()), (shuffle::REPLY_HASH, reply_hash)];
    Ok((headers, Body::from_stream(chunks)).into_response())
}

/// What is left to send of one map's output.
struct Part {
    header: Vec<u8>,
    /// The folder that holds the file. A reply does not keep hundreds of files open.
    scratch: PathBuf,
    file: PathBuf,
    offset: u64,
    remaining: u64,
}

impl Part {
    fn find(folders: &[PathBuf], map: MapId, reducer: u32) -> Result<Self, Refusal> {
        Self::locate(folders, &map, reducer).map_err(|error| {
            let missing = error.kind() == ErrorKind::NotFound;
            (
                if missing { StatusCode::NOT_FOUND } else { StatusCode::INTERNAL_SERVER_ERROR },
                format!("{map}: {error}"),
            )
        })
    }

    fn locate(folders: &[PathBuf], map: &MapId, reducer: u32) -> io::Result<Self> {
        let (_, index) = find_file(folders, |folder| map.index_file(folder))?;
        let (scratch, data) = find_file(folders, |folder| map.data_file(folder))?;
        let mut bytes = Vec::new();
        index.take(MAX_INDEX_BYTES).read_to_end(&mut bytes)?;
        let segments = shuffle::decode_index(&bytes).map_err(io::Error::other)?;
        let Some(&shuffle::Segment { offset, raw_length, stored_length }) =
            segments.get(reducer as usize)
        else {
            return Err(io::Error::new(
                ErrorKind::NotFound,
                format!("its output has no part {reducer}"),
            ));
        };
        if offset.saturating_add(stored_length) > data.metadata()?.len() {
            return Err(io::Error::other("its output is shorter than its index says"));
        }
        let header =
            SegmentHeader { map: map.clone(), stored_length, raw_length, reducer }.encode();
        let (scratch, file) = (scratch.into(), map.data_file(scratch));
        Ok(Self { header, scratch, file, offset, remaining: stored_length })
    }

    fn length(&self) -> u64 {
        self.header.len() as u64 + self.remaining
    }

    /// Moves the header, if it is still here, and up to `limit` bytes of data to `chunk`.
    fn read_into(&mut self, chunk: &mut Vec<u8>, limit: u64) -> io::Result<()> {
        chunk.append(&mut self.header);
        let length = self.remaining.min(limit);
        let mut file = open_beneath(&self.scratch, &self.file)?;
        file.seek(SeekFrom::Start(self.offset))?;
        if file.take(length).read_to_end(chunk)? as u64 != length {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        self.offset += length;
        self.remaining -= length;
        Ok(())
    }
}

/// The first of `folders` in which `path_in` is a regular file, reached through no link.
fn find_file(folders: &[PathBuf], path_in: impl Fn(&Path) -> PathBuf) -> io::Result<(&Path, File)> {
    let open = |folder| Some((folder, open_beneath(folder, &path_in(folder)).ok()?));
    let found = folders.iter().map(PathBuf::as_path).find_map(open);
    found.ok_or_else(|| io::Error::new(ErrorKind::NotFound, "its output is not on this node"))
}

fn read_chunk(parts: &mut VecDeque<Part>) -> io::Result<Vec<u8>> {
    let size = parts.iter().map(Part::length).sum::<u64>().min(CHUNK_BYTES);
    let mut chunk = Vec::with_capacity(size as usize);
    while (chunk.len() as u64) < size
        && let Some(part) = parts.front_mut()
    {
        let room = size.saturating_sub((chunk.len() + part.header.len()) as u64);
        part.read_into(&mut chunk, room)?;
        if part.remaining == 0 {
            parts.pop_front();
        }
    }
    METRICS.shuffle_bytes.inc_by(chunk.len() as u64);
    Ok(chunk)
}
