//! The file under redb, in which every page has a checksum.
//!
//! redb trusts what it reads: a damaged page can make it panic, or report a record as absent. So
//! it is given only pages that have been verified.
//!
//! ```text
//! header | checksums of pages 0..1024 | pages 0..1024 | checksums of pages 1024..2048 | ...
//! ```
//!
//! The header is one sector, sealed: the length that redb believes its file to have (u64), and
//! redb's own header, which stands in for page 0. A crash can part a page from its checksum only
//! if the page was never committed, and redb's two-phase commit never reads such a page.

use std::fmt;
use std::io::{self, ErrorKind};
use std::sync::Arc;

use howdah_host::{SealedFormat, crc32c};
use parking_lot::Mutex;
use redb::{BackendError, StorageBackend};
use roaring::RoaringBitmap;

use super::Alarm;
use super::backlog::PatientFile;
use crate::codec::damaged;

const FORMAT: SealedFormat = SealedFormat { magic: *b"HWDHPAGE", version: 1 };
pub const PAGE_BYTES: u64 = 4096;
const SUM_BYTES: u64 = 4;
const PAGES_PER_GROUP: u64 = PAGE_BYTES / SUM_BYTES;
const HEADER_BYTES: usize = 512;
const INNER_HEADER_BYTES: usize = HEADER_BYTES - SealedFormat::OVERHEAD_BYTES - size_of::<u64>();

pub type PageNumber = u32;

struct Header {
    length: u64,
    inner: [u8; INNER_HEADER_BYTES],
}

pub struct Pages {
    pub file: PatientFile,
    header: Mutex<Header>,
    /// The pages that this process has read or written, which are all that redb can have cached.
    known: Mutex<RoaringBitmap>,
    /// Keeps [`Self::verify`] from looking between the write of a page and that of its checksum.
    writing: Mutex<()>,
    alarm: Arc<Alarm>,
}

impl Pages {
    pub fn create(file: PatientFile, alarm: Arc<Alarm>) -> Self {
        let header = Mutex::new(Header { length: 0, inner: [0; INNER_HEADER_BYTES] });
        Self { file, header, known: Mutex::default(), writing: Mutex::default(), alarm }
    }

    pub fn open(file: PatientFile, alarm: Arc<Alarm>) -> io::Result<Self> {
        let header = Mutex::new(read_header(&file)?);
        Ok(Self { header, ..Self::create(file, alarm) })
    }

