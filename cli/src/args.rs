//! The command line. Doc comments here are the text of `--help`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};
use howdah_config::Definition;

use crate::completion::ShellName;

const GETTING_STARTED: &str = "\
Getting started:
  howdah up                                  start a cluster, then in another terminal:
  howdah dfs -put notes.txt /notes.txt
  howdah example wordcount /notes.txt /counts
  howdah dfs -cat '/counts/part-*'

Commands find their cluster through HADOOP_CONF_DIR, -conf or -fs, and otherwise use a running
`howdah up`. Through a link named hdfs, hadoop, yarn or mapred, this takes that tool's arguments.";

/// Hadoop for Kubernetes: HDFS, YARN and MapReduce in one binary
#[derive(Debug, Parser)]
#[command(name = "howdah", version, after_help = GETTING_STARTED)]
pub struct Cli {
    /// Read the *-site.xml files in DIR instead of those in HADOOP_CONF_DIR
    #[arg(long, value_name = "DIR")]
    pub config: Option<PathBuf>,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Run a whole cluster on this machine
    Up(UpArgs),
    /// Work with files, as `hdfs dfs` does
    Dfs(ToolArgs),
    /// Print a link that signs you in to the web console
    Console(ConsoleArgs),
    /// Copy trees between clusters, S3 and local files, as `hadoop distcp` does
    Distcp(ToolArgs),
    /// Show HDFS in a local folder, until Ctrl-C
    Mount(MountArgs),
    /// Report on the cluster, retire DataNodes, and set safe mode and quotas, as `hdfs dfsadmin` does
    Dfsadmin(ToolArgs),
    /// Find missing and corrupt blocks, as `hdfs fsck` does
    Fsck(ToolArgs),
    /// Show which NameNode is active, or hand over to the other, as `hdfs haadmin` does
    Haadmin(ToolArgs),
    /// Even out the DataNodes' use of space now, as `hdfs balancer` does
    Balancer(ToolArgs),
    /// Show who is reading and writing the files below a path
    Lsof(ToolArgs),
    /// Issue, list, renew and revoke the tokens by which users prove who they are
    Token(TokenArgs),
    /// Save the namespace of a running cluster to a file; block data stays on the DataNodes
    Backup(BackupArgs),
    /// Give a stopped cluster that has lost every NameNode's folder the namespace from a backup
    Restore(RestoreArgs),
    /// Run a built-in MapReduce job, such as wordcount
    Example(ToolArgs),
    /// Run a MapReduce job whose mapper and reducer are any programs
    Streaming(ToolArgs),
    /// Run a Java program with Hadoop's jars, as `hadoop jar` does
    Jar(ToolArgs),
    /// List, follow and kill MapReduce jobs, and read their history, as `mapred job` does
    Job(ToolArgs),
    /// Show applications, queues, nodes and logs, as `yarn` does
    Yarn(ToolArgs),
    /// Run the Kubernetes operator
    Operator {
        #[command(subcommand)]
        command: Option<OperatorCommand>,
    },
    /// Run a NameNode or a witness, which keeps the namespace
    #[command(args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
    Namenode {
        #[command(subcommand)]
        command: Option<NamenodeCommand>,
        #[command(flatten)]
        daemon: DaemonArgs,
    },
    /// Run a DataNode, which keeps blocks
    Datanode(DaemonArgs),
    /// Run a ResourceManager, which schedules applications
    Resourcemanager(DaemonArgs),
    /// Run a NodeManager, which launches containers
    Nodemanager(DaemonArgs),
    /// Print a script for Tab completion; for instance, add `source <(howdah completions bash)` to ~/.bashrc
    Completions { shell: ShellName },
    #[command(hide = true)]
    Complete {
        #[arg(last = true)]
        words: Vec<String>,
    },
    #[command(hide = true)]
    Classpath(ToolArgs),
    #[command(hide = true)]
    Version,
    #[command(hide = true)]
    Step { orders: PathBuf },
    #[command(hide = true)]
    MapreduceContainer(ToolArgs),
    #[command(hide = true)]
    ContainerKeeper(ToolArgs),
}

