//! `GET /fsck?path=PATH&FLAG=1...`

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::anyhow;
use axum::Router;
use axum::body::Body;
use axum::extract::{Query, State};
use axum::http::header::{CONTENT_TYPE, USER_AGENT};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use howdah_admin_client::{Accounts, Nameservice};
use howdah_config::Configuration;
use howdah_hdfs_client::{FileSystem, Path};
use howdah_http::Gate;
use howdah_security::{Credential, Principal};
use howdah_webhdfs::Callers;
use tokio::io::AsyncWriteExt;
use tokio::sync::Semaphore;
use tokio_util::io::ReaderStream;

use crate::{Cluster, Options, check};

pub const PATH: &str = "/fsck";
/// What the gate has read already.
const IDENTITY_PARAMETERS: [&str; 3] = ["delegation", "doas", "user.name"];
/// Each walks a whole tree.
const MAX_RUNNING_CHECKS: usize = 8;
const BUFFERED_BYTES: usize = 64 << 10;

struct Checker {
    callers: Callers,
    nameservice: Nameservice,
    believes_names: bool,
    turns: Arc<Semaphore>,
}

/// For the NameNode whose RPC listens at `rpc`. Trees are read as the user who asks.
pub fn router(
    conf: &Configuration,
    rpc: SocketAddr,
    gate: &Gate,
    accounts: Accounts,
) -> anyhow::Result<Router> {
    // Linux takes a connection to an unspecified address as one to loopback.
    let own = FileSystem::for_path(conf, &Path::new(&format!("hdfs://{rpc}"))?)?;
    let checker = Checker {
        callers: Callers::new(own, gate, accounts),
        nameservice: Nameservice::with_security(conf, gate.security().clone())?,
        believes_names: !gate.security().is_enforced(),
        turns: Arc::new(Semaphore::new(MAX_RUNNING_CHECKS)),
    };
    Ok(gate.protect(Router::new().route(PATH, get(serve)).with_state(Arc::new(checker))))
}

async fn serve(
    State(checker): State<Arc<Checker>>,
    Query(mut query): Query<BTreeMap<String, String>>,
    request: Parts,
) -> Response {
    let path = query.remove("path").unwrap_or_else(|| "/".to_owned());
    // Hadoop's client shows the body only with status 200, and takes its exit code from the last line.
    let refuse =
        |reason: &str| format!("{reason}\n\n\nFsck on path '{path}' FAILED\n").into_response();
    query.retain(|name, _| !IDENTITY_PARAMETERS.contains(&&*name.to_ascii_lowercase()));
    // Hadoop's client always names its user, whatever else it proves.
    let user = match query.remove("ugi").filter(|_| checker.believes_names) {
        Some(name) => checker.callers.own().as_caller(Credential::named(name)),
        None => match checker.callers.client_for(&request.extensions).await {
            Ok(user) => user,
            Err(refusal) => return refuse(&refusal.to_string()),
        },
    };
    let sees_cluster = checker.believes_names
        || request.extensions.get::<Principal>().is_some_and(|caller| caller.is_admin);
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
        request.headers.get(USER_AGENT).is_some_and(|is| is.as_bytes().starts_with(b"Mozilla"));
    if is_browser && options.changes_files() {
        return refuse("fsck -move and -delete are not for browsers; use the command");
    }
    let Ok(turn) = checker.turns.clone().try_acquire_owned() else {
        return refuse(&format!("{MAX_RUNNING_CHECKS} checks are running; try again later"));
    };

    let (mut writer, reader) = tokio::io::duplex(BUFFERED_BYTES);
    tokio::spawn(async move {
        let _turn = turn;
        if options.lists_corrupt_blocks() {
            writer.write_all(b"Cookie:\t1\n").await?;
        }
        let (admin, nameservice) = match sees_cluster {
            true => (checker.callers.own(), Ok(checker.nameservice.clone())),
            false => (&user, Err(anyhow!("Permission denied: only an administrator may see it"))),
        };
        let cluster = Cluster { user: &user, admin, nameservice };
        check(cluster, &path, options, &mut writer).await
    });
    ([(CONTENT_TYPE, "text/plain; charset=utf-8")], Body::from_stream(ReaderStream::new(reader)))
        .into_response()
}
