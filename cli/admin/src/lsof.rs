//! `howdah lsof`: who reads or writes a file, or the files of a tree.

use std::process::ExitCode;

use anyhow::Result;
use howdah_admin_client::Nameservice;
use howdah_config::{Configuration, TOOL_FAILED};
use howdah_control::admin::{ListOpenRequest, Opening};
use howdah_hdfs_client::{FileSystem, Path};
use jiff::Timestamp;

use crate::{complain, print, wants_help};

const USAGE: &str = "\
Usage: howdah lsof <path>

Lists who reads or writes a file, or any file in a directory's tree. You see the files that you own or
may read. A reader appears within two seconds, and goes within six of its last read.
";
const HEADER: [&str; 6] = ["MODE", "USER", "ADDRESS", "SINCE", "CLIENT", "PATH"];

/// `args` come without the generic options.
pub async fn lsof(conf: Configuration, args: Vec<String>) -> ExitCode {
    let outcome = match &args[..] {
        _ if wants_help(&args) => print(USAGE).map_err(Into::into),
        [path] if !path.starts_with('-') => list(&conf, path).await,
        _ => Err(anyhow::anyhow!("expected one path\n{USAGE}")),
    };
    outcome.map_or_else(
        |error| {
            complain(&format!("lsof: {error:#}"));
            TOOL_FAILED.into()
        },
        |()| ExitCode::SUCCESS,
    )
}

async fn list(conf: &Configuration, path: &str) -> Result<()> {
    let path = Path::new(path)?;
    let fs = FileSystem::for_path(conf, &path)?;
    let nameservice = Nameservice::behind(conf, fs.root().authority().unwrap_or_default())?;
    let request =
        ListOpenRequest { path: fs.qualify(&path)?.as_str().into(), user: fs.user().into() };
    let reply = nameservice.list_open(&request).await?;
    print(&table(&reply.openings))?;
    if reply.truncated {
        complain("lsof: there are more; name a smaller tree");
    }
    Ok(())
}

fn table(openings: &[Opening]) -> String {
    crate::table(HEADER, openings.iter().map(row))
}

fn row(opening: &Opening) -> [String; 6] {
    let mode = if opening.writing { "write" } else { "read" };
    let since = Timestamp::from_second((opening.since_ms / 1000).cast_signed());
    let since = since.map(|time| time.to_string()).unwrap_or_default();
    let word = |text: &str| match text {
        "" => "-".to_owned(),
        _ => text.replace(|it: char| it.is_whitespace() && !it.is_control(), "_"),
    };
    let Opening { user, client_ip, client_name, path, .. } = opening;
    [word(mode), word(user), word(client_ip), word(&since), word(client_name), path.clone()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_opening_is_one_line_whatever_its_names() {
        let opening = Opening {
            path: "/a b\nc".into(),
            writing: true,
            user: "alice".into(),
            client_ip: "10.0.0.1".into(),
            client_name: "my \x1b[2J".into(),
            since_ms: 1_700_000_000_999,
        };
        assert_eq!(
            table(&[opening]),
            "MODE   USER   ADDRESS   SINCE                 CLIENT   PATH\n\
             write  alice  10.0.0.1  2023-11-14T22:13:20Z  my_?[2J  /a b?c\n"
        );
    }
}
