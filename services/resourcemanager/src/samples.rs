//! Records that earlier builds wrote must stay readable. `howdah_samples` says how to add one.

use std::fmt::Debug;

use howdah_yarn_wire::{
    Acl, ApplicationId, AttemptSummary, HadoopLaunch, Launch, LocalFile, Mandate, MasterAddress,
    NodeId, Report, Resources, State, Submission, Unpack, Usage,
};

use crate::record::{Attendance, Opaque, Record, Roster, Sealed};

fn node() -> NodeId {
    NodeId { host: "host".into(), port: 8041 }
}

/// Names every field, so that a new one does not compile until it has a value here.
fn record(state: State) -> Record {
    let id = ApplicationId { cluster_timestamp: 1_700_000_000_001, sequence: 12 };
    let report = Report {
        attempt: id.attempt(13),
        user: "user".into(),
        name: "reported name".into(),
        kind: "reported kind".into(),
        queue: "reported queue".into(),
        state: state.into(),
        progress: 0.75,
        diagnostics: "diagnostics".into(),
        status: "status".into(),
        submitted_ms: 1_700_000_000_002,
        ended_ms: state.is_final().then_some(1_700_000_000_003),
        ended_by_master: state == State::Succeeded,
        master_node: (state != State::Accepted).then(node),
        master_address: (state != State::Accepted).then(|| MasterAddress {
            host: "master host".into(),
            rpc_port: -1,
            tracking_url: "tracking URL".into(),
        }),
        tags: vec!["reported tag".into()],
        priority: -17,
        launched_ms: (state != State::Accepted).then_some(1_700_000_000_005),
        usage: Usage {
            containers: 18,
            resources: Resources { memory_mb: 19, vcores: 20 },
            memory_mb_seconds: 21,
            vcore_seconds: 22,
        },
    };
    let archive = LocalFile {
        name: "a".into(),
        path: "/b".into(),
        modified_ms: Some(1_700_000_000_004),
        unpack: Unpack::Matching.into(),
        pattern: Some("pattern".into()),
        public: true,
    };
    let master = Launch {
        command: vec!["program".into(), "argument".into()],
        environment: [("VARIABLE".into(), "value".into())].into(),
        files: vec![
            archive,
            LocalFile { name: "c".into(), path: "/d".into(), ..Default::default() },
        ],
        hadoop: Some(HadoopLaunch {
            credentials: "credentials".into(),
            shuffle_key: Some("Hadoop's shuffle key".into()),
        }),
    };
    let submission = Submission {
        id,
        name: "name".into(),
        kind: "kind".into(),
        queue: "queue".into(),
        priority: -14,
        max_attempts: 15,
        master_resources: Resources { memory_mb: 1024, vcores: 16 },
        master,
        tags: vec!["tag".into()],
        viewers: Acl::parse("viewer viewers"),
        modifiers: Acl::parse("*"),
    };
    let attempts = vec![AttemptSummary {
        id: id.attempt(12),
        master_node: Some(node()),
        started_ms: 1_700_000_000_006,
        ended_ms: Some(1_700_000_000_007),
        diagnostics: "attempt's diagnostics".into(),
        failed: true,
    }];
    let shuffle_key = "shuffle key".into();
    let mandate = Mandate { token: "token".into(), viewers: Acl::parse("reader readers") };
    let token_id = Some(24);
    Record {
        report,
        submission,
        shuffle_key,
        failures: 11,
        attempts,
        is_hadoop: true,
        mandate,
        token_id,
    }
}

fn check<T: Sealed + PartialEq + Debug>(name: &str, expected: &T) {
    howdah_samples::check(env!("CARGO_MANIFEST_DIR"), name, &expected.seal(), |sample| {
        assert_eq!(&T::unseal(sample).unwrap(), expected);
    });
}

#[test]
fn a_record_in_each_state_opens_with_all_its_contents() {
    for (name, state) in [
        ("accepted", State::Accepted),
        ("running", State::Running),
        ("succeeded", State::Succeeded),
        ("failed", State::Failed),
        ("killed", State::Killed),
    ] {
        check(name, &record(state));
    }
}

#[test]
fn a_roster_and_an_opaque_record_open_with_all_their_contents() {
    check("roster", &Roster { nodes: vec![Attendance { node: node(), incarnation: 23 }] });
    check("opaque", &Opaque { bytes: "bytes".into() });
}
