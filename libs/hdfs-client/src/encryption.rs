//! The key with which connections to DataNodes are encrypted, where the cluster asks for that.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use howdah_hdfs_wire::proto::{
    DataEncryptionKeyProto, GetDataEncryptionKeyRequestProto, GetDataEncryptionKeyResponseProto,
};
use howdah_security::Credential;
use howdah_transfer::{Dialer, KeySource};
use parking_lot::Mutex;

use crate::namenode::NameNodes;

/// Keeps one key until a DataNode no longer knows it.
pub struct DataKeys {
    namenodes: Arc<NameNodes>,
    key: Mutex<Option<DataEncryptionKeyProto>>,
}

impl DataKeys {
    pub fn if_needed(credential: &Credential, namenodes: &Arc<NameNodes>) -> Option<Arc<Self>> {
        let keys = || Arc::new(Self { namenodes: namenodes.clone(), key: Mutex::default() });
        credential.needs_privacy().then(keys)
    }

    async fn fetch(&self) -> io::Result<DataEncryptionKeyProto> {
        let asking =
            self.namenodes.call("getDataEncryptionKey", GetDataEncryptionKeyRequestProto {});
        let GetDataEncryptionKeyResponseProto { data_encryption_key } = asking.await?;
        self.key.lock().clone_from(&data_encryption_key);
        data_encryption_key.ok_or_else(|| io::Error::other("the cluster does not encrypt its data"))
    }
}

impl KeySource for DataKeys {
    fn key(&self) -> BoxFuture<'_, io::Result<DataEncryptionKeyProto>> {
        let known = self.key.lock().clone();
        Box::pin(async move {
            match known {
                Some(key) => Ok(key),
                None => self.fetch().await,
            }
        })
    }

    fn forget(&self) {
        self.key.lock().take();
    }
}

pub fn dialer(timeout: Duration, keys: Option<&Arc<DataKeys>>) -> Dialer {
    match keys {
        Some(keys) => Dialer::new(timeout).with_keys(keys.clone()),
        None => Dialer::new(timeout),
    }
}
