//! The token of each application: asked of the NameNode, kept alive, and watched for revocation.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::StreamExt;
use howdah_admin_client::accounts::{Error, IssueRequest, Purpose};
use howdah_security::{Identifier, Refusal, Token, TokenFile, TokenId, Verifier};
use howdah_yarn_wire::{ApplicationId, Invalid, Launch, State};

use super::{Manager, Refused};
use crate::access::Asker;
use crate::record::Record;

const LIFETIME: Duration = Duration::from_hours(24);
const RENEW_EVERY: Duration = Duration::from_hours(1);
const CHECK_EVERY: Duration = Duration::from_secs(2);
/// There may be thousands in the queues, and they can do nothing with their tokens.
const ROUNDS_PER_CHECK_OF_QUEUED: u32 = 10;
const PARALLEL_CALLS: usize = 16;

impl Manager {
    /// Gives a new application a token of its own, in place of its submitter's.
    pub(super) async fn empower(&self, asker: &Asker, record: &mut Record) -> Result<(), Refused> {
        if !self.access.is_enforced {
            return Ok(());
        }
        self.remove_users_tokens(&mut record.submission.master, asker).await?;
        self.provide_folders(asker).await?;
        let request = IssueRequest {
            note: record.id().to_string(),
            lifetime: Some(LIFETIME),
            ..IssueRequest::on_behalf_of(&asker.principal, Purpose::Application)
        };
        let token = self.accounts.issue(request).await.map_err(|error| match error.into() {
            Refusal::Unavailable(reason) => Refused::Unavailable(reason),
            refusal => Refused::Invalid(format!("cannot get the application a token: {refusal}")),
        })?;
        record.token_id = Some(Identifier::decode(&token.identifier).map_err(Invalid::from)?.id.0);
        record.mandate.token = token.to_writable();
        Ok(())
    }

    /// Java's clients pass on all that their user holds, which would outlive the application. Only
    /// the password tells the submitter's token from another cluster's of the same number.
    async fn remove_users_tokens(&self, launch: &mut Launch, asker: &Asker) -> Result<(), Invalid> {
        let Some(hadoop) = &mut launch.hadoop else { return Ok(()) };
        let mut credentials = TokenFile::decode(&hadoop.credentials)?;
        let has_its_number = |token: &Token| {
            let identifier = Identifier::decode(&token.identifier);
            identifier.is_ok_and(|found| Some(found.id) == asker.principal.token)
        };
        let mut others = BTreeMap::new();
        for (alias, token) in credentials.tokens {
            let is_foreign =
                async || matches!(self.accounts.verify(&token).await, Err(Refusal::Invalid(_)));
            if !has_its_number(&token) || is_foreign().await {
                others.insert(alias, token);
            }
        }
        credentials.tokens = others;
        hadoop.credentials = credentials.encode();
        Ok(())
    }

    pub(super) async fn provide_folders(&self, asker: &Asker) -> Result<(), Refused> {
        let provided = self.folders.provide(asker.user()).await;
        provided.map_err(|error| Refused::Invalid(format!("{error:#}")))
    }

    /// Renews the applications' tokens, and ends each application whose token has been revoked.
    pub async fn keep_tokens(&self) -> Infallible {
        let (mut round, mut renewal_due) = (0, Instant::now());
        loop {
            tokio::time::sleep(CHECK_EVERY).await;
            round = (round + 1) % ROUNDS_PER_CHECK_OF_QUEUED;
            let renews = round == 1 && Instant::now() >= renewal_due;
            let tokens = self.shared.lock().cluster.tokens(round == 1);
            let tending =
                futures::stream::iter(tokens).map(|(id, token)| self.tend(id, token, renews));
            let answers: Vec<bool> = tending.buffer_unordered(PARALLEL_CALLS).collect().await;
            if renews && !answers.contains(&false) {
                renewal_due = Instant::now() + RENEW_EVERY;
            }
        }
    }

    /// False if no NameNode answered.
    async fn tend(&self, id: ApplicationId, token: Bytes, renews: bool) -> bool {
        let invalid = |error: howdah_security::Error| Refusal::Invalid(error.to_string());
        let verdict = async {
            let token = Token::from_writable(&token).map_err(invalid)?;
            self.accounts.verify(&token).await?;
            if renews {
                let id = Identifier::decode(&token.identifier).map_err(invalid)?.id;
                self.accounts.renew(id, Some(LIFETIME)).await?;
            }
            Ok(())
        };
        match verdict.await {
            Ok(()) => true,
            Err(Refusal::Invalid(cause)) => {
                let reason = format!("Killed, because its token is no longer good: {cause}");
                self.update(|shared, now| shared.cluster.terminate(id, State::Killed, reason, now));
                true
            }
            // That is about this ResourceManager's own standing, and not the application's.
            Err(refusal) => {
                tracing::debug!(application = %id, "cannot check or renew a token: {refusal}");
                false
            }
        }
    }

    /// One that cannot be revoked is no longer renewed, and so expires.
    pub(super) async fn revoke(self: Arc<Self>, token: TokenId) {
        if let Err(Error::Refused(refusal)) = self.accounts.revoke(token).await {
            tracing::warn!(%token, "cannot revoke an application's token: {refusal}");
        }
    }
}
