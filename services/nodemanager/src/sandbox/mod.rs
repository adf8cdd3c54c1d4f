//! Containers run under the NodeManager's account, so the kernel has to keep them from it and from
//! each other.
//!
//! The NodeManager turns its `policy` into [`Rules`] for each container, with the help of `listing`.
//! The container's keeper enforces them in `confine`: Landlock for files, signals and other processes'
//! memory, and no capabilities. The seccomp `filter` closes what Landlock leaves open, and hands a few
//! `calls` back to the keeper: each `chmod` for `modes`, and the opening of mrjob's `lock_file`.

mod calls;
mod confine;
mod filter;
mod listing;
mod lock_file;
mod modes;
mod policy;
#[cfg(test)]
mod tests;

use std::ffi::OsStr;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::str::FromStr;

pub use self::confine::confine;
pub use self::policy::Policy;

pub const SETTING: &str = "howdah.nodemanager.sandbox";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// All of it, or no containers.
    Required,
    /// All of it, or else as much as there is for the containers of the NodeManager's own user
    /// alone, who has its keys anyway.
    RequiredForOthers,
    /// As much of it as the kernel has.
    BestEffort,
    Off,
}

impl FromStr for Mode {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "required" => Ok(Self::Required),
            "required-for-others" => Ok(Self::RequiredForOthers),
            "best-effort" => Ok(Self::BestEffort),
            "off" => Ok(Self::Off),
            _ => Err("expected required, required-for-others, best-effort or off"),
        }
    }
}

/// What a container may do with a file, or with all that is below a folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
#[repr(i32)]
pub enum Access {
    /// Read, list and execute.
    Read = 0,
    /// Anything but make devices.
    Write = 1,
    /// Use files whose names it knows, in a folder that all containers share.
    Blind = 2,
    /// Connect to sockets.
    Connect = 3,
}

#[derive(Clone, PartialEq, prost::Message)]
struct Rule {
    /// With no link in it.
    #[prost(bytes = "vec", tag = 1)]
    path: Vec<u8>,
    #[prost(enumeration = "Access", tag = 2)]
    access: i32,
}

impl Rule {
    fn new(path: PathBuf, access: Access) -> Self {
        Self { path: path.into_os_string().into_vec(), access: access.into() }
    }

    fn path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.path))
    }
}

/// All that one container may reach.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Rules {
    #[prost(message, repeated, tag = 1)]
    rules: Vec<Rule>,
    #[prost(bool, tag = 2)]
    is_best_effort: bool,
    #[prost(bytes = "vec", tag = 3)]
    lock_folder: Vec<u8>,
}

impl Rules {
    fn lock_folder(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.lock_folder))
    }
}

pub struct Sandbox {
    mode: Mode,
    /// What the kernel lacks, and what can be done about that.
    shortfall: Option<String>,
}

impl Sandbox {
    /// Finds out whether this kernel can do what `mode` asks.
    pub fn new(mode: Mode) -> Self {
        let fault = if mode == Mode::Off { None } else { confine::probe().err() };
        Self::judge(mode, fault)
    }

    fn judge(mode: Mode, fault: Option<anyhow::Error>) -> Self {
        let shortfall = fault.map(|fault| {
            tracing::warn!("containers cannot be fully confined: {fault:#}");
            format!(
                "it cannot confine containers: {fault:#}. Set {SETTING}=best-effort to run them \
                 all the same, with access to the node's keys and to each other"
            )
        });
        Self { mode, shortfall }
    }

    /// Why the node may run no containers.
    pub fn trouble(&self) -> Option<&str> {
        self.shortfall.as_deref().filter(|_| self.mode == Mode::Required)
    }

    /// Why the node may run none for this user.
    pub fn refusal(&self, user: &str) -> Option<&str> {
        self.shortfall.as_deref().filter(|_| match self.mode {
            Mode::Required => true,
            Mode::RequiredForOthers => user != howdah_security::system_user(),
            Mode::BestEffort | Mode::Off => false,
        })
    }

    /// For a container that has the paths `own` beside what `policy` gives to all. It blocks.
    ///
    /// `lock_folder` is one that it shares with its application's other containers, and with no others.
    pub fn rules(
        &self,
        policy: &Policy,
        own: &[(PathBuf, Access)],
        lock_folder: PathBuf,
    ) -> Option<Rules> {
        let lock_folder = lock_folder.into_os_string().into_vec();
        let is_best_effort = self.mode != Mode::Required && self.shortfall.is_some();
        (self.mode != Mode::Off).then(|| Rules {
            rules: policy.rules(own),
            is_best_effort,
            lock_folder,
        })
    }
}
