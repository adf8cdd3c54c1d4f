//! Operations on the contents of files, which are streamed and never held whole.

use std::time::{Duration, Instant};

use axum::body::{Body, BodyDataStream, HttpBody};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use howdah_hdfs_client::{ChecksumKind, CreateOptions, FileSystem, Reader, Writer};
use howdah_hdfs_wire::exceptions::{EOF, IO, RETRIABLE};
use serde_json::json;

use super::{Op, reply};
use crate::PREFIX;
use crate::error::{Error, Result};
use crate::request::{Params, ascii_path_of};

const OCTET_STREAM: &str = "application/octet-stream";
/// A writer may rest between records, but a vanished one must not hold its file for ever.
const MAX_UPLOAD_SILENCE: Duration = Duration::from_secs(30 * 60);
/// How long a refused upload may pause before the refusal is sent anyway.
const DRAIN_SILENCE: Duration = Duration::from_secs(1);
/// Only the first two change anything here.
const CREATE_FLAGS: [&str; 9] = [
    "CREATE",
    "OVERWRITE",
    "APPEND",
    "SYNC_BLOCK",
    "LAZY_PERSIST",
    "NEW_BLOCK",
    "NO_LOCAL_WRITE",
    "SHOULD_REPLICATE",
    "IGNORE_CLIENT_LOCALITY",
];

pub async fn open(op: &Op) -> Result<Response> {
    let range = op.params.range()?;
    if let Some(redirect) = redirect(op, Some(range.start), false).await? {
        return Ok(redirect);
    }
    let mut reader = op.fs.open(&op.path).await?;
    if range.start > reader.len() {
        return Err(Error::new(EOF, "Cannot seek after EOF"));
    }
    let end = range.end.min(reader.len());
    reader.seek(range.start);
    reader.expect_end(end);
    // Until the first bytes are here, a failure can still be given its status and its reason.
    let body = match next_chunk(&mut reader, end).await? {
        Some(first) if reader.position() < end => {
            let rest = stream::try_unfold(reader, move |mut reader| async move {
                next_chunk(&mut reader, end).await.map(|chunk| chunk.map(|chunk| (chunk, reader)))
            });
            Body::from_stream(stream::iter([Ok(first)]).chain(rest))
        }
        whole => whole.unwrap_or_default().into(),
    };
    // With a length, a client can tell a reply that broke off from one that ended.
    let length = [(header::CONTENT_LENGTH, end - range.start)];
    let kind = [(header::CONTENT_TYPE, OCTET_STREAM), (header::X_CONTENT_TYPE_OPTIONS, "nosniff")];
    Ok((length, kind, body).into_response())
}

/// `end` is the reader's expected end, where its requests stop, so no chunk goes past it.
async fn next_chunk(
    reader: &mut Reader,
    end: u64,
) -> howdah_hdfs_client::Result<Option<bytes::Bytes>> {
    if reader.position() < end { reader.next_chunk().await } else { Ok(None) }
}

pub async fn checksum(op: &Op) -> Result<Response> {
    if let Some(redirect) = redirect(op, Some(0), false).await? {
        return Ok(redirect);
    }
    // Java's WebHDFS client understands only this kind. Hadoop sends four spare zero bytes after it.
    let checksum = op.fs.checksum_as(&op.path, ChecksumKind::Md5Md5Crc).await?;
    let (bytes, length) = (checksum.hex() + "00000000", checksum.bytes.len());
    reply(
        json!({"FileChecksum": {"algorithm": checksum.algorithm, "bytes": bytes, "length": length}}),
    )
}

pub async fn create(op: Op, body: Body) -> Result<Response> {
    let flags = op.params.words("createflag", &CREATE_FLAGS)?;
    let options = create_options(&op.params, &flags)?;
    if let Some(redirect) = redirect(&op, None, body.is_end_stream()).await? {
        if let Some(redirector) = &op.server.redirector {
            redirector.arrivals.expect(op.path.as_str(), Instant::now());
        }
        return Ok(redirect);
    }
    if !flags.is_empty() && !flags.contains(&"CREATE") {
        op.fs.status(&op.path).await?;
    }
    let path = op.path.clone();
    upload(&op, body, move |fs| async move { fs.create(&path, &options).await }).await?;
    let location = format!("{}{}", op.server.cluster_uri, ascii_path_of(&op.head.uri));
    Ok((StatusCode::CREATED, [(header::LOCATION, location)]).into_response())
}

