//! A job as the client hands it to the master, and the master to its workers.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::ops::Range;

use howdah_config::Configuration;
use howdah_yarn_client::wire::{Launch, LocalFile, Unpack};
use serde::{Deserialize, Serialize};

use crate::io::{InputFormat, OutputFormat};
use crate::keys::Keys;
use crate::link::Invitation;
use crate::programs::Program;
use crate::settings::Settings;

/// What the master reads when it starts.
#[derive(Debug, Serialize, Deserialize)]
pub struct JobFile {
    pub job: Job,
    pub splits: Vec<Split>,
    pub submitted_ms: u64,
}

/// What every task needs to know. The client has checked all of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub program: Program,
    pub settings: Settings,
    /// The client's configuration, expanded, as [`Job::properties_from`] gives it.
    pub properties: BTreeMap<String, String>,
    pub files: Vec<ShippedFile>,
    /// Each [`Split`] names one of these.
    pub inputs: Vec<InputFormat>,
    pub keys: Keys,
    pub output_format: OutputFormat,
    /// The absolute path of the output folder.
    pub output: String,
}

impl Job {
    /// Leaves out the client's security settings, which say where its credentials are. A container has
    /// the node's settings and the application's token.
    pub fn properties_from(conf: &Configuration) -> BTreeMap<String, String> {
        let keys =
            conf.iter().map(|(key, _)| key).filter(|key| !key.starts_with("howdah.security."));
        keys.filter_map(|key| Some((key.to_owned(), conf.get(key)?))).collect()
    }

    /// How to start one of the job's workers.
    pub fn worker_launch(&self, master: SocketAddr, invitation: &Invitation) -> Launch {
        let local = |file: &ShippedFile| LocalFile {
            name: file.name.clone(),
            path: file.path.clone(),
            modified_ms: Some(file.modified_ms),
            unpack: if file.is_archive { Unpack::All } else { Unpack::Nothing }.into(),
            ..LocalFile::default()
        };
        let mut command = container_command(&["worker", &master.to_string()]);
        if let Some(executable) = self.program.executable() {
            command[0] = format!("./{executable}");
        }
        let mut environment = self.settings.worker_environment.clone();
        environment.extend(invitation.variables());
        Launch {
            command,
            environment: environment.into_iter().collect(),
            files: self.files.iter().map(local).collect(),
            ..Launch::default()
        }
    }

    /// The node's configuration under the job's. The node knows best how to reach its cluster.
    pub fn configuration(&self, mut node: Configuration) -> Configuration {
        const ADDRESSES: [&str; 5] =
            ["fs.default", "dfs.nameservices", "dfs.ha.", "dfs.namenode.", "howdah.node."];
        for (key, value) in &self.properties {
            if !ADDRESSES.iter().any(|prefix| key.starts_with(prefix)) {
                node.set(key, value);
            }
        }
        node
    }
}

/// The NodeManager puts its own `howdah` first on a container's `PATH`.
pub fn container_command(arguments: &[&str]) -> Vec<String> {
    ["howdah", "mapreduce-container"].iter().chain(arguments).map(|&word| word.to_owned()).collect()
}

/// A file in HDFS that appears in each task's working folder.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ShippedFile {
    pub name: String,
    pub path: String,
    /// Tasks fail if the file changes under the job.
    pub modified_ms: u64,
    /// It appears as a folder of its entries. The suffix of `path` gives the kind of archive.
    pub is_archive: bool,
}

/// The input of one map.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Split {
    /// An index into [`Job::inputs`]. It also picks the mapper.
    pub input: u32,
    pub source: Source,
    /// The hosts that store most of it.
    pub hosts: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Source {
    /// Read one after another.
    Files(Vec<Piece>),
    /// Input that the map makes up, as for teragen and pi.
    Numbers(Range<u64>),
}

/// A range of bytes in one file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Piece {
    pub path: String,
    pub range: Range<u64>,
}

impl Source {
    /// In bytes or in numbers.
    pub fn size(&self) -> u64 {
        let length = |range: &Range<u64>| range.end.saturating_sub(range.start);
        match self {
            Self::Files(pieces) => pieces.iter().map(|piece| length(&piece.range)).sum(),
            Self::Numbers(numbers) => length(numbers),
        }
    }
}
