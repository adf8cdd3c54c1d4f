//! The folder of a local cluster: its layout, its lock, and what it remembers of the last run.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use howdah_config::Configuration;
use howdah_host::{Disk, RealDisk, SealedFormat};
use serde::{Deserialize, Serialize};

use crate::plan::Daemon;
use crate::ports::PortNumbers;
use crate::shape::Shape;

const STATE_FORMAT: SealedFormat = SealedFormat { magic: *b"HOWDAHUP", version: 1 };
const STATE: &str = "cluster.state";
const LOCK: &str = "cluster.lock";
const BIN: &str = "bin";
const CONF: &str = "conf";
const KEYS: &str = "keys";
const LOGS: &str = "logs";
const RUN: &str = "run";
/// The daemons of a run that was just killed hold the lock until the kernel has ended them.
const LOCK_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
pub struct State {
    pub shape: Shape,
    pub ports: PortNumbers,
}

/// A cluster's folder, locked against other runs.
pub struct Folder {
    root: String,
    lock: File,
}

impl Folder {
    pub fn has_state(dir: &Path) -> bool {
        dir.join(STATE).exists()
    }

    /// `advice` is for a user whose cluster is running there.
    pub fn lock(dir: &Path, advice: &str) -> Result<Self> {
        check_name(&std::path::absolute(dir).context("--dir")?)?;
        fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
        let dir = dir.canonicalize().with_context(|| format!("cannot open {}", dir.display()))?;
        let root = check_name(&dir)?.to_owned();
        let lock = File::options().read(true).append(true).create(true).open(dir.join(LOCK));
        let lock = lock.with_context(|| format!("cannot write in {root}"))?;
        let deadline = Instant::now() + LOCK_PATIENCE;
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(Self { root, lock }),
                Err(TryLockError::WouldBlock) if Instant::now() < deadline => {
                    std::thread::sleep(LOCK_PATIENCE / 100)
                }
                Err(TryLockError::WouldBlock) => {
                    bail!("a cluster is already running in {root}; {advice}")
                }
                Err(TryLockError::Error(error)) => {
                    return Err(error).context(format!("cannot lock {root}"));
                }
            }
        }
    }

    pub fn root(&self) -> &str {
        &self.root
    }

    /// A handle that keeps the folder locked for as long as a process holds it.
    pub fn share_lock(&self) -> io::Result<File> {
        self.lock.try_clone()
    }

    /// What the last run stored, or nothing if this is the first.
    pub fn load_state(&self) -> Result<Option<State>> {
        if let Some(bytes) = STATE_FORMAT.load(&RealDisk, &self.path(STATE))? {
            return postcard::from_bytes(&bytes)
                .map(Some)
                .context(format!("{}/{STATE} is damaged", self.root));
        }
        for name in [BIN, CONF, RUN, "namenode-0", "datanode-0"] {
            ensure!(
                self.path(name).symlink_metadata().is_err(),
                "{} holds `{name}` but no {STATE}, so it is not a cluster's folder; choose another --dir",
                self.root
            );
        }
        Ok(None)
    }

    pub fn store_state(&self, state: &State) -> Result<()> {
        Ok(STATE_FORMAT.store(&RealDisk, &self.path(STATE), &postcard::to_stdvec(state)?)?)
    }

    /// Writes what a run needs: the site files, a link to `program`, and each daemon's folder.
    pub fn furnish(
        &self,
        site: &Configuration,
        program: &Path,
        daemons: &[Daemon],
    ) -> io::Result<()> {
        for name in [BIN, CONF, RUN] {
            fs::create_dir_all(self.path(name))?;
        }
        for name in daemons.iter().map(|daemon| daemon.name.as_str()).chain([LOGS]) {
            create_private_dir(&self.path(name))?;
        }
        // The daemons sync what is inside their folders, but not the way to them.
        for ancestor in Path::new(&self.root).ancestors().take(2) {
            RealDisk.sync_dir(ancestor)?;
        }
        for (name, xml) in site.to_site_files() {
            replace(&self.conf_dir().join(name), &xml)?;
        }
        let link = self.bin_dir().join("howdah");
        remove_if_present(&link)?;
        std::os::unix::fs::symlink(program, link)?;
        daemons.iter().try_for_each(|daemon| self.remove_pid(daemon))
    }

    pub fn bin_dir(&self) -> PathBuf {
        bin_dir_in(Path::new(&self.root))
    }

    pub fn conf_dir(&self) -> PathBuf {
        conf_dir_in(Path::new(&self.root))
    }

    pub fn logs_dir(&self) -> PathBuf {
        self.path(LOGS)
    }

    pub fn write_pid(&self, daemon: &Daemon, pid: u32) -> io::Result<()> {
        replace(&self.pid_file(daemon), &format!("{pid}\n"))
    }

    pub fn remove_pid(&self, daemon: &Daemon) -> io::Result<()> {
        remove_if_present(&self.pid_file(daemon))
    }

    fn pid_file(&self, daemon: &Daemon) -> PathBuf {
        self.path(RUN).join(format!("{}.pid", daemon.name))
    }

    fn path(&self, name: &str) -> PathBuf {
        Path::new(&self.root).join(name)
    }
}

pub fn conf_dir_in(root: &Path) -> PathBuf {
    root.join(CONF)
}

pub fn bin_dir_in(root: &Path) -> PathBuf {
    root.join(BIN)
}

pub fn keys_dir_in(root: &Path) -> PathBuf {
    root.join(KEYS)
}

/// The token of the cluster's owner.
pub fn token_file_in(root: &Path) -> PathBuf {
    keys_dir_in(root).join("token")
}

/// The machine's other users must come through the cluster's ports.
pub fn create_private_dir(dir: &Path) -> io::Result<()> {
    const OWNER_ONLY: u32 = 0o700;
    DirBuilder::new().recursive(true).mode(OWNER_ONLY).create(dir)?;
    fs::set_permissions(dir, Permissions::from_mode(OWNER_ONLY))
}

/// The path goes into Hadoop's lists of folders and into `PATH`, where these marks have a meaning.
fn check_name(dir: &Path) -> Result<&str> {
    let usable = dir.to_str().filter(|text| !text.contains([',', ':']) && !text.contains("${"));
    usable.with_context(|| format!("cannot keep a cluster in {}: the path must be UTF-8 without `,`, `:` or `${{`; choose another --dir", dir.display()))
}

/// Readers see the old contents or the new. Each run writes these files anew, so none is synced.
fn replace(path: &Path, contents: &str) -> io::Result<()> {
    let aside = path.with_added_extension("new");
    fs::write(&aside, contents)?;
    fs::rename(aside, path)
}

fn remove_if_present(path: &Path) -> io::Result<()> {
    fs::remove_file(path)
        .or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
