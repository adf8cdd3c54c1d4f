//! The handle on one cluster, and how paths resolve on it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use howdah_config::{Configuration, keys};
use howdah_hdfs_wire::proto::FsServerDefaultsProto;
use howdah_security::Credential;
use howdah_transfer::{ChunkChecksum, Dialer};
use prost::Message;
use tokio::sync::OnceCell;

use crate::encryption::{DataKeys, dialer};
use crate::namenode::NameNodes;
use crate::read::Suspects;
use crate::settings::{Settings, namenode_addresses, without_default_port};
use crate::write::Leases;
use crate::{Error, ErrorKind, Path, Result};

const SCHEME: &str = "hdfs";

/// One user's view of one nameservice. Clones are cheap and share connections.
#[derive(Clone)]
pub struct FileSystem(pub(crate) Arc<Shared>);

#[derive(Clone)]
pub(crate) struct Shared {
    root: Path,
    home: Path,
    credential: Credential,
    /// The name under which this client holds leases.
    pub client_name: String,
    pub settings: Settings,
    namenodes: Arc<NameNodes>,
    pub server_defaults: Arc<OnceCell<FsServerDefaultsProto>>,
    data_keys: Option<Arc<DataKeys>>,
    pub dialer: Dialer,
    /// Waits longer, for when there is no other DataNode to turn to.
    pub patient_dialer: Dialer,
    pub suspects: Arc<Suspects>,
    pub leases: Arc<Leases>,
    /// How many more bytes may be read into memory as whole files.
    read_budget: Option<Arc<AtomicU64>>,
}

impl Shared {
    pub fn new_dialer(&self, timeout: Duration) -> Dialer {
        dialer(timeout, self.data_keys.as_ref())
    }
}

impl FileSystem {
    /// The file system that `fs.defaultFS` names, as the current user. Nothing connects until a call.
    pub fn new(conf: &Configuration) -> Result<Self> {
        Self::for_path(conf, &Path::new(".")?)
    }

    /// The file system that `path` names, or else the default one.
    pub fn for_path(conf: &Configuration, path: &Path) -> Result<Self> {
        check_scheme(path)?;
        let uri = match path.authority() {
            Some(_) => path.clone(),
            None => default_uri(conf)?,
        };
        let authority = uri.authority().unwrap_or_default();
        let addresses = namenode_addresses(conf, authority)?;
        let addresses: Vec<_> = addresses.iter().map(ToString::to_string).collect();
        let root = Path::new(&format!("{SCHEME}://{authority}"))?;
        let credential = Credential::for_cluster(conf, without_default_port(authority))
            .map_err(|error| Error::new(ErrorKind::Other, error.to_string()))?;
        Ok(Self::assemble(root, &addresses, credential, Settings::read(conf)?))
    }

    /// The same cluster as another user, over connections of its own.
    pub fn as_caller(&self, credential: Credential) -> Self {
        let Shared { root, namenodes, settings, .. } = &*self.0;
        let credential = credential.with_privacy(self.credential().needs_privacy());
        Self::assemble(root.clone(), &namenodes.addresses(), credential, settings.clone())
    }

    pub fn credential(&self) -> &Credential {
        &self.0.credential
    }

    /// The same user and connections, but another writer in the NameNode's eyes. A file that it leaves
    /// open is recovered even while this one goes on writing others.
    pub fn with_own_lease(&self) -> Self {
        Self(Arc::new(Shared {
            client_name: new_client_name(),
            leases: Arc::default(),
            ..Shared::clone(&self.0)
        }))
    }

    /// The same client, whose new blocks get this kind of checksum.
    pub fn with_chunk_checksum(&self, checksum: ChunkChecksum) -> Self {
        let settings = Settings { checksum, ..self.0.settings.clone() };
        Self(Arc::new(Shared { settings, ..Shared::clone(&self.0) }))
    }

    /// The same, but [`read`](Self::read) fails once it has been asked for more than `bytes` in all.
    /// It is for a daemon that loads files which a user has written.
    pub fn with_read_budget(&self, bytes: u64) -> Self {
        let read_budget = Some(Arc::new(bytes.into()));
        Self(Arc::new(Shared { read_budget, ..Shared::clone(&self.0) }))
    }

