//! `fsck`: walks a tree and reports on its blocks, in the words that Hadoop's tools and people's
//! scripts look for. It reads the tree as any HDFS client does, and changes it only when asked to.
//!
//! - [`Options`] says what to check and show, and [`check`] does it.
//! - `walk` lists the tree, `inspect` judges each file, and `totals` is the closing summary.
//! - `standing` is what the NameNode's status adds: how far each replica can be counted on.
//! - `rescue` is `-move` and `-delete`, and `salvage` reads what is left of a corrupt block.
//! - [`router`] serves the same report at `/fsck`, where Hadoop's own `hdfs fsck` asks for it.

mod http;
mod inspect;
mod options;
mod rescue;
mod salvage;
mod standing;
mod totals;
mod walk;

use std::io;
use std::time::Instant;

use anyhow::ensure;
use howdah_admin_client::Nameservice;
use howdah_hdfs_client::proto::DatanodeReportTypeProto;
use howdah_hdfs_client::{ErrorKind, FileSystem, Path};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use tokio::io::{AsyncWrite, AsyncWriteExt};

pub use self::http::{PATH, router};
use self::inspect::Inspector;
pub use self::options::Options;
use self::rescue::Rescuer;
use self::standing::Standings;
pub use self::standing::{admin_state, nameservice_behind, status, warnings};
use self::walk::Walk;

const FLUSH_BYTES: usize = 32 << 10;

/// What the last line of the report says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Healthy,
    /// Some block has no good replica.
    Corrupt,
    /// The path is missing, or the walk could not be finished.
    Failed,
}

/// The ways into the cluster that is checked.
pub struct Cluster<'a> {
    /// Reads and changes the tree.
    pub user: &'a FileSystem,
    /// Lists the DataNodes. It may be the same.
    pub admin: &'a FileSystem,
    /// Without it the report says less, and says so.
    pub nameservice: anyhow::Result<Nameservice>,
}

/// Writes the report on `path` as it goes. An error is about `output`.
pub async fn check(
    cluster: Cluster<'_>,
    path: &str,
    options: Options,
    output: &mut (impl AsyncWrite + Unpin),
) -> io::Result<Verdict> {
    let mut text = String::new();
    let verdict = match report(cluster, path, options, &mut text, output).await {
        Ok(verdict) => verdict,
        Err(error) => {
            text += &format!("{error:#}\n\n\nFsck on path '{path}' FAILED\n");
            Verdict::Failed
        }
    };
    output.write_all(text.as_bytes()).await?;
    output.flush().await?;
    Ok(verdict)
}

/// Leaves the end of the report in `text`.
async fn report(
    Cluster { user: fs, admin, nameservice }: Cluster<'_>,
    path: &str,
    options: Options,
    text: &mut String,
    output: &mut (impl AsyncWrite + Unpin),
) -> anyhow::Result<Verdict> {
    let (started, root) = (Instant::now(), fs.qualify(&Path::new(path)?)?);
    let path = root.as_str();
    if !options.list_corrupt {
        let (user, now) = (fs.user(), java_date(Timestamp::now()));
        let method = match fs.credential() {
            credential if credential.token().is_some() => "TOKEN",
            credential if credential.kerberos() => "KERBEROS",
            _ => "SIMPLE",
        };
        *text += &format!("FSCK started by {user} (auth:{method}) for path {path} at {now}\n\n");
    }
    let Some(top) = fs.try_status(&root).await? else {
        *text += &format!("\nPath '{path}' does not exist\n");
        return Ok(Verdict::Failed);
    };
    let datanodes = match admin.datanodes(DatanodeReportTypeProto::Live).await {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Vec::new(),
        listed => listed?,
    };
    let rescuer = match options.changes_files() {
        true => Some(Rescuer::new(fs, &nameservice, options).await?),
        false => None,
    };
    let status = status(nameservice).await;
    let standings = Standings::new(status.iter().flat_map(|status| &status.datanodes));
    let replication = fs.server_defaults().await?.replication;
    let mut inspector = Inspector::new(options, replication, &datanodes, standings);
    let mut failed_rescues = 0;
    if top.is_dir() {
        inspector.directory(path, text)?;
    }
    let mut walk = Walk::new(fs, &root);
    if options.snapshots || options.list_corrupt {
        walk.include_snapshots(&root).await?;
    }
    while let Some((path, entry)) = walk.next().await? {
        let damaged_before = inspector.totals.corrupt_files;
        inspector.entry(path.as_str(), &entry, text)?;
        if let Some(rescuer) = &rescuer
            && inspector.totals.corrupt_files > damaged_before
        {
            let outcome = rescuer.treat(&path, &entry, text).await;
            if let Err(error) = outcome {
                *text += &format!("\n{}: left as it is: {error:#}\n", path.as_str());
                failed_rescues += 1;
            }
        }
        if text.len() >= FLUSH_BYTES {
            output.write_all(std::mem::take(text).as_bytes()).await?;
        }
    }

    let totals = inspector.totals;
    let (verdict, word) = if totals.lost_blocks() == 0 {
        (Verdict::Healthy, "HEALTHY")
    } else {
        (Verdict::Corrupt, "CORRUPT")
    };
    if options.list_corrupt {
        *text += &format!(
            "The filesystem under path '{path}' has {} CORRUPT blocks\n",
            totals.lost_blocks()
        );
    } else {
        let (now, millis) = (java_date(Timestamp::now()), started.elapsed().as_millis());
        *text += &format!("\nStatus: {word}\n{totals}");
        for warning in totals.warnings().chain(warnings(&status)) {
            *text += &format!("WARNING: {warning}\n");
        }
        let misses_blocks = status.as_ref().is_ok_and(|status| status.missing_blocks > 0);
        if misses_blocks && verdict == Verdict::Healthy {
            *text += "WARNING: Blocks are missing elsewhere, perhaps in snapshots: `fsck / -list-corruptfileblocks` names their files.\n";
        }
        *text += &format!("FSCK ended at {now} in {millis} milliseconds\n");
        ensure!(failed_rescues == 0, "{failed_rescues} damaged file(s) could not be dealt with");
        *text += &format!("\n\nThe filesystem under path '{path}' is {word}\n");
    }
    Ok(verdict)
}

/// A local time as Java prints it, such as `Mon Jan 04 11:11:39 UTC 2027`.
pub fn java_date(time: Timestamp) -> String {
    time.to_zoned(TimeZone::system()).strftime("%a %b %d %H:%M:%S %Z %Y").to_string()
}
