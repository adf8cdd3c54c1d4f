//! Where things lie on disk, and their removal. The layout is Hadoop's:
//!
//! ```text
//! LOCAL/usercache/USER/appcache/APPLICATION/CONTAINER/   a work folder
//!                                          /filecache/   files fetched from HDFS
//!                                          /output/      map output
//! LOCAL/filecache/                                       public files, shared among applications
//! LOCAL/nmPrivate/bin/howdah, conf/                      for containers, in the first LOCAL only
//! LOGS/APPLICATION/CONTAINER/stdout, stderr
//!                 /owner                                 whose logs these are
//! ```

use std::collections::{HashMap, HashSet};
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use anyhow::Context;
use howdah_config::Configuration;
use howdah_host::{Disk, FolderLock, RealDisk};
use howdah_yarn_client::java;
use howdah_yarn_wire::{ApplicationId, ContainerId};
use rustix::fs::{Mode, OFlags};

use crate::settings::Settings;

const USERS: &str = "usercache";
const APPLICATIONS: &str = "appcache";
pub const FILE_CACHE: &str = "filecache";
const PRIVATE: &str = "nmPrivate";
/// Java's MapReduce names the first of these on its command lines. Other programs look for the second.
const LOG4J_FILES: [(&str, &str); 2] = [
    ("container-log4j.properties", include_str!("container-log4j.properties")),
    (java::LOG4J_FILE, java::LOG_TO_STDERR),
];

