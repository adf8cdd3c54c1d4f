//! The calls of `accounts.proto`.

use std::collections::HashSet;
use std::sync::Arc;

use howdah_admin_client::accounts::principal_message;
use howdah_control::accounts::accounts_server::{Accounts, AccountsServer};
use howdah_control::accounts::{self as wire, *};
use howdah_control::{Caller, status_of};
use howdah_hdfs_wire::exceptions::ACCESS_CONTROL;
use howdah_security::{Role, TokenId, Verifier};
use tonic::{Request, Response, Status};

use super::authority::Live;
use super::rules::{Asker, Order, Rules, check_name, check_text};
use crate::control::{audit, status};
use crate::error::{Result, refuse};
use crate::namenode::NameNode;
use crate::namespace::{DeclaredUser, Purpose, TokenRecord, Tree};

/// How many records one call looks at. Were all of them full, the reply would still fit gRPC's 4 MiB.
const LIST_PAGE: usize = 2000;

type Reply<T> = Result<Response<T>, Status>;

pub struct Service(Arc<NameNode>);

pub fn service(namenode: Arc<NameNode>) -> AccountsServer<Service> {
    AccountsServer::new(Service(namenode))
}

impl Service {
    /// Opens a request, on the active only.
    async fn open<T>(&self, request: Request<T>) -> Result<(Caller, T), Status> {
        self.0.await_active().await.map_err(|error| status(error.into()))?;
        Ok((Caller::of(&request), request.into_inner()))
    }

    fn verdict(&self, live: &Live) -> Verdict {
        Verdict {
            principal: Some(principal_message(&live.known.principal)),
            remaining_ms: live.expires_ms.saturating_sub(self.0.clock.wall_millis()),
            ..Verdict::default()
        }
    }

    async fn page(&self, asker: Asker, request: ListRequest) -> Result<ListReply> {
        self.0.token_key()?;
        let (state, rules) = (self.0.read().await?, self.0.rules(asker)?);
        let now_ms = self.0.clock.wall_millis();
        let page = move || page(Tree::of(&state.view), &rules, &request, now_ms);
        howdah_host::spawn_blocking(page).await?
    }
}

/// Under `simple` the guard names nobody, and the call is refused for want of a key.
fn asker(caller: &Caller) -> Asker {
    match &caller.principal {
        Some(principal) => Asker::User(principal.clone()),
        None => Asker::Daemon(caller.role.unwrap_or(Role::NodeManager)),
    }
}

/// Logs a change or its refusal, and answers with it.
fn audited<T>(caller: &Caller, action: &str, target: &str, outcome: Result<T>) -> Reply<T> {
    if outcome.as_ref().err().is_none_or(|error| error.is(ACCESS_CONTROL)) {
        audit(caller, action, target, outcome.is_ok());
    }
    outcome.map(Response::new).map_err(status)
}

#[tonic::async_trait]
impl Accounts for Service {
    async fn issue(&self, request: Request<IssueRequest>) -> Reply<IssueReply> {
        let (caller, request) = self.open(request).await?;
        let order = order(request).map_err(status)?;
        let asked_for = format!("a token of {}", order.owner);
        let issued = self.0.issue_token(asker(&caller), order).await;
        let target = issued.as_ref().map_or(asked_for, |(issued, _)| super::describe(issued));
        let reply = issued.map(|(_, token)| IssueReply {
            identifier: token.identifier,
            password: token.password,
        });
        audited(&caller, "issueToken", &target, reply)
    }

    async fn renew(&self, request: Request<RenewRequest>) -> Reply<RenewReply> {
        let (caller, RenewRequest { id, lifetime_ms }) = self.open(request).await?;
        let renewed = self.0.renew_token(asker(&caller), TokenId(id), given(lifetime_ms)).await;
        let reply = renewed.map(|expires_ms| RenewReply { expires_ms });
        audited(&caller, "renewToken", &format!("token {id}"), reply)
    }

    async fn revoke(&self, request: Request<RevokeRequest>) -> Reply<RevokeReply> {
        let (caller, RevokeRequest { id }) = self.open(request).await?;
        let revoked = self.0.revoke_token(asker(&caller), TokenId(id)).await;
        let reply = revoked.map(|revoked| RevokeReply { revoked });
        audited(&caller, "revokeToken", &format!("token {id}"), reply)
    }

    async fn list(&self, request: Request<ListRequest>) -> Reply<ListReply> {
        let (caller, request) = self.open(request).await?;
        check_text(&request.owner).map_err(status)?;
        let target = format!("the tokens of {}", request.owner);
        match self.page(asker(&caller), request).await {
            Ok(page) => Ok(Response::new(page)),
            refused => audited(&caller, "listTokens", &target, refused),
        }
    }

