//! Who may use which block, and for how long.
//!
//! A token is taken at its word only while it is young. After that a NameNode must have confirmed its
//! grant lately, and is asked again for as long as the grant is in use.
//!
//! - `keys` holds what the NameNodes sent, and `rules` compares a request with its token.
//! - `ledger` keeps the grants in use with their verdicts, and `namenodes` gets those.

mod keys;
mod ledger;
mod namenodes;
mod rules;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use howdah_block_token::{Invalid, Permit};
use howdah_control::datanode::ReviewRequest;
use howdah_hdfs_wire::proto::{ExtendedBlockProto, TokenProto};
use howdah_security::{Event, RECHECK_EVERY};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

pub use self::keys::Keys;
use self::ledger::{Holder, Ledger, Standing, Withdrawal};
pub use self::namenodes::NameNodes;
pub use self::rules::Act;
use self::rules::Doubts;
use crate::settings::Settings;

/// How long a token, or a verdict, is good without asking again. With one round of reviews, it must
/// stay well inside the ten seconds in which access is promised to end.
const FRESH_FOR: Duration = Duration::from_secs(4);
/// A client waits meanwhile, and gives up on this node after four seconds.
const ADMISSION_PATIENCE: Duration = Duration::from_secs(2);
const REVIEW_PATIENCE: Duration = Duration::from_secs(10);
/// Keeps a review within the size that gRPC accepts.
const USES_PER_REVIEW: usize = 2048;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Denial {
    #[error(transparent)]
    Token(#[from] Invalid),
    #[error("this DataNode has not heard from a NameNode yet, and cannot check a block token")]
    NoKeys,
    #[error("the block token does not allow {0}")]
    Exceeds(&'static str),
    #[error("{0} is not known to be a DataNode")]
    Stranger(String),
    #[error("the right for which the block token was issued has ended")]
    Withdrawn,
    #[error("no NameNode confirms that the block is still being written")]
    Unconfirmed,
}

pub struct Request<'a> {
    pub peer: SocketAddr,
    pub client_name: &'a str,
    pub block: &'a ExtendedBlockProto,
    pub act: Act<'a>,
}

impl Request<'_> {
    pub fn audit_refusal(&self, user: &str) {
        let (action, target) = (self.act.name(), &format!("blk_{}", self.block.block_id));
        let peer = self.peer;
        howdah_security::audit(Event {
            user,
            real_user: None,
            peer,
            action,
            target,
            allowed: false,
        });
    }
}

/// Counts as a use of its grant for as long as it lives.
#[derive(Default)]
pub struct Pass {
    pub user: String,
    withdrawal: Option<Withdrawal>,
}

impl Pass {
    pub async fn withdrawn(&mut self) {
        if let Some(withdrawal) = &mut self.withdrawal
            && withdrawal.changed().await.is_ok()
        {
            return;
        }
        std::future::pending().await
    }
}

pub struct Access {
    pub keys: Arc<Keys>,
    pub namenodes: NameNodes,
    is_enforced: bool,
    /// As a token would name this node.
    own_address: String,
    ledger: Mutex<Ledger>,
}

impl Access {
    pub fn new(settings: &Settings) -> Self {
        let is_enforced = settings.security.is_enforced();
        Self {
            keys: Arc::new(Keys::new(is_enforced)),
            namenodes: NameNodes::new(settings.namenodes.len()),
            is_enforced,
            own_address: Permit::node(settings.identity.ip, settings.dialled_transfer_port()),
            ledger: Mutex::default(),
        }
    }

    /// What the token says. Where nothing is enforced, it is believed, and need not be there.
    pub fn verify(&self, token: &TokenProto) -> Result<Permit, Denial> {
        match self.is_enforced {
            true => self.keys.verify(token),
            false => Ok(Permit::decode(&token.identifier).unwrap_or_default()),
        }
    }

    /// `permit` must have been verified.
    pub async fn admit(&self, permit: Permit, request: &Request<'_>) -> Result<Pass, Denial> {
        match self.judge(&permit, request).await {
            Ok(withdrawal) => Ok(Pass { user: permit.user, withdrawal }),
            Err(denial) => {
                request.audit_refusal(&permit.user);
                Err(denial)
            }
        }
    }

    async fn judge(
        &self,
        permit: &Permit,
        request: &Request<'_>,
    ) -> Result<Option<Withdrawal>, Denial> {
        let doubts = match self.is_enforced {
            true => rules::check(permit, request, &self.own_address)?,
            false => Doubts::default(),
        };
        let Some(holder) = Holder::of(permit, request) else { return Ok(None) };
        let (now, since_ms) = (Instant::now(), permit.issued_ms());
        let (standing, mut withdrawal) = self.ledger.lock().begin(&holder, since_ms, now);
        if !self.is_enforced {
            return Ok(Some(withdrawal));
        }
        let is_young = self.keys.age_of(permit) < FRESH_FOR;
        let is_trusted = match standing {
            Standing::Confirmed => true,
            Standing::Unknown => is_young || self.namenodes.are_silent(),
            Standing::Withdrawn => false,
        };
        if is_trusted && doubts == Doubts::default() {
            return Ok(Some(withdrawal));
        }

        let uses = vec![holder.to_wire(since_ms)];
        let question = ReviewRequest { uses, nodes: doubts.nodes.clone() };
        let strangers = match self.namenodes.ask(question, ADMISSION_PATIENCE).await {
            Some(answer) => {
                let holds = answer.holds == [true];
                self.ledger.lock().settle(&holder, holds, now, &mut withdrawal);
                holds.then_some(answer.strangers).ok_or(Denial::Withdrawn)?
            }
            // Without a NameNode, readers go on, and so do writers that it has only just let in.
            None if standing == Standing::Withdrawn => return Err(Denial::Withdrawn),
            None if doubts.needs_lease && !is_young => return Err(Denial::Unconfirmed),
            None => doubts.nodes,
        };
        strangers.into_iter().next().map_or(Ok(Some(withdrawal)), |it| Err(Denial::Stranger(it)))
    }

    /// Has the grants in use reviewed, for ever. That also tells the NameNode who is reading.
    pub async fn keep_reviewing(&self) -> Infallible {
        loop {
            sleep(RECHECK_EVERY).await;
            let due = self.ledger.lock().due(Instant::now());
            if due.is_empty() && self.namenodes.are_silent() {
                // Old tokens are let in unasked until a NameNode is heard again.
                self.review(&[]).await;
            }
            for batch in due.chunks(USES_PER_REVIEW) {
                if !self.review(batch).await {
                    break;
                }
            }
        }
    }

    /// False if no NameNode answered.
    async fn review(&self, batch: &[(Holder, u64)]) -> bool {
        let uses = batch.iter().map(|(holder, since_ms)| holder.to_wire(*since_ms)).collect();
        let (question, asked_at) = (ReviewRequest { uses, nodes: Vec::new() }, Instant::now());
        let Some(answer) = self.namenodes.ask(question, REVIEW_PATIENCE).await else {
            return false;
        };
        let mut ledger = self.ledger.lock();
        for ((holder, _), holds) in batch.iter().zip(answer.holds) {
            ledger.record(holder, holds || !self.is_enforced, asked_at);
        }
        true
    }
}
