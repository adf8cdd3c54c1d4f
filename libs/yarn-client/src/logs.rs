//! Containers' logs. They lie on their nodes until the application ends, and then in HDFS, as one
//! [`bundle`] from each node in `ROOT/USER/APPLICATION`.

pub mod bundle;
mod caretaker;
mod print;
mod query;

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::pin::Pin;
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, stream};
use howdah_config::Configuration;
use howdah_hdfs_client::{FileSystem, Path};
use howdah_http::Client;
use howdah_security::{Role, Security};
use howdah_yarn_wire::{ContainerStatus, Node, Report};
use http::StatusCode;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::timeout;
use tokio_util::io::StreamReader;

pub use self::caretaker::Caretaker;
pub use self::print::Failure;
use self::print::Printer;
pub use self::query::Filter;
use crate::Fleet;
use crate::error::with_causes;

const ROOT: &str = "yarn.nodemanager.remote-app-log-dir";
const NODE_PATIENCE: Duration = Duration::from_secs(20);
const NODES_AT_ONCE: usize = 32;

/// The folder in HDFS that holds all gathered logs.
pub fn root(conf: &Configuration) -> howdah_config::Result<Path> {
    let text = conf.trimmed(ROOT).unwrap_or_else(|| "/tmp/logs".into());
    let path = Path::new(&text).ok().filter(Path::is_absolute);
    path.ok_or_else(|| {
        howdah_config::Error::invalid(ROOT, text, "it must be an absolute path in HDFS")
    })
}

/// Prints an application's logs, wherever they are. `live` are containers known to be running.
///
/// A node or a file that cannot be read is an error only after all the rest has been printed.
pub async fn read(
    conf: &Configuration,
    report: &Report,
    live: &[ContainerStatus],
    filter: Filter,
    out: &mut (impl AsyncWrite + Unpin + Send),
) -> io::Result<()> {
    let security = Security::for_client(conf).map_err(io::Error::other)?;
    let hdfs = FileSystem::for_path(conf, &root(conf).map_err(io::Error::other)?)?;
    let mut printer = Printer::new(&filter, out);
    let source = Source { conf, security: &security, hdfs: &hdfs, report };
    let faults = source.read(live, &filter, &mut printer).await?;
    let id = report.attempt.application;
    if !faults.is_empty() {
        Err(io::Error::other(format!("cannot read all logs of {id}: {}", faults.join("; "))))
    } else if printer.has_any() {
        Ok(())
    } else {
        let reason = format!("{id} has no such logs: none was written, or they have expired");
        Err(io::Error::new(ErrorKind::NotFound, reason))
    }
}

/// The bytes of a [`bundle`].
pub type Bundle = Pin<Box<dyn AsyncRead + Send>>;

/// Where bundles go. The same log may come in two of them, and those from HDFS are not filtered.
pub trait Sink: Send {
    /// `origin` is Hadoop's word for where the logs are: `LOCAL` or `AGGREGATED`.
    fn take(
        &mut self,
        bundle: Bundle,
        origin: &str,
    ) -> impl Future<Output = Result<(), Failure>> + Send;

    fn has_any(&self) -> bool;
}

/// One application's logs, as the user whose credential `security` and `hdfs` hold may see them.
pub struct Source<'a> {
    pub conf: &'a Configuration,
    pub security: &'a Security,
    pub hdfs: &'a FileSystem,
    pub report: &'a Report,
}

impl Source<'_> {
    /// Returns what could not be read.
    pub async fn read(
        &self,
        live: &[ContainerStatus],
        filter: &Filter,
        sink: &mut impl Sink,
    ) -> io::Result<Vec<String>> {
        let Self { conf, security, hdfs, report } = *self;
        let mut reading = Reading { report, security, sink, faults: Vec::new() };
        // Nodes first: they drop a log only once HDFS has it, so in this order none slips between the two.
        let nodes = reading.nodes(conf, live).await;
        reading.read_from_nodes(nodes, filter).await?;
        reading.read_from_hdfs(conf, hdfs).await?;
        Ok(reading.faults)
    }
}

struct Reading<'a, S> {
    report: &'a Report,
    security: &'a Security,
    sink: &'a mut S,
    faults: Vec<String>,
}

