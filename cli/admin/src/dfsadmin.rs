//! `howdah dfsadmin`: its commands, their help, and the ones that are a single call.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use howdah_config::Configuration;
use howdah_control::admin::admin_client::AdminClient;
use howdah_control::admin::{DiscardOrphansRequest, Duty};
use howdah_hdfs_client::proto::{
    OpenFilesTypeProto, SafeModeActionProto, SaveNamespaceResponseProto,
    SetBalancerBandwidthRequestProto,
};
use howdah_hdfs_client::{FileSystem, Path};

use crate::menu::{Menu, Misuse};
use crate::{control, duty, print, quota, report};

/// The NameNode has no call that waits for safe mode to end.
const SAFE_MODE_POLL: Duration = Duration::from_millis(200);

pub const DFSADMIN: Menu = Menu { tool: "dfsadmin", options: "", commands: COMMANDS };

const COMMANDS: &[(&str, &str)] = &[
    (
        "-report [-live] [-dead] [-decommissioning] [-enteringmaintenance] [-inmaintenance]",
        "Shows the cluster's space, the health of its blocks and any warnings, then each DataNode or those in the given states.",
    ),
    (
        "-safemode enter | leave | get | wait | forceExit",
        "In safe mode the namespace is read-only. It lasts through restarts and failovers until it is left.",
    ),
    (
        "-decommission [-wait] <datanode>...",
        "Copies every block off these DataNodes, so that they can go for good. Name each by its host, IP \
         address, address:port or id. With -wait, shows the progress and returns once they may be stopped.",
    ),
    (
        "-enterMaintenance [-wait] [-for <duration>] <datanode>...",
        "Lets these DataNodes be away for a while, an hour unless told otherwise, without all their \
         blocks being copied. With -wait, returns once they may be stopped.",
    ),
    ("-recommission <datanode>...", "Ends a decommission or maintenance."),
    (
        "-forget <datanode>...",
        "Drops DataNodes that are stopped and gone for good, and copies their blocks again at once.",
    ),
    (
        "-discardOrphans",
        "Deletes, for good, the replicas that this namespace does not know, such as those written after \
         the backup that it was restored from.",
    ),
    (
        "-setBalancerBandwidth <bandwidth in bytes per second>",
        "Limits what each DataNode sends for balancing. The number may end in k, m or g.",
    ),
    (
        "-setQuota <quota> <dirname>...<dirname>",
        "Limits the number of files and directories in each tree, counting its root.",
    ),
    ("-clrQuota <dirname>...<dirname>", "Removes the limit on the number of names."),
    (
        "-setSpaceQuota <quota> <dirname>...<dirname>",
        "Limits the bytes in each tree, counting every replica. The number may end in k, m, g, t, p or e.",
    ),
    ("-clrSpaceQuota <dirname>...<dirname>", "Removes the limit on bytes."),
    ("-allowSnapshot <snapshotDir>", "Lets the directory's owner take snapshots of it."),
    ("-disallowSnapshot <snapshotDir>", "Stops that. Its snapshots must be deleted first."),
    ("-saveNamespace", "Syncs the namespace's store now. The NameNode also does so by itself."),
    ("-printTopology", "Lists the DataNodes by rack."),
    (
        "-listOpenFiles [-blockingDecommission] [-path <path>]",
        "Lists the files that are being written, and by whom.",
    ),
    ("-help [cmd]", "Explains one command, or all."),
];

/// `args` come without the generic options.
pub async fn dfsadmin(conf: Configuration, args: Vec<String>) -> ExitCode {
    DFSADMIN.run(&args, async |name, arguments| run(&conf, name, arguments).await).await
}

