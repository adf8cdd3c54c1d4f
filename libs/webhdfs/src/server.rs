//! What all requests share, and the way from a request to its operation.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::response::Response;
use howdah_admin_client::Accounts;
use howdah_config::Configuration;
use howdah_hdfs_client::FileSystem;
use howdah_hdfs_wire::exceptions::IO;
use howdah_http::Gate;
use tokio::sync::Semaphore;

use crate::Callers;
use crate::error::{Error, Result};
use crate::ops::{self, Op};
use crate::redirect::Redirector;
use crate::request::{Params, path_of};

/// Each may hold about 10 MiB of unacknowledged data.
const MAX_UPLOADS: usize = 256;

pub struct Server {
    /// A daemon without client settings still runs, and says why here.
    callers: Result<Callers>,
    /// The cluster's URI as clients know it.
    pub cluster_uri: String,
    /// Present on a NameNode, which moves no data itself.
    pub redirector: Option<Redirector>,
    pub uploads: Arc<Semaphore>,
}

impl Server {
    pub fn new(
        conf: &Configuration,
        gate: &Gate,
        accounts: Accounts,
        redirector: Option<Redirector>,
    ) -> Self {
        let own = FileSystem::new(conf)
            .map_err(|error| Error::new(IO, format!("WebHDFS is off here: {error}")));
        Self {
            cluster_uri: own
                .as_ref()
                .map(|fs| fs.root().to_string().trim_end_matches('/').into())
                .unwrap_or_default(),
            callers: own.map(|own| Callers::new(own, gate, accounts)),
            redirector,
            uploads: Arc::new(Semaphore::new(MAX_UPLOADS)),
        }
    }

    pub fn callers(&self) -> Result<&Callers> {
        self.callers.as_ref().map_err(Clone::clone)
    }
}

pub async fn handle(State(server): State<Arc<Server>>, request: Request) -> Result<Response> {
    let (head, body) = request.into_parts();
    let params = Params::parse(head.uri.query().unwrap_or_default())?;
    let path = path_of(&head.uri)?;
    let fs = server.callers()?.client_for(&head.extensions).await?;
    ops::run(Op { fs, path, params, head, server }, body).await
}
