//! What a system call says of a failure in HDFS.

use fuser::Errno;
use howdah_hdfs_client::{Error, ErrorKind};

pub type Result<T> = std::result::Result<T, Errno>;

/// For a call on a name in a folder.
pub fn of_name(error: Error) -> Errno {
    match error.kind() {
        ErrorKind::NotFound => Errno::ENOENT,
        ErrorKind::AlreadyExists => Errno::EEXIST,
        ErrorKind::ParentNotDirectory => Errno::ENOTDIR,
        ErrorKind::NotEmpty => Errno::ENOTEMPTY,
        ErrorKind::PermissionDenied => Errno::EACCES,
        ErrorKind::InvalidInput => Errno::EINVAL,
        ErrorKind::QuotaExceeded => Errno::EDQUOT,
        ErrorKind::SafeMode => Errno::EROFS,
        ErrorKind::FileBusy => Errno::EBUSY,
        ErrorKind::Unsupported => Errno::EOPNOTSUPP,
        ErrorKind::LeaseLost
        | ErrorKind::Unavailable
        | ErrorKind::BlockUnavailable
        | ErrorKind::Other => {
            // The program is told no more than that it failed.
            tracing::warn!(%error, "answering with an I/O error");
            Errno::EIO
        }
    }
}

/// For a call on an inode. If another client has replaced it, this makes the kernel look its name up again.
pub fn of_node(error: Error) -> Errno {
    match error.kind() {
        ErrorKind::NotFound => Errno::ESTALE,
        _ => of_name(error),
    }
}

/// For a change that only an owner may make.
pub fn of_owner(error: Error) -> Errno {
    match error.kind() {
        ErrorKind::PermissionDenied => Errno::EPERM,
        _ => of_node(error),
    }
}
