//! The shell script of a Hadoop launch.
//!
//! Hadoop's clients write their values for a shell that reads them between double quotes, and their
//! command for two such shells in a row. They do the quoting, so none is added here.

use std::collections::{BTreeMap, BTreeSet};

pub const SHELL: &str = "/bin/bash";

/// What clients leave for the node to fill in.
pub struct Placeholders<'a> {
    pub log_dir: &'a str,
    pub add_opens: &'a str,
}

impl Placeholders<'_> {
    pub fn fill(&self, text: &str) -> String {
        text.replace("<CPS>", ":")
            .replace("<ADD_OPENS>", self.add_opens)
            .replace("{{", "$")
            .replace("}}", "")
            .replace("<LOG_DIR>", self.log_dir)
    }
}

pub fn write(exports: &BTreeMap<String, String>, command: &str) -> String {
    // Both shells replace themselves, so this is the id of the command's own process.
    let mut script = String::from("set -e -o pipefail\nexport JVM_PID=\"$$\"\n");
    for name in in_order(exports) {
        script += &format!("export {name}=\"{}\"\n", exports[name]);
    }
    script + &format!("exec {SHELL} -c \"{command}\"\n")
}

/// Each name after those that its value mentions, as far as they form no circle.
fn in_order(exports: &BTreeMap<String, String>) -> Vec<&str> {
    let (mut order, mut seen) = (Vec::new(), BTreeSet::new());
    // Not recursive, since a chain may be as long as a launch is large.
    let mut stack: Vec<_> = exports.keys().rev().map(|name| (name.as_str(), false)).collect();
    while let Some((name, is_ready)) = stack.pop() {
        if is_ready {
            order.push(name);
        } else if let Some(value) = exports.get(name)
            && seen.insert(name)
        {
            stack.push((name, true));
            stack.extend(references(value).map(|needed| (needed, false)));
        }
    }
    order
}

/// The names after `$`, `${` and `${#`.
pub fn references(text: &str) -> impl Iterator<Item = &str> {
    text.split('$').skip(1).filter_map(|rest| {
        rest.trim_start_matches(['{', '#']).split(|c| !is_name_character(c)).next()
    })
}

pub fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit()) && name.chars().all(is_name_character)
}

fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}