pub struct Folders {
    local: Vec<PathBuf>,
    logs: Vec<PathBuf>,
    site_files: [(&'static str, String); 4],
    _locks: Vec<FolderLock>,
}

impl Folders {
    /// Claims the local folders, and clears what an earlier NodeManager left in them.
    pub fn prepare(settings: &Settings, conf: &Configuration) -> anyhow::Result<Self> {
        for folder in settings.local_dirs.iter().chain(&settings.log_dirs) {
            fs::create_dir_all(folder)
                .with_context(|| format!("cannot create {}", folder.display()))?;
        }
        let lock = |folder: &PathBuf| {
            RealDisk.lock(folder).with_context(|| format!("cannot lock {}", folder.display()))
        };
        let locks = settings.local_dirs.iter().map(lock).collect::<Result<_, _>>()?;
        let folders = Self {
            local: settings.local_dirs.clone(),
            logs: settings.log_dirs.clone(),
            site_files: conf.to_site_files(),
            _locks: locks,
        };
        for local in &folders.local {
            [USERS, FILE_CACHE].iter().for_each(|name| remove_tree(&local.join(name)));
        }
        folders
            .write_private()
            .with_context(|| format!("cannot write in {}", folders.local[0].display()))?;
        Ok(folders)
    }

    fn write_private(&self) -> io::Result<()> {
        remove_tree(&self.local[0].join(PRIVATE));
        fs::create_dir_all(self.conf())?;
        let site_files = self.site_files.iter().map(|(name, xml)| (*name, xml.as_str()));
        for (name, text) in site_files.chain(LOG4J_FILES) {
            fs::write(self.conf().join(name), text)?;
        }
        // Last, so that it stands for the rest.
        fs::create_dir_all(self.bin())?;
        symlink(std::env::current_exe()?, self.program())
    }

    /// Puts back what containers need, should a disk have been emptied or replaced.
    pub fn repair(&self) -> io::Result<()> {
        if self.program().is_symlink() { Ok(()) } else { self.write_private() }
    }

    pub fn all(&self) -> impl Iterator<Item = &PathBuf> {
        self.local.iter().chain(&self.logs)
    }

    pub fn caches(&self) -> Vec<PathBuf> {
        self.local.iter().map(|local| local.join(FILE_CACHE)).collect()
    }

    /// Holds only [`Folders::program`].
    pub fn bin(&self) -> PathBuf {
        self.local[0].join(PRIVATE).join("bin")
    }

    /// This program under the name `howdah`, whatever its file is called.
    pub fn program(&self) -> PathBuf {
        self.bin().join("howdah")
    }

    /// The configuration in effect, with its command-line overrides.
    pub fn conf(&self) -> PathBuf {
        self.local[0].join(PRIVATE).join("conf")
    }

    pub fn of_application(&self, user: &str, id: ApplicationId) -> Vec<PathBuf> {
        self.local
            .iter()
            .map(|local| local.join(USERS).join(user).join(APPLICATIONS).join(id.to_string()))
            .collect()
    }

    pub fn logs_of(&self, container: ContainerId) -> PathBuf {
        self.application_logs(container.application()).join(container.to_string())
    }

    pub fn application_logs(&self, id: ApplicationId) -> PathBuf {
        self.logs[id.sequence as usize % self.logs.len()].join(id.to_string())
    }

    /// Removes an application's files, and starts the time for which its logs are kept.
    pub fn remove_application(&self, user: &str, id: ApplicationId) {
        self.of_application(user, id).iter().for_each(|folder| remove_tree(folder));
        // An application that started nothing has no logs.
        let _ = File::open(self.application_logs(id))
            .and_then(|logs| logs.set_modified(SystemTime::now()));
    }

    /// The log folder of each application that has one.
    pub fn logged_applications(&self) -> impl Iterator<Item = (ApplicationId, PathBuf)> {
        self.logs.iter().flat_map(|logs| named_entries(logs))
    }

    /// The bytes that each application has here, in files and in logs.
    pub fn measure_applications(&self) -> HashMap<ApplicationId, u64> {
        let users = self.local.iter().flat_map(|local| named_entries::<String>(&local.join(USERS)));
        let folders = users.flat_map(|(_, user)| named_entries(&user.join(APPLICATIONS)));
        let mut sizes = HashMap::new();
        for (id, folder) in folders.chain(self.logged_applications()) {
            *sizes.entry(id).or_default() += measure(&folder);
        }
        sizes
    }

    pub fn expire_logs(&self, retention: Duration, is_running: impl Fn(ApplicationId) -> bool) {
        for (id, folder) in self.logged_applications() {
            let age = folder
                .metadata()
                .and_then(|found| found.modified())
                .ok()
                .and_then(|time| time.elapsed().ok());
            if age.is_some_and(|age| age >= retention) && !is_running(id) {
                remove_tree(&folder);
            }
        }
    }
}

/// The entries of a folder whose names read as a `T`. A folder that cannot be read has none.
pub fn named_entries<T: FromStr>(folder: &Path) -> impl Iterator<Item = (T, PathBuf)> + use<T> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| Some((entry.file_name().to_str()?.parse().ok()?, entry.path())))
}

/// The space that a tree takes on disk, as `du` counts it. Follows no link.
pub fn measure(root: &Path) -> u64 {
    let (mut bytes, mut pending, mut linked) = (0, vec![root.to_owned()], HashSet::new());
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let Ok(found) = entry.metadata() else { continue };
            if found.is_dir() {
                pending.push(entry.path());
            } else if found.nlink() > 1 && !linked.insert(found.ino()) {
                continue;
            }
            bytes += found.blocks() * 512;
        }
    }
    bytes
}

/// Opens a file that a job could have swapped for a link, or for a pipe that would never answer.
pub fn open_regular(path: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("not a regular file")) }
}

/// What an unprivileged user could still write on the disk that holds `path`.
pub fn free_bytes(path: &Path) -> io::Result<u64> {
    let disk = rustix::fs::statvfs(path)?;
    Ok(disk.f_bavail.saturating_mul(disk.f_frsize))
}

