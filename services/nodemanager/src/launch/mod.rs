//! From an assignment to exactly what the keeper runs. Nothing here touches a file.

mod script;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use bytes::Bytes;
use howdah_config::CONF_DIR_VARIABLE;
use howdah_security::{TOKEN_FILE_VARIABLE, TokenFile};
use howdah_yarn_client::java::{self, HADOOP_HOME, JAVA_HOME};
use howdah_yarn_wire::{Assignment, HadoopLaunch, Launch, environment};

use self::script::Placeholders;
use crate::application::{Application, token_in};
use crate::settings::Settings;

const FALLBACK_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
const SCRIPT_FILE: &str = "launch_container.sh";
const TOKEN_FILE: &str = "container_tokens";

type Variables = BTreeMap<String, String>;

/// A container and its surroundings.
pub struct Setting<'a> {
    pub settings: &'a Settings,
    pub assignment: &'a Assignment,
    pub application: &'a Application,
    pub work: &'a Path,
    pub logs: &'a Path,
    pub bin: PathBuf,
    pub conf: PathBuf,
}

pub struct Plan {
    /// The command and its whole environment, neither of which any shell has yet to read.
    pub launch: Launch,
    /// To be written in the work folder first.
    pub files: Vec<(&'static str, Bytes)>,
}

impl Setting<'_> {
    pub fn plan(&self) -> anyhow::Result<Plan> {
        let Launch { command, environment: own, hadoop, .. } = &self.assignment.launch;
        if let Some(hadoop) = hadoop {
            return self.plan_for_hadoop(hadoop);
        }
        let mut environment = self.defaults();
        environment.extend(own.clone());
        environment.extend(self.fixed());
        let key = self.application.shuffle_key().map(|key| key.to_base64());
        environment.extend(key.map(|key| (environment::SHUFFLE_KEY.into(), key)));
        self.put_bin_first(&mut environment);
        let launch = Launch { command: command.clone(), environment, ..Launch::default() };
        Ok(Plan { launch, files: vec![(TOKEN_FILE, self.token_file(&[])?)] })
    }

    fn plan_for_hadoop(&self, hadoop: &HadoopLaunch) -> anyhow::Result<Plan> {
        let Launch { command, environment: own, .. } = &self.assignment.launch;
        let java = &self.settings.java;
        let add_opens = if java.has_modules { java::ADD_OPENS } else { "" };
        let placeholders = Placeholders { log_dir: &text(self.logs), add_opens };
        let command = placeholders.fill(&command.join(" "));
        let wants_java = command.trim_start().starts_with("java ")
            || script::references(&command).any(|name| name == JAVA_HOME);
        anyhow::ensure!(
            !wants_java || java.java_home.is_some() || own.contains_key(JAVA_HOME),
            "the node {} has no Java. {}",
            self.settings.node.id.host,
            java::HOW_TO_GET_JAVA
        );

        let mut environment = self.defaults();
        // Left alone, glibc gives a JVM's many threads an arena each.
        environment.insert("MALLOC_ARENA_MAX".into(), "4".into());
        if self.assignment.container.is_master() {
            let base = format!("/proxy/{}", self.application.id);
            environment.insert("APPLICATION_WEB_PROXY_BASE".into(), base);
        }
        let mut fixed = self.fixed();
        fixed.extend(self.fixed_for_hadoop());
        let own = own.iter().filter(|(name, _)| !fixed.contains_key(*name));
        let own = own.map(|(name, value)| (name.clone(), placeholders.fill(value)));
        // A shell cannot set a name such as `a.b`, but it hands one on.
        let (exports, literal): (Variables, Variables) =
            own.partition(|(name, _)| script::is_identifier(name));
        environment.extend(literal);
        environment.extend(fixed);
        self.put_bin_first(&mut environment);

        let credentials = self.token_file(&hadoop.credentials)?;
        let script = script::write(&exports, &command);
        let command = vec![script::SHELL.into(), SCRIPT_FILE.into()];
        Ok(Plan {
            launch: Launch { command, environment, ..Launch::default() },
            files: vec![(SCRIPT_FILE, script.into()), (TOKEN_FILE, credentials)],
        })
    }

