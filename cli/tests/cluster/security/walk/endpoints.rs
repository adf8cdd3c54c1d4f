//! The methods and routes of each port, and one way to call any of them.

use std::collections::HashMap;
use std::fmt;
use std::net::SocketAddr;

use axum::body::Body;
use howdah_config::{Configuration, keys};
use howdah_rpc::{CallError, RemoteError};
use howdah_security::{Credential, Role, Security, Token};
use http::{Request, StatusCode, header};
use http_body_util::BodyExt;
use tonic::Code;

use super::requests::{self, Facts, Raw};
use crate::security::ports::{Port, Serves};

#[derive(Clone)]
pub struct Endpoint {
    pub port: Port,
    /// A method, a gRPC path, a WebHDFS operation, or an HTTP method and its route.
    pub name: String,
    pub call: Call,
}

#[derive(Clone)]
pub enum Call {
    Rpc { protocol: &'static str, request: Raw },
    Grpc(Raw),
    Http { method: &'static str, target: String, body: &'static str },
}

/// What the calls are about.
pub struct Subject {
    pub facts: Facts,
    /// A path in HDFS, and parameters for WebHDFS.
    pub path: String,
    pub query: String,
    pub application: String,
    pub container: String,
}

/// One body that each of the ResourceManager's `PUT`s accepts.
const CHANGE: &str = r#"{"state": "KILLED", "queue": "default", "priority": 1}"#;

/// All that a port serves to callers who show a token as such.
pub fn of(port: Port, subject: &Subject) -> Vec<Endpoint> {
    let endpoint = |name: &str, call| Endpoint { port, name: name.into(), call };
    let mut endpoints = Vec::new();
    match port.serves {
        Serves::Rpc(protocols) => {
            for &(protocol, methods) in protocols {
                endpoints.extend(methods.iter().map(|method| {
                    let request = requests::hadoop_request(method);
                    let request = request.map(|message| subject.facts.fill(&message));
                    endpoint(method, Call::Rpc { protocol, request: request.unwrap_or_default() })
                }));
            }
        }
        Serves::Grpc(rules) => {
            let defined = requests::grpc_methods();
            let mut paths = Vec::from_iter(rules.iter().map(|rule| rule.0));
            paths.dedup();
            let call = |path: &str| Call::Grpc(subject.facts.fill(&defined[path]));
            endpoints.extend(paths.into_iter().map(|path| endpoint(path, call(path))));
        }
        Serves::Http => {
            for (method, name, target) in routes(port.role, subject) {
                let body = if port.role == Role::ResourceManager { CHANGE } else { "" };
                endpoints.push(endpoint(&name, Call::Http { method, target, body }));
            }
        }
        Serves::Shuffle | Serves::Transfer | Serves::Workers => {}
    }
    endpoints
}

/// The method, name and target of each route but the probes and metrics.
fn routes(role: Role, subject: &Subject) -> Vec<(&'static str, String, String)> {
    let Subject { path, query, application, container, .. } = subject;
    let webhdfs = howdah_webhdfs::OPERATIONS.into_iter().flat_map(|(method, ops)| {
        let target = |op| format!("{}{path}?op={op}&{query}", howdah_webhdfs::PREFIX);
        ops.iter().map(move |op| (method, (*op).to_owned(), target(op)))
    });
    let route = |&(method, pattern): &(&'static str, &str)| {
        let target = pattern
            .replace("{id}", application)
            .replace("{application}", application)
            .replace("{container}", container)
            .replace("{file}", "stderr");
        (method, format!("{method} {pattern}"), target)
    };
    let mut routes: Vec<_> = match role {
        Role::NameNode => {
            let (method, name, target) = route(&("GET", howdah_fsck::PATH));
            let fsck = (method, name, format!("{target}?path={path}&files=1"));
            let (files, download) = (howdah_console::FILES, howdah_console::DOWNLOAD);
            let open = format!("{files}{}{path}?op=OPEN", howdah_webhdfs::PREFIX);
            let transfers = [
                ("GET", format!("GET {files}"), open),
                ("POST", format!("POST {download}"), format!("{download}{path}")),
            ];
            let console = howdah_console::ROUTES.iter().map(route);
            let console =
                console.map(|(method, name, at)| (method, name, format!("{at}?path={path}")));
            transfers.into_iter().chain(webhdfs).chain([fsck]).chain(console).collect()
        }
        Role::DataNode => webhdfs.collect(),
        Role::ResourceManager => howdah_resourcemanager::ROUTES.iter().map(route).collect(),
        Role::NodeManager => howdah_nodemanager::LOG_ROUTES.iter().map(route).collect(),
        Role::Operator => unreachable!("a local cluster has no operator"),
    };
    routes.push(route(&("GET", howdah_jmx::PATH)));
    routes
}

impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} at the {}", self.name, self.port.role.as_str())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Served,
    /// The caller is nobody.
    Unauthenticated,
    /// The caller may not. Hadoop's RPC says this of a missing or wrong password too.
    Forbidden,
    /// Any other error.
    Failed,
}

#[derive(Debug)]
pub struct Answer {
    pub verdict: Verdict,
    /// The reply or the error.
    pub text: String,
}

impl Answer {
    pub fn new(verdict: Verdict, text: impl AsRef<[u8]>) -> Self {
        Self { verdict, text: String::from_utf8_lossy(text.as_ref()).into() }
    }

    pub fn is_refusal(&self) -> bool {
        matches!(self.verdict, Verdict::Unauthenticated | Verdict::Forbidden)
    }
}