async fn run(conf: &Configuration, name: &str, arguments: &[&str]) -> Result<()> {
    let fs = || FileSystem::new(conf);
    match (name, arguments) {
        ("report", states) => report::cluster(conf, states).await,
        ("decommission", _) => duty::set(conf, Duty::Decommission, arguments).await,
        ("enterMaintenance", _) => duty::set(conf, Duty::Maintenance, arguments).await,
        ("recommission", _) => duty::set(conf, Duty::InService, arguments).await,
        ("forget", nodes) => duty::forget(conf, nodes).await,
        ("discardOrphans", []) => discard_orphans(conf).await,
        ("setBalancerBandwidth", [bandwidth]) => set_bandwidth(&fs()?, bandwidth).await,
        ("printTopology", []) => report::topology(&fs()?).await,
        ("saveNamespace", []) => {
            let _: SaveNamespaceResponseProto = fs()?.call("saveNamespace", ()).await?;
            Ok(print("Save namespace successful\n")?)
        }
        ("safemode", [action]) => safe_mode(&fs()?, action).await,
        ("listOpenFiles", flags) => open_files(&fs()?, flags).await,
        ("setQuota" | "clrQuota" | "setSpaceQuota" | "clrSpaceQuota", _) => {
            quota::change(conf, name, arguments).await
        }
        ("allowSnapshot" | "disallowSnapshot", [directory]) => {
            let path = Path::new(directory)?;
            let fs = FileSystem::for_path(conf, &path)?;
            let done = if name == "allowSnapshot" {
                fs.allow_snapshots(&path).await.map(|()| "Allowing")?
            } else {
                fs.disallow_snapshots(&path).await.map(|()| "Disallowing")?
            };
            Ok(print(&format!("{done} snapshot on {directory} succeeded\n"))?)
        }
        _ => bail!(Misuse::default()),
    }
}

async fn safe_mode(fs: &FileSystem, word: &str) -> Result<()> {
    let word = word.to_ascii_lowercase();
    let action = match &*word {
        "enter" => SafeModeActionProto::SafemodeEnter,
        "leave" => SafeModeActionProto::SafemodeLeave,
        "forceexit" => SafeModeActionProto::SafemodeForceExit,
        "get" | "wait" => SafeModeActionProto::SafemodeGet,
        _ => bail!(Misuse::default()),
    };
    let mut is_on = fs.safe_mode(action).await?;
    while is_on && word == "wait" {
        tokio::time::sleep(SAFE_MODE_POLL).await;
        is_on = fs.safe_mode(action).await?;
    }
    Ok(print(&format!("Safe mode is {}\n", if is_on { "ON" } else { "OFF" }))?)
}

async fn open_files(fs: &FileSystem, mut flags: &[&str]) -> Result<()> {
    let (mut path, mut which) = ("/", OpenFilesTypeProto::AllOpenFiles);
    loop {
        match *flags {
            [] => break,
            ["-path", value, ref rest @ ..] => (path, flags) = (value, rest),
            ["-blockingDecommission", ref rest @ ..] => {
                (which, flags) = (OpenFilesTypeProto::BlockingDecommission, rest)
            }
            _ => bail!(Misuse::default()),
        }
    }
    let mut text = format!("{:20}\t{:20}\tOpen File Path\n", "Client Host", "Client Name");
    for file in fs.open_files(&Path::new(path)?, which).await? {
        text +=
            &format!("{:20}\t{:20}\t{:>20}\n", file.client_machine, file.client_name, file.path);
    }
    Ok(print(&text)?)
}

async fn discard_orphans(conf: &Configuration) -> Result<()> {
    let discard =
        async |channel| AdminClient::new(channel).discard_orphans(DiscardOrphansRequest {}).await;
    let count = control(conf).await?.call(discard).await?.replicas;
    Ok(print(&format!("Discarding {count} orphaned replica(s)\n"))?)
}

async fn set_bandwidth(fs: &FileSystem, text: &str) -> Result<()> {
    let bandwidth = crate::parse_size(text).and_then(|bytes| i64::try_from(bytes).ok());
    let bandwidth =
        bandwidth.ok_or_else(|| anyhow!(Misuse(format!("\"{text}\" is not a number of bytes"))))?;
    fs.call::<()>("setBalancerBandwidth", SetBalancerBandwidthRequestProto { bandwidth }).await?;
    Ok(print(&format!("Balancer bandwidth is set to {bandwidth}\n"))?)
}
