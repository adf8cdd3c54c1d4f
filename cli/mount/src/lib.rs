//! `howdah mount`: HDFS as a local folder, through FUSE.
//!
//! - `kernel` answers the kernel's requests, by calling a `volume`, which has each operation.
//! - `nodes` turns inode numbers into paths, and `attributes` statuses into what `stat` shows.
//! - An open file is a `cursor`, which reads ahead, and a `tail`, which all its writers share.
//!   An open folder is a `folder`.
//! - `read_only` gives an owner the rights that POSIX does.
//! - `errno` says what a failure is called.

mod attributes;
mod cursor;
mod errno;
mod folder;
mod kernel;
mod nodes;
mod read_only;
mod tail;
mod volume;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use fuser::{Config, MountOption, Session};
use howdah_config::Configuration;
use howdah_hdfs_client::{FileSystem, Path};
use tokio::runtime::Handle;

use crate::kernel::Kernel;
use crate::volume::Volume;

/// Each waits for HDFS on behalf of one system call.
const THREADS: usize = 16;

pub struct Options {
    /// The local folder.
    pub dir: PathBuf,
    /// The HDFS folder that appears there.
    pub path: String,
    pub read_only: bool,
}

/// Calls `mounted` once the folder is in use, and serves it until `stop` or until it is unmounted.
pub async fn mount(
    mut conf: Configuration,
    options: Options,
    mounted: impl FnOnce(&Path),
    stop: impl Future<Output = ()>,
) -> Result<()> {
    // The kernel applies the caller's own.
    conf.set("fs.permissions.umask-mode", "000");
    let path = Path::new(&options.path)?;
    let fs = FileSystem::for_path(&conf, &path)?;
    let root = fs.status(&path).await?;
    ensure!(root.is_dir(), "{} is not a folder", root.path);
    let dir = options.dir.display();
    let mut entries = options.dir.read_dir().with_context(|| format!("cannot mount on {dir}"))?;
    ensure!(entries.next().is_none(), "{dir} is not empty, and a mount would hide what it holds");
    drop(entries);

    let mut config = Config::default();
    config.n_threads = Some(THREADS);
    config.mount_options = vec![
        MountOption::FSName(fs.root().to_string()),
        MountOption::Subtype("howdah".into()),
        if options.read_only { MountOption::RO } else { MountOption::RW },
    ];
    let kernel = Kernel { volume: Volume::new(fs, &root), runtime: Handle::current() };
    let mut session = Session::new(kernel, &options.dir, &config).with_context(|| {
        format!("cannot mount on {dir}, which takes /dev/fuse, and root or else fusermount3")
    })?;
    let mut unmounter = session.unmount_callable();
    let mut serving = tokio::task::spawn_blocking(|| session.run());
    mounted(&root.path);
    tokio::select! {
        ended = &mut serving => return Ok(ended??),
        () = stop => unmounter.unmount().with_context(|| format!("cannot unmount {dir}"))?,
    }
    // Files that are still open are served until they are closed, so that no write is lost.
    Ok(serving.await??)
}
