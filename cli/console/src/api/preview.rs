//! The start of a file as `dfs -text` shows it, within limits that no file can stretch.

use std::io::{self, Read, Write};
use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::Query;
use howdah_formats::{Layout, copy_as_text, with_max_block_bytes};
use serde::Serialize;

use super::{Place, path_in};
use crate::failure::Result;
use crate::visitor::Visitor;

const MAX_TEXT_BYTES: usize = 128 << 10;
/// Of the file, and of one of its blocks when that is decompressed.
const MAX_READ_BYTES: u64 = 8 << 20;
const MAX_TIME: Duration = Duration::from_secs(5);
const MAX_BINARY_BYTES: usize = 1024;

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Preview {
    format: &'static str,
    /// The suffix of the codec that a text was stored with.
    codec: Option<&'static str>,
    text: String,
    /// In place of `text`, for what is not text.
    bytes: Vec<u8>,
    is_cut: bool,
    /// Why the rest cannot be shown.
    fault: Option<String>,
}

pub async fn show(visitor: Visitor, place: Query<Place>) -> Result<Json<Preview>> {
    let path = path_in(place)?;
    let mut reader = visitor.fs.open(&path).await?;
    reader.expect_end(reader.len().min(MAX_READ_BYTES));
    let turn = visitor.turn().await?;
    let decode = move || {
        // The thread keeps the turn, since it goes on even if the browser has gone.
        let _turn = turn;
        preview(path.name(), reader.blocking(), Instant::now() + MAX_TIME)
    };
    Ok(Json(tokio::task::spawn_blocking(decode).await?))
}

fn preview(name: &str, file: impl Read, deadline: Instant) -> Preview {
    let mut input = Input { file, bytes_left: MAX_READ_BYTES, deadline };
    let mut output = Output { text: Vec::new(), is_cut: false, deadline };
    let mut preview = Preview { format: "text", ..Preview::default() };
    let outcome = with_max_block_bytes(MAX_READ_BYTES, || {
        let mut start = Vec::new();
        input.by_ref().take(4).read_to_end(&mut start)?;
        match Layout::of(name, &start)? {
            Layout::SequenceFile => preview.format = "sequence",
            Layout::Avro => preview.format = "avro",
            Layout::Stream(codec) => preview.codec = codec.suffix(),
        }
        copy_as_text(name, start.as_slice().chain(input), &mut output)
    });
    let Output { mut text, is_cut, .. } = output;
    preview.is_cut = is_cut;
    preview.fault = outcome.err().filter(|_| !is_cut).map(|error| error.to_string());
    if preview.format == "text" && text.iter().take(MAX_BINARY_BYTES).any(|byte| *byte == 0) {
        preview.is_cut |= text.len() > MAX_BINARY_BYTES;
        text.truncate(MAX_BINARY_BYTES);
        return Preview { format: "binary", bytes: text, ..preview };
    }
    if is_cut && let Some(end) = text.iter().rposition(|byte| *byte == b'\n') {
        text.truncate(end + 1);
    }
    Preview { text: String::from_utf8_lossy(&text).into(), ..preview }
}

fn check_time(deadline: Instant) -> io::Result<()> {
    match Instant::now() < deadline {
        true => Ok(()),
        false => Err(io::Error::other(format!("a preview may take only {MAX_TIME:?}"))),
    }
}

struct Input<R> {
    file: R,
    bytes_left: u64,
    deadline: Instant,
}

impl<R: Read> Read for Input<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        check_time(self.deadline)?;
        if self.bytes_left == 0 {
            let reason = format!("a preview reads only the first {} MiB", MAX_READ_BYTES >> 20);
            return Err(io::Error::other(reason));
        }
        let count = self.file.by_ref().take(self.bytes_left).read(buffer)?;
        self.bytes_left -= count as u64;
        Ok(count)
    }
}

/// Fails once it is full, which stops the decoder.
struct Output {
    text: Vec<u8>,
    is_cut: bool,
    deadline: Instant,
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = bytes.len().min(MAX_TEXT_BYTES - self.text.len());
        self.text.extend_from_slice(&bytes[..count]);
        self.is_cut |= count < bytes.len();
        check_time(self.deadline)?;
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use howdah_formats::{Codec, Encoder};

    use super::*;

    fn of(name: &str, file: impl Read) -> Preview {
        preview(name, file, Instant::now() + Duration::from_secs(60))
    }

    fn compressed(codec: Codec, content: &[u8]) -> Vec<u8> {
        let mut encoder = Encoder::new(codec, Vec::new()).unwrap();
        encoder.write_all(content).unwrap();
        encoder.finish().unwrap()
    }

    #[test]
    fn a_long_text_is_cut_at_a_line_and_a_short_one_is_whole() {
        let long = of("a.zst", &compressed(Codec::Zstd, &b"seven!\n".repeat(100_000))[..]);
        assert_eq!(long.text, "seven!\n".repeat(MAX_TEXT_BYTES / 7));
        assert_eq!((long.codec, long.is_cut, long.fault), (Some("zst"), true, None));
        let short = of("a", &b"no end"[..]);
        assert_eq!((&*short.text, short.is_cut, short.fault), ("no end", false, None));
    }

    #[test]
    fn an_endless_file_ends() {
        assert_eq!(of("zeros", io::repeat(0)).bytes.len(), MAX_BINARY_BYTES);
        // To this codec, zeros are empty blocks.
        assert!(of("a.snappy", io::repeat(0)).fault.unwrap().contains("first 8 MiB"));
        let late = preview("a.snappy", io::repeat(0), Instant::now());
        assert!(late.fault.unwrap().contains("may take only"));
    }

    #[test]
    fn a_small_file_cannot_expand_beyond_the_limit() {
        let block = compressed(Codec::Zstd, &vec![0; 9 << 20]);
        let length = [(block.len() * 2) as u8 | 0x80, (block.len() >> 6) as u8];
        let header = b"Obj\x01\x04\x16avro.schema\x0c\"long\"\x14avro.codec\x12zstandard\0";
        let marker = b"0123456789abcdef";
        let file = [&header[..], marker, &[2], &length, &block, marker].concat();
        let preview = of("a", &file[..]);
        assert_eq!(preview.format, "avro");
        assert!(preview.fault.unwrap().contains("over the limit of 8388608"));
    }
}
