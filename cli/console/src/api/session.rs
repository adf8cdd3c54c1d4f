//! Who is signed in, and signing out.

use axum::Json;
use howdah_admin_client::Accounts;
use serde_json::json;

use super::Reply;
use crate::invitation::NOTE;
use crate::visitor::Visitor;

pub async fn show(visitor: Visitor) -> Reply {
    Ok(Json(json!({
        "user": visitor.principal.user,
        "isAdministrator": visitor.principal.is_admin,
        "home": visitor.fs.home().as_str(),
        "cluster": visitor.fs.root().authority(),
        "version": env!("CARGO_PKG_VERSION"),
    })))
}

/// Revokes a link's token. One that was pasted in may have other uses, and is left alone.
pub async fn end(visitor: Visitor) -> Reply {
    let Some(id) = visitor.principal.token else { return Ok(Json(json!({"revoked": false}))) };
    let accounts = Accounts::new(visitor.nameservice()?);
    let tokens = accounts.list(Some(&visitor.principal.user)).await?;
    let is_a_links = tokens.iter().any(|token| token.id == id.0 && token.note == NOTE);
    if is_a_links {
        accounts.revoke(id).await?;
    }
    Ok(Json(json!({"revoked": is_a_links})))
}
