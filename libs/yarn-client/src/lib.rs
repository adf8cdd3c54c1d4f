//! YARN for native programs. Nothing here polls: the ResourceManager pushes each change.
//!
//! - [`Client`] submits, watches and kills applications.
//! - [`Master`] is an application master's session: it asks for containers and runs commands in them.
//! - [`Fleet`] shows nodes, queues and applications, and drains nodes.
//! - [`Container`] is what a process in a container knows about its surroundings.
//! - [`ShuffleClient`] fetches map output from the nodes.
//! - [`logs`] reads what containers wrote, and [`java`] finds Java and the jars of Hadoop.
//!
//! The messages are those of [`howdah_yarn_wire`], re-exported as [`wire`].

mod client;
mod container;
pub mod control;
mod error;
mod fleet;
pub mod java;
pub mod logs;
mod master;
mod shuffle;

pub use client::{Client, Watch};
pub use container::Container;
pub use error::{Error, Result};
pub use fleet::Fleet;
pub use howdah_yarn_wire as wire;
pub use howdah_yarn_wire::event::Event;
pub use master::Master;
pub use shuffle::{Segments, ShuffleClient};
