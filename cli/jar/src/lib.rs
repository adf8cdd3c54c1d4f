//! `hadoop jar`, `hadoop classpath` and `hadoop version`.
//!
//! A jar is run by Apache's own `RunJar`, so this only finds Java, Hadoop's jars and the cluster. The
//! arguments of each command may begin with `--config DIR`.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, bail, ensure};
use howdah_config::{CONF_DIR_VARIABLE, Configuration};
use howdah_security::{Security, TOKEN_FILE_VARIABLE, token_path};
use howdah_yarn_client::java::{self, HADOOP_HOME, Installation};
use howdah_yarn_client::wire::environment;
use rustix::fs::{MemfdFlags, memfd_create};

/// The release whose protocols Howdah speaks. Tools such as mrjob choose their flags by it.
const HADOOP_VERSION: &str = "3.5.0";
const USAGE: &str = "usage: howdah jar JAR [MAIN_CLASS] ARGS...";
const RUN_JAR: &str = "org.apache.hadoop.util.RunJar";
/// Options for the JVM. As in Hadoop's scripts, they are split at white space and the last one wins.
const OPTION_VARIABLES: [&str; 2] = ["HADOOP_OPTS", "HADOOP_CLIENT_OPTS"];

/// Replaces this process with Java, so it returns only if that cannot be done.
pub fn run(args: Vec<String>) -> ExitCode {
    conclude("jar", run_jar(args))
}

pub fn classpath(mut args: Vec<String>) -> ExitCode {
    let mut print = || {
        let conf_dir = conf_dir(&mut args).ok();
        let mut entries = class_path(&Installation::find(), conf_dir.as_deref())?;
        match &args[..] {
            [] => {}
            [flag] if flag == "--glob" => entries = entries.into_iter().flat_map(expand).collect(),
            [other, ..] => bail!("`{other}` is unsupported; usage: hadoop classpath [--glob]"),
        }
        Ok(writeln!(io::stdout(), "{}", entries.join(OsStr::new(":")).display())?)
    };
    conclude("classpath", print())
}

pub fn version() -> ExitCode {
    let own = env!("CARGO_PKG_VERSION");
    let printed = writeln!(
        io::stdout(),
        "Hadoop {HADOOP_VERSION}\nThis is Howdah {own}, which speaks the protocols of that release."
    );
    conclude("version", printed.map_err(Into::into))
}

fn conclude(command: &str, outcome: Result<()>) -> ExitCode {
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    _ = writeln!(io::stderr(), "{command}: {error:#}");
    ExitCode::FAILURE
}

fn run_jar(mut args: Vec<String>) -> Result<()> {
    let conf_dir = conf_dir(&mut args);
    match args.first().map(String::as_str) {
        None => bail!(USAGE),
        Some("-h" | "-help" | "--help") => return Ok(writeln!(io::stdout(), "{USAGE}")?),
        Some(jar) => ensure!(Path::new(jar).is_file(), "{jar} does not exist, or is not a file"),
    }
    let mut command = java_command(&Installation::find(), conf_dir)?;
    let error = command.java.arg(RUN_JAR).args(args).exec();
    Err(error).with_context(|| format!("cannot run {}", command.java.get_program().display()))
}

/// Takes `--config DIR` out of `args`. Without it or the variable, a running `howdah up` is meant.
fn conf_dir(args: &mut Vec<String>) -> Result<PathBuf> {
    let given = match &args[..] {
        [flag, _, ..] if flag == "--config" => args.drain(..2).next_back().map(OsString::from),
        _ => std::env::var_os(CONF_DIR_VARIABLE).filter(|dir| !dir.is_empty()),
    };
    let Some(dir) = given.map(PathBuf::from) else { return howdah_local::find_running() };
    // Java would pass over a missing folder, and run the job on the local disk.
    ensure!(dir.is_dir(), "the configuration folder {} does not exist", dir.display());
    Ok(std::path::absolute(dir)?)
}

struct JavaCommand {
    java: Command,
    /// A file with no name, which Java inherits: after `exec` nobody would remove a temporary one.
    _log_setup: Option<File>,
}

