//! `howdah restore` and `howdah namenode recover`, which work on the folders of stopped NameNodes.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use howdah_config::{Configuration, keys, take_generic_options};
use howdah_local::StoppedCluster;
use howdah_namenode::holds_namespace;

use crate::args::{Folders, RecoverArgs, RestoreArgs};

const AFTER_A_LOSS: &str = "\
Replicas that were written later stay on the DataNodes as orphans. Once the cluster runs, check it
with `howdah fsck /`, and free their space with `howdah dfsadmin -discardOrphans`.";

const WHAT_MAY_BE_LOST: &str = "\
recovery goes on from this one folder, so acknowledged changes may be lost: any that only the other \
voters had, and any after damage in its log. If another voter can be brought back, do that instead. \
If not, make sure that they never start on their old folders, and repeat this with --force";

pub fn restore(conf_dir: Option<&Path>, args: RestoreArgs) -> Result<ExitCode> {
    let voters = Voters::find(conf_dir, args.folders)?;
    let taken = voters.with_namespace()?;
    ensure!(
        taken.is_empty(),
        "there is a namespace in {}, and a restore overwrites nothing; move that away first",
        folders_of(&taken)
    );
    let backup = crate::backup::open(&voters.confs[0], &args.file)?;
    let summary = howdah_namenode::restore(&voters.confs[0], backup)
        .with_context(|| format!("nothing was restored from {}", args.file.display()))?;
    let folder = folder_of(&voters.confs[0]);
    writeln!(io::stdout(), "Restored {summary} into {folder}\n{AFTER_A_LOSS}")?;
    Ok(ExitCode::SUCCESS)
}

pub fn recover(conf_dir: Option<&Path>, args: RecoverArgs) -> Result<ExitCode> {
    let voters = Voters::find(conf_dir, args.folders)?;
    let survivor = match voters.with_namespace()?[..] {
        [survivor] => survivor,
        [] => bail!("no voter's namespace is there; `howdah restore` starts from a backup"),
        ref several => bail!(
            "{} each hold a namespace, and two voters need no recovery; move away any that cannot start",
            folders_of(several)
        ),
    };
    ensure!(args.force, "nothing was changed in {}: {WHAT_MAY_BE_LOST}", folder_of(survivor));
    let recovered = howdah_namenode::recover_from_survivor(survivor)?;
    writeln!(io::stdout(), "{recovered}\n{AFTER_A_LOSS}")?;
    Ok(ExitCode::SUCCESS)
}

/// The voters whose folders are on this machine: all of a local cluster, or the one that the
/// settings describe. There is at least one.
struct Voters {
    confs: Vec<Configuration>,
    _lock: Option<StoppedCluster>,
}

impl Voters {
    fn find(conf_dir: Option<&Path>, Folders { dir, settings }: Folders) -> Result<Self> {
        howdah_telemetry::init_client_logging();
        let (mut confs, lock) = match dir {
            Some(dir) => {
                let cluster = StoppedCluster::lock(&dir)?;
                (cluster.voters.clone(), Some(cluster))
            }
            None => (vec![crate::load_site(conf_dir)?], None),
        };
        for conf in &mut confs {
            take_generic_options(conf, &mut settings.clone().into_options())?;
            ensure!(
                conf.get(keys::NAMENODE_DIR).is_some(),
                "name the folder of `howdah up` with --dir, or use a NameNode's settings, which set {}",
                keys::NAMENODE_DIR
            );
        }
        Ok(Self { confs, _lock: lock })
    }

    fn with_namespace(&self) -> Result<Vec<&Configuration>> {
        let mut found = Vec::new();
        for conf in &self.confs {
            let holds = holds_namespace(conf)
                .with_context(|| format!("cannot tell what {} holds", folder_of(conf)))?;
            found.extend(holds.then_some(conf));
        }
        Ok(found)
    }
}

fn folder_of(voter: &Configuration) -> String {
    voter.get(keys::NAMENODE_DIR).unwrap_or_default()
}

fn folders_of(voters: &[&Configuration]) -> String {
    voters.iter().map(|voter| folder_of(voter)).collect::<Vec<_>>().join(" and ")
}
