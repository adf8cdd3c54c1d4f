//! Getting, renewing and cancelling the ResourceManager's delegation tokens.

use howdah_admin_client::Accounts;
use howdah_admin_client::accounts::{IssueRequest, Purpose};
use howdah_rpc::{Caller, RemoteError, TokenOwner};
use howdah_security::{Identifier, Refusal, Token, Verifier};
use howdah_yarn_wire::hadoop::tokens::Kind;
use howdah_yarn_wire::hadoop::{self, exception};

use super::own_tokens::OwnTokens;
use crate::access::Asker;

pub enum Delegations {
    /// The one kind that users hold, under the label that YARN's clients look for.
    Shared(Accounts),
    Own(OwnTokens),
}

impl Delegations {
    pub async fn look_up(&self, identifier: &[u8]) -> Result<TokenOwner, RemoteError> {
        match self {
            Self::Shared(accounts) => Ok(accounts.look_up(identifier).await?.into()),
            Self::Own(tokens) => tokens.look_up(identifier),
        }
    }

    pub async fn issue(
        &self,
        hadoop::GetDelegationTokenRequestProto { renewer }: hadoop::GetDelegationTokenRequestProto,
        asker: &Asker,
        caller: &Caller,
    ) -> Result<hadoop::GetDelegationTokenResponseProto, RemoteError> {
        let token = match self {
            Self::Shared(accounts) => {
                let request = IssueRequest::on_behalf_of(&asker.principal, Purpose::Delegation);
                let token = accounts.issue(IssueRequest { renewer, ..request }).await;
                asker.audit("getDelegationToken", "", token.is_ok());
                token.map_err(Refusal::from)?.labelled(Kind::Delegation.name(), "")
            }
            Self::Own(tokens) => tokens.issue(renewer, caller).await?,
        };
        Ok(hadoop::GetDelegationTokenResponseProto { token: Some(token) })
    }

    pub async fn renew(
        &self,
        hadoop::RenewDelegationTokenRequestProto { token }: hadoop::RenewDelegationTokenRequestProto,
        asker: &Asker,
    ) -> Result<hadoop::RenewDelegationTokenResponseProto, RemoteError> {
        let new_expiry_time = match self {
            Self::Shared(accounts) => {
                let Identifier { renewer, id, .. } = verify(accounts, &token).await?;
                let checked = check_renewal(&renewer, asker.user());
                asker.audit("renewDelegationToken", id, checked.is_ok());
                checked?;
                accounts.renew(id, None).await.map_err(Refusal::from)?
            }
            Self::Own(tokens) => tokens.renew(&token, asker.user()).await?,
        };
        Ok(hadoop::RenewDelegationTokenResponseProto { new_expiry_time })
    }

    pub async fn cancel(
        &self,
        hadoop::CancelDelegationTokenRequestProto { token }: hadoop::CancelDelegationTokenRequestProto,
        asker: &Asker,
    ) -> Result<hadoop::CancelDelegationTokenResponseProto, RemoteError> {
        match self {
            Self::Shared(accounts) => {
                let Identifier { owner, renewer, id, .. } = verify(accounts, &token).await?;
                let checked = check_cancellation(&owner, &renewer, asker.user());
                asker.audit("cancelDelegationToken", id, checked.is_ok());
                checked?;
                accounts.revoke(id).await.map_err(Refusal::from)?;
            }
            Self::Own(tokens) => tokens.cancel(&token, asker.user()).await?,
        }
        Ok(hadoop::CancelDelegationTokenResponseProto {})
    }
}

async fn verify(accounts: &Accounts, token: &Token) -> Result<Identifier, Refusal> {
    accounts.verify(token).await?;
    Identifier::decode(&token.identifier).map_err(|error| Refusal::Invalid(error.to_string()))
}

pub fn check_renewal(renewer: &str, user: &str) -> Result<(), RemoteError> {
    if renewer == user {
        return Ok(());
    }
    let message = format!("the token's renewer is {renewer:?}, not {user}");
    Err(RemoteError::new(exception::FORBIDDEN, message))
}

pub fn check_cancellation(owner: &str, renewer: &str, user: &str) -> Result<(), RemoteError> {
    if [owner, renewer].contains(&user) {
        return Ok(());
    }
    let message = format!("{user} is neither the token's owner nor its renewer");
    Err(RemoteError::new(exception::FORBIDDEN, message))
}
