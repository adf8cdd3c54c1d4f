//! The encoding of everything that the NameNode stores or replicates.

use std::io;

use bytes::Bytes;
use rustix::io::Errno;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub fn encode(value: &impl Serialize) -> Bytes {
    postcard::to_extend(value, Vec::with_capacity(96))
        .expect("our records are plain data, and a vector takes any length")
        .into()
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> io::Result<T> {
    postcard::from_bytes(bytes).map_err(|error| damaged(format!("undecodable record: {error}")))
}

pub fn damaged(message: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message.into())
}

pub fn is_damage(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::InvalidData
}

/// Reads from the disk. A device error that repeats, or a file that is cut short, is damage.
pub fn read_twice<T>(mut read: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    let is_bad_sector = |error: &io::Error| {
        // The last two are how ext4 and XFS report their own checksum failures.
        matches!(howdah_host::errno(error), Some(Errno::IO | Errno::BADMSG | Errno::UCLEAN))
    };
    let result = read().or_else(|error| if is_bad_sector(&error) { read() } else { Err(error) });
    result.map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => damaged("the file is cut short"),
        _ if is_bad_sector(&error) => damaged(format!("the device cannot read it: {error}")),
        _ => error,
    })
}
