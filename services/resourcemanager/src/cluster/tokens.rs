//! An application's token outlives it until its nodes have put its logs in HDFS.

use std::collections::BTreeSet;
use std::time::Duration;

use bytes::Bytes;
use howdah_security::TokenId;
use howdah_yarn_wire::{ApplicationId, NodeId};

use super::{Cluster, Effect, Now, Phase, Timer};
use crate::record::Record;

/// How long nodes have to gather the logs, and a lost one to come back and do so.
pub(super) const LOG_TIME: Duration = Duration::from_mins(10);

/// The token of an application that has ended.
pub struct SpentToken {
    id: TokenId,
    /// The nodes that still need it. Unknown if the end came under an earlier ResourceManager.
    awaited: Option<BTreeSet<NodeId>>,
}

impl Cluster {
    /// Those of the unfinished applications, as Hadoop's `Writable`.
    pub fn tokens(&self, with_queued: bool) -> Vec<(ApplicationId, Bytes)> {
        let chosen =
            self.applications.values().filter(|it| with_queued || it.phase != Phase::Queued);
        let tokens = chosen.map(|it| (it.record.id(), it.record.mandate.token.clone()));
        tokens.filter(|(_, token)| !token.is_empty()).collect()
    }

    pub(super) fn revoke_unused_token(&mut self, record: &Record) {
        self.effects.extend(record.token_id.map(|id| Effect::Revoke(TokenId(id))));
    }

    pub(super) fn keep_token_for_logs(
        &mut self,
        record: &Record,
        awaited: Option<BTreeSet<NodeId>>,
        now: Now,
    ) {
        if awaited.as_ref().is_some_and(BTreeSet::is_empty) {
            self.revoke_unused_token(record);
        } else if let Some(id) = record.token_id.map(TokenId) {
            self.spent_tokens.insert(record.id(), SpentToken { id, awaited });
            self.timers.set(Timer::Token(record.id()), now.monotonic + LOG_TIME);
        }
    }

    pub(super) fn logs_gathered(&mut self, id: ApplicationId, node: &NodeId) {
        if let Some(SpentToken { awaited: Some(awaited), .. }) = self.spent_tokens.get_mut(&id)
            && awaited.remove(node)
            && awaited.is_empty()
        {
            self.revoke_spent_token(id);
        }
    }

    pub(super) fn revoke_spent_token(&mut self, id: ApplicationId) {
        self.timers.cancel(Timer::Token(id));
        self.effects.extend(self.spent_tokens.remove(&id).map(|spent| Effect::Revoke(spent.id)));
    }
}
