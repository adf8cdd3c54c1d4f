use howdah_hdfs_client::proto::Rename2RequestProto;
use howdah_hdfs_client::{Error, ErrorKind, FileSystem, Path};

use crate::{CURRENT, trash_of};

const PRIVATE: u16 = 0o700;
/// A checkpoint can take `Current` away, and another client a name, between two of our calls.
const ATTEMPTS: u32 = 3;

/// The wording is Hadoop's.
#[derive(Debug, thiserror::Error)]
pub enum MoveError {
    #[error("Cannot move \"{0}\" to the trash, as it contains the trash")]
    ContainsTrash(Path),
    #[error("Failed to move to trash: {0}: {1}")]
    Refused(Path, Error),
}

/// Returns where the qualified `path` went, or `None` if it is in the trash already.
pub async fn move_to_trash(fs: &FileSystem, path: &Path) -> Result<Option<Path>, MoveError> {
    let trash = trash_of(fs);
    let is_within = |inner: &Path, outer: &Path| {
        std::path::Path::new(inner.as_str()).starts_with(outer.as_str())
    };
    if is_within(path, &trash) {
        return Ok(None);
    }
    if is_within(&trash, path) {
        return Err(MoveError::ContainsTrash(path.clone()));
    }
    let mut attempt = 1;
    loop {
        match try_move(fs, path, trash.join(CURRENT)).await {
            Ok(place) => return Ok(Some(place)),
            Err(error) if attempt < ATTEMPTS && could_be_a_race(&error) => attempt += 1,
            Err(error) => return Err(MoveError::Refused(path.clone(), error)),
        }
    }
}

fn could_be_a_race(error: &Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::NotFound | ErrorKind::AlreadyExists | ErrorKind::ParentNotDirectory
    )
}

async fn try_move(fs: &FileSystem, path: &Path, current: Path) -> Result<Path, Error> {
    // Collected, since a closure that is held across an await would keep the future from being Send.
    let names = Vec::from_iter(path.as_str().split('/').filter(|name| !name.is_empty()));
    let mut names = names.into_iter().peekable();
    let mut target = current;
    while let Some(name) = names.next() {
        // What was removed earlier stays: a name that is in the way gets the time appended.
        let is_last = names.peek().is_none();
        let mut candidate = target.join(name);
        while fs.try_status(&candidate).await?.is_some_and(|status| is_last || !status.is_dir()) {
            candidate = target.join(&format!("{name}{}", jiff::Timestamp::now().as_millisecond()));
        }
        target = candidate;
    }
    // Left to the next call, a new home would be closed to others just as the trash is.
    if !fs.exists(fs.home()).await? {
        fs.mkdirs(fs.home()).await?;
    }
    fs.mkdir(&target.join(".."), PRIVATE, true).await?;
    // The flag makes the NameNode check the right to delete, not just to rename.
    let request = Rename2RequestProto {
        src: path.as_str().into(),
        dst: target.as_str().into(),
        overwrite_dest: false,
        move_to_trash: Some(true),
    };
    fs.call::<()>("rename2", request).await?;
    Ok(target)
}
