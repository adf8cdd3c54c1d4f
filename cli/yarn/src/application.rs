//! `yarn application`.

use anyhow::{Result, bail};
use howdah_config::Configuration;
use howdah_yarn_client::wire::listing::{self, APPLICATION_STATES, Selection};
use howdah_yarn_client::wire::{ApplicationId, MasterAddress, Report};
use howdah_yarn_client::{Client, Error, Fleet};

use crate::flags::Flags;
use crate::{NotFound, layout, print};

pub const USAGE: &[&str] = &[
    "-list [-appStates STATES...] [-appTypes TYPES...] [-appTags TAGS...]",
    "-status APPLICATION",
    "-kill APPLICATION...",
    "-updatePriority NUMBER -appId APPLICATION",
    "-changeQueue QUEUE -appId APPLICATION",
    "-movetoqueue APPLICATION -queue QUEUE",
];

const COLUMNS: [(&str, usize); 9] = [
    ("Application-Id", 30),
    ("Application-Name", 20),
    ("Application-Type", 20),
    ("User", 10),
    ("Queue", 10),
    ("State", 18),
    ("Final-State", 18),
    ("Progress", 15),
    ("Tracking-URL", 35),
];

pub async fn run(conf: &Configuration, flags: &Flags<'_>) -> Result<()> {
    if flags.has("-list") {
        return list(conf, flags).await;
    }
    let client = Client::new(conf)?;
    if flags.has("-status") {
        status(&find(&client, flags.value("-status")?).await?)
    } else if flags.has("-kill") {
        let ids = flags.list("-kill").into_iter().map(str::parse).collect::<Result<Vec<_>, _>>()?;
        kill(&client, &ids).await
    } else if flags.has("-updatePriority") {
        prioritise(&client, flags.value("-appId")?, flags.value("-updatePriority")?).await
    } else if flags.has("-changeQueue") {
        change_queue(&client, flags.value("-appId")?, flags.value("-changeQueue")?).await
    } else {
        change_queue(&client, flags.value("-movetoqueue")?, flags.value("-queue")?).await
    }
}

pub async fn find(client: &Client, id: ApplicationId) -> Result<Report> {
    match client.watch(id).next().await {
        Err(Error::Refused(_)) => {
            Err(NotFound(format!("Application with id '{id}' doesn't exist in RM.")).into())
        }
        report => Ok(report?),
    }
}

async fn list(conf: &Configuration, flags: &Flags<'_>) -> Result<()> {
    let names = flags.list("-appStates");
    let states = match names[..] {
        [] => vec!["SUBMITTED", "ACCEPTED", "RUNNING"],
        _ if names.iter().any(|name| name.eq_ignore_ascii_case("ALL")) => APPLICATION_STATES.into(),
        _ => listing::choose("application state", &names, &APPLICATION_STATES)?,
    };
    let selection =
        Selection { states, kinds: flags.list("-appTypes"), tags: flags.list("-appTags") };
    let mut reports = Fleet::new(conf)?.applications().await?;
    reports.retain(|report| selection.includes(report));
    print(format_args!(
        "Total number of applications (application-types: [{}], states: [{}] and tags: [{}]):{}",
        selection.kinds.join(", ").to_uppercase(),
        selection.states.join(", "),
        selection.tags.join(", "),
        reports.len(),
    ))?;
    let row = |report: Report| {
        let (state, outcome) = (report.state_name(), report.final_status_name());
        [
            report.attempt.application.to_string(),
            report.name,
            report.kind,
            report.user,
            report.queue,
            state.into(),
            outcome.into(),
            layout::progress(report.progress),
            MasterAddress::or_not_available(report.master_address).tracking_url,
        ]
    };
    layout::table(COLUMNS, reports.into_iter().map(row))
}

fn status(report: &Report) -> Result<()> {
    let master = MasterAddress::or_not_available(report.master_address.clone());
    let (memory, cores) = (report.usage.memory_mb_seconds, report.usage.vcore_seconds);
    layout::report(
        "Application Report : ",
        &[
            ("Application-Id", &report.attempt.application),
            ("Application-Name", &report.name),
            ("Application-Type", &report.kind),
            ("User", &report.user),
            ("Queue", &report.queue),
            ("Application Priority", &report.priority),
            ("Start-Time", &report.submitted_ms),
            ("Finish-Time", &report.ended_ms.unwrap_or(0)),
            ("Progress", &layout::progress(report.progress)),
            ("State", &report.state_name()),
            ("Final-State", &report.final_status_name()),
            ("Tracking-URL", &master.tracking_url),
            ("RPC Port", &master.rpc_port),
            ("AM Host", &master.host),
            (
                "Aggregate Resource Allocation",
                &format!("{memory} MB-seconds, {cores} vcore-seconds"),
            ),
            ("Aggregate Resource Preempted", &"N/A"),
            ("Log Aggregation Status", &"N/A"),
            ("Diagnostics", &report.diagnostics),
            ("Unmanaged Application", &false),
            ("Application Node Label Expression", &"<Not set>"),
            ("AM container Node Label Expression", &"<DEFAULT_PARTITION>"),
        ],
    )
}

/// Says so if it has.
fn has_finished(report: &Report) -> Result<bool> {
    let finished = report.state().is_final();
    if finished {
        print(format_args!("Application {} has already finished ", report.attempt.application))?;
    }
    Ok(finished)
}

/// As in Hadoop, an unknown id is a failure only if all are unknown.
async fn kill(client: &Client, ids: &[ApplicationId]) -> Result<()> {
    let mut found_one = false;
    for &id in ids {
        let report = match find(client, id).await {
            Err(error) if error.is::<NotFound>() => {
                print(error)?;
                continue;
            }
            report => report?,
        };
        found_one = true;
        if !has_finished(&report)? {
            print(format_args!("Killing application {id}"))?;
            client.kill(id).await?;
        }
    }
    if !found_one {
        bail!("no application was killed");
    }
    Ok(())
}

async fn prioritise(client: &Client, id: ApplicationId, priority: i32) -> Result<()> {
    if !has_finished(&find(client, id).await?)? {
        print(format_args!("Updating priority of an application {id}"))?;
        client.set_priority(id, priority).await?;
        print(format_args!(
            "Successfully updated the application with id {id} with priority '{priority}'"
        ))?;
    }
    Ok(())
}

async fn change_queue(client: &Client, id: ApplicationId, queue: String) -> Result<()> {
    if !has_finished(&find(client, id).await?)? {
        print(format_args!("Moving application {id} to queue {queue}"))?;
        client.move_to_queue(id, &queue).await?;
        print("Successfully completed move.")?;
    }
    Ok(())
}
