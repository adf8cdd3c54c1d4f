//! Between HDFS's names and milliseconds, and the kernel's ids and times.

use std::collections::HashMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use fuser::{Errno, FileAttr, FileType, INodeNo, TimeOrNow};
use howdah_hdfs_client::FileStatus;
use parking_lot::Mutex;

use crate::errno::Result;

const NOBODY: u32 = 65_534;
/// Programs size their reads by it, and each read is a trip through the kernel.
pub const PREFERRED_READ_BYTES: u32 = 1 << 20;
const SECTOR_BYTES: u64 = 512;

/// Users and groups match by name, except that whoever mounts stands for the HDFS user that they are.
pub struct Owners {
    own_name: String,
    own_uid: u32,
    uids: Mutex<HashMap<String, u32>>,
    gids: Mutex<HashMap<String, u32>>,
}

impl Owners {
    pub fn new(own_name: &str) -> Self {
        let own_uid = uzers::get_effective_uid();
        let uids = HashMap::from([(own_name.to_owned(), own_uid)]).into();
        Self { own_name: own_name.to_owned(), own_uid, uids, gids: Mutex::default() }
    }

    pub fn attributes(&self, ino: INodeNo, status: &FileStatus, size: u64) -> FileAttr {
        let time = |ms| UNIX_EPOCH.checked_add(Duration::from_millis(ms)).unwrap_or(UNIX_EPOCH);
        let modified = time(status.modified_ms);
        FileAttr {
            ino,
            size,
            blocks: size.div_ceil(SECTOR_BYTES),
            // A folder has no access time.
            atime: if status.accessed_ms == 0 { modified } else { time(status.accessed_ms) },
            mtime: modified,
            ctime: modified,
            crtime: modified,
            kind: if status.is_dir() { FileType::Directory } else { FileType::RegularFile },
            perm: status.mode,
            // For a folder this tells `find` that the count says nothing of its subfolders.
            nlink: 1,
            uid: remembered(&self.uids, &status.owner, |name| {
                Some(uzers::get_user_by_name(name)?.uid())
            }),
            gid: remembered(&self.gids, &status.group, |name| {
                Some(uzers::get_group_by_name(name)?.gid())
            }),
            rdev: 0,
            blksize: PREFERRED_READ_BYTES,
            flags: 0,
        }
    }

    pub fn user_name(&self, uid: u32) -> Result<String> {
        if uid == self.own_uid {
            return Ok(self.own_name.clone());
        }
        uzers::get_user_by_uid(uid)
            .map(|user| user.name().display().to_string())
            .ok_or(Errno::EINVAL)
    }

    pub fn group_name(&self, gid: u32) -> Result<String> {
        let group = uzers::get_group_by_gid(gid);
        group.map(|group| group.name().display().to_string()).ok_or(Errno::EINVAL)
    }
}

/// HDFS has no time before 1970.
pub fn millis(time: TimeOrNow) -> u64 {
    let time = match time {
        TimeOrNow::SpecificTime(time) => time,
        TimeOrNow::Now => SystemTime::now(),
    };
    let millis = time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
    millis.min(i64::MAX as u128) as u64
}

/// The system's look-up may read a file or ask a directory server.
fn remembered(
    ids: &Mutex<HashMap<String, u32>>,
    name: &str,
    look_up: impl FnOnce(&str) -> Option<u32>,
) -> u32 {
    let known = ids.lock().get(name).copied();
    known.unwrap_or_else(|| {
        let id = look_up(name).unwrap_or(NOBODY);
        ids.lock().insert(name.to_owned(), id);
        id
    })
}