/// Removes a folder, even one in which a job has taken its own permissions away. Follows no link.
pub fn remove_tree(folder: &Path) {
    let result = fs::remove_dir_all(folder).or_else(|error| {
        if error.kind() != ErrorKind::PermissionDenied {
            return Err(error);
        }
        restore_permissions(folder)?;
        fs::remove_dir_all(folder)
    });
    if let Err(error) = result
        && error.kind() != ErrorKind::NotFound
    {
        tracing::warn!(folder = %folder.display(), %error, "cannot remove a folder");
    }
}

fn restore_permissions(root: &Path) -> io::Result<()> {
    let mut pending = vec![root.to_owned()];
    while let Some(path) = pending.pop() {
        if fs::symlink_metadata(&path)?.is_dir() {
            fs::set_permissions(&path, Permissions::from_mode(0o700))?;
            pending.extend(fs::read_dir(&path)?.flatten().map(|entry| entry.path()));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn prepare(root: &Path) -> anyhow::Result<Folders> {
        let (settings, conf) = Settings::for_test(root);
        Folders::prepare(&settings, &conf)
    }

    fn application(sequence: u32) -> ApplicationId {
        ApplicationId { cluster_timestamp: 17, sequence }
    }

    #[test]
    fn a_start_clears_old_applications_and_nothing_else() {
        let root = tempfile::tempdir().unwrap();
        let folders = prepare(root.path()).unwrap();
        let [old, kept] = [
            folders.of_application("ann", application(1)).remove(0),
            root.path().join("local/mine"),
        ];
        for folder in [old.join("sealed/inner"), kept.join("inner")] {
            fs::create_dir_all(folder).unwrap();
        }
        symlink(&kept, old.join("sealed/link")).unwrap();
        fs::set_permissions(old.join("sealed"), Permissions::from_mode(0o000)).unwrap();

        assert!(prepare(root.path()).is_err_and(|error| error.to_string().contains("cannot lock")));
        assert!(old.exists());
        drop(folders);
        prepare(root.path()).unwrap();
        assert!(!old.exists());
        assert!(kept.join("inner").exists());
    }

    #[test]
    fn an_application_is_charged_once_for_its_files_and_logs_and_not_for_what_it_links_to() {
        let root = tempfile::tempdir().unwrap();
        let (folders, id) = (prepare(root.path()).unwrap(), application(1));
        let (files, logs) =
            (folders.of_application("ann", id).remove(0), folders.application_logs(id));
        for folder in [&files, &logs, &root.path().join("other")] {
            fs::create_dir_all(folder).unwrap();
            let noise: Vec<u8> = std::iter::repeat_with(rand::random).take(1 << 20).collect();
            File::create(folder.join("data"))
                .and_then(|mut file| {
                    io::Write::write_all(&mut file, &noise)?;
                    file.sync_all()
                })
                .unwrap();
        }
        fs::hard_link(files.join("data"), files.join("again")).unwrap();
        symlink(root.path().join("other"), files.join("link")).unwrap();
        assert_eq!(folders.measure_applications()[&id] >> 20, 2);
    }

    #[test]
    fn an_emptied_disk_gets_back_what_containers_need() {
        let root = tempfile::tempdir().unwrap();
        let folders = prepare(root.path()).unwrap();
        remove_tree(&root.path().join("local"));
        folders.repair().unwrap();
        assert!(folders.program().exists() && folders.conf().join("core-site.xml").exists());
    }

    #[test]
    fn only_old_logs_of_ended_applications_expire() {
        let root = tempfile::tempdir().unwrap();
        let folders = prepare(root.path()).unwrap();
        let [old, running, just_ended] =
            [1, 2, 3].map(|sequence| folders.application_logs(application(sequence)));
        let other = root.path().join("logs/other");
        for folder in [&old, &running, &just_ended, &other] {
            fs::create_dir(folder).unwrap();
            File::open(folder).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        }
        folders.remove_application("ann", application(3));
        folders.expire_logs(Duration::from_secs(3600), |id| id == application(2));
        assert_eq!(
            [old, running, just_ended, other].map(|folder| folder.exists()),
            [false, true, true, true]
        );
    }
}