#[derive(Debug, Args)]
pub struct UpArgs {
    /// Where the cluster keeps its data, logs and configuration
    #[arg(long, default_value = howdah_local::DEFAULT_DIR)]
    pub dir: PathBuf,
    /// How many DataNodes, each with a NodeManager [default: as before, at first 3]
    #[arg(long, value_name = "N")]
    pub datanodes: Option<u32>,
    /// How many racks to spread them over [default: as before, at first 1]
    #[arg(long, value_name = "R")]
    pub racks: Option<u32>,
    /// Add a standby NameNode and a witness; fixed when DIR is first used
    #[arg(long)]
    pub ha: bool,
    /// How users prove who they are: token, kerberos, or simple, which believes any name
    #[arg(long, value_name = "MODE", default_value_t)]
    pub auth: howdah_config::Authentication,
    /// A setting for this run's daemons and clients; may be repeated
    #[arg(short = 'D', value_name = "KEY=VALUE")]
    pub definitions: Vec<Definition>,
    /// Run this once the cluster serves, then stop and exit with its status
    #[arg(last = true)]
    pub command: Vec<OsString>,
}

/// Arguments in Hadoop's style, which the tool itself parses and explains.
#[derive(Debug, Args)]
#[command(disable_help_flag = true)]
pub struct ToolArgs {
    /// Run the command with -help to see them
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    pub args: Vec<String>,
}

#[derive(Debug, Args)]
pub struct DaemonArgs {
    /// Any number of `-D KEY=VALUE` and `-conf FILE`, which override the site files
    #[arg(value_name = "SETTINGS", trailing_var_arg = true, allow_hyphen_values = true)]
    pub options: Vec<String>,
}

#[derive(Debug, Args)]
pub struct TokenArgs {
    #[command(subcommand)]
    pub command: TokenCommand,
    #[command(flatten)]
    pub settings: Settings,
}

#[derive(Debug, Subcommand)]
pub enum TokenCommand {
    /// Make a token. Unless an administrator makes it, it ends no later than its maker's
    Issue {
        /// Whose it is; only an administrator or a proxy user may name another [default: yours]
        #[arg(long, value_name = "NAME")]
        user: Option<String>,
        /// Until it expires, such as 90m or 30d [default: the cluster's, usually 1d]
        #[arg(long, value_name = "TIME", value_parser = lifetime)]
        lifetime: Option<Duration>,
        /// Another user who may renew and revoke it
        #[arg(long, value_name = "NAME")]
        renewer: Option<String>,
        /// What it is for, to be shown by `list`
        #[arg(long, value_name = "TEXT")]
        note: Option<String>,
        /// Write a file for HADOOP_TOKEN_FILE_LOCATION
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
        /// Print it, for a URL or an Authorization header [default]
        #[arg(long, conflicts_with = "output")]
        print: bool,
    },
    /// Show the tokens that have not expired
    List {
        /// Whose [default: yours, or everyone's for an administrator]
        #[arg(long, value_name = "NAME")]
        user: Option<String>,
    },
    /// Put off a token's expiry. Its file stays the same
    Renew {
        id: u32,
        /// From now [default: the cluster's, usually 1d]
        #[arg(long, value_name = "TIME", value_parser = lifetime)]
        lifetime: Option<Duration>,
    },
    /// End a token, and all that were derived from it
    Revoke { id: u32 },
    /// In a pod, trade its service-account token for one of the cluster's
    Exchange {
        /// Which of the users that the service account may be
        #[arg(long, value_name = "NAME")]
        user: Option<String>,
        /// The service-account token
        #[arg(long, value_name = "FILE", default_value = howdah_operator::exchange::DEFAULT_FILE)]
        from: PathBuf,
        /// The file to write [default: HADOOP_TOKEN_FILE_LOCATION, or else print it for use in URLs]
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
    },
}

fn lifetime(text: &str) -> anyhow::Result<Duration> {
    let conf = howdah_config::Configuration::from_iter([("the lifetime", text)]);
    let lifetime = conf.duration_or("the lifetime", Duration::ZERO, Duration::from_secs(1))?;
    anyhow::ensure!(!lifetime.is_zero(), "a token that lasts no time is of no use");
    Ok(lifetime)
}

#[derive(Debug, Args)]
pub struct ConsoleArgs {
    /// Whom the link signs in; only an administrator or a proxy user may name another [default: you]
    #[arg(long, value_name = "NAME")]
    pub user: Option<String>,
    /// Until the link and its session end
    #[arg(long, value_name = "TIME", value_parser = lifetime, default_value = "2h")]
    pub lifetime: Duration,
    /// Where your browser reaches the console, such as an Ingress or a forwarded port [default: a NameNode]
    #[arg(long, value_name = "URL")]
    pub url: Option<String>,
    #[command(flatten)]
    pub settings: Settings,
}