fn create_options(params: &Params, flags: &[&str]) -> Result<CreateOptions> {
    let mode = params.mode("permission")?.unwrap_or(0o644);
    let unmasked = params.mode("unmaskedpermission")?.unwrap_or(mode);
    Ok(CreateOptions {
        overwrite: params.flag("overwrite", false)? || flags.contains(&"OVERWRITE"),
        create_parents: params.flag("createparent", true)?,
        mode: unmasked | mode,
        umask: Some(unmasked & !mode),
        replication: params.replication()?,
        block_size: params.size("blocksize")?,
    })
}

pub async fn append(op: Op, body: Body) -> Result<Response> {
    if op.server.redirector.is_some() {
        // Java reports a missing file when it opens the stream, and so needs to hear of it now.
        op.fs.status(&op.path).await?;
    }
    if let Some(redirect) = redirect(&op, None, body.is_end_stream()).await? {
        return Ok(redirect);
    }
    let path = op.path.clone();
    upload(&op, body, move |fs| async move { fs.append(&path).await }).await?;
    Ok(().into_response())
}

/// Runs as a task of its own, so that the file is closed even if the client goes away.
async fn upload<F>(op: &Op, body: Body, open: impl FnOnce(FileSystem) -> F) -> Result<()>
where
    F: Future<Output = howdah_hdfs_client::Result<Writer>> + Send + 'static,
{
    let busy = |_| Error::new(RETRIABLE, "This server has too many uploads in progress");
    let permit = op.server.uploads.clone().try_acquire_owned().map_err(busy)?;
    if let Some(connection) = op.connection() {
        connection.allow_slow_body();
    }
    let opening = open(op.fs.with_own_lease());
    let asks_first = op.head.headers.contains_key(header::EXPECT);
    let task = tokio::spawn(async move {
        let _permit = permit;
        let mut chunks = body.into_data_stream();
        let outcome = match opening.await {
            Ok(writer) => store(writer, &mut chunks).await,
            // This client sends nothing until the body is read, so it is spared the whole upload.
            Err(refusal) if asks_first => return Err(refusal.into()),
            Err(refusal) => Err(refusal.into()),
        };
        if outcome.is_err() {
            // Most clients read the reply only after sending everything, and would see a reset instead.
            while let Ok(Some(Ok(_))) = tokio::time::timeout(DRAIN_SILENCE, chunks.next()).await {}
        }
        outcome
    });
    task.await.map_err(|_| Error::new(IO, "The server is stopping"))?
}

async fn store(mut writer: Writer, chunks: &mut BodyDataStream) -> Result<()> {
    let received = loop {
        match tokio::time::timeout(MAX_UPLOAD_SILENCE, chunks.next()).await {
            Ok(Some(Ok(chunk))) => writer.write(&chunk).await?,
            Ok(None) => break Ok(()),
            Ok(Some(Err(error))) => {
                break Err(Error::new(IO, format!("The upload broke off: {error}")));
            }
            Err(_) => break Err(Error::new(IO, "The upload stalled")),
        }
    };
    writer.close().await?;
    received
}

/// The first step of a transfer, or `None` if this server is to carry it out now.
///
/// A NameNode always sends the client to a DataNode, one with the block at `offset` if it can. A gateway
/// sends it back to itself, and only for the `empty_upload` with which clients ask where to send data.
async fn redirect(op: &Op, offset: Option<u64>, empty_upload: bool) -> Result<Option<Response>> {
    let as_json = op.params.flag("noredirect", false)?;
    let origin = match &op.server.redirector {
        Some(redirector) => format!("{}://{}", op.scheme(), redirector.choose(op, offset).await?),
        None if (as_json || empty_upload) && !op.params.flag("data", false)? => own_origin(op)?,
        None => return Ok(None),
    };
    let query = op.params.for_transfer(op.fs.credential().token().as_ref());
    let location = format!("{origin}{PREFIX}{}?{query}", ascii_path_of(&op.head.uri));
    if as_json {
        return reply(json!({"Location": location})).map(Some);
    }
    let headers = [(header::LOCATION, &*location), (header::CONTENT_TYPE, OCTET_STREAM)];
    Ok(Some((StatusCode::TEMPORARY_REDIRECT, headers).into_response()))
}

/// This server as the client reached it.
fn own_origin(op: &Op) -> Result<String> {
    let host = op.head.headers.get(header::HOST).and_then(|host| host.to_str().ok());
    let host = host.ok_or_else(|| Error::invalid("The request has no Host header"))?;
    let is_behind_tls = op.head.headers.get("x-forwarded-proto").is_some_and(|is| is == "https");
    Ok(format!("{}://{host}", if is_behind_tls { "https" } else { op.scheme() }))
}
