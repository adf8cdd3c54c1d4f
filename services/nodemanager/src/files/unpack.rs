//! The kinds of archive, told apart by their suffix as Hadoop does.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Context, Result};
use flate2::bufread::MultiGzDecoder;
use howdah_yarn_wire::Unpack;
use regex::Regex;
use tar::EntryType;

use super::Version;
use super::source::BUFFER_BYTES;
use super::tree::Tree;

/// For all that precedes one entry of a tar file, such as a long name, which is read into memory.
const MAX_TAR_HEADER_BYTES: u64 = 1 << 20;
/// For the list of a zip file's entries, which is too.
const MAX_ZIP_LIST_BYTES: u64 = 64 << 20;

/// Writes `bytes` as the file `name`, or unpacks them into a folder of that name.
pub(super) fn write(
    tree: &mut Tree,
    name: &Path,
    bytes: &mut impl BufRead,
    version: &Version,
) -> Result<()> {
    let lower_case = name.to_string_lossy().to_lowercase();
    let is = |suffix: &str| version.unpack != Unpack::Nothing && lower_case.ends_with(suffix);
    if is(".jar") && version.unpack == Unpack::Matching {
        let pattern = version.pattern.as_deref().map(whole_match).transpose()?;
        let jar = tree.add_file(&name.join(name), bytes)?;
        let is_wanted = |entry: &str| {
            Path::new(entry) != name && pattern.as_ref().is_none_or(|wanted| wanted.is_match(entry))
        };
        unzip(tree, name, &jar, is_wanted)
    } else if is(".jar") || is(".zip") {
        // The list of entries is at the end, so the archive must be here first.
        let archive = tree.add_file(Path::new("archive"), bytes)?;
        unzip(tree, name, &archive, |_| true)?;
        tree.remove_file(&archive)
    } else if is(".tar.gz") || is(".tgz") {
        let mut plain = MultiGzDecoder::new(bytes);
        untar(tree, name, &mut plain)?;
        // The checksum comes after the padding.
        io::copy(&mut plain.take(MAX_TAR_HEADER_BYTES), &mut io::sink())?;
        Ok(())
    } else if is(".tar") {
        untar(tree, name, bytes)
    } else {
        tree.add_file(name, bytes).map(drop)
    }
}

fn whole_match(pattern: &str) -> Result<Regex> {
    Regex::new(&format!("^(?:{pattern})$"))
        .context("the pattern of entries to unpack is unsupported")
}

fn unzip(
    tree: &mut Tree,
    folder: &Path,
    archive: &Path,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<()> {
    let (bytes, allowance) = (BufReader::new(File::open(archive)?), Cell::new(MAX_ZIP_LIST_BYTES));
    let archive = zip::ZipArchive::new(Rationed { bytes, allowance: &allowance });
    let mut archive = archive.context("it is not a zip archive")?;
    allowance.set(u64::MAX);
    tree.add_folder(folder)?;
    for index in 0..archive.len() {
        // Some jars list their own root.
        let wanted = archive.name_for_index(index).filter(|&name| name != "/" && is_wanted(name));
        let Some(name) = wanted.map(|name| folder.join(name)) else { continue };
        let entry = archive.by_index(index)?;
        if entry.is_dir() {
            tree.add_folder(&name)?;
        } else {
            tree.add_file(&name, &mut BufReader::with_capacity(BUFFER_BYTES, entry))?;
        }
    }
    Ok(())
}

fn untar(tree: &mut Tree, folder: &Path, bytes: impl Read) -> Result<()> {
    let allowance = Cell::new(MAX_TAR_HEADER_BYTES);
    let mut archive = tar::Archive::new(Rationed { bytes, allowance: &allowance });
    tree.add_folder(folder)?;
    for entry in archive.entries()? {
        let entry = entry.context("it is not a sound tar archive")?;
        let name = folder.join(entry.path()?);
        let target = entry.link_name()?.unwrap_or_default().into_owned();
        let ends_in_slash = entry.path_bytes().ends_with(b"/");
        match entry.header().entry_type() {
            EntryType::Directory => tree.add_folder(&name)?,
            EntryType::Regular if ends_in_slash => tree.add_folder(&name)?,
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                // The tree has its own limit on contents.
                allowance.set(u64::MAX);
                tree.add_file(&name, &mut BufReader::with_capacity(BUFFER_BYTES, entry))?;
            }
            EntryType::Link => tree.add_hard_link(&name, &folder.join(target))?,
            EntryType::Symlink => tree.add_symlink(&name, &target)?,
            // Devices, pipes and notes on the archive are of no use to a job, and earn no allowance.
            _ => continue,
        }
        allowance.set(MAX_TAR_HEADER_BYTES);
    }
    Ok(())
}

/// Fails once more has been read than the allowance, which its owner may change meanwhile.
struct Rationed<'a, R> {
    bytes: R,
    allowance: &'a Cell<u64>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.bytes.read(buffer)?;
        let left = self.allowance.get().checked_sub(length as u64);
        self.allowance.set(left.ok_or_else(|| io::Error::other("a header is too long"))?);
        Ok(length)
    }
}

impl<R: Seek> Seek for Rationed<'_, R> {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.bytes.seek(position)
    }

    fn stream_position(&mut self) -> io::Result<u64> {
        self.bytes.stream_position()
    }
}
