//! Asking the master of a running Java job.

use std::time::Duration;

use anyhow::{Context, Result};
use howdah_config::HostPort;
use howdah_rpc::Client;
use howdah_security::Token;
use howdah_yarn_wire::{ApplicationId, MasterAddress};

use crate::proto::*;
use crate::{Job, convert};

const PROTOCOL: &str = "org.apache.hadoop.mapreduce.v2.api.MRClientProtocolPB";
const TIMEOUT: Duration = Duration::from_secs(10);

/// Only the job's progress and counters are filled in. Under Kerberos the master demands the `token`
/// in its application's report. It is never shown the user's own.
pub async fn ask_java_master(
    master: &MasterAddress,
    id: ApplicationId,
    user: &str,
    token: Option<Token>,
) -> Result<Job> {
    let port = master.rpc_port.try_into().context("the job's master has no port")?;
    let address = HostPort::new(&master.host, port).to_string();
    let mut client = Client::new(address, PROTOCOL, user).with_timeout(TIMEOUT);
    if let Some(token) = token {
        client = client.with_token(token.identifier, token.password);
    }
    let job_id = convert::job_id(id);
    let reply: GetJobReportResponseProto =
        client.call("getJobReport", &GetJobReportRequestProto { job_id }).await?;
    let report = reply.job_report.context("the master does not know its job")?;
    let reply: GetCountersResponseProto =
        client.call("getCounters", &GetCountersRequestProto { job_id }).await?;
    Ok(Job {
        map_progress: report.map_progress(),
        reduce_progress: report.reduce_progress(),
        counters: reply.counters.unwrap_or_default().into(),
        ..Default::default()
    })
}
