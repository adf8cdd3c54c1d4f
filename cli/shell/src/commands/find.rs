use howdah_hdfs_client::NameGlob;

use super::Command;
use crate::arguments::{Arguments, Syntax};
use crate::error::{Error, Result};
use crate::item::Item;
use crate::shell::Shell;
use crate::walk::{self, Output};

pub const COMMAND: Command = Command {
    names: &["find"],
    usage: "<path> ... <expression> ...",
    help: "Search trees by name, by default your home.
Expressions apply in turn until one is false. If none prints, -print follows them.
  -name GLOB   True if the last part of the path matches.
  -iname GLOB  The same, in upper or lower case.
  -print       Print the path and a line end.
  -print0      Print the path and a zero byte.
  -a, -and     May stand between two expressions.",
    // HDFS has no symbolic links for these two to follow.
    syntax: Syntax { flags: &["L", "H"], dashed_operand: true, ..Syntax::PLAIN },
    run: |shell, args| Box::pin(run(shell, args)),
};

pub enum Step {
    Name(NameGlob),
    LowerCaseName(NameGlob),
    Print(char),
}

async fn run(shell: &Shell, mut args: Arguments) -> Result<()> {
    let paths = args.operands.iter().take_while(|operand| !operand.starts_with('-')).count();
    let steps = parse(&args.operands.split_off(paths))?;
    let evaluate = async |item: &Item, output: &mut Output| {
        let name = item.path().name();
        for step in &steps {
            match step {
                Step::Name(glob) if glob.matches(name) => {}
                Step::LowerCaseName(glob) if glob.matches(&name.to_lowercase()) => {}
                Step::Print(terminator) => output.terminated(&item.shown, *terminator),
                _ => break,
            }
        }
        Ok(())
    };
    walk::visit(shell, shell.expand(&args.paths_or_home()).await?, true, evaluate).await
}

pub fn parse(words: &[String]) -> Result<Vec<Step>> {
    let mut steps = Vec::new();
    let mut words = words.iter().peekable();
    while let Some(word) = words.next() {
        let incomplete = || Error::Usage(format!("Something must follow {word}"));
        match word.as_str() {
            "-name" => steps.push(Step::Name(NameGlob::new(words.next().ok_or_else(incomplete)?)?)),
            "-iname" => steps.push(Step::LowerCaseName(NameGlob::new(
                &words.next().ok_or_else(incomplete)?.to_lowercase(),
            )?)),
            "-print" => steps.push(Step::Print('\n')),
            "-print0" => steps.push(Step::Print('\0')),
            "-a" | "-and" => _ = words.peek().ok_or_else(incomplete)?,
            _ => return Err(Error::Failed(format!("Unexpected argument: {word}"))),
        }
    }
    if !steps.iter().any(|step| matches!(step, Step::Print(_))) {
        steps.push(Step::Print('\n'));
    }
    Ok(steps)
}
