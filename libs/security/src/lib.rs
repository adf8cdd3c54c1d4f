//! Tokens, certificates, and who a caller is. Nothing here uses the network.
//!
//! - [`Security`] is what a process knows of all this: the cluster's mode, its [`Keys`] if it is a
//!   daemon, and the [`Credential`] that it shows.
//! - A [`Token`] is an [`Identifier`] and its password under the NameNodes' [`TokenKey`]. It is kept in
//!   a [`TokenFile`], which stock clients read too.
//! - A port asks a [`Verifier`] which [`Principal`] a token stands for, and writes an [`audit`] line.
//! - A [`Keyring`] issues the key folder of each [`Role`].

mod audit;
mod credential;
mod error;
mod keyring;
mod keys;
mod principal;
mod reloading;
mod role;
mod security;
mod site;
#[cfg(test)]
mod tests;
mod token;
mod token_file;
mod token_key;
mod user;
mod writable;

pub use audit::{Event, audit};
pub use credential::{Credential, TOKEN_FILE_VARIABLE, token_path};
pub use error::{Error, Result};
pub use howdah_config::Authentication;
pub use keyring::{Keyring, Order};
pub use keys::{Files, Keys, write_private};
pub use principal::{Answer, Known, Principal, RECHECK_EVERY, Refusal, Verifier};
pub use role::Role;
pub use security::Security;
pub use token::{Identifier, Token, TokenId};
pub use token_file::TokenFile;
pub use token_key::TokenKey;
pub use user::{current_user, system_user};
