//! How a pod trades its service account's token for a user's.
//!
//! It opens TLS to the operator under a server name that stands for one cluster, and gets a certificate
//! from that cluster's authority. It sends one line of JSON, and reads one in reply.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context as _, anyhow, ensure};
use howdah_config::{Configuration, keys};
use howdah_security::{Keys, Security, Token};
use rustls::pki_types::ServerName;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio_rustls::TlsConnector;

/// Where a pod mounts a projected token for the cluster's audience.
pub const DEFAULT_FILE: &str = "/var/run/secrets/howdah.dev/token";

pub(crate) const ADDRESS: &str = "howdah.security.exchange.address";
pub(crate) const SERVER_NAME: &str = "howdah.security.exchange.server-name";
const DOMAIN: &str = ".exchange.howdah.internal";
const MAX_MESSAGE_BYTES: u64 = 16 << 10;
pub(crate) const PATIENCE: Duration = Duration::from_secs(20);

/// It has no `Debug`, to keep it out of logs.
#[derive(Serialize, Deserialize)]
pub(crate) struct Request {
    pub token: String,
    /// Needed only by a service account that several users list.
    pub user: Option<String>,
}

/// A token in its URL form, or the reason why there is none.
pub(crate) type Reply = Result<String, String>;

pub(crate) fn server_name(namespace: &str, cluster: &str) -> String {
    format!("{cluster}.{namespace}{DOMAIN}")
}

/// The namespace and the name of the cluster that a server name stands for.
pub(crate) fn cluster_of(server_name: &str) -> Option<(&str, &str)> {
    let (cluster, namespace) = server_name.strip_suffix(DOMAIN)?.split_once('.')?;
    Some((namespace, cluster))
}

/// Trades the service account's token in the file `from`.
pub async fn obtain(
    conf: &Configuration,
    from: &Path,
    user: Option<String>,
) -> anyhow::Result<Token> {
    let address = conf.require(ADDRESS).context("only a pod in Kubernetes can exchange a token")?;
    let name = ServerName::try_from(conf.require(SERVER_NAME)?)?;
    let trust = Keys::trusting(&conf.require(keys::CERTIFICATE_AUTHORITY)?)?;
    let tls = Security::with_keys(trust)?.client_tls().context("no authority is trusted")?;
    let token = std::fs::read_to_string(from).with_context(|| {
        format!("cannot read a service account's token from {}", from.display())
    })?;
    let exchange = async {
        let socket = howdah_host::net::connect(&address).await?;
        let mut stream = TlsConnector::from(tls).connect(name, socket).await?;
        send(&mut stream, &Request { token: token.trim().into(), user }).await?;
        receive::<Reply>(&mut stream).await
    };
    let reply = tokio::time::timeout(PATIENCE, exchange).await.context("no answer").flatten();
    let reply = reply.with_context(|| format!("cannot ask the operator at {address}"))?;
    Ok(Token::from_url(&reply.map_err(|reason| anyhow!(reason))?)?)
}

pub(crate) async fn send(
    stream: &mut (impl AsyncWrite + Unpin),
    message: &impl Serialize,
) -> anyhow::Result<()> {
    stream.write_all(format!("{}\n", serde_json::to_string(message)?).as_bytes()).await?;
    Ok(stream.flush().await?)
}

pub(crate) async fn receive<T: DeserializeOwned>(
    stream: &mut (impl AsyncRead + Unpin),
) -> anyhow::Result<T> {
    let mut line = Vec::new();
    BufReader::new(stream.take(MAX_MESSAGE_BYTES)).read_until(b'\n', &mut line).await?;
    ensure!(line.ends_with(b"\n"), "the message is cut short, or too long");
    // The parser's own error could quote a token.
    serde_json::from_slice(&line).map_err(|_| anyhow!("the message is malformed"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_name_leads_back_to_its_cluster() {
        assert_eq!(cluster_of(&server_name("data", "lake")), Some(("data", "lake")));
        assert_eq!(cluster_of("lake.exchange.howdah.internal"), None);
        assert_eq!(cluster_of("lake.data.svc"), None);
    }

    #[tokio::test]
    async fn a_bad_message_is_refused_without_being_quoted() {
        let long = format!("{{\"token\": \"{}\"}}\n", "secret".repeat(3000));
        for text in [&long, "\"secret\"\n", "{\"token\": \"secret\"}"] {
            let error = receive::<Request>(&mut text.as_bytes()).await.err().unwrap();
            assert!(!format!("{error:#}").contains("secret"));
        }
        assert!(receive::<Request>(&mut &b"{\"token\": \"secret\"}\n"[..]).await.is_ok());
    }
}
