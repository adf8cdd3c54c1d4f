//! Reports on applications.

use super::basics::{CORES, MEMORY};
use super::{
    ApplicationReportProto, ApplicationResourceUsageReportProto, FinalApplicationStatusProto,
    StringLongMapProto, YarnApplicationStateProto, signed,
};
use crate::{MasterAddress, Report, Resources, State, Usage};

/// What Hadoop's clients take for "no master to call", and print for no link.
const NOT_AVAILABLE: &str = "N/A";

impl Report {
    pub fn hadoop_state(&self) -> YarnApplicationStateProto {
        match self.state() {
            State::Accepted => YarnApplicationStateProto::Accepted,
            State::Running => YarnApplicationStateProto::Running,
            // To Hadoop, an application whose master reported a failure has still finished.
            _ if self.ended_by_master => YarnApplicationStateProto::Finished,
            State::Succeeded => YarnApplicationStateProto::Finished,
            State::Failed => YarnApplicationStateProto::Failed,
            State::Killed => YarnApplicationStateProto::Killed,
        }
    }
}

impl MasterAddress {
    /// An address with Hadoop's stand-ins for whatever the master has not given.
    pub fn or_not_available(address: Option<Self>) -> Self {
        let Self { host, rpc_port, tracking_url } = address.unwrap_or_default();
        let filled = |text: String| if text.is_empty() { NOT_AVAILABLE.into() } else { text };
        Self {
            host: filled(host),
            rpc_port: if rpc_port > 0 { rpc_port } else { -1 },
            tracking_url: filled(tracking_url),
        }
    }
}

impl From<Usage> for ApplicationResourceUsageReportProto {
    fn from(usage: Usage) -> Self {
        let memory_seconds = usage.memory_mb_seconds.cast_signed();
        let vcore_seconds = usage.vcore_seconds.cast_signed();
        let entry = |(key, value): (&str, i64)| StringLongMapProto { key: key.into(), value };
        let over_time = [(MEMORY, memory_seconds), (CORES, vcore_seconds)];
        Self {
            num_used_containers: Some(signed(usage.containers)),
            num_reserved_containers: Some(0),
            used_resources: Some(usage.resources.into()),
            reserved_resources: Some(Resources::default().into()),
            // Hadoop's meaning: what is used plus what is reserved.
            needed_resources: Some(usage.resources.into()),
            memory_seconds: Some(memory_seconds),
            vcore_seconds: Some(vcore_seconds),
            application_resource_usage_map: over_time.map(entry).into(),
        }
    }
}

impl From<Report> for ApplicationReportProto {
    fn from(report: Report) -> Self {
        let outcome = match report.state() {
            State::Accepted | State::Running => FinalApplicationStatusProto::AppUndefined,
            State::Succeeded => FinalApplicationStatusProto::AppSucceeded,
            State::Failed => FinalApplicationStatusProto::AppFailed,
            State::Killed => FinalApplicationStatusProto::AppKilled,
        };
        let state = report.hadoop_state();
        let master = MasterAddress::or_not_available(report.master_address);
        Self {
            application_id: Some(report.attempt.application.into()),
            user: Some(report.user),
            queue: Some(report.queue),
            name: Some(report.name),
            host: Some(master.host),
            rpc_port: Some(master.rpc_port),
            client_to_am_token: None,
            yarn_application_state: Some(state.into()),
            tracking_url: Some(master.tracking_url.clone()),
            diagnostics: Some(report.diagnostics),
            start_time: Some(report.submitted_ms.cast_signed()),
            finish_time: Some(report.ended_ms.unwrap_or(0).cast_signed()),
            final_application_status: Some(outcome.into()),
            app_resource_usage: Some(report.usage.into()),
            original_tracking_url: Some(master.tracking_url),
            current_application_attempt_id: Some(report.attempt.into()),
            progress: Some(report.progress),
            application_type: Some(report.kind),
            application_tags: report.tags,
            priority: Some(report.priority.into()),
            launch_time: Some(report.launched_ms.unwrap_or(0).cast_signed()),
            submit_time: Some(report.submitted_ms.cast_signed()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_that_the_master_reported_is_finished() {
        let failed = Report { state: State::Failed.into(), ..Report::default() };
        assert_eq!(failed.hadoop_state(), YarnApplicationStateProto::Failed);
        let reported = Report { ended_by_master: true, ..failed };
        assert_eq!(reported.hadoop_state(), YarnApplicationStateProto::Finished);
    }

    #[test]
    fn a_master_without_an_address_is_not_offered_for_calls() {
        let report = ApplicationReportProto::from(Report::default());
        assert_eq!((report.host(), report.rpc_port()), ("N/A", -1));
    }
}
