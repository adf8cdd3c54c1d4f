//! Small records that a front end keeps in the state folder, behind the same fence.

use std::collections::BTreeMap;

use anyhow::ensure;
use bytes::Bytes;

use super::Manager;

const MAX_NAME_BYTES: usize = 200;
const MAX_RECORD_BYTES: usize = 64 << 10;
const MAX_RECORDS: usize = 100_000;

pub struct Extras {
    stored: parking_lot::Mutex<BTreeMap<String, Bytes>>,
    /// Held for the length of a change, so that HDFS and memory see changes in the same order.
    turn: tokio::sync::Mutex<()>,
}

impl Extras {
    pub fn new(stored: BTreeMap<String, Bytes>) -> Self {
        Self { stored: stored.into(), turn: tokio::sync::Mutex::default() }
    }
}

impl Manager {
    pub fn extras(&self) -> BTreeMap<String, Bytes> {
        self.extras.stored.lock().clone()
    }

    /// Durable on return.
    pub async fn put_extra(&self, name: &str, bytes: Bytes) -> anyhow::Result<()> {
        check_name(name)?;
        ensure!(bytes.len() <= MAX_RECORD_BYTES, "a record may take {MAX_RECORD_BYTES} bytes");
        let _turn = self.extras.turn.lock().await;
        let has_room = {
            let stored = self.extras.stored.lock();
            stored.len() < MAX_RECORDS || stored.contains_key(name)
        };
        ensure!(has_room, "the ResourceManager already keeps its limit of {MAX_RECORDS} records");
        self.store.save_extra(name, bytes.clone()).await?;
        self.extras.stored.lock().insert(name.into(), bytes);
        Ok(())
    }

    /// Durable on return.
    pub async fn remove_extra(&self, name: &str) -> anyhow::Result<()> {
        check_name(name)?;
        let _turn = self.extras.turn.lock().await;
        self.store.remove_extra(name).await?;
        self.extras.stored.lock().remove(name);
        Ok(())
    }
}

fn check_name(name: &str) -> anyhow::Result<()> {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'));
    ensure!(is_plain && name.len() <= MAX_NAME_BYTES, "{name:?} cannot be the name of a record");
    Ok(())
}
