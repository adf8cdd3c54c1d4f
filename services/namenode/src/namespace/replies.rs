//! The retry cache. A reply is committed with the change that it reports, so a call that is
//! repeated after a failover or a restart still takes effect once.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::edit::Edit;
use super::keys::{self, Key, Space};
use crate::error::{Result, refuse};

const REPLIES_DROPPED_AT_ONCE: usize = 1024;

/// What stays the same when a client repeats a call.
#[derive(Clone, Debug)]
pub struct CallId {
    /// A client picks its own id, so without this it could ask for another user's reply.
    pub user: Arc<str>,
    pub client: Bytes,
    pub number: i32,
    /// The one part that changes: zero at first, or negative if the client does not count.
    pub retry_count: i32,
}

#[derive(Serialize, Deserialize)]
enum Remembered {
    Reply(Bytes),
    /// This retry has been refused, so no earlier attempt that is still on its way may take effect.
    Attempt(i32),
}

impl CallId {
    fn key(&self, epoch: u64) -> Key {
        let user =
            keys::replies_of(epoch).number(self.user.len() as u64).bytes(self.user.as_bytes());
        user.bytes(&self.client).bytes(&self.number.to_be_bytes())
    }
}

impl Edit {
    /// Runs `operation` unless this call has succeeded before, and gives the same reply either way.
    pub fn once(
        &mut self,
        call: Option<&CallId>,
        operation: impl FnOnce(&mut Self) -> Result<Bytes>,
    ) -> Result<Bytes> {
        let Some(call) = call else { return operation(self) };
        let epoch = self.superblock.reply_epoch;
        for epoch in [epoch, epoch - 1] {
            match self.tree().get(&call.key(epoch))? {
                Some(Remembered::Reply(reply)) => return Ok(reply),
                Some(Remembered::Attempt(later)) if later > call.retry_count => {
                    refuse!(IO, "A later attempt of this call has been answered already")
                }
                _ => {}
            }
        }
        if call.retry_count > 0 {
            self.put(call.key(epoch), &Remembered::Attempt(call.retry_count));
            self.keep()?;
        }
        let changes_before = self.change_count();
        let reply = operation(self)?;
        // A first attempt that changed nothing has nothing to repeat, and so costs no write.
        if call.retry_count != 0 || self.change_count() > changes_before {
            self.put(call.key(epoch), &Remembered::Reply(reply.clone()));
        }
        Ok(reply)
    }

    /// Epochs are counted, not read from a clock, so a leader whose clock is wrong expires nothing early.
    pub fn begin_reply_epoch(&mut self) {
        self.superblock.reply_epoch += 1;
    }

    /// Drops a few expired replies from the key `from` on. Returns where to go on, if any are left.
    pub fn drop_old_replies(&mut self, from: &[u8]) -> Result<Option<Bytes>> {
        let oldest_kept = keys::replies_of(self.superblock.reply_epoch - 1);
        let from = from.max(&Key::new(Space::Reply)).to_vec();
        let expired = self.tree().view.range(&from, &oldest_kept)?.take(REPLIES_DROPPED_AT_ONCE);
        let keys: Vec<Bytes> = expired.map(|record| Ok(record?.0)).collect::<io::Result<_>>()?;
        keys.iter().for_each(|key| self.remove(key.clone()));
        Ok(keys.get(REPLIES_DROPPED_AT_ONCE - 1).cloned())
    }
}
