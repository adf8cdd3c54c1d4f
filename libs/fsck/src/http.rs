//! `GET /fsck?ugi=USER&path=PATH&FLAG=1...`

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{Query, State};
use axum::http::HeaderMap;
use axum::http::header::{CONTENT_TYPE, USER_AGENT};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use howdah_admin_client::Nameservice;
use howdah_config::Configuration;
use howdah_hdfs_client::{FileSystem, Path};
use tokio::io::AsyncWriteExt;
use tokio::sync::Semaphore;
use tokio_util::io::ReaderStream;

use crate::{Cluster, Options, check};

/// Each walks a whole tree.
const MAX_RUNNING_CHECKS: usize = 8;
const BUFFERED_BYTES: usize = 64 << 10;

/// For the NameNode whose RPC listens at `rpc`. Trees are read as the user who asks.
pub fn router(conf: &Configuration, rpc: SocketAddr) -> anyhow::Result<Router> {
    // Linux takes a connection to an unspecified address as one to loopback.
    let admin = FileSystem::for_path(conf, &Path::new(&format!("hdfs://{rpc}"))?)?;
    let turns = Arc::new(Semaphore::new(MAX_RUNNING_CHECKS));
    Ok(Router::new().route("/fsck", get(serve)).with_state((admin, Nameservice::new(conf)?, turns)))
}

async fn serve(
    State((admin, nameservice, turns)): State<(FileSystem, Nameservice, Arc<Semaphore>)>,
    headers: HeaderMap,
    Query(mut query): Query<BTreeMap<String, String>>,
) -> Response {
    let path = query.remove("path").unwrap_or_else(|| "/".to_owned());
    // Hadoop's client shows the body only with status 200, and takes its exit code from the last line.
    let refuse =
        |reason: &str| format!("{reason}\n\n\nFsck on path '{path}' FAILED\n").into_response();
    let Some(user) = query.remove("ugi").or_else(|| query.remove("user.name")) else {
        return refuse("the parameter ugi must name a user");
    };
    // That client asks for more corrupt blocks until told that there are none. All came the first time.
    if query.remove("startblockafter").is_some() {
        return format!("The filesystem under path '{path}' has no more CORRUPT files\n")
            .into_response();
    }
    let mut options = Options::default();
    if let Some(flag) = query.keys().find(|flag| !options.enable(flag)) {
        return refuse(&format!("fsck -{flag} is unsupported"));
    }
    // Hadoop's client asks for these with a GET, which any web page could make a browser send.
    let is_browser =
        headers.get(USER_AGENT).is_some_and(|is| is.as_bytes().starts_with(b"Mozilla"));
    if is_browser && options.changes_files() {
        return refuse("fsck -move and -delete are not for browsers; use the command");
    }
    let Ok(turn) = turns.try_acquire_owned() else {
        return refuse(&format!("{MAX_RUNNING_CHECKS} checks are running; try again later"));
    };

    let (mut writer, reader) = tokio::io::duplex(BUFFERED_BYTES);
    tokio::spawn(async move {
        let _turn = turn;
        if options.lists_corrupt_blocks() {
            writer.write_all(b"Cookie:\t1\n").await?;
        }
        let user = &admin.as_user(user);
        let cluster = Cluster { user, admin: &admin, nameservice: Ok(nameservice) };
        check(cluster, &path, options, &mut writer).await
    });
    ([(CONTENT_TYPE, "text/plain; charset=utf-8")], Body::from_stream(ReaderStream::new(reader)))
        .into_response()
}
