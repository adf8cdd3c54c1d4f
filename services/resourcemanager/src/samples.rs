//! Records that earlier builds wrote must stay readable. `howdah_samples` says how to add one.

use howdah_yarn_wire::{
    ApplicationId, Launch, LocalFile, NodeId, Report, Resources, State, Submission,
};

use crate::record::Record;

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
        master_node: (state != State::Accepted).then(|| NodeId { host: "host".into(), port: 8041 }),
    };
    let master = Launch {
        command: vec!["program".into(), "argument".into()],
        environment: [("VARIABLE".into(), "value".into())].into(),
        files: vec![
            LocalFile { name: "a".into(), path: "/b".into(), modified_ms: Some(1_700_000_000_004) },
            LocalFile { name: "c".into(), path: "/d".into(), modified_ms: None },
        ],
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
    };
    Record { report, submission, shuffle_key: "shuffle key".into(), failures: 11 }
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
        let expected = record(state);
        howdah_samples::check(env!("CARGO_MANIFEST_DIR"), name, &expected.seal(), |sample| {
            assert_eq!(Record::unseal(sample).unwrap(), expected);
        });
    }
}
