//! Compression, chosen by a file's suffix or by a Java class name, as Hadoop does.

mod bzip2_split;
mod encoder;
mod framed;
#[cfg(test)]
mod tests;

use std::fmt;
use std::io::{self, BufRead, BufReader, Read, Write};

use bzip2::bufread::MultiBzDecoder;
use flate2::bufread::{MultiGzDecoder, ZlibDecoder};
use serde::{Deserialize, Serialize};

pub use self::bzip2_split::Bzip2Split;
pub use self::encoder::Encoder;
use self::framed::Framed;
pub(crate) use self::framed::expand_snappy;

const PACKAGE: &str = "org.apache.hadoop.io.compress.";

/// Each codec's suffix, and its class in [`PACKAGE`].
const NAMES: [(Codec, &str, &str); 7] = [
    (Codec::Gzip, "gz", "GzipCodec"),
    (Codec::Deflate, "deflate", "DefaultCodec"),
    (Codec::Deflate, "deflate", "DeflateCodec"),
    (Codec::Bzip2, "bz2", "BZip2Codec"),
    (Codec::Snappy, "snappy", "SnappyCodec"),
    (Codec::Lz4, "lz4", "Lz4Codec"),
    (Codec::Zstd, "zst", "ZStandardCodec"),
];

/// Reading one of these as text would succeed and give nonsense.
const UNSUPPORTED_SUFFIXES: [&str; 6] = ["lzo", "lzo_deflate", "xz", "zip", "zstd", "Z"];

const COMPRESSED_BUFFER_BYTES: usize = 64 << 10;

/// How a file's bytes are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Codec {
    Plain,
    Gzip,
    /// With zlib's header and checksum.
    Deflate,
    Bzip2,
    /// In Hadoop's framing, like `Lz4`. Neither is what its own command-line tool writes.
    Snappy,
    Lz4,
    Zstd,
}

impl Codec {
    /// The codec that the suffix of `path` names.
    pub fn for_path(path: &str) -> Result<Self, UnsupportedCodec> {
        let suffix = path.rsplit_once('.').unwrap_or_default().1;
        if UNSUPPORTED_SUFFIXES.contains(&suffix) {
            return Err(UnsupportedCodec { name: path.to_owned() });
        }
        Ok(NAMES.iter().find(|names| names.1 == suffix).map_or(Self::Plain, |names| names.0))
    }

    pub fn for_class(class: &str) -> Result<Self, UnsupportedCodec> {
        let short = class.strip_prefix(PACKAGE);
        let known = NAMES.iter().find(|names| Some(names.2) == short);
        known.map(|names| names.0).ok_or_else(|| UnsupportedCodec { name: class.to_owned() })
    }

    /// What a file's name ends with, after a dot. A plain file has none.
    pub fn suffix(self) -> Option<&'static str> {
        NAMES.iter().find(|names| names.0 == self).map(|names| names.1)
    }

    pub(crate) fn class(self) -> Option<String> {
        NAMES.iter().find(|names| names.0 == self).map(|names| format!("{PACKAGE}{}", names.2))
    }

    pub(crate) fn compress(self, content: &[u8]) -> io::Result<Vec<u8>> {
        let mut encoder = Encoder::new(self, Vec::new())?;
        encoder.write_all(content)?;
        encoder.finish()
    }

    pub(crate) fn expand(self, stored: &[u8]) -> io::Result<Vec<u8>> {
        crate::binary::read_all(self.decode_buffered(stored)?)
    }

    /// The content of `stored`. Compressed files that were joined end to end read as one.
    pub fn decode<'a>(self, stored: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
        // A plain file gets no buffer, so that nothing is read beyond what the caller asks for.
        let capacity = if self == Self::Plain { 0 } else { COMPRESSED_BUFFER_BYTES };
        self.decode_buffered(BufReader::with_capacity(capacity, stored))
    }

    pub(crate) fn decode_buffered<'a>(
        self,
        mut stored: impl BufRead + 'a,
    ) -> io::Result<Box<dyn Read + 'a>> {
        Ok(match self {
            Self::Plain => Box::new(stored),
            // An empty file has no header, whatever its name.
            _ if stored.fill_buf()?.is_empty() => Box::new(io::empty()),
            Self::Gzip => Box::new(MultiGzDecoder::new(stored)),
            Self::Deflate => Box::new(MultiZlibDecoder(ZlibDecoder::new(Box::new(stored)))),
            Self::Bzip2 => Box::new(MultiBzDecoder::new(stored)),
            Self::Snappy => Box::new(Framed::snappy(stored)),
            Self::Lz4 => Box::new(Framed::lz4(stored)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(stored)?),
        })
    }
}

struct MultiZlibDecoder<'a>(ZlibDecoder<Box<dyn BufRead + 'a>>);

impl Read for MultiZlibDecoder<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.0.read(buffer)?;
            if count > 0 || buffer.is_empty() || self.0.get_mut().fill_buf()?.is_empty() {
                return Ok(count);
            }
            // The decoder starts afresh only together with a new source.
            let rest = self.0.reset(Box::new(io::empty()));
            self.0.reset(rest);
        }
    }
}

/// A file's suffix or a class names a compression that cannot be read.
#[derive(Debug, PartialEq, Eq)]
pub struct UnsupportedCodec {
    name: String,
}

impl fmt::Display for UnsupportedCodec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}: unsupported compression; use .gz, .deflate, .bz2, .snappy, .lz4 or .zst",
            self.name
        )
    }
}

impl std::error::Error for UnsupportedCodec {}

impl From<UnsupportedCodec> for io::Error {
    fn from(error: UnsupportedCodec) -> Self {
        Self::new(io::ErrorKind::Unsupported, error)
    }
}
