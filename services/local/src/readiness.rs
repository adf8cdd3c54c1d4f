//! Whether a cluster serves.

use std::collections::HashMap;
use std::io;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use futures::future::{join_all, try_join_all};
use howdah_admin_client::{Nameservice, Voter};
use howdah_security::Role;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use crate::log::Log;
use crate::plan::{Daemon, Plan};
use crate::tell;

const PATIENCE: Duration = Duration::from_secs(120);
const NOTICE_AFTER: Duration = Duration::from_secs(5);
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);
/// Probes can only be polled. The pause grows with the wait, so it adds a small share to it.
const PAUSE_SHARE: u32 = 20;
const MIN_PAUSE: Duration = Duration::from_millis(2);
const MAX_PAUSE: Duration = Duration::from_millis(200);

pub async fn wait_until_serving(
    plan: &Plan,
    nameservice: &Nameservice,
    logs: &HashMap<String, Log>,
) -> Result<()> {
    let wait = Wait { began: Instant::now(), logs, nameservice };
    let of = |role| plan.daemons.iter().filter(move |daemon| daemon.role == role);
    for daemon in of(Role::NameNode).chain(of(Role::DataNode)) {
        wait.until(daemon, "is not ready", async || is_ready(daemon).await).await?;
    }
    let has_everyone = async || {
        let Ok((_, status)) = nameservice.active().await else { return false };
        status.datanodes.iter().filter(|node| node.live).count() >= plan.shape.datanodes as usize
    };
    wait.until(&plan.daemons[0], "does not have every DataNode's report", has_everyone).await?;

    // A ResourceManager takes office by writing to HDFS, and safe mode outlasts a restart.
    let is_read_only =
        async || nameservice.active().await.is_ok_and(|(_, status)| status.safe_mode);
    let has_active =
        async || join_all(of(Role::ResourceManager).map(is_ready)).await.contains(&true);
    for daemon in of(Role::ResourceManager).take(1) {
        wait.until(daemon, "is not ready", async || has_active().await || is_read_only().await)
            .await?;
    }
    for daemon in of(Role::NodeManager) {
        wait.until(daemon, "is not ready", async || is_ready(daemon).await || is_read_only().await)
            .await?;
    }
    if !has_active().await {
        tell("YARN starts once HDFS leaves safe mode");
    }
    Ok(())
}

struct Wait<'a> {
    began: Instant,
    logs: &'a HashMap<String, Log>,
    nameservice: &'a Nameservice,
}

impl Wait<'_> {
    async fn until(
        &self,
        daemon: &Daemon,
        fault: &str,
        probe: impl AsyncFn() -> bool,
    ) -> Result<()> {
        let excerpt = || self.logs.get(&daemon.name).map(Log::excerpt).unwrap_or_default();
        let mut notice_at = Some(Instant::now() + NOTICE_AFTER);
        while timeout(PROBE_TIMEOUT, probe()).await != Ok(true) {
            let (name, waited) = (&daemon.name, self.began.elapsed());
            if waited > PATIENCE {
                bail!("{name} {fault} after {} s. {}", PATIENCE.as_secs(), excerpt());
            }
            if notice_at.take_if(|at| *at <= Instant::now()).is_some() {
                tell(format_args!("still waiting: {name} {fault}. {}", excerpt()));
                if let Some(voter) = sole_survivor(self.nameservice).await {
                    tell(format_args!(
                        "only namenode-{voter} has the namespace, and one voter of three cannot \
                         serve. Put another's folder back, or stop and see `howdah namenode recover`"
                    ));
                }
            }
            sleep((waited / PAUSE_SHARE).clamp(MIN_PAUSE, MAX_PAUSE)).await;
        }
        Ok(())
    }
}

/// The one voter of three that knows the cluster, if the others answer that they know none.
async fn sole_survivor(nameservice: &Nameservice) -> Option<usize> {
    let statuses = try_join_all(nameservice.voters().iter().map(Voter::status)).await.ok()?;
    let knowing = (0..statuses.len()).filter(|voter| !statuses[*voter].cluster_id.is_empty());
    match knowing.collect::<Vec<_>>()[..] {
        [voter] if statuses.len() > 1 && statuses[voter].leader.is_none() => Some(voter),
        _ => None,
    }
}

async fn is_ready(daemon: &Daemon) -> bool {
    probe(daemon).await.unwrap_or(false)
}

async fn probe(daemon: &Daemon) -> io::Result<bool> {
    let mut stream = TcpStream::connect((daemon.ip, daemon.http_port)).await?;
    stream.write_all(b"GET /readyz HTTP/1.0\r\n\r\n").await?;
    let mut status_line = [0; "HTTP/1.0 200".len()];
    stream.read_exact(&mut status_line).await?;
    Ok(status_line.ends_with(b" 200"))
}
