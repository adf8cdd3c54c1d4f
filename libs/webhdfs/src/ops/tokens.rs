//! Delegation tokens. The NameNode decides who may have, renew and cancel which.

use axum::response::{IntoResponse, Response};
use howdah_admin_client::accounts::{IssueRequest, Purpose};
use howdah_hdfs_client::proto::*;
use howdah_http::Door;
use howdah_security::{Principal, Refusal, Token};
use serde_json::json;

use super::{Op, reply};
use crate::error::{Error, Result};

pub async fn issue(op: &Op) -> Result<Response> {
    // A client without a token means `simple`, where Hadoop answers with none.
    if op.fs.credential().token().is_none() {
        return reply(json!({"Token": null}));
    }
    let renewer = op.params.text("renewer").unwrap_or(op.fs.user()).to_owned();
    let caller = op.head.extensions.get::<Principal>().ok_or(Refusal::Missing)?;
    let holds_token = op.head.extensions.get::<Token>().is_some();
    // A gateway vouches only for Kerberos. For a proxy user's token it asks with the one that it was issued.
    let may_vouch = caller.token.is_none() || op.server.redirector.is_some();
    let token = if may_vouch && !holds_token {
        let request =
            IssueRequest { renewer, ..IssueRequest::on_behalf_of(caller, Purpose::Delegation) };
        Some(op.server.callers()?.accounts().issue(request).await.map_err(Refusal::from)?)
    } else {
        let GetDelegationTokenResponseProto { token } =
            op.fs.call("getDelegationToken", GetDelegationTokenRequestProto { renewer }).await?;
        token.map(|TokenProto { identifier, password, kind, service }| Token {
            identifier,
            password,
            kind,
            service,
        })
    };
    let usual_kind =
        if op.door() == Door::Plain { "WEBHDFS delegation" } else { "SWEBHDFS delegation" };
    let kind = op.params.text("kind").unwrap_or(usual_kind);
    let service = op.params.text("service").unwrap_or_default();
    let token = token.map(|token| json!({"urlString": token.labelled(kind, service).to_url()}));
    reply(json!({"Token": token}))
}

pub async fn renew(op: &Op) -> Result<Response> {
    let request = RenewDelegationTokenRequestProto { token: named_token(op)? };
    let renewed: RenewDelegationTokenResponseProto =
        op.fs.call("renewDelegationToken", request).await?;
    reply(json!({"long": renewed.new_expiry_time}))
}

pub async fn cancel(op: &Op) -> Result<Response> {
    let request = CancelDelegationTokenRequestProto { token: named_token(op)? };
    op.fs.call::<()>("cancelDelegationToken", request).await?;
    Ok(().into_response())
}

/// An error does not repeat the parameter, which may be a secret with one letter wrong.
fn named_token(op: &Op) -> Result<TokenProto> {
    let malformed = |_| Error::invalid("Invalid value for webhdfs parameter \"token\"");
    let Token { identifier, password, kind, service } =
        Token::from_url(op.params.required("token")?).map_err(malformed)?;
    Ok(TokenProto { identifier, password, kind, service })
}
