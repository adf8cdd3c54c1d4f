//! One write to the log, laid out so that a write that a crash tore can be told from one that was
//! synced and has rotted since. Dropping the first is right. Dropping the second would make a voter
//! forget a vote or an entry that it has acknowledged.
//!
//! A frame overwrites zeros, and a disk writes a sector wholly or not at all. So a torn frame has
//! a sector of zeros that its header does not announce, or the file ends inside it.
//!
//! The header is sealed and holds four u32: the payload's length, the body's checksum, the number
//! of the body's sectors that are all zeros, and a checksum of the frame's place, which keeps a copy
//! of a frame from passing for one. The body is the payload, padded with 0xFF.

use std::io;

use howdah_host::{SealedFormat, crc32c};

use crate::codec::is_damage;

const FORMAT: SealedFormat = SealedFormat { magic: *b"HWDHRLOG", version: 1 };
/// Frames start at multiples of this, so no header lies in two sectors.
const HEADER_BYTES: usize = SealedFormat::OVERHEAD_BYTES + 4 * size_of::<u32>();
const SECTOR_BYTES: usize = 512;

#[derive(Clone, Copy)]
pub struct Place {
    pub segment: u64,
    pub offset: usize,
}

pub enum Found<'a> {
    Frame {
        payload: &'a [u8],
        end: usize,
    },
    /// Nothing, or a part of a frame.
    Unfinished,
    Damage,
}

impl Place {
    fn checksum(self) -> u32 {
        crc32c([self.segment.to_le_bytes(), (self.offset as u64).to_le_bytes()].as_flattened())
    }

    fn zero_sectors(self, body: &[u8]) -> u32 {
        let to_boundary = SECTOR_BYTES - (self.offset + HEADER_BYTES) % SECTOR_BYTES;
        let (first, rest) = body.split_at(to_boundary.min(body.len()));
        let sectors = rest.chunks(SECTOR_BYTES).chain([first]);
        sectors.filter(|sector| is_zeros(sector)).count() as u32
    }
}

fn is_zeros(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| *byte == 0)
}

/// There is always some padding, so no flipped bit turns the end of a body into zeros.
fn body_bytes(payload_bytes: usize) -> usize {
    (payload_bytes + 1).next_multiple_of(HEADER_BYTES)
}

pub fn build(place: Place, payload: &[u8]) -> io::Result<Vec<u8>> {
    let length = u32::try_from(payload.len()).map_err(io::Error::other)?;
    let frame_bytes = HEADER_BYTES + body_bytes(payload.len());
    let mut frame = Vec::with_capacity(frame_bytes);
    frame.resize(HEADER_BYTES, 0);
    frame.extend_from_slice(payload);
    frame.resize(frame_bytes, 0xFF);
    let (header, body) = frame.split_at_mut(HEADER_BYTES);
    let fields = [length, crc32c(body), place.zero_sectors(body), place.checksum()];
    header.copy_from_slice(&FORMAT.seal(fields.map(u32::to_le_bytes).as_flattened()));
    Ok(frame)
}

/// What the bytes of a segment hold at `place`. Fails only for a frame of another version.
pub fn find(segment: &[u8], place: Place) -> io::Result<Found<'_>> {
    let Some((header, rest)) = segment[place.offset..].split_at_checked(HEADER_BYTES) else {
        return Ok(Found::Unfinished);
    };
    if is_zeros(header) {
        return Ok(Found::Unfinished);
    }
    let fields = match FORMAT.unseal(header) {
        Ok(fields) => fields.as_chunks().0,
        // Stray bits among the zeros. A frame would have a body.
        Err(error) if is_damage(&error) && is_zeros(rest) => return Ok(Found::Unfinished),
        Err(error) if is_damage(&error) => return Ok(Found::Damage),
        Err(other_version) => return Err(other_version),
    };
    let [length, checksum, zero_sectors, placed] =
        std::array::from_fn(|field| u32::from_le_bytes(fields[field]));
    if placed != place.checksum() {
        return Ok(Found::Damage);
    }
    let Some(body) = rest.get(..body_bytes(length as usize)) else { return Ok(Found::Unfinished) };
    Ok(if crc32c(body) == checksum {
        let end = place.offset + HEADER_BYTES + body.len();
        Found::Frame { payload: &body[..length as usize], end }
    } else if place.zero_sectors(body) > zero_sectors {
        Found::Unfinished
    } else {
        Found::Damage
    })
}

/// Where the next frame after `place` begins, whole or not.
pub fn next_after(segment: &[u8], place: Place) -> Option<Place> {
    let offsets = (place.offset..segment.len()).step_by(HEADER_BYTES).skip(1);
    offsets.map(|offset| Place { offset, ..place }).find(|place| {
        let header = segment[place.offset..].first_chunk::<HEADER_BYTES>();
        let header = header.filter(|header| header.starts_with(&FORMAT.magic));
        let fields = header.and_then(|header| FORMAT.unseal(header).ok());
        fields.is_some_and(|fields| fields.ends_with(&place.checksum().to_le_bytes()))
    })
}
