//! SASL's DIGEST-MD5 (RFC 2831), which is how Hadoop proves a secret without sending it. Nothing here
//! does I/O.
//!
//! A server sends a [`Challenge`], the client a [`Response`], and the server its own proof. Above the
//! lowest [`Level`], both then hold a [`Layer`] through which all further bytes pass.

mod digest;
mod directives;
mod layer;
mod level;
#[cfg(test)]
mod tests;

pub use digest::{Challenge, Login, MECHANISM, Response};
pub use layer::{Layer, MAX_WRAPPED_BYTES, Unwrapper, Wrapper};
pub use level::Level;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the DIGEST-MD5 message is malformed")]
    Malformed,
    #[error("the DIGEST-MD5 message has a missing or wrong `{0}`")]
    Directive(&'static str),
    #[error("the token's password is wrong")]
    WrongPassword,
    #[error("the server did not prove that it knows the password")]
    Impostor,
    #[error("the server does not offer {0}, which this client's settings require")]
    TooWeak(Level),
    #[error("a message was altered, repeated or lost on its way")]
    Tampered,
    #[error("the connection has carried as many messages as DIGEST-MD5 can number")]
    Exhausted,
}
