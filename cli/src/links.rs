//! Turns the command line of `hdfs`, `hadoop`, `yarn` or `mapred` into that of `howdah`.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use anyhow::{Result, bail};

/// A tool's name, one of its subcommands, and ours that does the same.
const LINKED: [(&str, &str, &str); 23] = [
    ("hadoop", "fs", "dfs"),
    ("hadoop", "dfs", "dfs"),
    ("hadoop", "distcp", "distcp"),
    ("hadoop", "jar", "jar"),
    ("hadoop", "job", "job"),
    ("hadoop", "classpath", "classpath"),
    ("hdfs", "dfs", "dfs"),
    ("hdfs", "dfsadmin", "dfsadmin"),
    ("hdfs", "fsck", "fsck"),
    ("hdfs", "haadmin", "haadmin"),
    ("hdfs", "balancer", "balancer"),
    ("hdfs", "backup", "backup"),
    ("hdfs", "restore", "restore"),
    ("hdfs", "namenode", "namenode"),
    ("hdfs", "datanode", "datanode"),
    ("yarn", "jar", "jar"),
    ("yarn", "classpath", "classpath"),
    ("yarn", "resourcemanager", "resourcemanager"),
    ("yarn", "nodemanager", "nodemanager"),
    ("mapred", "job", "job"),
    ("mapred", "streaming", "streaming"),
    ("mapred", "distcp", "distcp"),
    ("mapred", "classpath", "classpath"),
];

pub fn translate(args: Vec<OsString>) -> Result<Vec<OsString>> {
    let mut args = follow_link(args)?;
    let position = subcommand_position(&args);
    // Our own commands take Hadoop's generic options too, which clap knows only with two dashes.
    let words: Vec<_> = args.iter().skip(position).take(2).map(|arg| arg.to_str()).collect();
    if let [Some("backup" | "restore"), ..] | [Some("namenode"), Some("recover")] = words[..] {
        for option in args.iter_mut().filter(|arg| *arg == "-conf" || *arg == "-fs") {
            *option = format!("-{}", option.display()).into();
        }
    }
    Ok(args)
}

fn subcommand_position(args: &[OsString]) -> usize {
    if args.get(1).is_some_and(|arg| arg == "--config") { 3 } else { 1 }
}

fn follow_link(mut args: Vec<OsString>) -> Result<Vec<OsString>> {
    let tool = args.first().and_then(|arg| Path::new(arg).file_name()).and_then(OsStr::to_str);
    let position = subcommand_position(&args);
    let subcommand = args.get(position).and_then(|arg| arg.to_str()).unwrap_or_default();

    let links: Vec<_> = LINKED.iter().filter(|(name, ..)| Some(*name) == tool).collect();
    let Some((tool, ..)) = links.first() else { return Ok(args) };
    let ours = match links.iter().find(|(_, theirs, _)| *theirs == subcommand) {
        Some((.., ours)) => ours,
        None if subcommand == "version" => "version",
        None if *tool == "yarn" => {
            args.insert(position, "yarn".into());
            "yarn"
        }
        None => {
            let choices: Vec<_> = links.iter().map(|(_, theirs, _)| *theirs).collect();
            let usage =
                format!("usage: {tool} [--config DIR] {}|version ARGS...", choices.join("|"));
            match subcommand {
                "" | "-h" | "-help" | "--help" => bail!(usage),
                _ => bail!("`{tool} {subcommand}` is unsupported; {usage}"),
            }
        }
    };
    args[0] = "howdah".into();
    args[position] = ours.into();
    Ok(args)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn translated(line: &str) -> String {
        match translate(line.split(' ').map(Into::into).collect()) {
            Ok(args) => args.join(OsStr::new(" ")).into_string().unwrap(),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn links_take_their_tools_arguments() {
        assert_eq!(translated("/bin/hadoop fs -ls fs"), "howdah dfs -ls fs");
        assert_eq!(translated("hdfs --config c dfs -ls"), "howdah --config c dfs -ls");
        assert_eq!(translated("hdfs backup -conf c f"), "howdah backup --conf c f");
        assert_eq!(translated("hadoop distcp a b"), "howdah distcp a b");
        assert_eq!(translated("yarn version"), "howdah version");
        assert_eq!(translated("yarn node -list"), "howdah yarn node -list");
        assert_eq!(translated("./renamed up"), "./renamed up");
    }

    #[test]
    fn missing_commands_are_called_unsupported() {
        assert!(translated("hdfs mover").starts_with("`hdfs mover` is unsupported"));
        assert!(translated("mapred").starts_with("usage: mapred [--config DIR] job|streaming|"));
    }
}
