//! Hadoop-style configuration: string keys and values, read from `*-site.xml` files and flags.
//!
//! - [`Configuration`] holds the values and reads them as numbers, sizes, durations and lists.
//! - [`take_generic_options`] applies `-D`, `-conf` and `-fs` from a command line.
//! - [`keys`], [`ClientSecurity`], [`NodeIdentity`] and [`Voters`] are the settings that several daemons share.
//! - [`ClientSite`] builds what a client needs to reach a cluster.

mod address;
mod client_site;
mod configuration;
mod error;
mod expand;
mod generic_options;
pub mod keys;
mod security;
mod shared;
mod units;
mod xml;

pub use address::HostPort;
pub use client_site::ClientSite;
pub use configuration::{CONF_DIR_VARIABLE, Configuration};
pub use error::{Error, Result};
pub use generic_options::{Definition, TOOL_FAILED, take_generic_options};
pub use security::{Authentication, ClientSecurity};
pub use shared::{DEFAULT_RACK, NodeIdentity, Voters};
