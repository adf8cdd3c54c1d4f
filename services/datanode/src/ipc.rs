//! ClientDatanodeProtocol. A client proves the token of the block that it asks about.

use std::sync::Arc;

use bytes::Bytes;
use futures::future::BoxFuture;
use howdah_hdfs_wire::proto::{
    GetReplicaVisibleLengthRequestProto, GetReplicaVisibleLengthResponseProto,
};
use howdah_hdfs_wire::{CLIENT_DATANODE_PROTOCOL, exceptions};
use howdah_rpc::{Call, Caller, RemoteError, TokenOwner, Tokens};

use crate::access::{Act, Denial, Request};
use crate::node::Node;
use crate::store::Error;

/// Each protocol of the RPC port, with its methods.
pub const RPC_METHODS: &[(&str, &[&str])] = &[(CLIENT_DATANODE_PROTOCOL, &[VISIBLE_LENGTH])];
const VISIBLE_LENGTH: &str = "getReplicaVisibleLength";

pub struct Service(pub Arc<Node>);

impl From<Denial> for RemoteError {
    fn from(denial: Denial) -> Self {
        Self::new(exceptions::INVALID_TOKEN, denial.to_string())
    }
}

impl Tokens for Service {
    fn look_up<'a>(
        &'a self,
        identifier: &'a [u8],
    ) -> BoxFuture<'a, Result<TokenOwner, RemoteError>> {
        Box::pin(async move {
            let keys = &self.0.access.keys;
            keys.await_first().await;
            let (permit, password) = keys.password(identifier)?;
            Ok(TokenOwner { user: permit.user.into(), password })
        })
    }
}

impl Service {
    async fn check(&self, caller: &Caller, request: &Request<'_>) -> Result<(), Denial> {
        // A connection outlives its token, and one that Kerberos opened has none.
        let proved = self.0.access.keys.password(caller.token.as_deref().unwrap_or_default());
        let (permit, _) = proved.inspect_err(|_| request.audit_refusal(&caller.user))?;
        self.0.access.admit(permit, request).await.map(drop)
    }
}

impl howdah_rpc::Service for Service {
    async fn call(&self, call: Call) -> Result<Bytes, RemoteError> {
        if call.protocol != CLIENT_DATANODE_PROTOCOL {
            return Err(call.no_such_protocol());
        }
        if call.method != VISIBLE_LENGTH {
            return Err(call.no_such_method());
        }
        let GetReplicaVisibleLengthRequestProto { block } = call.decode()?;
        if self.0.settings.security.is_enforced() {
            let peer = call.caller.peer;
            let request = Request { peer, client_name: "", block: &block, act: Act::Read };
            self.check(&call.caller, &request).await?;
        }
        let found = self.0.resolve(&block);
        match found.and_then(|(pool, block, stamp)| pool.visible_length(block, stamp)) {
            Ok(length) => Ok(howdah_rpc::encode(&GetReplicaVisibleLengthResponseProto { length })),
            Err(error @ Error::NotFound(_)) => {
                Err(RemoteError::new(exceptions::REPLICA_NOT_FOUND, error.to_string()))
            }
            Err(error) => Err(RemoteError::new(exceptions::IO, error.to_string())),
        }
    }

    fn tokens(&self) -> Option<&dyn Tokens> {
        self.0.settings.security.is_enforced().then_some(self)
    }
}
