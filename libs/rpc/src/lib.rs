//! Hadoop RPC, version 9: protobuf calls multiplexed over one TCP connection.
//!
//! - A daemon implements [`Service`] and hands it to [`serve`], which lets in those who prove one of its
//!   [`Tokens`] or a Kerberos ticket, and shares out the server within its [`Limits`].
//! - A [`Client`] calls one server. A [`Request`] can be sent again, to any server, under its first id.
//! - [`decode`] parses a proto2 message and refuses one that lacks a required field.
//! - Both ends share `frame.rs`, `wire.rs`, which wraps frames on a protected connection, and
//!   `sasl.rs`, which has the ways to authenticate.

mod client;
mod error;
mod frame;
mod message;
mod sasl;
mod server;
#[cfg(test)]
mod tests;
mod wire;

pub use client::{CallError, Client, Request};
pub use error::RemoteError;
pub use futures::future::BoxFuture;
pub use message::{MalformedMessage, check_parts, decode, encode};
pub use server::{Call, Caller, Limits, Service, TokenOwner, Tokens, serve};

/// The envelopes around calls and replies.
pub mod proto {
    include!(concat!(env!("OUT_DIR"), "/hadoop.common.rs"));
}
