//! The limits on what users and masters send. Every receiver checks for itself.

use std::collections::HashSet;

use prost::Message;

use crate::{Ask, Launch, MasterAddress, Resources, Submission};

/// The largest status payload that a master may send.
pub const MAX_STATUS_BYTES: usize = 256 << 10;
/// Longer diagnostics are cut.
pub const MAX_DIAGNOSTICS_BYTES: usize = 64 << 10;
const MAX_LAUNCH_BYTES: usize = 1 << 20;
const MAX_LABEL_BYTES: usize = 4096;
const MAX_FILE_NAME_BYTES: usize = 255;
const MAX_TAGS: usize = 64;
const MAX_PREFERENCES: usize = 64;
const MAX_AVOIDED_HOSTS: usize = 4096;

/// Input that breaks a rule, with the rule.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(String);

impl Invalid {
    pub fn new(reason: impl Into<String>) -> Self {
        Self(reason.into())
    }
}

impl From<howdah_security::Error> for Invalid {
    fn from(error: howdah_security::Error) -> Self {
        Self(error.to_string())
    }
}

fn require(holds: bool, reason: impl FnOnce() -> String) -> Result<(), Invalid> {
    if holds { Ok(()) } else { Err(Invalid(reason())) }
}

fn is_file_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..")
        && name.len() <= MAX_FILE_NAME_BYTES
        && !name.contains(['/', '\0'])
}

/// A user's name becomes a folder on each node, and part of a comma-separated list of folders.
pub fn check_user(user: &str) -> Result<(), Invalid> {
    require(is_file_name(user) && !user.contains(','), || {
        format!("{user:?} cannot be the name of a YARN user")
    })
}

impl Resources {
    fn validate(self) -> Result<(), Invalid> {
        require(self.memory_mb > 0, || "a container needs at least 1 MB of memory".into())
    }
}

impl Launch {
    pub fn validate(&self) -> Result<(), Invalid> {
        let size = self.encoded_len();
        require(size <= MAX_LAUNCH_BYTES, || {
            format!(
                "the command, environment and file list take {size} bytes; the limit is {MAX_LAUNCH_BYTES}"
            )
        })?;
        require(self.command.first().is_some_and(|program| !program.is_empty()), || {
            "the command is empty".into()
        })?;
        require(!self.command.iter().any(|word| word.contains('\0')), || {
            "the command holds a NUL byte".into()
        })?;
        for (name, value) in &self.environment {
            require(
                !name.is_empty() && !name.contains(['=', '\0']) && !value.contains('\0'),
                || {
                    format!(
                        "the environment variable {name:?} has an invalid name or holds a NUL byte"
                    )
                },
            )?;
        }
        self.validate_files()
    }

    fn validate_files(&self) -> Result<(), Invalid> {
        let mut names = HashSet::new();
        for file in &self.files {
            let name = file.name.as_str();
            require(name.len() <= MAX_LABEL_BYTES && name.split('/').all(is_file_name), || {
                format!(
                    "the file name {name:?} is not a plain relative path inside the work folder"
                )
            })?;
            let path = &file.path;
            require(["/", "hdfs:/", "file:/"].iter().any(|start| path.starts_with(start)), || {
                format!("the path {path:?} is neither absolute nor an hdfs: or file: URI")
            })?;
            require(names.insert(name), || format!("two files are named {name:?}"))?;
        }
        for name in &names {
            let mut folders = name.match_indices('/').map(|(end, _)| &name[..end]);
            if let Some(folder) = folders.find(|folder| names.contains(folder)) {
                return Err(Invalid(format!(
                    "{folder:?} names both a file and the folder of {name:?}"
                )));
            }
        }
        Ok(())
    }
}

impl Submission {
    pub fn validate(&self) -> Result<(), Invalid> {
        for (what, label) in [("name", &self.name), ("type", &self.kind), ("queue", &self.queue)] {
            require(label.len() <= MAX_LABEL_BYTES, || {
                format!("the application's {what} is longer than {MAX_LABEL_BYTES} bytes")
            })?;
        }
        let tag_bytes: usize = self.tags.iter().map(String::len).sum();
        require(self.tags.len() <= MAX_TAGS && tag_bytes <= MAX_LABEL_BYTES, || {
            format!("an application may have {MAX_TAGS} tags, of {MAX_LABEL_BYTES} bytes in all")
        })?;
        let acl_bytes = self.viewers.encoded_len() + self.modifiers.encoded_len();
        require(acl_bytes <= MAX_LABEL_BYTES, || {
            format!("an application's ACLs may take {MAX_LABEL_BYTES} bytes")
        })?;
        self.master_resources.validate()?;
        self.master.validate()
    }
}

impl MasterAddress {
    pub fn validate(&self) -> Result<(), Invalid> {
        require(self.encoded_len() <= MAX_LABEL_BYTES, || {
            format!("a master's host and tracking URL may take {MAX_LABEL_BYTES} bytes")
        })
    }
}

impl Ask {
    pub fn validate(&self) -> Result<(), Invalid> {
        for places in [&self.hosts, &self.racks] {
            require(places.len() <= MAX_PREFERENCES, || {
                format!("an ask may prefer at most {MAX_PREFERENCES} hosts and as many racks")
            })?;
        }
        require(self.avoid_hosts.len() <= MAX_AVOIDED_HOSTS, || {
            format!("an ask may avoid at most {MAX_AVOIDED_HOSTS} hosts")
        })?;
        let mut places = self.hosts.iter().chain(&self.racks).chain(&self.avoid_hosts);
        require(places.all(|place| place.len() <= MAX_FILE_NAME_BYTES), || {
            format!("a host or rack name is longer than {MAX_FILE_NAME_BYTES} bytes")
        })?;
        self.resources.validate()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::LocalFile;

    fn launch_with(names: &[&str]) -> Launch {
        let file = |name: &&str| LocalFile {
            name: name.to_string(),
            path: "/a".into(),
            ..LocalFile::default()
        };
        Launch {
            command: vec!["true".into()],
            files: names.iter().map(file).collect(),
            ..Launch::default()
        }
    }

    #[test]
    fn file_names_stay_inside_the_work_folder() {
        assert_eq!(launch_with(&["job.xml", "dir/job.split", "dir/a b", "..."]).validate(), Ok(()));
        for name in ["", "/etc/x", "..", "../x", "a/../../x", "a//b", "./a", "a/", "a\0b"] {
            assert!(launch_with(&[name]).validate().is_err(), "{name:?}");
        }
    }

    #[test]
    fn file_names_do_not_collide() {
        assert_eq!(
            launch_with(&["a", "a"]).validate(),
            Err(Invalid::new("two files are named \"a\""))
        );
        assert!(launch_with(&["a/b/c", "a/b"]).validate().is_err());
    }

    #[test]
    fn commands_and_variables_must_be_passable_to_a_process() {
        assert_eq!(Launch::default().validate(), Err(Invalid::new("the command is empty")));
        let mut launch = launch_with(&[]);
        launch.environment.insert("A=B".into(), String::new());
        assert!(launch.validate().is_err());
        let huge = Launch { command: vec!["x".repeat(MAX_LAUNCH_BYTES)], ..Launch::default() };
        assert!(huge.validate().is_err());
    }

    #[test]
    fn a_user_is_one_folder() {
        assert_eq!(check_user("alice@EXAMPLE.COM"), Ok(()));
        for user in ["", "..", "a/b", "a,b"] {
            assert!(check_user(user).is_err(), "{user:?}");
        }
    }
}
