//! `yarn logs`.

use anyhow::{Context, Result, ensure};
use howdah_config::Configuration;
use howdah_security::Credential;
use howdah_yarn_client::logs::{self, Filter};
use howdah_yarn_client::wire::{ApplicationId, AttemptId, ContainerId, Report};
use howdah_yarn_client::{Client, Fleet};
use tokio::io::AsyncWriteExt;

use crate::NotFound;
use crate::application::find;
use crate::flags::Flags;

pub const USAGE: &[&str] = &[
    "-applicationId APPLICATION [-containerId CONTAINER] [-am NUMBERS|ALL...] \
     [-log_files NAMES...] [-logFiles NAMES...] [-size NEGATIVE_BYTES] [-appOwner USER]",
    "-containerId CONTAINER [-log_files NAMES...] [-logFiles NAMES...] [-size NEGATIVE_BYTES] \
     [-appOwner USER]",
];

pub async fn run(conf: &Configuration, flags: &Flags<'_>) -> Result<()> {
    let container: Option<ContainerId> = flags.optional("-containerId")?;
    let id: ApplicationId = match container {
        Some(container) if !flags.has("-applicationId") => container.application(),
        _ => flags.value("-applicationId")?,
    };
    if let Some(container) = container {
        ensure!(container.application() == id, "{container} does not belong to {id}");
        ensure!(!flags.has("-am"), "give either -containerId or -am");
    }
    let size: Option<i64> = flags.optional("-size")?;
    ensure!(
        size.is_none_or(|size| size < 0),
        "-size is unsupported unless negative: the last bytes"
    );
    let files = [flags.list("-log_files"), flags.list("-logFiles")].concat();

    let (owner, fleet) = (flags.optional::<String>("-appOwner")?, Fleet::new(conf)?);
    let (report, live) = match find(&Client::new(conf)?, id).await {
        // Logs outlast the ResourceManager's memory. As in Hadoop, the owner is then a guess.
        Err(error) if error.is::<NotFound>() => {
            let is_relative = |word: &&str| *word == "-1" || word.eq_ignore_ascii_case("ALL");
            ensure!(!flags.list("-am").iter().any(is_relative), "{error} Give -am a number.");
            let user = owner.clone().unwrap_or(Credential::from_conf(conf)?.user().into());
            eprintln!("{error} Looking among the logs of {user}; -appOwner names another user.");
            (Report { attempt: id.attempt(1), user, ..Report::default() }, Vec::new())
        }
        report => (report?, fleet.containers(id).await?),
    };
    if let Some(owner) = owner {
        ensure!(owner == report.user, "{id} belongs to {}, not {owner}", report.user);
    }
    let containers = match flags.has("-am") {
        true => masters(&fleet, report.attempt, &flags.list("-am")).await?,
        false => vec![container],
    };
    let mut out = tokio::io::stdout();
    for container in containers {
        let files = files.iter().map(|&name| name.into()).collect();
        let filter = Filter { container, files, last_bytes: size.map(i64::unsigned_abs) };
        let outcome = logs::read(conf, &report, &live, filter, &mut out).await;
        out.flush().await?;
        outcome?;
    }
    Ok(())
}

/// The masters' containers of the attempts with these numbers, where -1 is the latest.
async fn masters(
    fleet: &Fleet,
    latest: AttemptId,
    numbers: &[&str],
) -> Result<Vec<Option<ContainerId>>> {
    if numbers.iter().any(|number| number.eq_ignore_ascii_case("ALL")) {
        let mut attempts = fleet.attempts(latest.application).await?;
        attempts.retain(|attempt| attempt.master_node.is_some());
        ensure!(!attempts.is_empty(), "no master of {} has run", latest.application);
        return Ok(attempts.iter().map(|attempt| Some(attempt.id.master_container())).collect());
    }
    let master = |text: &&str| {
        let number = if *text == "-1" { Ok(latest.number) } else { text.parse() };
        let number = number.with_context(|| format!("-am {text}: expected a number, -1 or ALL"))?;
        Ok(Some(latest.application.attempt(number).master_container()))
    };
    numbers.iter().map(master).collect()
}