impl<S: Sink> Reading<'_, S> {
    /// Those that may have some. For an application that has ended, only a node itself knows.
    async fn nodes(
        &mut self,
        conf: &Configuration,
        live: &[ContainerStatus],
    ) -> BTreeSet<SocketAddr> {
        let fleet = Fleet::with_security(conf, self.security.clone());
        let survey = async { fleet?.survey().await }.await;
        let fleet = survey.map(|fleet| fleet.nodes).unwrap_or_else(|error| {
            self.faults.push(error.to_string());
            Vec::new()
        });
        let (id, has_ended) = (self.report.attempt.application, self.report.state().is_final());
        let likely = fleet.iter().filter(|status| has_ended || status.applications.contains(&id));
        let nodes = likely.map(|status| &status.node).chain(live.iter().map(|status| &status.node));
        let address = |node: &Node| {
            Some(SocketAddr::new(node.ip.parse().ok()?, node.http_port.try_into().ok()?))
        };
        nodes.filter_map(address).collect()
    }

    async fn read_from_nodes(
        &mut self,
        nodes: BTreeSet<SocketAddr>,
        filter: &Filter,
    ) -> io::Result<()> {
        let client = Client::new(self.security, Role::NodeManager);
        let target = format!("/logs/{}?{filter}", self.report.attempt.application);
        // In tasks of their own, so that a slow reader of the output does not make them time out.
        let ask = |node| (node, tokio::spawn(get(client.clone(), node, target.clone())));
        let answers =
            nodes.into_iter().map(ask).map(|(node, answer)| async move { (node, answer.await) });
        let mut answers = stream::iter(answers).buffered(NODES_AT_ONCE).boxed();
        while let Some((node, answer)) = answers.next().await {
            let outcome = match answer? {
                Ok(None) => Ok(()),
                Ok(Some(body)) => {
                    let chunks = stream::try_unfold(body, next_chunk);
                    let bundle: Bundle = Box::pin(StreamReader::new(chunks));
                    self.sink.take(bundle, "LOCAL").await
                }
                Err(error) => Err(Failure::Source(error)),
            };
            self.note(format!("the node {node}"), outcome)?;
        }
        Ok(())
    }

    async fn read_from_hdfs(&mut self, conf: &Configuration, hdfs: &FileSystem) -> io::Result<()> {
        let root = root(conf).map_err(io::Error::other)?;
        let folder =
            root.join(&self.report.user).join(&self.report.attempt.application.to_string());
        let mut files = match hdfs.list(&folder).await {
            Err(error) if error.kind() == howdah_hdfs_client::ErrorKind::NotFound => Vec::new(),
            // Viewers see only the logs that are still on the nodes.
            Err(error)
                if error.kind() == howdah_hdfs_client::ErrorKind::PermissionDenied
                    && self.sink.has_any() =>
            {
                Vec::new()
            }
            listed => listed?,
        };
        files.retain(|file| !file.path.name().starts_with('.'));
        for file in files {
            let outcome = match hdfs.open(&file.path).await {
                Ok(reader) => {
                    let chunks = stream::try_unfold(reader, |mut reader| async move {
                        io::Result::Ok(reader.next_chunk().await?.map(|chunk| (chunk, reader)))
                    });
                    let bundle: Bundle = Box::pin(StreamReader::new(chunks));
                    self.sink.take(bundle, "AGGREGATED").await
                }
                Err(error) => Err(Failure::Source(error.into())),
            };
            self.note(file.path.to_string(), outcome)?;
        }
        Ok(())
    }

    fn note(&mut self, source: String, outcome: Result<(), Failure>) -> io::Result<()> {
        match outcome {
            Err(Failure::Output(error)) => return Err(error),
            Err(Failure::Source(error)) => self.faults.push(format!("{source}: {error}")),
            Ok(()) => {}
        }
        Ok(())
    }
}

/// `None` if the node has no log of the application.
async fn get(client: Client, node: SocketAddr, target: String) -> io::Result<Option<Incoming>> {
    let reply = timeout(NODE_PATIENCE, client.get(node, &target)).await?;
    let reply = reply.map_err(|error| io::Error::other(with_causes(&error)))?;
    match reply.status() {
        StatusCode::OK => Ok(Some(reply.into_body())),
        StatusCode::NOT_FOUND => Ok(None),
        StatusCode::FORBIDDEN => {
            Err(io::Error::other("Permission denied: the logs are another user's"))
        }
        other => Err(io::Error::other(format!("it answered {other}"))),
    }
}

async fn next_chunk(mut body: Incoming) -> io::Result<Option<(Bytes, Incoming)>> {
    let frame =
        timeout(NODE_PATIENCE, body.frame()).await?.transpose().map_err(io::Error::other)?;
    Ok(frame.map(|frame| (frame.into_data().unwrap_or_default(), body)))
}
