//! Reading a bzip2 file from the middle.
//!
//! ```text
//! file   = stream*
//! stream = "BZh" digit (BLOCK_MAGIC crc:32 bits)* END_MAGIC crc:32 padding
//! ```
//!
//! Blocks are independent, but start at any bit. A split owns those whose magic starts within it.
//! Each is shifted into a stream of its own for the library to decode.
//!
//! Compressed bits may spell a magic by chance, about once in 30 TB. So a block that does not decode
//! is tried again up to a later magic, and a split passes over a first block that does not decode at
//! all. That hides no damage: whoever owns the block before reads on into this one, and fails.

use std::io::{self, BufRead, Cursor, Read};
use std::ops::Range;

use super::Codec;
use crate::Extent;
use crate::binary::{cut_short, malformed};
use crate::window::Window;

const BLOCK_MAGIC: u64 = 0x3141_5926_5359;
const END_MAGIC: u64 = 0x1772_4538_5090;
const MAGIC_BITS: usize = 48;
const CRC_BITS: usize = 32;
/// With the largest block size, which fits any block.
const STREAM_HEADER: &[u8] = b"BZh9";

/// Above 900,000 symbols of 20 bits each.
const MAX_BLOCK_BYTES: usize = 4 << 20;
const MAX_CHANCE_MAGICS: usize = 3;

/// The content of a split's blocks and of all that follow.
pub struct Bzip2Split<R> {
    stored: Window<R>,
    /// Where the next magic starts in the first unread byte.
    bit: usize,
    stored_length: u64,
    extent: Extent,
    yielded: u64,
    block: Cursor<Vec<u8>>,
    is_done: bool,
}

impl<R: Read> Bzip2Split<R> {
    /// `source` yields the file from `range.start`. The extent tells the split's own content from
    /// the rest.
    pub fn open(source: R, range: Range<u64>) -> io::Result<(Self, Extent)> {
        let extent = Extent::of(range.start..u64::MAX);
        let mut split = Self {
            stored: Window::new(source),
            bit: 0,
            stored_length: range.end.saturating_sub(range.start),
            extent: extent.clone(),
            yielded: 0,
            block: Cursor::default(),
            is_done: false,
        };
        let has_more = if range.start == 0 { split.start_stream()? } else { split.find_block()? };
        split.is_done = !has_more;
        Ok((split, extent))
    }

    /// Returns false at the end of the file.
    fn start_stream(&mut self) -> io::Result<bool> {
        if !self.stored.has(1)? {
            return Ok(false);
        }
        let header = self.stored.pass_exact(STREAM_HEADER.len())?;
        match self.stored.get(&header) {
            [b'B', b'Z', b'h', b'1'..=b'9'] => Ok(true),
            _ => Err(damaged()),
        }
    }

    /// Decodes the split's first block, if it has one.
    fn find_block(&mut self) -> io::Result<bool> {
        let (mut from, mut failures) = (0, 0);
        while let Some(found) = self.find_magic(from)? {
            self.move_to(found);
            if self.stored.position() >= self.stored_length {
                break;
            }
            if self.magic()? == BLOCK_MAGIC {
                if self.decode_block()? {
                    return Ok(true);
                }
                failures += 1;
                if failures > MAX_CHANCE_MAGICS {
                    return Err(damaged());
                }
            }
            from = self.bit + 1;
        }
        Ok(false)
    }

    /// Returns false at the end of the file.
    fn next_block(&mut self) -> io::Result<bool> {
        while self.magic()? == END_MAGIC {
            self.stored.pass_exact((self.bit + MAGIC_BITS + CRC_BITS).div_ceil(8))?;
            self.bit = 0;
            if !self.start_stream()? {
                return Ok(false);
            }
        }
        if self.stored.position() >= self.stored_length {
            self.extent.set_length(self.yielded.min(self.extent.length()));
        }
        if self.magic()? == BLOCK_MAGIC && self.decode_block()? { Ok(true) } else { Err(damaged()) }
    }

    /// Decodes and passes the block that starts here, or returns false.
    fn decode_block(&mut self) -> io::Result<bool> {
        let mut from = self.bit + MAGIC_BITS + CRC_BITS;
        for _ in 0..=MAX_CHANCE_MAGICS {
            let Some(end) = self.find_magic(from)? else { break };
            if let Ok(block) = Codec::Bzip2.expand(&as_stream(self.stored.unread(), self.bit..end))
            {
                self.yielded += block.len() as u64;
                self.block = Cursor::new(block);
                self.move_to(end);
                return Ok(true);
            }
            from = end + 1;
        }
        Ok(false)
    }

    /// The first bit of the next magic of either kind, at or after the unread bit `from`.
    fn find_magic(&mut self, from: usize) -> io::Result<Option<usize>> {
        let (mut next, mut recent) = (from / 8, 0u64);
        while next < MAX_BLOCK_BYTES && self.stored.has(next + 1)? {
            for &byte in &self.stored.unread()[next..] {
                recent = recent << 8 | u64::from(byte);
                next += 1;
                for shift in (0..8).rev() {
                    let candidate = (recent >> shift) & ((1 << MAGIC_BITS) - 1);
                    if (candidate == BLOCK_MAGIC || candidate == END_MAGIC)
                        && next * 8 >= from + MAGIC_BITS + shift
                    {
                        return Ok(Some(next * 8 - shift - MAGIC_BITS));
                    }
                }
            }
        }
        Ok(None)
    }

    fn magic(&mut self) -> io::Result<u64> {
        if !self.stored.has((self.bit + MAGIC_BITS).div_ceil(8))? {
            return Err(cut_short());
        }
        Ok(bits(self.stored.unread(), self.bit, MAGIC_BITS))
    }

