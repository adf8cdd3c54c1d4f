//! The options that every Hadoop tool takes before its own.

use std::path::Path;
use std::str::FromStr;

use crate::{Configuration, Error, Result, keys};

/// Hadoop's tools exit with -1 when they are misused, and most of them on any error.
pub const TOOL_FAILED: u8 = 255;

/// Generic options that only a job can act on. Each takes one value.
const JOB_OPTIONS: [&str; 5] = ["-files", "-archives", "-libjars", "-jt", "-tokenCacheFile"];

/// The `key=value` of a `-D` option.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition {
    pub key: String,
    pub value: String,
}

impl FromStr for Definition {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        match text.split_once('=').map(|(key, value)| (key.trim(), value)) {
            Some((key, value)) if !key.is_empty() => {
                Ok(Self { key: key.into(), value: value.into() })
            }
            _ => Err(format!("expected key=value, not {text:?}")),
        }
    }
}

/// Applies and removes the `-D key=value`, `-Dkey=value`, `-conf FILE` and `-fs URI` at the front
/// of `args`.
///
/// As in Hadoop, generic options end at the first other argument, and `-D` beats `-fs`, which beats
/// `-conf`, in whatever order they come. `-files`, `-archives`, `-libjars`, `-jt` and
/// `-tokenCacheFile` may be mixed in; they stay in `args` for the caller.
pub fn take_generic_options(conf: &mut Configuration, args: &mut Vec<String>) -> Result<()> {
    let mut definitions = Configuration::new();
    let mut file_system = None;
    let mut kept = Vec::new();
    let mut rest = args.iter().peekable();
    while let Some(option) = rest.next_if(|arg| is_generic(arg)) {
        let refuse = |reason: String| Error::Option { option: option.clone(), reason };
        let value = match option.strip_prefix("-D") {
            Some(attached) if !attached.is_empty() => attached,
            _ => rest.next().ok_or_else(|| refuse("a value is missing".into()))?,
        };
        match option.as_str() {
            "-conf" | "--conf" => conf.load_file(Path::new(value))?,
            "-fs" | "--fs" => file_system = Some(file_system_uri(value)),
            _ if option.starts_with("-D") => {
                let Definition { key, value } = value.parse().map_err(refuse)?;
                definitions.set(key, value);
            }
            _ => kept.extend([option.clone(), value.to_owned()]),
        }
    }
    kept.extend(rest.cloned());
    *args = kept;
    if let Some(uri) = file_system {
        conf.set(keys::DEFAULT_FS, uri);
    }
    conf.merge(&definitions);
    Ok(())
}

fn is_generic(arg: &str) -> bool {
    arg.starts_with("-D")
        || matches!(arg, "-conf" | "--conf" | "-fs" | "--fs")
        || JOB_OPTIONS.contains(&arg)
}

fn file_system_uri(name: &str) -> String {
    match name {
        "local" => "file:///".to_owned(),
        _ if name.contains('/') => name.to_owned(),
        _ => format!("hdfs://{name}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn take(line: &str) -> Result<(Configuration, String)> {
        let mut conf = Configuration::new();
        let mut args = line.split(' ').map(String::from).collect();
        take_generic_options(&mut conf, &mut args)?;
        Ok((conf, args.join(" ")))
    }

    #[test]
    fn only_leading_options_are_taken() {
        let (conf, rest) = take("-D a=1=2 -files f -Db= -fs nn:8020 -ls -Dc=3").unwrap();
        let expected = [("a", "1=2"), ("b", ""), ("fs.defaultFS", "hdfs://nn:8020")];
        assert_eq!(conf, Configuration::from_iter(expected));
        assert_eq!(rest, "-files f -ls -Dc=3");
    }

    #[test]
    fn definitions_beat_files_that_come_later() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, Configuration::from_iter([("a", 1), ("b", 1)]).to_xml()).unwrap();
        let (conf, _) = take(&format!("-Da=2 -conf {}", file.path().display())).unwrap();
        assert_eq!(conf, Configuration::from_iter([("a", 2), ("b", 1)]));
    }

    #[test]
    fn malformed_options_are_named() {
        assert_eq!(take("-D").unwrap_err().to_string(), "option -D: a value is missing");
        assert_eq!(
            take("-D a").unwrap_err().to_string(),
            "option -D: expected key=value, not \"a\""
        );
    }
}