#[derive(Debug, Args)]
pub struct MountArgs {
    /// An empty local folder
    pub dir: PathBuf,
    /// The HDFS folder to show there
    #[arg(long, default_value = "/")]
    pub path: String,
    /// Refuse every change
    #[arg(long)]
    pub read_only: bool,
    #[command(flatten)]
    pub settings: Settings,
}

#[derive(Debug, Args)]
pub struct BackupArgs {
    /// The backup: a file, an s3a:// URL, or - for standard output or input. An earlier backup of the same cluster is replaced
    pub file: PathBuf,
    /// Check that FILE is whole and undamaged, and say what it holds. Needs no cluster
    #[arg(long)]
    pub verify: bool,
    /// Replace FILE whatever it holds
    #[arg(long, conflicts_with = "verify")]
    pub force: bool,
    /// Take FILE as an s3a:// folder: add a backup named by the time, and keep this cluster's newest COUNT
    #[arg(long, value_name = "COUNT", conflicts_with = "verify")]
    pub keep: Option<std::num::NonZeroUsize>,
    #[command(flatten)]
    pub settings: Settings,
}

#[derive(Debug, Args)]
pub struct RestoreArgs {
    /// The backup: a file, an s3a:// URL, or - for standard input. Of an s3a:// folder, the newest
    pub file: PathBuf,
    #[command(flatten)]
    pub folders: Folders,
}

#[derive(Debug, Subcommand)]
pub enum NamenodeCommand {
    /// Go on from the one stopped voter of three that still has its folder. May lose the latest changes
    Recover(RecoverArgs),
}

#[derive(Debug, Args)]
pub struct RecoverArgs {
    /// Do it. Without this, only says what may be lost
    #[arg(long)]
    pub force: bool,
    #[command(flatten)]
    pub folders: Folders,
}

#[derive(Debug, Args)]
pub struct Folders {
    /// The folder of a stopped `howdah up`. Without it, the settings must be a NameNode's
    #[arg(long)]
    pub dir: Option<PathBuf>,
    #[command(flatten)]
    pub settings: Settings,
}

#[derive(Clone, Debug, Args)]
pub struct Settings {
    /// A setting that overrides the site files; may be repeated
    #[arg(short = 'D', value_name = "KEY=VALUE", global = true)]
    definitions: Vec<String>,
    /// A further site file; may be repeated
    #[arg(long = "conf", value_name = "FILE", global = true)]
    files: Vec<String>,
    /// The default file system
    #[arg(long, value_name = "URI", global = true)]
    fs: Option<String>,
}

impl Settings {
    /// The same as Hadoop's generic options.
    pub fn into_options(self) -> Vec<String> {
        let definitions = self.definitions.into_iter().flat_map(|text| ["-D".into(), text]);
        let files = self.files.into_iter().flat_map(|file| ["-conf".into(), file]);
        let fs = self.fs.into_iter().flat_map(|uri| ["-fs".into(), uri]);
        definitions.chain(files).chain(fs).collect()
    }
}

#[derive(Debug, Subcommand)]
pub enum OperatorCommand {
    /// Write the CustomResourceDefinitions into a folder
    Crds { dir: PathBuf },
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tools_get_their_arguments_untouched() {
        for args in
            [&["-ls", "-h", "--", "-x"][..], &["--help"], &["-Dk=v", "-put", "-", "--config"]]
        {
            let cli = Cli::try_parse_from([&["howdah", "dfs"], args].concat()).unwrap();
            assert!(matches!(&cli.command, Command::Dfs(tool) if tool.args == args), "{cli:?}");
        }
    }

    #[test]
    fn a_namenode_is_run_unless_its_first_word_is_recover() {
        let parse =
            |args: &[&str]| Cli::try_parse_from([&["howdah", "namenode"], args].concat()).unwrap();
        let options = ["-Dk=v", "-conf", "recover"];
        assert!(matches!(
            parse(&options).command,
            Command::Namenode { command: None, daemon } if daemon.options == options
        ));
        assert!(matches!(
            parse(&["recover", "-Dk=v", "--force"]).command,
            Command::Namenode { command: Some(NamenodeCommand::Recover(args)), .. } if args.force
        ));
    }
}
