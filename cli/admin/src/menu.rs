//! A tool whose first argument picks one of its commands: its dispatch, help and completion.

use std::fmt;
use std::process::ExitCode;

use anyhow::{Result, anyhow, bail};
use howdah_config::TOOL_FAILED;

use crate::{complain, print, wants_help};

pub struct Menu {
    pub tool: &'static str,
    /// The tool's own options that come before a command, each followed by a space.
    pub options: &'static str,
    /// Each command's name and arguments, and what it does.
    pub commands: &'static [(&'static str, &'static str)],
}

/// An error after which the command's usage is shown. It may have no message of its own.
#[derive(Debug, Default)]
pub struct Misuse(pub String);

impl fmt::Display for Misuse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Misuse {}

/// What went wrong for each argument that failed. The others were dealt with.
#[derive(Debug)]
pub struct Failures(pub Vec<String>);

impl fmt::Display for Failures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join("\n"))
    }
}

impl std::error::Error for Failures {}

impl Menu {
    /// Gives `run` the name of a command that is on the menu, without its dash, and its arguments.
    pub async fn run(
        &self,
        args: &[String],
        run: impl AsyncFnOnce(&str, &[&str]) -> Result<()>,
    ) -> ExitCode {
        let words: Vec<&str> = args.iter().map(String::as_str).collect();
        let Some((command, arguments)) = words.split_first() else {
            complain(&self.overview());
            return TOOL_FAILED.into();
        };
        let name = command.trim_start_matches('-');
        let outcome = match self.find(name) {
            _ if wants_help(args) => self.help(arguments),
            Some(_) => run(name, arguments).await,
            None => Err(anyhow!("this command is unsupported\n{}", self.overview())),
        };
        let Err(error) = outcome else { return ExitCode::SUCCESS };
        let whole = vec![format!("{error:#}")];
        for line in error.downcast_ref::<Failures>().map_or(&whole, |all| &all.0) {
            if !line.is_empty() {
                complain(&format!("{name}: {line}"));
            }
        }
        if let Some((usage, _)) = self.find(name).filter(|_| error.is::<Misuse>()) {
            complain(&format!("Usage: howdah {} {}[{usage}]", self.tool, self.options));
        }
        TOOL_FAILED.into()
    }

    /// The commands, or else the keywords of the one that was typed.
    pub fn complete(&self, before: &[String]) -> Vec<String> {
        match before.iter().find_map(|word| self.find(word.strip_prefix('-')?)) {
            Some((usage, _)) => keywords(usage).split_off(1),
            None => self.commands.iter().map(|(usage, _)| format!("-{}", name_in(usage))).collect(),
        }
    }

    fn find(&self, name: &str) -> Option<&(&str, &str)> {
        self.commands.iter().find(|(usage, _)| name_in(usage) == name)
    }

    fn overview(&self) -> String {
        let Self { tool, options, commands } = self;
        let usages: String = commands.iter().flat_map(|(usage, _)| ["\n\t[", usage, "]"]).collect();
        format!(
            "Usage: howdah {tool} [-D key=value] [-fs URI] [-conf FILE] {options}COMMAND{usages}"
        )
    }

    fn help(&self, names: &[&str]) -> Result<()> {
        let explain = |(usage, meaning): &(&str, &str)| format!("{usage}:\n\t{meaning}\n");
        let text = match names.first() {
            None => {
                let all: Vec<_> = self.commands.iter().map(explain).collect();
                format!("{}\n\n{}", self.overview(), all.join("\n"))
            }
            Some(name) => match self.find(name.trim_start_matches('-')) {
                Some(command) => explain(command),
                None => bail!("the command {name} is unsupported"),
            },
        };
        Ok(print(&text)?)
    }
}

fn name_in(usage: &str) -> &str {
    usage.split(' ').next().unwrap_or(usage).trim_start_matches('-')
}

/// The words of a usage line that are typed as they stand: flags, and choices between bars.
pub fn keywords(usage: &str) -> Vec<String> {
    let words: Vec<_> = usage.split([' ', '[', ']']).filter(|word| !word.is_empty()).collect();
    let is_keyword = |index: usize| {
        let is_bar = |index: usize| words.get(index) == Some(&"|");
        words[index].starts_with('-') || is_bar(index + 1) || is_bar(index.wrapping_sub(1))
    };
    (0..words.len()).filter(|index| is_keyword(*index)).map(|index| words[index].into()).collect()
}

#[cfg(test)]
mod tests {
    use crate::dfsadmin::DFSADMIN;

    #[test]
    fn a_command_completes_to_its_own_flags_and_choices() {
        let after = |word: &str| DFSADMIN.complete(&["-Dk=v".into(), word.into()]);
        assert!(after("-fs").contains(&"-decommission".to_owned()));
        assert_eq!(after("-enterMaintenance"), ["-wait", "-for"]);
        assert_eq!(after("-safemode"), ["enter", "leave", "get", "wait", "forceExit"]);
        assert!(after("-setQuota").is_empty());
    }
}