    async fn declare(&self, request: Request<DeclareRequest>) -> Reply<DeclareReply> {
        let (caller, request) = self.open(request).await?;
        let users = declared(request.users).map_err(status)?;
        let target = format!("{} users", users.len());
        let declared = self.0.journal.write(move |edit| Ok(edit.declare_users(users)?));
        if declared.await.map_err(status)? {
            audit(&caller, "declareUsers", &target, true);
        }
        Ok(Response::new(DeclareReply {}))
    }

    async fn verify(&self, request: Request<VerifyRequest>) -> Reply<Verdict> {
        let (_, VerifyRequest { identifier, password }) = self.open(request).await?;
        let live = self.0.accounts.proven(&identifier, &password).await.map_err(status_of)?;
        Ok(Response::new(self.verdict(&live)))
    }

    async fn look_up(&self, request: Request<LookUpRequest>) -> Reply<Verdict> {
        let (_, LookUpRequest { identifier }) = self.open(request).await?;
        let live = self.0.accounts.live(&identifier).await.map_err(status_of)?;
        Ok(Response::new(Verdict { password: live.known.password.clone(), ..self.verdict(&live) }))
    }

    async fn resolve(&self, request: Request<ResolveRequest>) -> Reply<Principal> {
        let (_, ResolveRequest { user, real_user }) = self.open(request).await?;
        let principal = self.0.accounts.resolve(&user, real_user.as_deref()).await;
        Ok(Response::new(principal_message(&principal.map_err(status_of)?)))
    }
}

fn given(millis: u64) -> Option<u64> {
    (millis > 0).then_some(millis)
}

fn order(request: IssueRequest) -> Result<Order> {
    check_text(&request.owner)?;
    let purpose = match wire::Purpose::try_from(request.purpose) {
        Ok(wire::Purpose::User) => Purpose::User,
        Ok(wire::Purpose::Delegation) => Purpose::Delegation,
        Ok(wire::Purpose::Application) => Purpose::Application,
        Ok(wire::Purpose::Web) => Purpose::Web,
        Err(_) => refuse!(UNSUPPORTED_OPERATION, "That purpose of a token is unsupported"),
    };
    Ok(Order {
        owner: request.owner,
        renewer: request.renewer,
        real_user: request.real_user,
        parent: request.parent.map(TokenId),
        purpose,
        note: request.note,
        lifetime_ms: given(request.lifetime_ms),
        max_lifetime_ms: given(request.max_lifetime_ms),
    })
}

fn page(tree: Tree, rules: &Rules, request: &ListRequest, now_ms: u64) -> Result<ListReply> {
    let owner = match (&rules.asker, request.owner.as_str()) {
        (Asker::User(user), "") if !user.is_admin => &user.user,
        (Asker::User(user), owner) if !rules.speaks_for(user, owner) => {
            refuse!(ACCESS_CONTROL, "{} may not list the tokens of {owner}", user.user)
        }
        (_, owner) => owner,
    };
    let mut page = ListReply::default();
    for (index, token) in tree.tokens_after(request.after)?.take(LIST_PAGE).enumerate() {
        let token = token?;
        page.after = (index + 1 == LIST_PAGE).then_some(token.id);
        let is_wanted = owner.is_empty() || owner == token.owner || owner == token.real_user;
        if is_wanted && now_ms < token.expires_ms && rules.may_handle(&token) {
            page.tokens.push(info(token));
        }
    }
    Ok(page)
}

fn info(token: TokenRecord) -> TokenInfo {
    let purpose = match token.purpose {
        Purpose::User => wire::Purpose::User,
        Purpose::Delegation => wire::Purpose::Delegation,
        Purpose::Application => wire::Purpose::Application,
        Purpose::Web => wire::Purpose::Web,
    };
    TokenInfo {
        id: token.id,
        owner: token.owner,
        renewer: token.renewer,
        real_user: token.real_user,
        parent: token.parent,
        purpose: purpose.into(),
        note: token.note,
        issued_ms: token.issued_ms,
        expires_ms: token.expires_ms,
        max_ms: token.max_ms,
    }
}

fn declared(users: Vec<User>) -> Result<Vec<DeclaredUser>> {
    let mut names = HashSet::new();
    let check = |User { name, groups, is_admin, proxy_users, proxy_groups }| {
        check_name(&name)?;
        groups.iter().chain(&proxy_users).chain(&proxy_groups).try_for_each(|it| check_text(it))?;
        if !names.insert(name.clone()) {
            refuse!(ILLEGAL_ARGUMENT, "The user {name} is declared twice");
        }
        Ok(DeclaredUser { name, groups, is_admin, proxy_users, proxy_groups })
    };
    users.into_iter().map(check).collect()
}