    /// What the launch `brings`, and the application's token under each name that clients look for.
    fn token_file(&self, brings: &[u8]) -> anyhow::Result<Bytes> {
        let mut file =
            if brings.is_empty() { TokenFile::default() } else { TokenFile::decode(brings)? };
        if let Some(token) = token_in(&self.assignment.mandate)? {
            file.tokens.extend(TokenFile::for_site(&token, self.settings.site.conf()).tokens);
        }
        Ok(file.encode())
    }

    /// A sentence, after a space, if the node is the likely cause of these last words.
    pub fn advice(&self, last_words: &str) -> String {
        let misses_hadoop = last_words
            .contains("Could not find or load main class org.apache.hadoop.")
            || last_words.contains("NoClassDefFoundError: org/apache/hadoop/");
        if misses_hadoop && self.settings.java.hadoop_home.is_none() {
            return format!(" The node has no {HADOOP_HOME}. {}.", java::HOW_TO_GET_JAVA);
        }
        String::new()
    }

    pub fn temporary_folder(&self) -> PathBuf {
        let name_is_taken = self.assignment.launch.files.iter().any(|file| file.name == "tmp");
        if name_is_taken { self.work.into() } else { self.work.join("tmp") }
    }

    /// What a launch may change.
    fn defaults(&self) -> Variables {
        let mut defaults = variables([
            ("HOME", text(self.work)),
            ("PATH", FALLBACK_PATH.into()),
            ("TMPDIR", text(&self.temporary_folder())),
        ]);
        defaults.extend(self.settings.inherited_variables.iter().cloned());
        defaults
            .extend(self.settings.java.variables().map(|(name, home)| (name.into(), text(home))));
        // The NodeManager's own folder lacks its `-D` settings, and perhaps a setup for log4j.
        defaults.insert(CONF_DIR_VARIABLE.into(), text(&self.conf));
        defaults
    }

    /// What a launch cannot change.
    fn fixed(&self) -> Variables {
        let Assignment { container, user, submitted_ms, .. } = self.assignment;
        let node = &self.settings.node;
        variables([
            ("PWD", text(self.work)),
            ("USER", user.clone()),
            ("LOGNAME", user.clone()),
            ("APP_SUBMIT_TIME_ENV", submitted_ms.to_string()),
            ("NM_HTTP_PORT", node.http_port.to_string()),
            (TOKEN_FILE_VARIABLE, text(&self.work.join(TOKEN_FILE))),
            (environment::USER, user.clone()),
            (environment::CONTAINER_ID, container.to_string()),
            (
                environment::LOCAL_DIRS,
                list(self.application.scratch().iter().map(PathBuf::as_path)),
            ),
            (environment::LOG_DIRS, text(self.logs)),
            (environment::NODE_HOST, node.id.host.clone()),
            (environment::NODE_PORT, node.id.port.to_string()),
            (environment::NODE_IP, node.ip.clone()),
        ])
    }

    fn fixed_for_hadoop(&self) -> Variables {
        let user_folders =
            self.application.folders.iter().filter_map(|folder| folder.ancestors().nth(2));
        let shuffle_port = BASE64.encode(self.settings.node.shuffle_port.to_be_bytes());
        variables([
            ("LOCAL_USER_DIRS", list(user_folders)),
            ("NM_AUX_SERVICE_mapreduce_shuffle", shuffle_port),
        ])
    }

    fn put_bin_first(&self, environment: &mut Variables) {
        let path = environment.entry("PATH".into()).or_default();
        *path = format!("{}:{path}", self.bin.display());
    }
}

fn variables<const N: usize>(pairs: [(&str, String); N]) -> Variables {
    pairs.map(|(name, value)| (name.to_owned(), value)).into()
}

fn text(path: &Path) -> String {
    path.display().to_string()
}

fn list<'a>(folders: impl Iterator<Item = &'a Path>) -> String {
    folders.map(text).collect::<Vec<_>>().join(",")
}
