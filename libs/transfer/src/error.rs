use std::io;
use std::time::Duration;

use howdah_hdfs_wire::proto::Status;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the peer closed the connection")]
    Closed,
    #[error("the peer did not respond for {0:?}")]
    TimedOut(Duration),
    #[error("the peer broke the data transfer protocol: {0}")]
    Protocol(String),
    #[error("checksum error in the chunk at offset {offset} of the block")]
    Checksum { offset: u64 },
    /// `first_bad_link` is the "ip:port" of a later node in the pipeline, where one was at fault.
    #[error("the DataNode answered {}: {message}", status.as_str_name())]
    Refused { status: Status, message: String, first_bad_link: Option<String> },
}

impl From<prost::DecodeError> for Error {
    fn from(error: prost::DecodeError) -> Self {
        Self::Protocol(error.to_string())
    }
}

impl From<howdah_sasl::Error> for Error {
    fn from(error: howdah_sasl::Error) -> Self {
        Self::Protocol(error.to_string())
    }
}
