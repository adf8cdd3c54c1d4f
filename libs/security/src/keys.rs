//! A daemon's key folder, and the TLS settings that follow from it.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::sync::Arc;

use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{ClientConfig, ConfigBuilder, RootCertStore, ServerConfig};

use crate::{Error, Result, Token, TokenKey};

/// The content of a folder or a Secret, by file name.
pub type Files = BTreeMap<String, Vec<u8>>;

pub struct Keys {
    pub(crate) client: Arc<ClientConfig>,
    pub(crate) server: Option<Arc<ServerConfig>>,
    pub(crate) https: Option<Arc<ServerConfig>>,
    pub(crate) system_token: Option<Token>,
    pub(crate) token_key: Option<TokenKey>,
}

impl Keys {
    /// The certificates of the authorities to trust.
    pub const TRUST: &str = "ca.crt";
    /// The private key and its certificate, in one file so that they change together.
    pub const IDENTITY: &str = "identity.pem";
    pub const SYSTEM_TOKEN: &str = "token";
    pub const TOKEN_KEY: &str = "token.key";

    pub fn from_files(files: &Files) -> Result<Self> {
        let required = |name| files.get(name).ok_or_else(|| Error::new(format!("no {name}")));
        let roots = roots(required(Self::TRUST)?)?;
        let identity = required(Self::IDENTITY)?;
        let chain = certificates(identity).map_err(Error::about(Self::IDENTITY))?;
        let key = PrivateKeyDer::from_pem_slice(identity)
            .map_err(|_| Error::new(format!("{} holds no private key", Self::IDENTITY)))?;

        let unusable = Error::about::<rustls::Error>(Self::IDENTITY);
        // Users come with a token and no certificate.
        let peers = WebPkiClientVerifier::builder_with_provider(roots.clone(), provider());
        let peers = peers.allow_unauthenticated().build().map_err(Error::about(Self::TRUST))?;
        let server = |peers| {
            let mut config = ServerConfig::builder_with_provider(provider())
                .with_safe_default_protocol_versions()?
                .with_client_cert_verifier(peers)
                .with_single_cert(chain.clone(), key.clone_key())?;
            // A resumed session would skip the check of a certificate that has expired since.
            config.send_tls13_tickets = 0;
            config.session_storage = Arc::new(rustls::server::NoServerSessionStorage {});
            Ok(Some(Arc::new(config)))
        };
        let client = client(roots)?.with_client_auth_cert(chain.clone(), key.clone_key());
        Ok(Self {
            client: client.map_err(&unusable)?.into(),
            server: server(peers).map_err(&unusable)?,
            https: server(WebPkiClientVerifier::no_client_auth()).map_err(&unusable)?,
            system_token: system_token(files.get(Self::SYSTEM_TOKEN))?,
            token_key: files
                .get(Self::TOKEN_KEY)
                .map(|key| TokenKey::from_bytes(key))
                .transpose()?,
        })
    }

    pub(crate) fn read(dir: &Path) -> Result<Self> {
        let mut files = Files::new();
        for name in [Self::TRUST, Self::IDENTITY, Self::SYSTEM_TOKEN, Self::TOKEN_KEY] {
            files.extend(read_if_there(dir, name)?.map(|content| (name.to_owned(), content)));
        }
        Self::from_files(&files).map_err(Error::about(format!("the key folder {}", dir.display())))
    }

    /// A user's side: it knows the cluster's authority, and has no certificate.
    pub fn trusting(authorities: &str) -> Result<Self> {
        let client = client(roots(authorities.as_bytes())?)?.with_no_client_auth().into();
        Ok(Self { client, server: None, https: None, system_token: None, token_key: None })
    }
}

pub(crate) fn read_system_token(dir: &Path) -> Result<Option<Token>> {
    system_token(read_if_there(dir, Keys::SYSTEM_TOKEN)?.as_ref())
}

/// Replaces a file at once, with one that only its owner can ever read. It is not synced.
pub fn write_private(path: &Path, content: &[u8]) -> io::Result<()> {
    let absolute = std::path::absolute(path)?;
    let mut file = tempfile::NamedTempFile::new_in(absolute.parent().unwrap_or(&absolute))?;
    file.write_all(content)?;
    file.persist(path)?;
    Ok(())
}

fn system_token(file: Option<&Vec<u8>>) -> Result<Option<Token>> {
    file.map(|file| Token::from_writable(file).map_err(Error::about(Keys::SYSTEM_TOKEN)))
        .transpose()
}

fn read_if_there(dir: &Path, name: &str) -> Result<Option<Vec<u8>>> {
    let path = dir.join(name);
    match std::fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(Some).map_err(Error::about(format!("cannot read {}", path.display()))),
    }
}

#[expect(deprecated, reason = "rustls prefers aws-lc, whose build needs more than a C compiler")]
fn provider() -> Arc<CryptoProvider> {
    ring::default_provider().into()
}

fn client(
    roots: Arc<RootCertStore>,
) -> Result<ConfigBuilder<ClientConfig, rustls::client::WantsClientCert>> {
    let builder = ClientConfig::builder_with_provider(provider());
    let builder = builder.with_safe_default_protocol_versions().map_err(Error::about("TLS"))?;
    Ok(builder.with_root_certificates(roots))
}

fn roots(pem: &[u8]) -> Result<Arc<RootCertStore>> {
    const SUBJECT: &str = "the cluster's certificate authority";
    let mut roots = RootCertStore::empty();
    for certificate in certificates(pem).map_err(Error::about(SUBJECT))? {
        roots.add(certificate).map_err(Error::about(SUBJECT))?;
    }
    Ok(roots.into())
}

fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>> {
    let found = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>();
    found.ok().filter(|found| !found.is_empty()).ok_or_else(|| Error::new("no PEM certificate"))
}
