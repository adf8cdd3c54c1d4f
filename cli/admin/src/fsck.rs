//! `howdah fsck`.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use howdah_config::{Configuration, TOOL_FAILED};
use howdah_fsck::{Cluster, Options, Verdict, nameservice_behind};
use howdah_hdfs_client::{FileSystem, Path};

use crate::{complain, print, wants_help};

pub const USAGE: &str = "\
Usage: howdah fsck <path> [-list-corruptfileblocks | [-move] [-delete] [-openforwrite] [-includeSnapshots] [-files [-blocks [-locations | -racks]]]]

Reports blocks that are missing, corrupt, short of replicas or on too few racks, and anything else
that makes the files less safe than promised.
  -files                    list every file and directory
  -blocks                   with -files, also each block
  -locations, -racks        with -blocks, also where its replicas are
  -openforwrite             check files that are being written too
  -includeSnapshots         check the files in snapshots too
  -list-corruptfileblocks   list only the blocks that have no good replica, in snapshots too
  -move                     copy what is left of each damaged file to /lost+found
  -delete                   delete each damaged file, for good
Exits with 0 if every block can be read, and with 1 if not.
";

/// `args` come without the generic options.
pub async fn fsck(conf: Configuration, args: Vec<String>) -> ExitCode {
    if args.is_empty() {
        complain(USAGE);
        return TOOL_FAILED.into();
    }
    run(&conf, &args).await.map(ExitCode::from).unwrap_or_else(|error| {
        complain(&format!("fsck: {error:#}"));
        TOOL_FAILED.into()
    })
}

async fn run(conf: &Configuration, args: &[String]) -> Result<u8> {
    if wants_help(args) {
        print(USAGE)?;
        return Ok(0);
    }
    let (mut options, mut path) = (Options::default(), None);
    for arg in args {
        match arg.strip_prefix('-') {
            Some(flag) => {
                ensure!(options.enable(flag), "the option '{arg}' is unsupported\n{USAGE}")
            }
            None => ensure!(
                path.replace(arg).is_none(),
                "can only operate on one path at a time '{arg}'"
            ),
        }
    }
    let path = path.map_or("/", String::as_str);
    let fs = FileSystem::for_path(conf, &Path::new(path)?)?;
    let cluster = Cluster { user: &fs, admin: &fs, nameservice: nameservice_behind(conf, &fs) };
    Ok(match howdah_fsck::check(cluster, path, options, &mut tokio::io::stdout()).await? {
        Verdict::Healthy => 0,
        Verdict::Corrupt if !options.lists_corrupt_blocks() => 1,
        Verdict::Corrupt | Verdict::Failed => TOOL_FAILED,
    })
}
