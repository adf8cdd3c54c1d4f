use std::net::IpAddr;

use crate::{ClientSecurity, Configuration, HostPort, keys};

const PROXY_PROVIDER: &str =
    "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider";

/// How long a silent peer is waited for. A frozen or unplugged one resets no socket, so these are
/// what a stall lasts. Java reads them as bare milliseconds.
const TIMEOUTS: [(&str, u32); 5] = [
    // A call that is merely slow is sent again under the same id.
    ("ipc.client.rpc-timeout.ms", 10_000),
    // A reader tries a silent DataNode twice. A writer adds 5 s for each node of its pipeline.
    ("dfs.client.socket-timeout", 4_000),
    // Room for two lost packets. A reader of an open file calls a DataNode with these three, and
    // would otherwise try for 15 minutes.
    ("ipc.client.connect.timeout", 4_000),
    ("ipc.client.connect.max.retries.on.timeouts", 0),
    ("ipc.client.connect.max.retries", 1),
];

/// Sleeps start short, so that a quick failover is noticed quickly, and add up to more than the two
/// minutes that a restart of the whole cluster may take.
const RETRIES: [(&str, u32); 12] = [
    ("dfs.client.failover.sleep.base.millis", 10),
    ("dfs.client.failover.sleep.max.millis", 1_000),
    ("dfs.client.failover.max.attempts", 192),
    ("dfs.client.retry.max.attempts", 192),
    // Java's doubling overflows after some 58 attempts. RPC then skips a few sleeps; WebHDFS fails.
    ("dfs.http.client.failover.sleep.base.millis", 50),
    ("dfs.http.client.failover.sleep.max.millis", 3_000),
    ("dfs.http.client.failover.max.attempts", 55),
    ("dfs.http.client.retry.max.attempts", 55),
    // Rounds over a block's replicas. More and shorter ones make up for the short socket timeout.
    ("dfs.client.retry.window.base", 400),
    ("dfs.client.max.block.acquire.failures", 10),
    ("yarn.resourcemanager.connect.retry-interval.ms", 250),
    ("yarn.resourcemanager.connect.max-wait.ms", 90_000),
];

/// Java asks again and again where our own clients are told. Hadoop's pauses add seconds to each job.
const JAVA_JOBS: [(&str, u32); 7] = [
    ("yarn.client.application-client-protocol.poll-interval-ms", 50),
    ("yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms", 100),
    ("mapreduce.client.completion.pollinterval", 200),
    ("mapreduce.client.progressmonitor.pollinterval", 200),
    // A master would otherwise call a lost node for three minutes.
    ("yarn.client.nodemanager-connect.retry-interval-ms", 1_000),
    ("yarn.client.nodemanager-connect.max-wait-ms", 15_000),
    // Hadoop's ten would leave a job's files under-replicated on a small cluster.
    ("mapreduce.client.submit.file.replication", 3),
];

/// Where a cluster is, from which follows the configuration of its clients.
#[derive(Clone, Debug)]
pub struct ClientSite {
    /// The logical name in `hdfs://NAME`.
    pub nameservice: String,
    /// Client RPC addresses of the one or two NameNodes. The witness has none.
    pub namenodes: Vec<HostPort>,
    /// Their HTTP addresses, in the same order.
    pub namenodes_http: Vec<HostPort>,
    /// Hadoop's RPC addresses of the one or two ResourceManagers, or of a Service in front of them.
    pub resourcemanagers: Vec<HostPort>,
    /// Their control addresses, in the same order.
    pub resourcemanagers_control: Vec<HostPort>,
    /// Their HTTP addresses, in the same order.
    pub resourcemanagers_http: Vec<HostPort>,
    pub job_history: HostPort,
    pub security: ClientSecurity,
}

impl ClientSite {
    /// The settings, to which a caller may add before [`Configuration::to_site_files`].
    ///
    /// They name a logical service even for one NameNode, since only then does Java retry a call.
    pub fn configuration(&self) -> Configuration {
        let service = &self.nameservice;
        let mut conf =
            Configuration::from_iter(TIMEOUTS.into_iter().chain(RETRIES).chain(JAVA_JOBS));
        conf.set(keys::DEFAULT_FS, format!("hdfs://{service}"));
        conf.set("dfs.nameservices", service);
        let ids: Vec<_> = (0..self.namenodes.len()).map(|index| format!("nn{index}")).collect();
        conf.set(format!("dfs.ha.namenodes.{service}"), ids.join(","));
        for (id, address) in ids.iter().zip(&self.namenodes) {
            conf.set(format!("dfs.namenode.rpc-address.{service}.{id}"), address);
        }
        for (id, address) in ids.iter().zip(&self.namenodes_http) {
            conf.set(format!("dfs.namenode.http-address.{service}.{id}"), address);
            // The same port takes TLS.
            if self.security.ca.is_some() {
                conf.set(format!("dfs.namenode.https-address.{service}.{id}"), address);
            }
        }
        conf.set(format!("dfs.client.failover.proxy.provider.{service}"), PROXY_PROVIDER);
        // Apache's `haadmin -failover` insists on a fencer. Raft has already fenced the old active.
        conf.set("dfs.ha.fencing.methods", "shell(true)");
        // By default Java leaves a file of two replicas with one, and would then sync only that.
        conf.set("dfs.client.block.write.replace-datanode-on-failure.policy", "ALWAYS");
        // Three DataNodes have no spare. Without this a write fails when one of them does.
        conf.set("dfs.client.block.write.replace-datanode-on-failure.best-effort", true);
        self.add_yarn(&mut conf);
        self.security.add_to(&mut conf);
        // A token file names its services before anybody knows what a host name will resolve to.
        if self.namenodes.iter().any(|address| address.host.parse::<IpAddr>().is_err()) {
            conf.set("hadoop.security.token.service.use_ip", false);
        }
        conf
    }

