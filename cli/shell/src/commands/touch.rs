use bytes::Bytes;
use howdah_hdfs_client::CreateOptions;
use jiff::Timestamp;
use jiff::civil::DateTime;

use super::Command;
use crate::arguments::{Arguments, Syntax};
use crate::destination::require_parent;
use crate::error::{Error, Result};
use crate::format;
use crate::item::Item;
use crate::location::Place;
use crate::shell::Shell;

pub const TOUCH: Command = Command {
    names: &["touch"],
    usage: "[-a] [-m] [-t TIMESTAMP (yyyyMMdd:HHmmss) ] [-c] <path> ...",
    help: "Set the times of paths to now, and create missing files.
  -a  Set only the time of last access.
  -m  Set only the time of last change.
  -t  Use this local time.
  -c  Create nothing.",
    syntax: Syntax { flags: &["a", "m", "c"], valued: &["t"], min_operands: 1, ..Syntax::PLAIN },
    run: |shell, args| Box::pin(run(shell, args, false)),
};

pub const TOUCHZ: Command = Command {
    names: &["touchz"],
    usage: "<path> ...",
    help: "Create empty files. One that exists must be empty.",
    syntax: Syntax { min_operands: 1, ..Syntax::PLAIN },
    run: |shell, args| Box::pin(run(shell, args, true)),
};

async fn run(shell: &Shell, args: Arguments, only_empty: bool) -> Result<()> {
    let time_ms =
        args.value("t").map_or(Ok(Timestamp::now()), parse_time)?.as_millisecond().cast_unsigned();
    let modified_ms = (args.has("m") || !args.has("a")).then_some(time_ms);
    let accessed_ms = (args.has("a") || !args.has("m")).then_some(time_ms);
    let update = async |item: &Item| {
        if only_empty {
            item.require_file()?;
            if item.status.len > 0 {
                return Err(Error::at(&item.shown, "Not a zero-length file"));
            }
        }
        Ok(item.fs.set_times(item.path(), modified_ms, accessed_ms).await?)
    };
    let touch = async |operand: &String| {
        let existing = shell.glob(operand).await?;
        for item in &existing {
            shell.absorb(update(item).await)?;
        }
        if !existing.is_empty() || args.has("c") {
            return Ok(());
        }
        let new = shell.name_to_create(operand)?;
        require_parent(&new).await?;
        if let Place::Hdfs(fs, path) = &new.place {
            fs.write(path, Bytes::new(), &CreateOptions::default()).await?;
            if args.value("t").is_some() {
                fs.set_times(path, modified_ms, accessed_ms).await?;
            }
        }
        Ok(())
    };
    for operand in &args.operands {
        shell.absorb(touch(operand).await)?;
    }
    Ok(())
}

pub fn parse_time(text: &str) -> Result<Timestamp> {
    let time = DateTime::strptime("%Y%m%d:%H%M%S", text)
        .and_then(|time| format::local_zone().to_timestamp(time));
    time.ok().filter(|time| *time >= Timestamp::UNIX_EPOCH).ok_or_else(|| {
        Error::Usage(format!(
            "Unable to parse the specified timestamp {text}. The expected format is yyyyMMdd:HHmmss"
        ))
    })
}
