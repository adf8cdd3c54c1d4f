//! Changes to a file that its owner has made read-only.
//!
//! POSIX lets an owner set the times whatever the mode, and a descriptor keeps its right to write.
//! `tar` and `cp -p` rely on both, while HDFS looks at the mode in each call.

use howdah_hdfs_client::{ErrorKind, FileSystem, Path, Result};

const OWNER_WRITE: u16 = 0o200;

/// If only its own mode keeps the owner from `change`, this lifts that for the length of the call.
pub async fn despite_mode<T, F: Future<Output = Result<T>>>(
    fs: &FileSystem,
    path: &Path,
    change: impl Fn() -> F,
) -> Result<T> {
    let denial = match change().await {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => error,
        outcome => return outcome,
    };
    let status = fs.status(path).await?;
    if status.owner != fs.user() || status.mode & OWNER_WRITE != 0 {
        return Err(denial);
    }
    fs.set_permission(path, status.mode | OWNER_WRITE).await?;
    let outcome = change().await;
    fs.set_permission(path, status.mode).await?;
    outcome
}
