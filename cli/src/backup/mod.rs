//! `howdah backup`.

mod bucket;

use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Read, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use futures::TryStreamExt;
use howdah_admin::control;
use howdah_admin_client::Nameservice;
use howdah_config::{Configuration, take_generic_options};
use howdah_control::voters::SaveRequest;
use howdah_control::voters::backups_client::BackupsClient;
use howdah_namenode::{Summary, describe_backup, verify_backup};
use tokio_util::io::{StreamReader, SyncIoBridge};

use crate::args::BackupArgs;
use crate::client;

const STANDARD_STREAM: &str = "-";

pub fn run(conf_dir: Option<&Path>, args: BackupArgs) -> Result<ExitCode> {
    let BackupArgs { file, verify, force, keep, settings } = args;
    let url = bucket::url(&file)?;
    ensure!(keep.is_none() || url.is_some(), "--keep is unsupported for a local folder");
    if verify {
        let mut conf =
            if url.is_some() { crate::load_site(conf_dir)? } else { Configuration::new() };
        take_generic_options(&mut conf, &mut settings.into_options())?;
        let summary = verify_backup(open(&conf, &file)?)
            .with_context(|| format!("cannot use {}", file.display()))?;
        writeln!(io::stdout(), "{} is whole: {summary}", file.display())?;
        return Ok(ExitCode::SUCCESS);
    }
    let conf = client::cluster_conf(conf_dir, &mut settings.into_options())?;
    howdah_telemetry::init_client_logging();
    if file == Path::new(STANDARD_STREAM) {
        ensure!(!io::stdout().is_terminal(), "a backup is not text; redirect it or name a file");
        let stream = async { download(&control(&conf).await?, io::stdout()).await };
        let (summary, _) = crate::block_on(Some(1), stream)??;
        writeln!(io::stderr(), "Saved {summary}")?;
    } else if let Some(url) = url {
        crate::block_on(Some(1), bucket::run(&conf, &url, keep, force))??;
    } else {
        let summary = crate::block_on(Some(1), save(&conf, &file, force))?
            .with_context(|| format!("nothing was saved to {}", file.display()))?;
        writeln!(io::stdout(), "Saved {summary}")?;
    }
    Ok(ExitCode::SUCCESS)
}

/// A backup file or object, or standard input.
pub fn open(conf: &Configuration, file: &Path) -> Result<Box<dyn Read + Send>> {
    if let Some(url) = bucket::url(file)? {
        return Ok(Box::new(bucket::open(conf, &url)?));
    }
    if file == Path::new(STANDARD_STREAM) {
        return Ok(Box::new(io::stdin()));
    }
    Ok(Box::new(File::open(file).with_context(|| format!("cannot open {}", file.display()))?))
}

/// The file has its old contents until the new ones are checked and on disk.
async fn save(conf: &Configuration, file: &Path, force: bool) -> Result<Summary> {
    let nameservice = control(conf).await?;
    let is_rolled_back = nameservice.status().await?.rolled_back;
    let folder = std::path::absolute(file)?.with_file_name("");
    let mut aside = tempfile::Builder::new();
    let aside = aside.prefix(".howdah-backup-").tempfile_in(&folder)?;
    let summary = tokio::select! {
        summary = download(&nameservice, aside.reopen()?) => summary?.0,
        () = howdah_telemetry::shutdown_signal() => bail!("interrupted"),
    };
    check_may_replace(file, &summary, is_rolled_back, force)?;
    aside.as_file().sync_all()?;
    aside.persist(file)?;
    File::open(folder)?.sync_all()?;
    Ok(summary)
}

fn check_may_replace(file: &Path, new: &Summary, is_rolled_back: bool, force: bool) -> Result<()> {
    let metadata = match file.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        metadata => metadata?,
    };
    ensure!(metadata.is_file(), "it is not a plain file; give - to write to standard output");
    if force || metadata.len() == 0 {
        return Ok(());
    }
    check_is_successor(describe_backup(File::open(file)?), &new.cluster_id, is_rolled_back)
}

/// A NameNode that lost its folder comes back as a new, empty cluster, or from an old copy. A nightly
/// job must not put either in place of the backup that is about to be needed.
fn check_is_successor(
    old: io::Result<Summary>,
    cluster_id: &str,
    is_rolled_back: bool,
) -> Result<()> {
    match old {
        Ok(old) if old.cluster_id != cluster_id => {
            bail!("it holds another cluster's backup ({old}); --force replaces it")
        }
        Ok(_) if is_rolled_back => {
            bail!("the namespace is rolled back, so this backup may be newer; --force replaces it")
        }
        Ok(_) => Ok(()),
        Err(error) => bail!("it exists, and {error}; --force replaces it"),
    }
}

/// Checks the bytes on their way to `output`, so that success means a backup that can be restored.
async fn download<W: Write + Send + 'static>(
    nameservice: &Nameservice,
    output: W,
) -> Result<(Summary, W)> {
    let save = async |channel| BackupsClient::new(channel).save(SaveRequest {}).await;
    let parts = nameservice.call(save).await?;
    let bytes = parts.map_ok(|part| part.data).map_err(|status| {
        io::Error::other(format!("the NameNode broke off: {}", howdah_admin_client::cause(&status)))
    });
    let mut copying = Copying { input: SyncIoBridge::new(StreamReader::new(bytes)), output };
    let check = move || {
        let summary = verify_backup(&mut copying)?;
        copying.output.flush().map(|()| (summary, copying.output))
    };
    tokio::task::spawn_blocking(check).await?.context("the backup failed")
}

/// Writes all that is read through it.
struct Copying<R, W> {
    input: R,
    output: W,
}

impl<R: Read, W: Write> Read for Copying<R, W> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(buffer)?;
        self.output.write_all(&buffer[..count]).map(|()| count)
    }
}
