//! A cluster's folder while nothing runs in it, for the commands that repair its NameNodes.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use howdah_config::{ClientSecurity, Configuration};
use howdah_security::Role;

use crate::folder::Folder;
use crate::plan::Plan;

/// Keeps `howdah up` out of the folder until it is dropped.
pub struct StoppedCluster {
    /// The settings that each voter runs with.
    pub voters: Vec<Configuration>,
    _folder: Folder,
}

impl StoppedCluster {
    pub fn lock(dir: &Path) -> Result<Self> {
        let stranger = || format!("{} is not a folder that `howdah up` has used", dir.display());
        ensure!(Folder::has_state(dir), stranger());
        let folder = Folder::lock(dir, "stop it first")?;
        let state = folder.load_state()?.with_context(stranger)?;
        let last_port = |label, _| state.ports.get(&label).copied().with_context(stranger);
        // These commands open folders and no port, so they need no keys.
        let (security, overrides) = (ClientSecurity::SIMPLE, Configuration::new());
        let plan = Plan::new(state.shape, folder.root(), security, &overrides, last_port)?;
        let namenodes = plan.daemons.iter().filter(|daemon| daemon.role == Role::NameNode);
        let voters = namenodes.map(|daemon| {
            let mut conf = plan.site.clone();
            conf.merge(&daemon.settings);
            conf
        });
        Ok(Self { voters: voters.collect(), _folder: folder })
    }
}
