//! The log on disk: numbered segment files of [`frames`].
//!
//! A frame is one write and one sync, so only the very last can be torn. Frames overwrite zeros
//! that are already on disk: a sync that changes no file length skips the file system's journal
//! and takes about half as long.

use std::io::{self, ErrorKind};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use howdah_host::{Disk, DiskFile};

use super::frames::{self, Found, Place};
use crate::codec::{damaged, is_damage, read_twice};
use crate::store::final_error;

pub struct Segments {
    disk: Arc<dyn Disk>,
    folder: PathBuf,
    oldest: u64,
    /// It is being written.
    newest: u64,
    file: Box<dyn DiskFile>,
    written_bytes: u64,
    zeroed_bytes: u64,
}

/// What reading a log came to.
#[derive(Default)]
pub struct Scan {
    /// The first, if there was any. Frames after it were read all the same.
    pub damage: Option<io::Error>,
    pub frames: usize,
    numbers: Option<RangeInclusive<u64>>,
    /// The last whole frame of the newest segment, and its offset.
    last_frame: (Vec<u8>, u64),
}

/// Hands the segment number and payload of each whole frame to `replay`, and changes nothing.
pub fn scan(
    disk: &dyn Disk,
    folder: &Path,
    mut replay: impl FnMut(u64, &[u8]) -> io::Result<()>,
) -> io::Result<Scan> {
    let numbers = numbers(disk, folder)?;
    let mut scan = Scan::default();
    let (Some(&oldest), Some(&newest)) = (numbers.first(), numbers.last()) else {
        scan.note_damage(format!("{} holds no log", folder.display()));
        return Ok(scan);
    };
    if let Some(pair) = numbers.windows(2).find(|pair| pair[0] + 1 != pair[1]) {
        scan.note_damage(format!("{} is missing", path_of(folder, pair[0] + 1).display()));
    }
    for segment in numbers {
        let path = path_of(folder, segment);
        match read_twice(|| disk.read(&path)) {
            Ok(bytes) => {
                scan.read_segment(&path, &bytes, segment, segment == newest, &mut replay)?
            }
            Err(error) if is_damage(&error) => {
                scan.note_damage(format!("{}: {error}", path.display()));
            }
            Err(error) => return Err(error),
        }
    }
    scan.numbers = Some(oldest..=newest);
    Ok(scan)
}

impl Scan {
    fn read_segment(
        &mut self,
        path: &Path,
        bytes: &[u8],
        segment: u64,
        is_newest: bool,
        replay: &mut impl FnMut(u64, &[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut last_frame = 0..0;
        let mut next = Some(Place { segment, offset: 0 });
        while let Some(place) = next.filter(|place| place.offset < bytes.len()) {
            let found = frames::find(bytes, place)?;
            if let Found::Frame { payload, end } = found {
                replay(segment, payload)?;
                self.frames += 1;
                last_frame = place.offset..end;
                next = Some(Place { segment, offset: end });
                continue;
            }
            // A frame is begun only after the one before it is synced.
            next = frames::next_after(bytes, place);
            if !(matches!(found, Found::Unfinished) && is_newest && next.is_none()) {
                self.note_damage(format!("{} is damaged at byte {}", path.display(), place.offset));
            }
        }
        self.last_frame = (bytes[last_frame.clone()].to_vec(), last_frame.start as u64);
        Ok(())
    }

    fn note_damage(&mut self, message: String) {
        self.damage.get_or_insert_with(|| damaged(message));
    }
}

impl Segments {
    /// An empty log, in the place of any that is there.
    pub fn create(disk: Arc<dyn Disk>, folder: &Path) -> io::Result<Self> {
        disk.create_dir_all(folder)?;
        for number in numbers(&*disk, folder)? {
            disk.remove(&path_of(folder, number))?;
        }
        let file = disk.create(&path_of(folder, 0))?;
        disk.sync_dir(folder)?;
        let folder = folder.to_owned();
        Ok(Self { disk, folder, oldest: 0, newest: 0, file, written_bytes: 0, zeroed_bytes: 0 })
    }

    /// Goes on after the last whole frame, and drops a torn one. Refuses a damaged log.
    pub fn resume(disk: Arc<dyn Disk>, folder: &Path, scan: Scan) -> io::Result<Self> {
        let (oldest, newest) = match (scan.damage, scan.numbers) {
            (None, Some(numbers)) => numbers.into_inner(),
            (damage, _) => return Err(damage.unwrap_or_else(|| ErrorKind::NotFound.into())),
        };
        // The last frame may be in the page cache only, and after a failed sync not even due for
        // writing.
        let (last_frame, offset) = scan.last_frame;
        let written_bytes = offset + last_frame.len() as u64;
        let file = disk.open(&path_of(folder, newest))?;
        file.set_len(written_bytes)?;
        file.write_at(&last_frame, offset)?;
        file.sync_data()?;
        disk.sync_dir(folder)?;
        let folder = folder.to_owned();
        Ok(Self { disk, folder, oldest, newest, file, written_bytes, zeroed_bytes: written_bytes })
    }

    pub fn oldest(&self) -> u64 {
        self.oldest
    }

    pub fn newest(&self) -> u64 {
        self.newest
    }

    pub fn newest_bytes(&self) -> u64 {
        self.written_bytes
    }

    /// Durably adds one frame. If the disk was full, the same payload may be tried again.
    pub fn append(&mut self, payload: &[u8], zero_ahead_bytes: u64) -> io::Result<()> {
        let place = Place { segment: self.newest, offset: self.written_bytes as usize };
        let mut bytes = frames::build(place, payload)?;
        let end = self.written_bytes + bytes.len() as u64;
        if end > self.zeroed_bytes {
            bytes.resize(bytes.len() + zero_ahead_bytes as usize, 0);
        }
        self.file.write_at(&bytes, self.written_bytes)?;
        self.file.sync_data().map_err(final_error)?;
        self.zeroed_bytes = self.zeroed_bytes.max(self.written_bytes + bytes.len() as u64);
        self.written_bytes = end;
        Ok(())
    }

    /// Ends the newest segment at its last frame and starts another. If the disk was full, it may
    /// be tried again.
    pub fn roll(&mut self) -> io::Result<()> {
        self.zeroed_bytes = self.written_bytes;
        self.file.set_len(self.written_bytes)?;
        self.file.sync_data().map_err(final_error)?;
        self.file = self.disk.create(&path_of(&self.folder, self.newest + 1))?;
        self.newest += 1;
        (self.written_bytes, self.zeroed_bytes) = (0, 0);
        self.disk.sync_dir(&self.folder).map_err(final_error)
    }

    /// The caller keeps at least one.
    pub fn remove_oldest(&mut self) -> io::Result<()> {
        self.disk.remove(&path_of(&self.folder, self.oldest))?;
        self.oldest += 1;
        self.disk.sync_dir(&self.folder)
    }
}

/// The names in a folder that may not exist.
pub fn names_in(disk: &dyn Disk, folder: &Path) -> io::Result<Vec<String>> {
    match disk.list(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        names => names,
    }
}

fn numbers(disk: &dyn Disk, folder: &Path) -> io::Result<Vec<u64>> {
    let names = names_in(disk, folder)?;
    Ok(names.iter().filter_map(|name| name.strip_suffix(".log")?.parse().ok()).collect())
}

fn path_of(folder: &Path, number: u64) -> PathBuf {
    folder.join(format!("{number:020}.log"))
}