/// Somebody with a token, or without. Its RPC connections stay open between calls.
pub struct Caller {
    token: Option<Token>,
    security: Security,
    connections: HashMap<(SocketAddr, &'static str), howdah_rpc::Client>,
}

impl Caller {
    /// Without a token, it claims to be the user who started the cluster.
    pub fn new(mut conf: Configuration, token: Option<Token>) -> Self {
        conf.unset(keys::DEFAULT_TOKEN_FILE);
        let credential = token.clone().and_then(|token| Credential::of(token).ok());
        let credential = credential.unwrap_or(Credential::named(howdah_security::current_user()));
        let security = Security::for_client(&conf).unwrap().with_credential(credential);
        Self { token, security, connections: HashMap::new() }
    }

    pub async fn call(&mut self, endpoint: &Endpoint) -> Answer {
        let Endpoint { port, name, call } = endpoint;
        match call {
            Call::Rpc { protocol, request } => {
                let reply = self.connection(port.address, protocol).call(name, request).await;
                if self.token.is_none() {
                    // The server is closing it, and the next call must get an answer of its own.
                    self.connections.remove(&(port.address, *protocol));
                }
                match reply {
                    Ok(Raw(reply)) => Answer::new(Verdict::Served, reply),
                    Err(CallError::Remote(error)) => rpc_failure(&error),
                    Err(other) => panic!("{endpoint}: {other}"),
                }
            }
            Call::Grpc(request) => match self.grpc(port, name, request.clone()).await {
                Ok(reply) => Answer::new(Verdict::Served, reply.unwrap_or_default().0),
                Err(status) => grpc_failure(&status),
            },
            Call::Http { method, target, body } => {
                let (mark, user) = (
                    if target.contains('?') { '&' } else { '?' },
                    self.security.credential().user(),
                );
                let mut request = Request::builder()
                    .method(*method)
                    .uri(format!("{target}{mark}user.name={user}"));
                if let Some(token) = &self.token {
                    request =
                        request.header(header::AUTHORIZATION, format!("Bearer {}", token.to_url()));
                }
                self.http(port, request.header(header::CONTENT_TYPE, "application/json"), body)
                    .await
            }
        }
    }

    pub fn connection(
        &mut self,
        address: SocketAddr,
        protocol: &'static str,
    ) -> &howdah_rpc::Client {
        self.connections.entry((address, protocol)).or_insert_with(|| {
            let user = self.security.credential().user();
            let client = howdah_rpc::Client::new(address.to_string(), protocol, user);
            match self.token.clone() {
                Some(token) => client.with_token(token.identifier, token.password),
                None => client,
            }
        })
    }

    /// On the wire, a call of any kind is a stream in each direction.
    async fn grpc(&self, port: &Port, path: &str, request: Raw) -> tonic::Result<Option<Raw>> {
        let endpoint = howdah_control::endpoint(port.address).unwrap();
        let channel = howdah_control::connect(endpoint, port.role, &self.security).await.unwrap();
        let mut client = tonic::client::Grpc::new(channel);
        client.ready().await.unwrap();
        let requests = tonic::Request::new(futures::stream::iter([request]));
        let codec = tonic_prost::ProstCodec::default();
        client.streaming(requests, path.parse().unwrap(), codec).await?.into_inner().message().await
    }

    pub async fn http(
        &self,
        port: &Port,
        request: http::request::Builder,
        body: &'static str,
    ) -> Answer {
        let client = howdah_http::Client::without_token(&self.security, port.role);
        let reply =
            client.send(port.address, request.body(Body::from(body)).unwrap()).await.unwrap();
        let status = reply.status();
        let answer = Answer::new(Verdict::Failed, reply.collect().await.unwrap().to_bytes());
        let says = |words| answer.text.contains(words);
        let verdict = match status {
            StatusCode::UNAUTHORIZED => Verdict::Unauthenticated,
            StatusCode::FORBIDDEN if says("InvalidToken") => Verdict::Unauthenticated,
            // WebHDFS gives this status to any `IOException`.
            StatusCode::FORBIDDEN if says("AccessControlException") => Verdict::Forbidden,
            StatusCode::FORBIDDEN if says("ForbiddenException") || !says("RemoteException") => {
                Verdict::Forbidden
            }
            _ if status.is_success() || status.is_redirection() => Verdict::Served,
            _ => Verdict::Failed,
        };
        Answer { verdict, ..answer }
    }
}

fn rpc_failure(error: &RemoteError) -> Answer {
    let verdict = match &*error.class {
        RemoteError::INVALID_TOKEN => Verdict::Unauthenticated,
        RemoteError::UNAUTHORIZED => Verdict::Forbidden,
        _ => Verdict::Failed,
    };
    Answer::new(verdict, format!("{}: {error}", error.class))
}

fn grpc_failure(status: &tonic::Status) -> Answer {
    let verdict = match status.code() {
        Code::Unauthenticated => Verdict::Unauthenticated,
        Code::PermissionDenied => Verdict::Forbidden,
        _ => Verdict::Failed,
    };
    Answer::new(verdict, status.message())
}

/// Gathers all that is wrong, so that one run shows it all.
#[derive(Default)]
pub struct Findings(Vec<String>);

impl Findings {
    pub fn expect(&mut self, is_right: bool, who: &str, what: impl fmt::Display, answer: &Answer) {
        if !is_right {
            self.0.push(format!(
                "{who}, {what}: {:?} {:.200}",
                answer.verdict,
                answer.text.escape_debug().to_string()
            ));
        }
    }

    #[track_caller]
    pub fn assert_none(self) {
        assert!(self.0.is_empty(), "{} wrong answers:\n{}", self.0.len(), self.0.join("\n"));
    }
}
