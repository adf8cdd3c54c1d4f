//! `yarn applicationattempt` and `yarn container`.

use anyhow::Result;
use howdah_config::Configuration;
use howdah_yarn_client::wire::{
    AttemptId, AttemptSummary, ContainerId, ContainerStatus, MasterAddress, Report,
};
use howdah_yarn_client::{Client, Fleet};

use crate::application::find;
use crate::flags::Flags;
use crate::{NotFound, layout, print};

pub const ATTEMPT_USAGE: &[&str] = &["-list APPLICATION", "-status ATTEMPT"];
pub const CONTAINER_USAGE: &[&str] = &["-list ATTEMPT_OR_APPLICATION", "-status CONTAINER"];

const ATTEMPT_COLUMNS: [(&str, usize); 4] =
    [("ApplicationAttempt-Id", 30), ("State", 20), ("AM-Container-Id", 35), ("Tracking-URL", 35)];
const CONTAINER_COLUMNS: [(&str, usize); 7] = [
    ("Container-Id", 30),
    ("Start Time", 20),
    ("Finish Time", 20),
    ("State", 20),
    ("Host", 20),
    ("Node Http Address", 20),
    ("LOG-URL", 35),
];

pub async fn attempts(conf: &Configuration, flags: &Flags<'_>) -> Result<()> {
    let wanted: Option<AttemptId> = flags.optional("-status")?;
    let id = wanted.map_or_else(|| flags.value("-list"), |attempt| Ok(attempt.application))?;
    let report = find(&Client::new(conf)?, id).await?;
    let attempts = Fleet::new(conf)?.attempts(id).await?;
    let Some(wanted) = wanted else {
        print(format_args!("Total number of application attempts :{}", attempts.len()))?;
        let row = |attempt: &AttemptSummary| {
            let (state, url) =
                (report.state_name_of(attempt), address(&report, attempt).tracking_url);
            [attempt.id.to_string(), state.into(), master_container(attempt), url]
        };
        return layout::table(ATTEMPT_COLUMNS, attempts.iter().map(row));
    };
    let attempt = attempts.iter().find(|attempt| attempt.id == wanted).ok_or_else(|| {
        NotFound(format!("Application Attempt with id '{wanted}' doesn't exist in RM."))
    })?;
    let address = address(&report, attempt);
    layout::report(
        "Application Attempt Report : ",
        &[
            ("ApplicationAttempt-Id", &attempt.id),
            ("State", &report.state_name_of(attempt)),
            ("AMContainer", &master_container(attempt)),
            ("Tracking-URL", &address.tracking_url),
            ("RPC Port", &address.rpc_port),
            ("AM Host", &address.host),
            ("Diagnostics", &attempt.diagnostics),
        ],
    )
}

fn address(report: &Report, attempt: &AttemptSummary) -> MasterAddress {
    let address = report.master_address.clone().filter(|_| report.attempt == attempt.id);
    MasterAddress::or_not_available(address)
}

fn master_container(attempt: &AttemptSummary) -> String {
    attempt.master_node.as_ref().map_or("N/A".into(), |_| attempt.id.master_container().to_string())
}

pub async fn containers(conf: &Configuration, flags: &Flags<'_>) -> Result<()> {
    let wanted: Option<ContainerId> = flags.optional("-status")?;
    let attempt: Option<AttemptId> = flags.optional("-list").ok().flatten();
    let attempt = attempt.or(wanted.map(|container| container.attempt));
    let id = attempt.map_or_else(|| flags.value("-list"), |attempt| Ok(attempt.application))?;
    let report = find(&Client::new(conf)?, id).await?;
    let mut containers = Fleet::new(conf)?.containers(id).await?;
    containers.retain(|status| status.container.attempt == attempt.unwrap_or(report.attempt));
    let Some(wanted) = wanted else {
        print(format_args!("Total number of containers :{}", containers.len()))?;
        let row = |status: &ContainerStatus| {
            [
                status.container.to_string(),
                layout::time(status.granted_ms),
                "N/A".into(),
                state(status).into(),
                status.node.id.to_string(),
                format!("http://{}", status.node.http_address()),
                status.node.log_url(status.container, &report.user),
            ]
        };
        return layout::table(CONTAINER_COLUMNS, containers.iter().map(row));
    };
    let status = containers.iter().find(|status| status.container == wanted);
    let status = status
        .ok_or_else(|| NotFound(format!("Container with id '{wanted}' doesn't exist in RM.")))?;
    layout::report(
        "Container Report : ",
        &[
            ("Container-Id", &status.container),
            ("Start-Time", &status.granted_ms),
            ("Finish-Time", &0),
            ("State", &state(status)),
            ("Execution-Type", &"GUARANTEED"),
            ("LOG-URL", &status.node.log_url(wanted, &report.user)),
            ("Host", &status.node.id),
            ("NodeHttpAddress", &format!("http://{}", status.node.http_address())),
            ("Diagnostics", &""),
        ],
    )
}

fn state(status: &ContainerStatus) -> &'static str {
    if status.started { "RUNNING" } else { "NEW" }
}
