//! What the processes of one attempt share: a working folder and an environment.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use howdah_config::{Configuration, Definition, Error};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::programs::Surroundings;
use crate::progress::{Progress, head};
use crate::settings::OLD_NAMES;

/// Linux refuses to start a program with a variable over 128 KiB.
const MAX_VARIABLE_BYTES: usize = 120 << 10;

const MORE_VARIABLES: &str = "stream.addenvironment";

/// How every command of a job is run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Conventions {
    variables: Vec<(String, String)>,
    max_variable_bytes: usize,
    pub nonzero_exit_fails: bool,
    /// A program that has written this many records may leave the rest of its input unread.
    pub enough_records: u64,
    pub reporter_prefix: String,
}

impl Conventions {
    /// `variables` are those of `-cmdenv`.
    pub fn read(
        conf: &Configuration,
        variables: Vec<(String, String)>,
    ) -> howdah_config::Result<Self> {
        let limit = conf.parse::<i64>("stream.jobconf.truncate.limit")?;
        let limit = limit.and_then(|limit| usize::try_from(limit).ok());
        let more = conf.get(MORE_VARIABLES).unwrap_or_default();
        let more = more.split_whitespace().map(|text| match text.parse() {
            Ok(Definition { key, value }) => Ok((key, value)),
            Err(reason) => Err(Error::invalid(MORE_VARIABLES, text, reason)),
        });
        Ok(Self {
            variables: more.chain(variables.into_iter().map(Ok)).collect::<Result<_, _>>()?,
            max_variable_bytes: limit.unwrap_or(usize::MAX).min(MAX_VARIABLE_BYTES),
            nonzero_exit_fails: conf.bool_or("stream.non.zero.exit.is.failure", true)?,
            enough_records: conf.parse_or("stream.minRecWrittenToEnableSkip_", u64::MAX)?,
            reporter_prefix: conf
                .get("stream.stderr.reporter.prefix")
                .unwrap_or("reporter:".into()),
        })
    }

    fn environment(&self, properties: &BTreeMap<String, String>) -> BTreeMap<String, OsString> {
        let old_names =
            OLD_NAMES.iter().filter_map(|&(old, new)| Some((old, properties.get(new)?)));
        let named = properties.iter().map(|(key, value)| (key.as_str(), value)).chain(old_names);
        let from_properties = named.map(|(key, value)| {
            let name = key.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            (name, head(value, self.max_variable_bytes).into())
        });
        let from_flags = self.variables.iter().map(|(name, value)| (name.clone(), value.into()));
        from_properties.chain(from_flags).collect()
    }
}

pub struct Launcher<'a> {
    pub conventions: &'a Conventions,
    pub progress: &'a Progress,
    /// The attempt's own, which holds `work`.
    pub folder: &'a Path,
    pub work: PathBuf,
    pub environment: BTreeMap<String, OsString>,
    /// Gets what the programs log, if a debug script may want it.
    pub stderr_copy: Mutex<Option<File>>,
}

impl<'a> Launcher<'a> {
    /// Gives the attempt a working folder of its own, so that it finds nothing that an earlier
    /// attempt in the same container left.
    pub fn new(conventions: &'a Conventions, surroundings: &Surroundings<'a>) -> Result<Self> {
        let Surroundings { progress, folder, files, ref properties, .. } = *surroundings;
        let (work, temporary) = (folder.join("work"), folder.join("tmp"));
        fs::create_dir(&work).and_then(|()| fs::create_dir(&temporary))?;
        for file in files {
            let link = work.join(&file.name);
            fs::create_dir_all(link.parent().unwrap_or(&work))?;
            std::os::unix::fs::symlink(std::path::absolute(&file.name)?, link)
                .with_context(|| format!("cannot link {} into the working folder", file.name))?;
        }
        let mut environment = conventions.environment(properties);
        environment.insert("TMPDIR".into(), short_name(temporary).into());
        environment.insert("PWD".into(), work.clone().into());
        Ok(Self { conventions, progress, folder, work, environment, stderr_copy: Mutex::new(None) })
    }
}

/// Python's multiprocessing makes sockets in `TMPDIR`, and a socket's path has at most 107 bytes. That
/// of the container's folder alone is longer.
fn short_name(path: PathBuf) -> PathBuf {
    match std::env::current_dir().ok().and_then(|container| path.strip_prefix(container).ok()) {
        Some(rest) => Path::new(&format!("/proc/{}/cwd", std::process::id())).join(rest),
        None => path,
    }
}
