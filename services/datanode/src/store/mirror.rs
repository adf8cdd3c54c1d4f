//! Small state that must outlive a bad sector, the loss of a volume, and a full disk.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use howdah_host::{Disk, SealedFormat};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::volume::{Volume, is_shortage, side_by_side};

/// Copies are padded to whole pages, so that a state that grows a little needs no new one.
const PAGE_BYTES: usize = 4096;

/// A file that is kept twice on every working volume, as `NAME` and `NAME.spare`.
///
/// The copies are overwritten in place, which a full disk allows. A volume's two are written one
/// after the other, so a crash can tear only one.
pub struct Mirror {
    volumes: Vec<Arc<Volume>>,
    /// Relative to a volume's root.
    path: PathBuf,
}

impl Mirror {
    pub(super) fn new(volumes: &[Arc<Volume>], path: impl Into<PathBuf>) -> Self {
        Self { volumes: volumes.to_vec(), path: path.into() }
    }

    /// Every intact copy. They may differ in age.
    pub fn load<T: DeserializeOwned>(&self, format: SealedFormat) -> io::Result<Vec<T>> {
        let mut intact = Vec::new();
        for volume in self.working_volumes() {
            for path in copies(&volume.root.join(&self.path)) {
                match read(&*volume.disk, format, &path) {
                    Ok(state) => intact.extend(state),
                    Err(error) if error.kind() == ErrorKind::Unsupported => return Err(error),
                    Err(error) if is_shortage(&error) => return Err(error),
                    Err(error) => tracing::warn!(%error, "ignoring a damaged copy of a file"),
                }
            }
        }
        Ok(intact)
    }

    /// Durably replaces the state. It fails only if no volume takes it. Calls must not overlap.
    pub fn store(&self, format: SealedFormat, state: &impl Serialize) -> io::Result<()> {
        let mut payload = postcard::to_stdvec(state).map_err(io::Error::other)?;
        let sealed_bytes =
            (payload.len() + SealedFormat::OVERHEAD_BYTES).next_multiple_of(PAGE_BYTES);
        payload.resize(sealed_bytes - SealedFormat::OVERHEAD_BYTES, 0);
        let sealed = format.seal(&payload);

        let outcomes = side_by_side(&self.working_volumes().collect::<Vec<_>>(), |volume| {
            let path = volume.root.join(&self.path);
            let stored = volume.watch(write_both(&*volume.disk, format, &path, &sealed));
            stored.inspect_err(|error| tracing::warn!(?path, %error, "cannot store a file"))
        });
        outcomes.into_iter().fold(Err(io::Error::other("no volume works")), io::Result::or)
    }

    fn working_volumes(&self) -> impl Iterator<Item = &Arc<Volume>> {
        self.volumes.iter().filter(|volume| volume.works())
    }
}

pub(super) fn copies(path: &Path) -> [PathBuf; 2] {
    [path.to_owned(), path.with_added_extension("spare")]
}

/// The state in one sealed file, or `None` where there is no such file.
pub(super) fn read<T: DeserializeOwned>(
    disk: &dyn Disk,
    format: SealedFormat,
    path: &Path,
) -> io::Result<Option<T>> {
    let Some(payload) = format.load(disk, path)? else { return Ok(None) };
    postcard::from_bytes(&payload).map(Some).map_err(|error| {
        io::Error::new(ErrorKind::InvalidData, format!("{}: {error}", path.display()))
    })
}

fn write_both(disk: &dyn Disk, format: SealedFormat, path: &Path, sealed: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    let mut found =
        copies(path).map(|path| (matches!(format.load(disk, &path), Ok(Some(_))), path));
    // A damaged copy goes first, so that the only intact one is never at risk.
    found.sort_by_key(|(is_intact, _)| *is_intact);
    for (is_intact, path) in found {
        let file = match disk.open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => disk.create(&path)?,
            file => file?,
        };
        file.write_at(sealed, 0)?;
        if file.len()? > sealed.len() as u64 {
            file.set_len(sealed.len() as u64)?;
        }
        file.sync_data()?;
        if !is_intact {
            disk.sync_dir(folder)?;
        }
    }
    Ok(())
}