    /// Reads up to `count` known pages again, starting at `from`, and returns where to go on.
    pub fn verify(&self, from: PageNumber, count: usize) -> io::Result<Option<PageNumber>> {
        if from == 0 {
            self.file.drop_cached(0..PAGE_BYTES);
            let _writing = self.header.lock();
            self.alarm.watch(read_header(&self.file))?;
        }
        let numbers: Vec<PageNumber> = self.known.lock().range(from..).take(count + 1).collect();
        if let (Some(&first), Some(&last)) = (numbers.first(), numbers.last()) {
            self.file.drop_cached(group_offset(first)..group_offset(first) + PAGE_BYTES);
            self.file.drop_cached(page_offset(first)..page_offset(last) + PAGE_BYTES);
        }
        let mut page = [0; PAGE_BYTES as usize];
        for number in numbers.iter().take(count) {
            let _writing = self.writing.lock();
            if self.known.lock().contains(*number) {
                self.alarm.watch(self.read_page(*number, &mut page))?;
            }
        }
        Ok(numbers.get(count).copied())
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> io::Result<()> {
        if offset < PAGE_BYTES {
            let mut header = self.header.lock();
            out.copy_from_slice(header.part(offset, out.len())?);
            return Ok(());
        }
        let numbers = page_numbers(offset, out.len())?;
        let mut pages = numbers.zip(out.chunks_exact_mut(PAGE_BYTES as usize));
        pages.try_for_each(|(number, page)| self.read_page(number, page))
    }

    fn read_page(&self, number: PageNumber, page: &mut [u8]) -> io::Result<()> {
        let mut sum = [0; SUM_BYTES as usize];
        self.file.read(page, page_offset(number))?;
        self.file.read(&mut sum, sum_offset(number))?;
        if sum != checksum(number, page) {
            return Err(damaged(format!("page {number} fails its checksum")));
        }
        self.known.lock().insert(number);
        Ok(())
    }

    fn write(&self, offset: u64, data: &[u8]) -> io::Result<()> {
        if offset < PAGE_BYTES {
            let mut header = self.header.lock();
            header.part(offset, data.len())?.copy_from_slice(data);
            return self.write_header(&header);
        }
        let pages = page_numbers(offset, data.len())?.zip(data.chunks_exact(PAGE_BYTES as usize));
        for (number, page) in pages {
            let _writing = self.writing.lock();
            self.file.write(page, page_offset(number))?;
            self.file.write(&checksum(number, page), sum_offset(number))?;
            self.known.lock().insert(number);
        }
        Ok(())
    }

    /// redb grows by doubling. The file takes the space only as pages are written.
    fn set_len(&self, length: u64) -> io::Result<()> {
        let end = page_numbers(length, 0)?.start;
        let mut header = self.header.lock();
        header.length = length;
        self.write_header(&header)?;
        let _writing = self.writing.lock();
        self.known.lock().remove_range(end..);
        self.file.shrink_to(page_offset(end))
    }

    fn write_header(&self, header: &Header) -> io::Result<()> {
        self.file
            .write(&FORMAT.seal(&[&header.length.to_le_bytes()[..], &header.inner].concat()), 0)
    }
}

impl Header {
    fn part(&mut self, offset: u64, length: usize) -> io::Result<&mut [u8]> {
        let start = offset as usize;
        self.inner.get_mut(start..start + length).ok_or_else(|| unexpected_access(offset, length))
    }
}

fn read_header(file: &PatientFile) -> io::Result<Header> {
    let mut sector = [0; HEADER_BYTES];
    file.read(&mut sector, 0)?;
    let unsealed = FORMAT.unseal(&sector);
    let payload = unsealed.map_err(|e| io::Error::new(e.kind(), format!("the header: {e}")))?;
    let (length, inner) = payload.split_first_chunk().expect("a sector is longer than a number");
    let inner = inner.try_into().expect("the rest of the sector is redb's header");
    Ok(Header { length: u64::from_le_bytes(*length), inner })
}

fn page_numbers(offset: u64, length: usize) -> io::Result<std::ops::Range<PageNumber>> {
    let number = |at: u64| {
        let aligned = at.is_multiple_of(PAGE_BYTES).then_some(at / PAGE_BYTES);
        aligned.and_then(|n| n.try_into().ok()).ok_or_else(|| unexpected_access(offset, length))
    };
    Ok(number(offset)?..number(offset + length as u64)?)
}

fn unexpected_access(offset: u64, length: usize) -> io::Error {
    io::Error::new(ErrorKind::InvalidInput, format!("{length} bytes at {offset} are not pages"))
}

fn group_offset(number: PageNumber) -> u64 {
    (1 + u64::from(number) / PAGES_PER_GROUP * (PAGES_PER_GROUP + 1)) * PAGE_BYTES
}

fn sum_offset(number: PageNumber) -> u64 {
    group_offset(number) + u64::from(number) % PAGES_PER_GROUP * SUM_BYTES
}

fn page_offset(number: PageNumber) -> u64 {
    group_offset(number) + (1 + u64::from(number) % PAGES_PER_GROUP) * PAGE_BYTES
}

/// With its number, so that a page in the wrong place fails too.
fn checksum(number: PageNumber, page: &[u8]) -> [u8; SUM_BYTES as usize] {
    (crc32c(page) ^ number).to_le_bytes()
}

pub struct Backend(pub Arc<Pages>);

impl fmt::Debug for Backend {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Backend")
    }
}

impl StorageBackend for Backend {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.0.header.lock().length)
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        Ok(self.0.alarm.watch(self.0.read(offset, out))?)
    }

    fn set_len(&self, length: u64) -> Result<(), BackendError> {
        Ok(self.0.set_len(length)?)
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        Ok(self.0.file.sync()?)
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        Ok(self.0.write(offset, data)?)
    }
}