    fn move_to(&mut self, bit: usize) {
        self.stored.pass(bit / 8);
        self.bit = bit % 8;
    }
}

impl<R: Read> Read for Bzip2Split<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.block.fill_buf()?.is_empty() && !self.is_done {
            self.is_done = !self.next_block()?;
        }
        self.block.read(buffer)
    }
}

fn damaged() -> io::Error {
    malformed("it is not bzip2, or a block is damaged or cut short")
}

/// `count` bits, at most 56, from the bit `start` on.
fn bits(bytes: &[u8], start: usize, count: usize) -> u64 {
    let covering = &bytes[start / 8..(start + count).div_ceil(8)];
    let wide = covering.iter().fold(0, |wide, &byte| wide << 8 | u64::from(byte));
    (wide >> (covering.len() * 8 - start % 8 - count)) & ((1 << count) - 1)
}

/// A stream of the one block in the bits `block`. Its checksum is that of the block.
fn as_stream(stored: &[u8], block: Range<usize>) -> Vec<u8> {
    let (whole_bytes, last_bits) = (block.len() / 8, block.len() % 8);
    let mut stream = STREAM_HEADER.to_vec();
    // A magic follows the block, so each of its bytes has a next one.
    let pairs = stored[block.start / 8..].windows(2).take(whole_bytes);
    stream.extend(
        pairs.map(|pair| (u16::from_be_bytes([pair[0], pair[1]]) >> (8 - block.start % 8)) as u8),
    );
    let mut tail = u128::from(bits(stored, block.end - last_bits, last_bits));
    tail = tail << MAGIC_BITS | u128::from(END_MAGIC);
    tail = tail << CRC_BITS | u128::from(bits(stored, block.start + MAGIC_BITS, CRC_BITS));
    let tail_bits = last_bits + MAGIC_BITS + CRC_BITS;
    stream.extend(&(tail << (128 - tail_bits)).to_be_bytes()[..tail_bits.div_ceil(8)]);
    stream
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use bzip2::write::BzEncoder;
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{damaged, seeded, splits};
    use crate::{Delimiter, SplitLines};

    /// Each text is one block, as a flush ends a block.
    fn stream(blocks: &[impl AsRef<[u8]>]) -> Vec<u8> {
        let mut encoder = BzEncoder::new(Vec::new(), bzip2::Compression::fast());
        for block in blocks {
            encoder.write_all(block.as_ref()).and_then(|()| encoder.flush()).unwrap();
        }
        encoder.finish().unwrap()
    }

    fn read(file: &[u8], split_size: usize, delimiter: &str) -> io::Result<Vec<Vec<String>>> {
        let read_split = |range: Range<u64>| {
            let (content, extent) = Bzip2Split::open(&file[range.start as usize..], range)?;
            let mut split =
                SplitLines::open(content, extent, Delimiter::new(delimiter.as_bytes()))?;
            let mut lines = Vec::new();
            while let Some(line) = split.next_line()? {
                lines.push(String::from_utf8_lossy(line).into_owned());
            }
            Ok(lines)
        };
        splits(file, split_size).map(read_split).collect()
    }

    #[test]
    fn the_splits_share_the_work() {
        let file = stream(&["a\nb", "b\nc", "c\nd", "d\n"]);
        let mut lines = read(&file, 1, "").unwrap();
        lines.retain(|split| !split.is_empty());
        assert_eq!(lines, [["a"], ["bb"], ["cc"], ["dd"]]);
    }

    /// A block lists the bytes that it uses in maps of 16 bits, so its text can spell a magic.
    #[test]
    fn a_magic_within_a_block_is_not_an_edge() {
        let spelled = (0..48).filter(|bit| BLOCK_MAGIC >> (47 - bit) & 1 == 1);
        let tricky: String = spelled.map(|bit| char::from(0x30 + bit)).collect();
        let file = stream(&["one\n", &tricky, "\ntwo\n"]);
        let magics = (0..file.len() * 8 - 48).filter(|&bit| bits(&file, bit, 48) == BLOCK_MAGIC);
        assert_eq!(magics.count(), 4);
        for size in [1, 7, 30, file.len()] {
            assert_eq!(read(&file, size, "").unwrap().concat(), ["one", &tricky, "two"]);
        }
    }

    #[test]
    fn damage_never_loses_a_line_silently() {
        let file = [stream(&["a\nb", "b\n"]), stream(&["c\n"])].concat();
        for copy in damaged(&file).step_by(5) {
            if let Ok(lines) = read(&copy, 40, "") {
                assert_eq!(lines.concat(), ["a", "bb", "c"]);
            }
        }
        let file = stream(&["a\nb", "b\n"]);
        for length in 1..file.len() {
            assert!(read(&file[..length], 30, "").is_err(), "cut at {length}");
        }
    }

    proptest! {
        #![proptest_config(seeded(60))]

        #[test]
        fn splits_of_any_size_yield_each_line_once(
            streams in prop::collection::vec(prop::collection::vec("[ab\r\n]{1,6}", 0..4), 1..3),
            split_size in 1..90usize,
            delimiter in "(|ab|\n\n)",
        ) {
            let file: Vec<u8> = streams.iter().flat_map(|blocks| stream(blocks)).collect();
            let mut text = streams.concat().concat();
            if delimiter.is_empty() {
                text = text.replace("\r\n", "\n").replace('\r', "\n");
            }
            let ending = if delimiter.is_empty() { "\n" } else { &delimiter };
            let expected: Vec<_> = text.split_terminator(ending).collect();
            prop_assert_eq!(read(&file, split_size, &delimiter).unwrap().concat(), expected);
        }
    }
}
