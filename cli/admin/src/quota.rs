//! `-setQuota`, `-clrQuota`, `-setSpaceQuota` and `-clrSpaceQuota`.

use anyhow::{Result, bail, ensure};
use howdah_config::Configuration;
use howdah_hdfs_client::{FileSystem, Path, Quota};

use crate::menu::{Failures, Misuse};

pub async fn change(conf: &Configuration, command: &str, arguments: &[&str]) -> Result<()> {
    ensure!(!arguments.contains(&"-storageType"), "-storageType is unsupported");
    let (is_set, is_space) = (command.starts_with("set"), command.contains("Space"));
    let (expected, got) = (1 + usize::from(is_set), arguments.len());
    ensure!(
        got >= expected,
        Misuse(format!("Not enough arguments: expected {expected} but got {got}"))
    );
    let (limit, patterns) = arguments.split_at(expected - 1);
    let quota = match limit {
        [text] => Quota::Set(parse_limit(text, is_space)?),
        _ => Quota::Clear,
    };
    let (names, space) = if is_space { (Quota::Keep, quota) } else { (quota, Quota::Keep) };

    let mut failures = Vec::new();
    for pattern in patterns {
        let pattern = Path::new(pattern)?;
        let fs = FileSystem::for_path(conf, &pattern)?;
        let mut directories: Vec<_> =
            fs.glob(&pattern).await?.into_iter().map(|status| status.path).collect();
        // The NameNode words the error for a directory that is not there.
        if directories.is_empty() {
            directories.push(pattern);
        }
        for directory in directories {
            failures.extend(
                fs.set_quota(&directory, names, space).await.err().map(|error| error.to_string()),
            );
        }
    }
    ensure!(failures.is_empty(), Failures(failures));
    Ok(())
}

pub(crate) fn parse_limit(text: &str, is_space: bool) -> Result<u64> {
    match crate::parse_size(text).filter(|&number| number < i64::MAX as u64) {
        // A directory always holds one name, its own. The second number is Hadoop's "unchanged".
        Some(0) if !is_space => {
            bail!(Misuse(format!("Invalid values for quota : 0 and {}", i64::MAX)))
        }
        Some(number) => Ok(number),
        None => bail!(Misuse(format!("\"{text}\" is not a valid value for a quota."))),
    }
}
