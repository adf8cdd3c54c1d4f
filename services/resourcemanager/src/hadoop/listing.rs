//! Applications, attempts and containers, as Hadoop's clients list them.

use howdah_yarn_wire::hadoop::{
    self, ApplicationsRequestScopeProto, ContainerStateProto, GetApplicationsRequestProto,
    YarnApplicationAttemptStateProto as AttemptState,
};
use howdah_yarn_wire::{AttemptSummary, ContainerStatus, MasterAddress, Report};

pub fn applications(
    filter: &GetApplicationsRequestProto,
    caller: &str,
    reports: Vec<Report>,
) -> hadoop::GetApplicationsResponseProto {
    let limit = filter.limit.map_or(usize::MAX, |limit| limit.try_into().unwrap_or(0));
    let chosen = reports.into_iter().filter(|report| admits(filter, caller, report));
    hadoop::GetApplicationsResponseProto {
        applications: chosen.take(limit).map(Into::into).collect(),
    }
}

fn admits(filter: &GetApplicationsRequestProto, caller: &str, report: &Report) -> bool {
    fn any<T>(choices: &[T], matches: impl Fn(&T) -> bool) -> bool {
        choices.is_empty() || choices.iter().any(matches)
    }
    let within = |time: u64, begin: Option<i64>, end: Option<i64>| {
        (begin.unwrap_or(0)..=end.unwrap_or(i64::MAX)).contains(&time.cast_signed())
    };
    let has_tag = |tag: &String| report.tags.iter().any(|own| own.eq_ignore_ascii_case(tag));
    any(&filter.application_types, |kind| kind.eq_ignore_ascii_case(&report.kind))
        && any(&filter.application_states, |&state| state == i32::from(report.hadoop_state()))
        && any(&filter.users, |user| *user == report.user)
        && any(&filter.queues, |queue| names_queue(queue, &report.queue))
        && any(&filter.application_tags, has_tag)
        && within(report.submitted_ms, filter.start_begin, filter.start_end)
        && within(report.ended_ms.unwrap_or(0), filter.finish_begin, filter.finish_end)
        && filter.name.as_ref().is_none_or(|name| *name == report.name)
        && (filter.scope() != ApplicationsRequestScopeProto::Own || report.user == caller)
}

/// A queue goes by its path, or by any end of that.
fn names_queue(name: &str, path: &str) -> bool {
    path.strip_suffix(name).is_some_and(|start| start.is_empty() || start.ends_with('.'))
}

pub fn attempt(attempt: AttemptSummary, report: &Report) -> hadoop::ApplicationAttemptReportProto {
    let is_latest = attempt.id == report.attempt;
    let state = format!("APP_ATTEMPT_{}", report.state_name_of(&attempt));
    let state = AttemptState::from_str_name(&state).expect("an attempt's state has Hadoop's name");
    let master = report.master_address.clone().filter(|_| is_latest);
    let master = MasterAddress::or_not_available(master);
    let container = attempt.master_node.is_some().then_some(attempt.id.master_container());
    hadoop::ApplicationAttemptReportProto {
        application_attempt_id: Some(attempt.id.into()),
        host: Some(attempt.master_node.map_or(master.host, |node| node.host)),
        rpc_port: Some(master.rpc_port),
        tracking_url: Some(master.tracking_url.clone()),
        diagnostics: Some(attempt.diagnostics),
        yarn_application_attempt_state: Some(state.into()),
        am_container_id: container.map(Into::into),
        original_tracking_url: Some(master.tracking_url),
        start_time: Some(attempt.started_ms.cast_signed()),
        finish_time: Some(attempt.ended_ms.unwrap_or(0).cast_signed()),
    }
}

pub fn container(status: ContainerStatus, owner: &str) -> hadoop::ContainerReportProto {
    let (id, address) = (status.container, status.node.http_address());
    let state = match status.started {
        true => ContainerStateProto::CRunning,
        false => ContainerStateProto::CNew,
    };
    hadoop::ContainerReportProto {
        container_id: Some(id.into()),
        resource: Some(status.resources.into()),
        log_url: Some(status.node.log_url(id, owner)),
        node_id: Some(status.node.id.into()),
        creation_time: Some(status.granted_ms.cast_signed()),
        container_state: Some(state.into()),
        node_http_address: Some(format!("http://{address}")),
    }
}

#[cfg(test)]
mod tests {
    use howdah_yarn_wire::State;
    use howdah_yarn_wire::hadoop::YarnApplicationStateProto;

    use super::*;

    type Filter = GetApplicationsRequestProto;

    fn names(change: fn(&mut Filter)) -> Vec<String> {
        let report = |name: &str, user: &str, kind: &str, state: State, submitted_ms| Report {
            name: name.into(),
            user: user.into(),
            kind: kind.into(),
            queue: format!("root.{user}"),
            tags: vec![format!("{name}-tag")],
            state: state.into(),
            submitted_ms,
            ..Report::default()
        };
        let reports = vec![
            report("new", "bob", "SPARK", State::Running, 20),
            report("old", "alice", "MAPREDUCE", State::Succeeded, 10),
        ];
        let mut filter = Filter::default();
        change(&mut filter);
        let found = applications(&filter, "alice", reports).applications;
        found.iter().map(|report| report.name().into()).collect()
    }

    #[test]
    fn an_attempt_has_one_of_hadoops_states_whatever_its_application_has() {
        let states =
            [State::Accepted, State::Running, State::Succeeded, State::Failed, State::Killed];
        let shown = states.map(|state| {
            let report = Report { state: state.into(), ..Report::default() };
            attempt(AttemptSummary::default(), &report).yarn_application_attempt_state()
        });
        let names = shown.map(|state| state.as_str_name().trim_start_matches("APP_ATTEMPT_"));
        assert_eq!(names, ["SCHEDULED", "RUNNING", "FINISHED", "FAILED", "KILLED"]);
    }

    #[test]
    fn each_filter_narrows_the_list() {
        assert_eq!(names(|_| {}), ["new", "old"]);
        assert_eq!(names(|filter| filter.limit = Some(1)), ["new"]);
        let filters: [fn(&mut Filter); 8] = [
            |filter| filter.application_types = vec!["mapreduce".into()],
            |filter| filter.push_application_states(YarnApplicationStateProto::Finished),
            |filter| filter.users = vec!["alice".into(), "carol".into()],
            |filter| filter.queues = vec!["alice".into()],
            |filter| filter.application_tags = vec!["old-tag".into()],
            |filter| filter.start_end = Some(10),
            |filter| filter.name = Some("old".into()),
            |filter| filter.set_scope(ApplicationsRequestScopeProto::Own),
        ];
        for filter in filters {
            assert_eq!(names(filter), ["old"]);
        }
    }
}