    fn add_yarn(&self, conf: &mut Configuration) {
        let list = |addresses: &[HostPort]| {
            addresses.iter().map(ToString::to_string).collect::<Vec<_>>().join(",")
        };
        conf.set(keys::RESOURCEMANAGER_ADDRESS, list(&self.resourcemanagers));
        conf.set(keys::RESOURCEMANAGER_CONTROL_ADDRESS, list(&self.resourcemanagers_control));
        // One port answers both submitters and masters.
        const MASTERS_ADDRESS: &str = "yarn.resourcemanager.scheduler.address";
        const HTTP_ADDRESS: &str = "yarn.resourcemanager.webapp.address";
        if let Some(first) = self.resourcemanagers_http.first() {
            conf.set(HTTP_ADDRESS, first);
        }
        if let [only] = &self.resourcemanagers[..] {
            conf.set(MASTERS_ADDRESS, only);
        } else {
            let ids =
                Vec::from_iter((0..self.resourcemanagers.len()).map(|index| format!("rm{index}")));
            conf.set("yarn.resourcemanager.ha.enabled", true);
            conf.set("yarn.resourcemanager.ha.rm-ids", ids.join(","));
            for (id, address) in ids.iter().zip(&self.resourcemanagers) {
                conf.set(format!("yarn.resourcemanager.hostname.{id}"), &address.host);
                conf.set(format!("{}.{id}", keys::RESOURCEMANAGER_ADDRESS), address);
                conf.set(format!("{MASTERS_ADDRESS}.{id}"), address);
            }
            // With two ResourceManagers, a Java master does not start unless it is told of both.
            for (id, address) in ids.iter().zip(&self.resourcemanagers_http) {
                conf.set(format!("{HTTP_ADDRESS}.{id}"), address);
            }
        }
        conf.set("mapreduce.framework.name", "yarn");
        conf.set(keys::JOB_STAGING_DIR, "/system/mapreduce/staging");
        conf.set(keys::JOB_HISTORY_DIR, keys::DEFAULT_JOB_HISTORY_DIR);
        conf.set("mapreduce.jobhistory.address", &self.job_history);
        conf.set("mapreduce.jobhistory.jhist.format", "json");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn configuration() -> Configuration {
        let site = ClientSite {
            nameservice: "lake".into(),
            namenodes: vec![HostPort::new("nn", 8020)],
            namenodes_http: vec![HostPort::new("nn", 9870)],
            resourcemanagers: vec![HostPort::new("rm", 8032)],
            resourcemanagers_control: vec![HostPort::new("rm", 8031)],
            resourcemanagers_http: vec![HostPort::new("rm", 8088)],
            job_history: HostPort::new("rm", 10_020),
            security: ClientSecurity::default(),
        };
        site.configuration()
    }

    /// The mean of each sleep, in milliseconds, of a Java client that reaches no NameNode.
    fn java_sleeps(client: &str) -> Vec<i64> {
        let conf = configuration();
        let number = |key| conf.parse_required::<i64>(&format!("{client}.failover.{key}")).unwrap();
        let (base, cap) = (number("sleep.base.millis"), number("sleep.max.millis"));
        let sleep = |attempt| base.wrapping_shl(attempt as u32).min(cap);
        (1..number("max.attempts")).map(sleep).collect()
    }

    #[test]
    fn java_outlasts_a_restart_of_two_minutes() {
        for client in ["dfs.client", "dfs.http.client"] {
            let patience: i64 = java_sleeps(client).iter().map(|&sleep| sleep.max(0)).sum();
            assert!(patience > 140_000, "{client} gives up after {patience} ms");
        }
        assert!(java_sleeps("dfs.http.client").iter().all(|&sleep| sleep > 0));
    }

    #[test]
    fn one_namenode_still_gets_a_logical_name() {
        let conf = configuration();
        assert_eq!(conf.get("fs.defaultFS").unwrap(), "hdfs://lake");
        assert_eq!(conf.list("dfs.ha.namenodes.lake"), ["nn0"]);
        assert_eq!(conf.get("dfs.namenode.rpc-address.lake.nn0").unwrap(), "nn:8020");
        assert_eq!(conf.get("dfs.namenode.http-address.lake.nn0").unwrap(), "nn:9870");
        assert_eq!(conf.get("dfs.client.failover.proxy.provider.lake").unwrap(), PROXY_PROVIDER);
    }
}
