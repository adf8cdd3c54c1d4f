//! Where things lie on disk. A job writes only in the folders marked *, and the NodeManager makes
//! nothing in those while the job can change them.
//!
//! ```text
//! LOCAL/usercache/USER/appcache/APPLICATION/CONTAINER/   * a work folder
//!                                          /scratch/     * map output, and whatever else is to last
//!                                          /filecache/     files fetched from HDFS
//! LOCAL/filecache/                                         public files, shared among applications
//! LOCAL/nmPrivate/bin/howdah, conf/                        for containers, in the first LOCAL only
//! LOGS/APPLICATION/CONTAINER/                            * stdout, stderr
//!                 /owner                                   whose logs these are, and their token
//! ```

use std::collections::HashMap;
use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Context;
use howdah_host::{Disk, FolderLock, RealDisk};
use howdah_yarn_wire::{ApplicationId, ContainerId};

use crate::settings::Settings;
use crate::site::Site;
use crate::walk::{measure, remove_tree};

const USERS: &str = "usercache";
const APPLICATIONS: &str = "appcache";
pub const FILE_CACHE: &str = "filecache";
pub const SCRATCH: &str = "scratch";
const PRIVATE: &str = "nmPrivate";

pub struct Folders {
    local: Vec<PathBuf>,
    logs: Vec<PathBuf>,
    site: Arc<Site>,
    _locks: Vec<FolderLock>,
}

impl Folders {
    /// Claims the local folders, and clears what an earlier NodeManager left in them.
    pub fn prepare(settings: &Settings) -> anyhow::Result<Self> {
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
            site: settings.site.clone(),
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
        self.site.write(&self.conf())?;
        // Last, so that it stands for the rest.
        fs::create_dir_all(self.bin())?;
        symlink(std::env::current_exe()?, self.program())
    }

    /// Puts back what containers need, should a disk have been emptied or replaced, or the
    /// cluster's authority have changed.
    pub fn repair(&self) -> io::Result<()> {
        if !self.program().is_symlink() {
            return self.write_private();
        }
        if self.site.is_outdated() { self.site.write(&self.conf()) } else { Ok(()) }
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

/// Makes a folder and its parents, closed to the machine's other accounts.
pub fn create_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// What an unprivileged user could still write on the disk that holds `path`.
pub fn free_bytes(path: &Path) -> io::Result<u64> {
    let disk = rustix::fs::statvfs(path)?;
    Ok(disk.f_bavail.saturating_mul(disk.f_frsize))
}

#[cfg(test)]
mod tests {
    use std::fs::Permissions;
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    fn prepare(root: &Path) -> anyhow::Result<Folders> {
        Folders::prepare(&Settings::for_test(root).0)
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