fn java_command(found: &Installation, conf_dir: Result<PathBuf>) -> Result<JavaCommand> {
    let Some(java_home) = &found.java_home else {
        bail!("there is no Java here. {}", java::HOW_TO_GET_JAVA)
    };
    let entries = class_path(found, conf_dir.as_deref().ok())?;
    let conf_dir = conf_dir?;
    let mut java = Command::new(java_home.join("bin/java"));
    java.envs(found.variables()).env(CONF_DIR_VARIABLE, &conf_dir);
    pass_on_token(&mut java, &conf_dir)?;
    java.env("CLASSPATH", entries.join(OsStr::new(":")));
    if found.has_modules {
        java.args(java::ADD_OPENS.split(' '));
    }
    let mut log_setup = None;
    if !conf_dir.join(java::LOG4J_FILE).exists() {
        let mut file = File::from(memfd_create(java::LOG4J_FILE, MemfdFlags::empty())?);
        file.write_all(java::LOG_TO_STDERR.as_bytes())?;
        java.arg(format!("-Dlog4j.configuration=file:/proc/self/fd/{}", file.as_raw_fd()));
        log_setup = Some(file);
    }
    if let Ok(logger) = std::env::var("HADOOP_ROOT_LOGGER") {
        java.arg(format!("-Dhadoop.root.logger={logger}"));
    }
    for options in OPTION_VARIABLES.iter().filter_map(|name| std::env::var(name).ok()) {
        java.args(options.split_whitespace());
    }
    Ok(JavaCommand { java, _log_setup: log_setup })
}

/// Java names a job's folders after the user that it believes itself to be, whatever its token says.
fn pass_on_token(java: &mut Command, conf_dir: &Path) -> Result<()> {
    let conf = Configuration::from_dir(conf_dir)?;
    let credential = Security::for_client(&conf)?.credential().clone();
    if let Some(file) = credential.token().and_then(|_| token_path(&conf)) {
        java.env(TOKEN_FILE_VARIABLE, file).env(environment::USER, credential.user());
    }
    Ok(())
}

fn class_path(found: &Installation, conf_dir: Option<&Path>) -> Result<Vec<OsString>> {
    let folders = found.jar_folders();
    match &found.hadoop_home {
        _ if !folders.is_empty() => {}
        Some(home) => {
            bail!("{HADOOP_HOME} is {}, which has no jars below share/hadoop", home.display())
        }
        None => bail!(
            "{HADOOP_HOME} is not set, so Hadoop's jars cannot be found. {}",
            java::HOW_TO_GET_JAVA
        ),
    }
    let own = std::env::var_os("HADOOP_CLASSPATH").unwrap_or_default();
    let own: Vec<_> = std::env::split_paths(&own).filter(|entry| entry != Path::new("")).collect();
    let hadoops = folders.iter().map(|folder| folder.join("*")).collect();
    let own_first =
        std::env::var_os("HADOOP_USER_CLASSPATH_FIRST").is_some_and(|set| !set.is_empty());
    let jars = if own_first { [own, hadoops] } else { [hadoops, own] };
    Ok(conf_dir.map(Path::to_owned).into_iter().chain(jars.concat()).map(OsString::from).collect())
}

/// The jars that `FOLDER/*` stands for, or any other entry as it is.
fn expand(entry: OsString) -> Vec<OsString> {
    let Some(folder) = Path::new(&entry).parent().filter(|_| Path::new(&entry).ends_with("*"))
    else {
        return vec![entry];
    };
    let files = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|file| file.path());
    let jars = files.filter(|file| file.extension().is_some_and(|suffix| suffix == "jar"));
    let mut jars: Vec<_> = jars.map(OsString::from).collect();
    jars.sort();
    jars
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn each_missing_thing_is_named() {
        let root = tempfile::tempdir().unwrap();
        let home = Some(root.path().to_owned());
        let refusal = |found: &Installation| {
            java_command(found, Err(anyhow::anyhow!("no cluster"))).err().unwrap().to_string()
        };
        let mut found = Installation::default();
        assert!(refusal(&found).starts_with("there is no Java here. Use the image"));
        found.java_home = home.clone();
        assert!(refusal(&found).starts_with("HADOOP_HOME is not set"));
        (found.hadoop_home, found.part_homes[0]) = (home.clone(), home);
        assert!(refusal(&found).ends_with("has no jars below share/hadoop"));
        let jars = root.path().join("share/hadoop/common");
        fs::create_dir_all(&jars).unwrap();
        fs::write(jars.join("a.jar"), "").unwrap();
        assert_eq!(refusal(&found), "no cluster");
        assert_eq!(expand(jars.join("*").into()), [jars.join("a.jar")]);
    }

    #[test]
    fn a_configuration_folder_must_exist() {
        let mut args = ["--config", "/no/such/folder", "a.jar"].map(String::from).into();
        assert!(conf_dir(&mut args).unwrap_err().to_string().contains("does not exist"));
        assert_eq!(args, ["a.jar"]);
    }
}
