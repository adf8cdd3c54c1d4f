//! Kerberos, through MIT's GSS-API library. It is loaded when first needed, so that only the sites
//! that use Kerberos have to install it.
//!
//! - An [`Acceptor`] is a server with a keytab, and [`Initiator`] a client with a ticket cache. Each
//!   gives a [`Context`] for one exchange, which SASL or SPNEGO carries.
//! - [`Name`] is a principal, and [`Rules`] turn one into a user's name.
//! - `gss` holds every call into the library.

mod acceptor;
mod gss;
mod name;
mod rules;

pub use acceptor::Acceptor;
pub use gss::{Context, Initiator, Unwrapped};
pub use name::Name;
pub use rules::Rules;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "Kerberos needs MIT's GSS-API library (libgssapi-krb5-2 on Debian, krb5-libs on Red Hat): {0}"
    )]
    NoLibrary(String),
    #[error(transparent)]
    Setting(#[from] howdah_config::Error),
    /// What was being done, and the library's own words.
    #[error("{action}: {reason}")]
    Failed { action: &'static str, reason: String },
    #[error("{0:?} is not a Kerberos principal of the form name[/instance]@REALM")]
    BadName(String),
    #[error("no rule of hadoop.security.auth_to_local gives {0} a user name")]
    Unmapped(String),
}
