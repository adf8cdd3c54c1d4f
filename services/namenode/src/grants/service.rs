//! Answers the DataNodes' questions about the grants in use.

use std::sync::Arc;

use howdah_block_token::Permit;
use howdah_control::datanode::grants_server::{Grants, GrantsServer};
use howdah_control::datanode::{ReviewReply, ReviewRequest, Use};
use howdah_security::{Refusal, TokenId};
use tonic::{Request, Response, Status};

use super::readers::Reader;
use super::{Grant, Target};
use crate::codec::decode;
use crate::control::status;
use crate::error::Result;
use crate::namenode::NameNode;
use crate::namespace::Tree;

/// Up to this many are judged in less time than it takes to wake another thread.
const FEW_USES: usize = 8;

pub struct Service(Arc<NameNode>);

pub fn service(namenode: Arc<NameNode>) -> GrantsServer<Service> {
    GrantsServer::new(Service(namenode))
}

#[tonic::async_trait]
impl Grants for Service {
    async fn review(
        &self,
        request: Request<ReviewRequest>,
    ) -> Result<Response<ReviewReply>, Status> {
        self.0.review(request.into_inner()).await.map(Response::new).map_err(status)
    }
}

impl NameNode {
    async fn review(self: &Arc<Self>, request: ReviewRequest) -> Result<ReviewReply> {
        let ReviewRequest { uses, nodes: mut strangers } = request;
        self.await_active().await?;
        let (this, state, are_few) = (self.clone(), self.read().await?, uses.len() <= FEW_USES);
        let judge = move || -> Result<Vec<bool>> {
            uses.into_iter().map(|used| this.judge(Tree::of(&state.view), used)).collect()
        };
        let holds = if are_few { judge()? } else { howdah_host::spawn_blocking(judge).await?? };
        if !strangers.is_empty() {
            for node in self.blocks.fleet.read().nodes().filter(|node| node.has_connected) {
                let address = Permit::node(&node.location.ip, node.location.transfer_port);
                strangers.retain(|stranger| *stranger != address);
            }
        }
        Ok(ReviewReply { holds, strangers })
    }

    fn judge(&self, tree: Tree, used: Use) -> Result<bool> {
        let Ok(grant) = decode::<Grant>(&used.grant) else { return Ok(false) };
        let holds = !self.settings.security.is_enforced() || self.still_holds(tree, &grant)?;
        if holds && let Target::Read(source) = grant.target {
            let (ip, name) = (used.client_ip, used.client_name);
            let reader = Reader { source, user: grant.user, ip, name };
            self.readers.note(reader, used.since_ms, self.clock.monotonic());
        }
        Ok(holds)
    }

    fn still_holds(&self, tree: Tree, grant: &Grant) -> Result<bool> {
        let Grant { user, real_user, token, target } = grant;
        match self.accounts.user_now(user, real_user.as_deref(), token.map(TokenId)) {
            Ok(user) => target.is_open_to(&user, tree),
            Err(doubt @ Refusal::Unavailable(_)) => Err(doubt.into()),
            Err(_) => Ok(false),
        }
    }
}
