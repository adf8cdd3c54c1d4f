//! What a master and its workers say to each other: length-prefixed messages on one connection
//! that the worker opens. A worker exits when the connection ends.

use std::net::SocketAddr;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::counters::Counters;
use crate::encoding;
use crate::ids::AttemptId;
use crate::job::Split;
use crate::status::OutputFile;

pub const MAX_HELLO_BYTES: u32 = 256;
pub const MAX_MESSAGE_BYTES: u32 = 64 << 20;

/// A worker's first message. The master answers with the [`crate::job::Job`], and then with [`Order`]s.
#[derive(Serialize, Deserialize)]
pub struct Hello {
    /// The sequence number of the worker's container.
    pub container: u64,
    pub secret: u128,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    /// Only when the worker is idle.
    Run(Assignment),
    /// A reducer hears all the news of the job, from its beginning and in order.
    News(Vec<MapNews>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Assignment {
    pub attempt: AttemptId,
    pub input: Input,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Input {
    Split(Split),
    /// The output of this many maps.
    MapOutputs(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum MapNews {
    /// The attempt's output is with this shuffle server.
    Ready(AttemptId, SocketAddr),
    /// It is there no more. If a reducer still needs it, another attempt will follow.
    Lost(AttemptId),
}

/// About the worker's current assignment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Update {
    /// Sent only when the attempt has done something since the last one.
    Progress {
        fraction: f32,
        last_words: String,
        counters: Counters,
    },
    /// A reducer has given up on these outputs, and waits for others.
    Unfetchable {
        maps: Vec<AttemptId>,
        cause: String,
    },
    /// A reducer has all its input, and no longer depends on any map.
    Fetched {
        bytes: u64,
    },
    Succeeded {
        counters: Counters,
        files: Vec<OutputFile>,
    },
    Failed {
        diagnostics: String,
    },
}

pub fn frame(message: &impl Serialize) -> Vec<u8> {
    let body = encoding::encode(message);
    [&(body.len() as u32).to_be_bytes()[..], &body].concat()
}

pub async fn send(stream: &mut (impl AsyncWrite + Unpin), message: &impl Serialize) -> Result<()> {
    stream.write_all(&frame(message)).await?;
    Ok(stream.flush().await?)
}

pub async fn receive<T: DeserializeOwned>(
    stream: &mut (impl AsyncRead + Unpin),
    max_bytes: u32,
) -> Result<T> {
    let length = stream.read_u32().await?;
    ensure!(length <= max_bytes, "a message of {length} bytes is over the limit of {max_bytes}");
    let mut body = vec![0; length as usize];
    stream.read_exact(&mut body).await?;
    encoding::decode(&body)
}
