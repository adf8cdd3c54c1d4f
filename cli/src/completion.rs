//! Tab completion. The shell's script only passes the words on to `howdah complete`.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, ValueEnum};

use crate::args::Cli;
use crate::client;

const BASH: &str = r#"_howdah() {
    local candidate word=${COMP_WORDS[COMP_CWORD]//\\/}
    COMPREPLY=()
    while IFS= read -r candidate; do
        [[ $candidate == */ ]] && compopt -o nospace 2>/dev/null
        COMPREPLY+=("$(printf %q "$candidate")")
    done < <("$1" complete -- "${COMP_WORDS[@]:0:COMP_CWORD}" "$word" 2>/dev/null)
}
complete -o default -F _howdah howdah
"#;

const ZSH: &str = r#"_howdah() {
    local -a found
    found=(${(f)"$($words[1] complete -- "${(@Q)words[1,CURRENT]}" 2>/dev/null)"})
    (( $#found )) || { _files; return; }
    compadd -S '' -- ${(M)found:#*/}
    compadd -- ${found:#*/}
}
compdef _howdah howdah
"#;

const FISH: &str = r#"function __howdah
    set -l words (commandline -opc)
    set -l word (commandline -ct | string unescape)
    set -l found ($words[1] complete -- $words "$word" 2>/dev/null)
    if set -q found[1]
        printf '%s\n' $found
    else
        __fish_complete_path "$word"
    end
end
complete -c howdah -f -a '(__howdah)'
"#;

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum ShellName {
    Bash,
    Zsh,
    Fish,
}

pub fn print_script(shell: ShellName) -> Result<ExitCode> {
    let script = match shell {
        ShellName::Bash => BASH,
        ShellName::Zsh => ZSH,
        ShellName::Fish => FISH,
    };
    std::io::stdout().write_all(script.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}

/// Prints the candidates for the last of `words`, which are a command line up to the cursor.
pub fn print_candidates(mut words: Vec<String>) -> Result<ExitCode> {
    let word = words.pop().unwrap_or_default();
    let mut output = std::io::stdout().lock();
    for candidate in candidates(words, &word)? {
        // A control character in a name would break the list apart, or act on the terminal.
        if candidate.starts_with(&word) && !candidate.contains(char::is_control) {
            writeln!(output, "{candidate}")?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn candidates(before: Vec<String>, word: &str) -> Result<Vec<String>> {
    let mut before: Vec<String> = before.into_iter().skip(1).collect();
    let conf_dir = match &before[..] {
        [option, _, ..] if option == "--config" => before.drain(..2).next_back().map(PathBuf::from),
        _ => None,
    };
    let root = Cli::command();
    let command = match before.split_first() {
        Some((name, rest)) if name == "dfs" => {
            return client::complete_dfs(conf_dir.as_deref(), rest.to_vec(), word);
        }
        Some((name, rest)) if name == "yarn" => return Ok(howdah_yarn_cli::complete(rest)),
        Some((name, rest)) => match howdah_admin::complete(name, rest) {
            Some(words) => return Ok(words),
            None => root.find_subcommand(name).map(|command| {
                rest.first().and_then(|inner| command.find_subcommand(inner)).unwrap_or(command)
            }),
        },
        None => Some(&root),
    };
    let Some(command) = command else { return Ok(Vec::new()) };
    if word.starts_with('-') {
        return Ok(command
            .get_arguments()
            .filter_map(|arg| arg.get_long())
            .map(|name| format!("--{name}"))
            .collect());
    }
    let subcommands = command.get_subcommands().filter(|subcommand| !subcommand.is_hide_set());
    Ok(subcommands.map(|subcommand| subcommand.get_name().to_owned()).collect())
}
