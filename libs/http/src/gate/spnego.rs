//! Kerberos over HTTP (RFC 4559). Each request brings its own ticket, and there is no cookie.

use axum::http::HeaderValue;
use base64::prelude::{BASE64_STANDARD, Engine};
use howdah_kerberos::Acceptor;
use howdah_security::Refusal;

pub const CHALLENGE: &str = "Negotiate";

/// The caller's user name, and the `WWW-Authenticate` that proves who we are in return.
pub async fn accept(acceptor: &Acceptor, ticket: &str) -> Result<(String, HeaderValue), Refusal> {
    let ticket = BASE64_STANDARD.decode(ticket).map_err(|_| refuse("the ticket is not base64"))?;
    let acceptor = acceptor.clone();
    let exchange = howdah_host::spawn_blocking(move || {
        let mut context = acceptor.context()?;
        let proof = context.step(&ticket)?;
        // Kerberos takes one step, so a mechanism that asks for more has no name to give here.
        Ok::<_, howdah_kerberos::Error>((acceptor.short_name(&context.peer_name()?)?, proof))
    });
    let (user, proof) = exchange.await.map_err(refuse)?.map_err(refuse)?;
    let proof = format!("{CHALLENGE} {}", BASE64_STANDARD.encode(proof));
    Ok((user, proof.trim_end().parse().map_err(refuse)?))
}

fn refuse(reason: impl std::fmt::Display) -> Refusal {
    Refusal::Forbidden(format!("Authentication failed: {reason}"))
}
