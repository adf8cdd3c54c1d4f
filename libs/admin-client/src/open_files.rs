//! The one call of `Admin` that any user may make.

use anyhow::{Result, bail};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use howdah_control::admin::admin_client::AdminClient;
use howdah_control::admin::{ListOpenReply, ListOpenRequest};
use tokio::time::{sleep, timeout};

use crate::{Nameservice, PATIENCE, RETRY_PAUSE, Voter, is_refusal};

impl Nameservice {
    /// Asks every voter until one answers, since only an administrator may ask which is active.
    pub async fn list_open(&self, request: &ListOpenRequest) -> Result<ListOpenReply> {
        let mut answers: FuturesUnordered<_> =
            self.voters().iter().map(|voter| insist(voter, request)).collect();
        match timeout(PATIENCE, answers.next()).await {
            Ok(Some(answer)) => answer,
            _ => bail!("no NameNode is active"),
        }
    }
}

async fn insist(voter: &Voter, request: &ListOpenRequest) -> Result<ListOpenReply> {
    loop {
        match AdminClient::new(voter.channel.clone()).list_open(request.clone()).await {
            Ok(reply) => return Ok(reply.into_inner()),
            Err(status) if is_refusal(&status) => bail!("{}", status.message()),
            Err(_) => sleep(RETRY_PAUSE).await,
        }
    }
}
