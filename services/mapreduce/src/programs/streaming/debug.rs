//! The scripts of `-mapdebug` and `-reducedebug`, whose output joins a failed attempt's diagnostics.

use std::collections::BTreeMap;
use std::fs::{self, File};

use anyhow::{Result, anyhow};
use howdah_config::Configuration;
use serde::{Deserialize, Serialize};

use super::launcher::Launcher;
use super::protocol::Decoder;
use super::{CommandLine, pipe};
use crate::engine::Sink;
use crate::progress::head;

const KEPT_OUTPUT_BYTES: usize = 4 << 10;

/// A script's arguments, in Hadoop's order. A command's stdout is records, so that file is empty.
const FILES: [&str; 4] = ["stdout", "stderr", "syslog", "job.xml"];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DebugScripts {
    map: Option<CommandLine>,
    reduce: Option<CommandLine>,
}

impl DebugScripts {
    pub fn read(conf: &Configuration) -> howdah_config::Result<Self> {
        Ok(Self {
            map: conf.parse("mapreduce.map.debug.script")?,
            reduce: conf.parse("mapreduce.reduce.debug.script")?,
        })
    }
}

pub struct Debugger<'a> {
    scripts: &'a DebugScripts,
    properties: BTreeMap<String, String>,
}

impl<'a> Debugger<'a> {
    pub fn new(
        scripts: &'a DebugScripts,
        launcher: &Launcher<'_>,
        properties: BTreeMap<String, String>,
    ) -> Result<Self> {
        if scripts.map.is_some() || scripts.reduce.is_some() {
            *launcher.stderr_copy.lock() = Some(File::create(launcher.folder.join(FILES[1]))?);
        }
        Ok(Self { scripts, properties })
    }

    pub fn explain_map(&self, error: anyhow::Error, launcher: &Launcher<'_>) -> anyhow::Error {
        self.explain(self.scripts.map.as_ref(), error, launcher)
    }

    pub fn explain_reduce(&self, error: anyhow::Error, launcher: &Launcher<'_>) -> anyhow::Error {
        self.explain(self.scripts.reduce.as_ref(), error, launcher)
    }

    fn explain(
        &self,
        script: Option<&CommandLine>,
        error: anyhow::Error,
        launcher: &Launcher<'_>,
    ) -> anyhow::Error {
        let Some(script) = script else { return error };
        let mut output = FirstLines::default();
        if let Err(failure) = self.run(script, &error, launcher, &mut output) {
            output.0.push_str(&format!("\n(the script failed: {failure:#})"));
        }
        anyhow!("{error:#}\nOutput of the debug script `{script}`:{}", output.0)
    }

    fn run(
        &self,
        script: &CommandLine,
        error: &anyhow::Error,
        launcher: &Launcher<'_>,
        output: &mut FirstLines,
    ) -> Result<()> {
        // A script that copied the file to its own stderr would otherwise never reach the end.
        launcher.stderr_copy.lock().take();
        let files @ [stdout, _, syslog, job] = &FILES.map(|name| launcher.folder.join(name));
        let conf: Configuration = self.properties.iter().collect();
        fs::write(stdout, "")?;
        fs::write(syslog, format!("{error:#}\n"))?;
        fs::write(job, conf.to_xml())?;
        let script = script.with_arguments(files.iter().map(|path| path.display().to_string()));
        pipe::run(launcher, &script, &Decoder::KeyOnlyText, output, |_| Ok(()))
    }
}

#[derive(Default)]
struct FirstLines(String);

impl Sink for FirstLines {
    fn emit(&mut self, line: &[u8], _: &[u8]) -> Result<()> {
        let line = format!("\n{}", String::from_utf8_lossy(line));
        self.0.push_str(head(&line, KEPT_OUTPUT_BYTES - self.0.len()));
        Ok(())
    }
}
