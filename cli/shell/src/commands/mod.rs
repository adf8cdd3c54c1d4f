//! The table of commands. To add one, write its file and list it in [`COMMANDS`].

mod acl;
mod append;
mod cat;
mod checksum;
mod chmod;
mod chown;
mod concat;
mod count;
mod cp;
mod df;
mod du;
mod ends;
mod expunge;
pub mod find;
mod get;
mod getmerge;
pub mod help;
mod ls;
mod mkdir;
mod mv;
mod put;
mod rm;
mod rmdir;
mod setrep;
mod snapshot;
mod stat;
mod test;
mod text;
pub mod touch;
mod truncate;
mod xattr;

use futures::future::LocalBoxFuture;

use crate::arguments::{Arguments, Syntax};
use crate::error::Result;
use crate::shell::Shell;

pub struct Command {
    /// Without the dash. The first is the usual one.
    pub names: &'static [&'static str],
    pub usage: &'static str,
    /// Its first line is the summary.
    pub help: &'static str,
    pub syntax: Syntax,
    pub run: for<'a> fn(&'a Shell, Arguments) -> LocalBoxFuture<'a, Result<()>>,
}

pub const COMMANDS: &[Command] = &[
    append::COMMAND,
    cat::COMMAND,
    checksum::COMMAND,
    chown::CHGRP,
    chmod::COMMAND,
    chown::CHOWN,
    concat::COMMAND,
    count::COMMAND,
    cp::COMMAND,
    snapshot::CREATE,
    snapshot::DELETE,
    df::COMMAND,
    du::COMMAND,
    expunge::COMMAND,
    find::COMMAND,
    get::COMMAND,
    acl::GET,
    xattr::GET,
    getmerge::COMMAND,
    ends::HEAD,
    help::HELP,
    ls::COMMAND,
    mkdir::COMMAND,
    put::MOVE,
    mv::COMMAND,
    put::COMMAND,
    snapshot::RENAME,
    rm::COMMAND,
    rmdir::COMMAND,
    acl::SET,
    xattr::SET,
    setrep::COMMAND,
    stat::COMMAND,
    ends::TAIL,
    test::COMMAND,
    text::COMMAND,
    touch::TOUCH,
    touch::TOUCHZ,
    truncate::COMMAND,
    help::USAGE,
];

/// Old names that scripts still use: each with the command and flag that it stands for, and the
/// advice that Hadoop gives.
pub const DEPRECATED: [(&str, [&str; 2], &str); 3] = [
    ("-dus", ["-du", "-s"], "du -s"),
    ("-lsr", ["-ls", "-R"], "ls -R"),
    ("-rmr", ["-rm", "-r"], "-rm -r"),
];

/// A command that Hadoop only names, and the generic options that only jobs take.
const UNSUPPORTED: [&str; 6] =
    ["moveToLocal", "archives", "files", "jt", "libjars", "tokenCacheFile"];

/// The command for a word such as `-ls`, or why there is none.
pub fn find(word: &str) -> std::result::Result<&'static Command, String> {
    let named = |name| COMMANDS.iter().find(|command| command.names.contains(&name));
    let name = match word {
        "-h" | "--help" => "help",
        _ => word.strip_prefix('-').unwrap_or_default(),
    };
    named(name).ok_or_else(|| match named(word) {
        Some(_) => {
            format!("Unknown command\nDid you mean -{word}?  This command begins with a dash.")
        }
        None if UNSUPPORTED.contains(&name) => "unsupported".to_owned(),
        None => "Unknown command".to_owned(),
    })
}
