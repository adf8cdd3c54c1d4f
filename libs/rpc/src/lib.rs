//! Hadoop RPC, version 9: protobuf calls multiplexed over one TCP connection.
//!
//! - A daemon implements [`Service`] and hands it to [`serve`]. `server/session.rs` turns frames into
//!   calls without doing I/O, and `server/connection.rs` moves the bytes.
//! - A [`Client`] calls one server. A [`Request`] can be sent again, to any server, under its first id.
//! - [`decode`] parses a proto2 message and refuses one that lacks a required field.
//! - A port may accept [`Tokens`], which a client proves through SASL before its first call.
//! - `frame.rs` and `digest.rs` are the framing and the proof that both ends share.

mod client;
mod digest;
mod error;
mod frame;
mod message;
mod server;
#[cfg(test)]
mod tests;
mod user;

pub use client::{CallError, Client, Request};
pub use error::RemoteError;
pub use message::{MalformedMessage, decode, encode};
pub use server::{Call, Caller, Limits, Service, TokenOwner, Tokens, serve};
pub use user::current_user;

/// The envelopes around calls and replies.
pub mod proto {
    include!(concat!(env!("OUT_DIR"), "/hadoop.common.rs"));
}
