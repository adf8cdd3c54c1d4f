//! Who a caller has proved to be, and why one is refused.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::future::BoxFuture;

use crate::{Token, TokenId};

/// How often an open stream's token is verified again.
pub const RECHECK_EVERY: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Principal {
    pub user: Arc<str>,
    /// The proxy that acts for `user`.
    pub real_user: Option<Arc<str>>,
    pub groups: Arc<[String]>,
    pub is_admin: bool,
    /// The token that was proved, unless it was Kerberos or nothing.
    pub token: Option<TokenId>,
}

/// What SASL needs of a token. It has no `Debug`, to keep the password out of logs.
#[derive(Clone)]
pub struct Known {
    pub principal: Principal,
    pub password: Bytes,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error(
        "this cluster lets in nobody without a credential. Set HADOOP_TOKEN_FILE_LOCATION to your \
         token file, which an administrator makes with `howdah token issue`"
    )]
    Missing,
    /// The token is unknown, altered, expired or revoked.
    #[error("{0}")]
    Invalid(String),
    /// The caller is known, and may not do this.
    #[error("{0}")]
    Forbidden(String),
    /// Nobody can tell just now.
    #[error("{0}")]
    Unavailable(String),
}

pub type Answer<'a, T> = BoxFuture<'a, Result<T, Refusal>>;

/// The NameNodes' word on callers. Answers are cheap enough to ask for on every call.
pub trait Verifier: Send + Sync {
    /// For SASL, where nothing has been proved yet and `identifier` may be anything. Only a NameNode
    /// and a ResourceManager are told passwords.
    fn look_up<'a>(&'a self, identifier: &'a [u8]) -> Answer<'a, Known>;

    /// For a token that came whole, as HTTP and gRPC carry it.
    fn verify<'a>(&'a self, token: &'a Token) -> Answer<'a, Principal>;

    /// For a name that Kerberos proved or `simple` believed. Checks that `real_user` may act for `user`.
    fn resolve<'a>(&'a self, user: &'a str, real_user: Option<&'a str>) -> Answer<'a, Principal>;
}
