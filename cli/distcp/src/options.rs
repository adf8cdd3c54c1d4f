//! The command line.

use std::num::{NonZeroU64, NonZeroUsize};
use std::str::FromStr;

use crate::failure::Refusal;
use crate::preserve::Preserve;
use crate::rules::{Existing, Rules};

pub const USAGE: &str = "\
Usage: howdah distcp [-D KEY=VALUE]... [OPTIONS] SOURCE... TARGET

A path is in HDFS, or is hdfs://CLUSTER/PATH, s3a://BUCKET/KEY or file:///PATH. A source may be a glob.

  -update           Replace files whose size or checksum differs
  -overwrite        Replace every file. With either, a source folder's contents go into TARGET
  -delete           With either: remove what no source has, to the trash if there is one
  -p[rbugpcaxt]     Preserve replication, block size, user, group, permissions, checksum type,
                    ACLs, extended attributes, times. -p alone is -prbugpct
  -updateRoot       With -update or -overwrite, preserve those of TARGET itself too
  -bandwidth MB     The most that each map reads in a second, in MiB
  -m MAPS           The most maps to use [default: 20]
  -i                Go on without the sources that cannot be read or stored
  -skipcrccheck     Compare sizes and times, and no checksums
  -filters FILE     Leave out the paths that a regular expression in this local file matches
  -f URI            Take the sources from this file, one on each line
  -numListstatusThreads N
                    How many folders to list at once [default: 16]";

const DEFAULT_MAPS: usize = 20;
const DEFAULT_LISTERS: usize = 16;
/// Hadoop's limit.
const MAX_LISTERS: usize = 40;
const MIB: f64 = (1 << 20) as f64;

#[derive(Debug)]
pub struct Options {
    pub sources: Sources,
    pub target: String,
    pub rules: Rules,
    pub deletes: bool,
    pub updates_root: bool,
    pub maps: usize,
    pub listers: usize,
    pub filters: Option<String>,
}

#[derive(Debug, PartialEq)]
pub enum Sources {
    Given(Vec<String>),
    ListedIn(String),
}

impl Options {
    pub fn parse(args: Vec<String>) -> Result<Self, Refusal> {
        let mut this = Self {
            sources: Sources::Given(Vec::new()),
            target: String::new(),
            rules: Rules::default(),
            deletes: false,
            updates_root: false,
            maps: DEFAULT_MAPS,
            listers: DEFAULT_LISTERS,
            filters: None,
        };
        let (mut args, mut paths, mut list) = (args.into_iter(), Vec::new(), None);
        while let Some(arg) = args.next() {
            let mut value = || args.next().ok_or_else(|| usage(format!("{arg} needs a value")));
            match arg.as_str() {
                "-update" => this.choose(Existing::Update)?,
                "-overwrite" => this.choose(Existing::Overwrite)?,
                "-delete" => this.deletes = true,
                "-updateRoot" => this.updates_root = true,
                "-i" => this.rules.ignores_failures = true,
                "-skipcrccheck" => this.rules.skips_checksums = true,
                "-m" => this.maps = number::<NonZeroUsize>(&arg, &value()?)?.get(),
                "-numListstatusThreads" => {
                    this.listers = number::<usize>(&arg, &value()?)?.clamp(1, MAX_LISTERS);
                }
                "-bandwidth" => this.rules.bytes_per_second = Some(bandwidth(&value()?)?),
                "-filters" => this.filters = Some(value()?),
                "-f" => list = Some(value()?),
                "--" => paths.extend(&mut args),
                _ if arg.starts_with("-p") => this.rules.preserve = Preserve::parse(&arg[2..])?,
                _ if arg.starts_with('-') => return Err(usage(format!("{arg} is unsupported"))),
                _ => paths.push(arg),
            }
        }
        this.target = paths.pop().ok_or_else(|| usage("Target path not specified"))?;
        this.sources = match (list, paths.is_empty()) {
            (None, false) => Sources::Given(paths),
            (Some(list), true) => Sources::ListedIn(list),
            (None, true) => {
                return Err(usage("Neither source file listing nor source paths present"));
            }
            (Some(_), false) => {
                return Err(usage("Both source file listing and source paths present"));
            }
        };
        if this.deletes && this.rules.existing == Existing::Keep {
            return Err(usage(
                "Delete missing is applicable only with update or overwrite options",
            ));
        }
        Ok(this)
    }

    fn choose(&mut self, existing: Existing) -> Result<(), Refusal> {
        if ![Existing::Keep, existing].contains(&self.rules.existing) {
            return Err(usage("Overwrite and update options are mutually exclusive"));
        }
        self.rules.existing = existing;
        Ok(())
    }
}

fn usage(problem: impl Into<String>) -> Refusal {
    Refusal::Usage(problem.into())
}

fn number<T: FromStr>(option: &str, text: &str) -> Result<T, Refusal> {
    text.trim()
        .parse()
        .map_err(|_| usage(format!("{option} takes a positive number, not {text:?}")))
}

fn bandwidth(text: &str) -> Result<NonZeroU64, Refusal> {
    // The cast makes zero of what is negative or not a number.
    let bytes = (number::<f64>("-bandwidth", text)? * MIB) as u64;
    NonZeroU64::new(bytes)
        .ok_or_else(|| usage(format!("Bandwidth specified is not positive: {text}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Options, Refusal> {
        Options::parse(line.split(' ').map(Into::into).collect())
    }

    #[test]
    fn the_last_path_is_the_target() {
        let options = parse("-update -m 3 a -bandwidth 0.5 -- -b c").unwrap();
        assert_eq!(options.sources, Sources::Given(vec!["a".into(), "-b".into()]));
        assert_eq!((options.target.as_str(), options.maps), ("c", 3));
        assert_eq!(options.rules.bytes_per_second, NonZeroU64::new(1 << 19));
    }

    #[test]
    fn mistakes_are_named() {
        for (line, problem) in [
            ("-atomic a b", "-atomic is unsupported"),
            ("-pe a b", "-pe is unsupported"),
            ("-delete a b", "only with update or overwrite"),
            ("-update -overwrite a b", "mutually exclusive"),
            ("-bandwidth NaN a b", "not positive"),
            ("-m 0 a b", "-m takes a positive number"),
            ("a b -m", "-m needs a value"),
            ("-f list a b", "Both source file listing"),
            ("b", "Neither source file listing"),
        ] {
            let message = parse(line).unwrap_err().to_string();
            assert!(message.contains(problem), "{line}: {message}");
        }
    }
}