    pub(crate) fn spend_read_budget(&self, path: &Path, bytes: u64) -> Result<()> {
        let Some(budget) = &self.0.read_budget else { return Ok(()) };
        let spent = budget.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(bytes));
        spent.map(drop).map_err(|left| {
            let message = format!("{path} has {bytes} bytes, and only {left} may be loaded here");
            Error::new(ErrorKind::Other, message)
        })
    }

    fn assemble(
        root: Path,
        addresses: &[String],
        credential: Credential,
        settings: Settings,
    ) -> Self {
        let namenodes = Arc::new(NameNodes::new(addresses, &credential, &settings));
        let data_keys = DataKeys::if_needed(&credential, &namenodes);
        let patience = settings.socket_timeout.max(settings.replica_timeout);
        Self(Arc::new(Shared {
            home: root.join(&format!("user/{}", credential.user())),
            root,
            namenodes,
            credential,
            client_name: new_client_name(),
            server_defaults: Arc::default(),
            dialer: dialer(settings.socket_timeout, data_keys.as_ref()),
            patient_dialer: dialer(patience, data_keys.as_ref()),
            data_keys,
            suspects: Arc::default(),
            leases: Arc::default(),
            read_budget: None,
            settings,
        }))
    }

    /// A way to the DataNodes with connections of its own. It encrypts if the cluster does.
    pub fn dialer(&self, timeout: Duration) -> Dialer {
        self.0.new_dialer(timeout)
    }

    pub fn user(&self) -> &str {
        self.0.credential.user()
    }

    /// `hdfs://AUTHORITY/`.
    pub fn root(&self) -> &Path {
        &self.0.root
    }

    /// `/user/NAME`, against which relative paths resolve.
    pub fn home(&self) -> &Path {
        &self.0.home
    }

    /// Makes `path` absolute, with scheme and authority. A path on another file system is refused.
    pub fn qualify(&self, path: &Path) -> Result<Path> {
        self.check_is_ours(path)?;
        let qualified = self.home().join(path.as_str());
        if qualified.as_str().split('/').any(|component| component == "..") {
            return Err(Error::invalid(format!("{path} leads above the root")));
        }
        Ok(qualified)
    }

    pub(crate) fn check_is_ours(&self, path: &Path) -> Result<()> {
        let ours = self.root().authority().unwrap_or_default();
        if path.scheme().is_none_or(|scheme| scheme == SCHEME)
            && path.authority().is_none_or(|authority| {
                without_default_port(authority).eq_ignore_ascii_case(without_default_port(ours))
            })
        {
            return Ok(());
        }
        Err(Error::invalid(format!("Wrong FS: {path}, expected: {SCHEME}://{ours}")))
    }

    /// The absolute path, as the NameNode wants it.
    pub(crate) fn src(&self, path: &Path) -> Result<String> {
        Ok(self.qualify(path)?.as_str().to_owned())
    }

    /// Calls any method of ClientProtocol on the active NameNode, with failover and retries.
    pub async fn call<R: Message + Default>(
        &self,
        method: &str,
        argument: impl Message,
    ) -> Result<R> {
        self.0.namenodes.call(method, argument).await
    }
}

fn new_client_name() -> String {
    format!("DFSClient_howdah_{}", uuid::Uuid::new_v4().simple())
}

fn check_scheme(path: &Path) -> Result<()> {
    match path.scheme() {
        None | Some(SCHEME) => Ok(()),
        Some(other) => {
            let message = format!("{path}: the scheme {other} is unsupported; only {SCHEME} is");
            Err(Error::new(ErrorKind::Unsupported, message))
        }
    }
}

fn default_uri(conf: &Configuration) -> Result<Path> {
    let key = keys::DEFAULT_FS;
    let Some(text) = conf.trimmed(key) else {
        return Err(Error::invalid(format!(
            "no cluster is configured: set HADOOP_CONF_DIR or {key}"
        )));
    };
    match Path::new(&text) {
        Ok(uri) if uri.scheme() == Some(SCHEME) && uri.authority().is_some() => Ok(uri),
        _ => Err(howdah_config::Error::invalid(
            key,
            text,
            "expected hdfs://NAME or hdfs://HOST:PORT",
        )
        .into()),
    }
}
