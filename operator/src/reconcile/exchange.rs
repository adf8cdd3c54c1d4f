//! The operator's side of the exchange of a service account's token. It keeps no state, so every
//! replica serves it, whichever leads.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use howdah_admin_client::accounts::IssueRequest;
use howdah_admin_client::{Accounts, Nameservice};
use howdah_host::Lobby;
use howdah_host::net::{Listener, Stream};
use howdah_security::{Event, Role, Security, Token, audit};
use kube::ResourceExt;
use rustls::server::Acceptor;
use tokio::sync::Semaphore;
use tokio_rustls::LazyConfigAcceptor;

use super::api::{Kubernetes, kind_of};
use super::keys;
use crate::build::Site;
use crate::exchange::{self, PATIENCE, Reply, Request};
use crate::names;
use crate::plan;
use crate::plan::accounts::SERVICE_ACCOUNT_NOTE;
use crate::resources::HadoopCluster;

/// It cannot be renewed. A job that it submits gets a token of its own.
const TOKEN_LIFETIME: Duration = Duration::from_hours(1);
const MAX_CONNECTIONS: usize = 256;
/// Strangers cause these calls, and must leave the API server's share to the passes.
const CONCURRENT_CALLS: usize = 4;

struct Server {
    kubernetes: Kubernetes,
    calls: Semaphore,
}

pub async fn serve(client: kube::Client, listener: Listener) -> anyhow::Result<()> {
    let (kubernetes, calls) = (Kubernetes::new(client), Semaphore::new(CONCURRENT_CALLS));
    let (server, lobby) =
        (Arc::new(Server { kubernetes, calls }), Lobby::new(MAX_CONNECTIONS, PATIENCE));
    loop {
        let (stream, peer) = listener.next().await;
        let (server, (ticket, eviction)) = (server.clone(), lobby.enter(peer.ip()));
        tokio::spawn(async move {
            tokio::select! {
                () = eviction => {}
                outcome = server.answer(stream, peer) => if let Err(error) = outcome {
                    tracing::debug!(%peer, "an exchange failed: {error:#}");
                }
            }
            drop(ticket);
        });
    }
}

impl Server {
    async fn answer(&self, stream: Stream, peer: SocketAddr) -> anyhow::Result<()> {
        let hello = LazyConfigAcceptor::new(Acceptor::default(), stream).await?;
        let name = hello.client_hello().server_name().unwrap_or_default().to_owned();
        let (cluster, security) = self.find(&name).await?;
        let mut stream = hello.into_stream(security.https_tls().context("no certificate")?).await?;
        let request = exchange::receive(&mut stream).await?;
        let mut known = (String::new(), None);
        let token = self.trade(&cluster, security, request, &mut known).await;
        let (user, real_user) = (&known.0, known.1.as_deref());
        let (action, allowed) = ("exchangeToken", token.is_ok());
        audit(Event { user, real_user, peer, action, target: &name, allowed });
        let reply: Reply = token.map(|token| token.to_url()).map_err(|error| format!("{error:#}"));
        exchange::send(&mut stream, &reply).await
    }

    async fn find(&self, server_name: &str) -> anyhow::Result<(HadoopCluster, Security)> {
        let (namespace, name) = exchange::cluster_of(server_name).context("no cluster is named")?;
        let (kubernetes, _turn) =
            (self.kubernetes.namespace(namespace), self.calls.acquire().await?);
        let cluster: HadoopCluster =
            kubernetes.get(&kind_of::<HadoopCluster>(), name).await?.context("no such cluster")?;
        let folder = names::key_folder(name, Role::Operator);
        let folder = keys::read(&kubernetes, &cluster.name_any(), &folder).await?;
        let security = keys::security(&cluster, &folder.context("it has no keys")?.secret.files())?;
        Ok((cluster, security))
    }

    /// Leaves the user and the service account in `known`, as far as it gets.
    async fn trade(
        &self,
        cluster: &HadoopCluster,
        security: Security,
        Request { token, user }: Request,
        known: &mut (String, Option<String>),
    ) -> anyhow::Result<Token> {
        let site = Site::new(cluster, "");
        let review = {
            let _turn = self.calls.acquire().await?;
            self.kubernetes.ask(plan::exchange::review(&site.name, &token)).await?
        };
        let account = plan::exchange::service_account(&site.name, &review);
        let account = known.1.insert(account.map_err(anyhow::Error::msg)?);
        let owner =
            plan::exchange::user(site.security(), &site.namespace, account, user.as_deref());
        known.0 = owner.map_err(anyhow::Error::msg)?;
        let request = IssueRequest {
            owner: known.0.clone(),
            lifetime: Some(TOKEN_LIFETIME),
            max_lifetime: Some(TOKEN_LIFETIME),
            note: format!("{SERVICE_ACCOUNT_NOTE}{account}"),
            ..Default::default()
        };
        let nameservice = Nameservice::with_security(&site.wiring(), security)?;
        Ok(Accounts::new(nameservice).issue(request).await?)
    }
}
