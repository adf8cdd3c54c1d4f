//! Hadoop's calls for delegation tokens.

use howdah_hdfs_wire::proto::*;
use howdah_security::{Identifier, Token};

use super::Context;
use crate::accounts::{Asker, Order, describe};
use crate::error::{Result, error};
use crate::namespace::Purpose;

impl Context<'_> {
    /// Apache gives none to a caller who came with a token. Here that caller gets a derived one.
    pub(super) async fn get_delegation_token(
        &self,
        request: GetDelegationTokenRequestProto,
    ) -> Result<GetDelegationTokenResponseProto> {
        if !self.namenode.settings.security.is_enforced() {
            return Ok(GetDelegationTokenResponseProto { token: None });
        }
        let order = Order { renewer: request.renewer, ..Order::new(Purpose::Delegation) };
        let (issued, token) = self.namenode.issue_token(self.asker(), order).await?;
        self.audit(&describe(&issued), true);
        let Token { identifier, password, kind, service } = token;
        let token = Some(TokenProto { identifier, password, kind, service });
        Ok(GetDelegationTokenResponseProto { token })
    }

    pub(super) async fn renew_delegation_token(
        &self,
        request: RenewDelegationTokenRequestProto,
    ) -> Result<RenewDelegationTokenResponseProto> {
        let token = self.identify(&request.token)?;
        let new_expiry_time = self.namenode.renew_token(self.asker(), token.id, None).await?;
        self.audit(&describe(&token), true);
        Ok(RenewDelegationTokenResponseProto { new_expiry_time })
    }

    pub(super) async fn cancel_delegation_token(
        &self,
        request: CancelDelegationTokenRequestProto,
    ) -> Result<()> {
        let token = self.identify(&request.token)?;
        self.namenode.revoke_token(self.asker(), token.id).await?;
        self.audit(&describe(&token), true);
        Ok(())
    }

    fn asker(&self) -> Asker {
        Asker::User(self.principal.clone())
    }

    fn identify(&self, token: &TokenProto) -> Result<Identifier> {
        let is_ours = self.namenode.token_key()?.verifies(&token.identifier, &token.password);
        let identifier = Identifier::decode(&token.identifier).ok().filter(|_| is_ours);
        identifier.ok_or_else(|| error!(INVALID_TOKEN, "The token is not this cluster's"))
    }
}
