//! The audit log: who did what, or was refused.

use std::net::SocketAddr;

#[derive(Clone, Copy, Debug)]
pub struct Event<'a> {
    /// Empty for a caller who proved nothing.
    pub user: &'a str,
    /// The proxy that acts for `user`.
    pub real_user: Option<&'a str>,
    pub peer: SocketAddr,
    /// The method or route.
    pub action: &'a str,
    /// The path, application or token id acted on. Never a secret.
    pub target: &'a str,
    pub allowed: bool,
}

pub fn audit(event: Event<'_>) {
    let Event { user, real_user, peer, action, target, allowed } = event;
    tracing::info!(target: "audit", user, real_user, %peer, action, target, allowed);
}
