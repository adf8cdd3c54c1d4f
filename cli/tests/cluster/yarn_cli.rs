//! `howdah yarn` and the ResourceManager's REST API, on real daemons.

use bytes::Bytes;
use howdah_yarn_client::wire::{ApplicationId, Ask, Launch, Resources, Submission, exit_status};
use howdah_yarn_client::{Event, Master};
use http::{Request, header};
use http_body_util::{BodyExt, Full};
use hyper_util::rt::TokioExecutor;
use serde_json::{Value, json};

use crate::harness::{Cluster, assert_has, wait_until};
use crate::yarn::{NO_SANDBOX, client_of, play_master, stand_in_master};

const FAILED: i32 = 255;
const UNKNOWN: &str = "application_1_0001";
const QUEUES: [&str; 6] = [
    "yarn.nodemanager.resource.memory-mb=4096",
    "yarn.nodemanager.resource.cpu-vcores=2",
    "yarn.scheduler.capacity.root.queues=default,etl",
    "yarn.scheduler.capacity.root.etl.queues=nightly",
    "yarn.scheduler.capacity.root.etl.capacity=60",
    "yarn.scheduler.capacity.root.etl.maximum-capacity=80",
];

fn start(flags: &[&str]) -> Cluster {
    let queues = QUEUES.iter().flat_map(|setting| ["-D", setting]);
    Cluster::start(&[&["--datanodes", "1", NO_SANDBOX], flags, &Vec::from_iter(queues)].concat())
}

fn shell(script: &str) -> Launch {
    Launch { command: ["sh", "-c", script].map(String::from).into(), ..Launch::default() }
}

/// An application of ann's. The test is its master, on behalf of a container that only sleeps.
async fn run_application(cluster: &Cluster, queue: &str) -> (ApplicationId, Master) {
    let client = client_of(cluster, "ann");
    let id = client.new_application().await.expect("an id");
    let master = stand_in_master(cluster, "echo to stdout; echo to stderr >&2");
    let submission = Submission {
        id,
        name: "nap".into(),
        kind: "SLEEP".into(),
        queue: queue.into(),
        tags: vec!["quiet".into()],
        master_resources: Resources::new(64, 0),
        master,
        ..Submission::default()
    };
    client.submit(submission).await.expect("the application is accepted");
    (id, play_master(cluster, id.attempt(1)).await.0)
}

/// The cells of each row of a table that follows a total and headings.
fn rows(table: &str) -> Vec<Vec<&str>> {
    table.lines().skip(2).map(|row| row.split('\t').map(str::trim).collect()).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn the_command_shows_changes_and_kills_an_application() {
    let cluster = start(&[]);
    let (id, _master) = run_application(&cluster, "nightly").await;
    let yarn = |line: &str| cluster.line_as("ann", &format!("yarn {line}"));
    let (name, attempt) = (id.to_string(), id.attempt(1));
    let container = attempt.master_container();

    let list = yarn("application -list").success();
    assert_has(&list, &["states: [SUBMITTED, ACCEPTED, RUNNING] and tags: []):1\n"]);
    let row =
        [&name, "nap", "SLEEP", "ann", "root.etl.nightly", "RUNNING", "UNDEFINED", "0%", "N/A"];
    assert_eq!(rows(&list), [row]);
    for (filter, count) in [
        ("-appTypes spark,sleep -appTags quiet", 1),
        ("-appTypes spark", 0),
        ("-appTags loud", 0),
        ("-appStates finished,killed", 0),
    ] {
        assert_eq!(rows(&yarn(&format!("app -list {filter}")).success()).len(), count, "{filter}");
    }
    let attempts = yarn(&format!("applicationattempt -list {id}")).success();
    assert_eq!(rows(&attempts), [[&attempt.to_string(), "RUNNING", &container.to_string(), "N/A"]]);
    let status = yarn(&format!("applicationattempt -status {attempt}")).success();
    assert_has(&status, &[&format!("\tAMContainer : {container}\n")]);
    let containers = yarn(&format!("container -list {attempt}")).success();
    assert_eq!(rows(&containers)[0][0], container.to_string());
    assert_has(
        &yarn(&format!("container -status {container}")).success(),
        &["\tState : RUNNING\n"],
    );
    let logs = yarn(&format!("logs -applicationId {id} -am -1 -log_files stderr")).success();
    assert!(logs.contains("to stderr") && !logs.contains("to stdout"), "{logs}");

    yarn(&format!("application -appId {id} -updatePriority -3")).success();
    assert_has(&yarn(&format!("app -movetoqueue {id} -queue etl")).failure(FAILED), &["no queue"]);
    yarn(&format!("application -changeQueue default -appId {id}")).success();
    let status = yarn(&format!("application -status {id}")).success();
    assert_has(&status, &["\tQueue : root.default\n", "\tApplication Priority : -3\n"]);

    let kill = format!("yarn application -kill {UNKNOWN} {id}");
    assert_has(&cluster.line_as("bob", &kill).failure(FAILED), &["bob may not kill"]);
    assert_has(&cluster.line_as("ann", &kill).success(), &[&format!("Killing application {id}")]);
    assert_has(&cluster.line_as("ann", &kill).success(), &["has already finished"]);
    assert_eq!(rows(&yarn("app -list -appStates ALL").success())[0][5..7], ["KILLED", "KILLED"]);
    wait_until("the logs are gathered", || {
        yarn(&format!("logs -containerId {container}")).stdout.contains("to stdout")
    });

    let missing = yarn(&format!("application -status {UNKNOWN}"));
    assert_has(&missing.stdout, &["doesn't exist in RM"]);
    missing.failure(FAILED);
    for (line, complaint) in [
        (format!("app -kill {UNKNOWN}"), "no application was killed"),
        ("app -status job_1_1".into(), "not an application id"),
        ("app -list -appStates asleep".into(), "state asleep is invalid"),
        ("app -launch x".into(), "-launch is unsupported"),
        ("rmadmin -refreshQueues".into(), "rmadmin is unsupported"),
    ] {
        assert_has(&yarn(&line).failure(FAILED), &[complaint]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_command_shows_queues_and_drains_nodes() {
    let cluster = start(&[]);
    let yarn = |line: &str| cluster.line(&format!("yarn {line}"));
    let status = yarn("queue -status etl").success();
    assert_has(&status, &["Path : root.etl\n", "\tCapacity : 60.00%\n", "Capacity : 80.00%\n"]);
    assert_has(&yarn("queue -list all").success(), &["3 queues were found", " root.etl.nightly "]);
    assert_has(&yarn("queue -list root.etl").success(), &["1 queues were found"]);
    yarn("queue -status absent").failure(FAILED);

    let list = yarn("node -list").success();
    let node = rows(&list)[0][0];
    let host = node.rsplit_once(':').expect("a host and a port").0;
    let status = yarn(&format!("node -status {node}")).success();
    assert_has(&status, &["\tNode-State : RUNNING\n", "\tMemory-Capacity : 4096MB\n"]);
    yarn(&format!("node -drain {host} misspelt")).failure(FAILED);
    assert_eq!(yarn("node -list").success(), list);
    assert_has(&yarn(&format!("node -drain {host}")).success(), &["DECOMMISSION"]);
    assert_has(&yarn("node -list").success(), &["Total Nodes:0"]);
    assert_has(&yarn("node -list -all -showDetails").success(), &["<memory:4096, vCores:2>"]);
    yarn(&format!("node -undrain {host}")).success();
    assert_eq!(yarn("node -list").success(), list);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_queue_gets_its_guarantee_back_from_a_borrower() {
    let grace = "yarn.resourcemanager.monitor.capacity.preemption.max_wait_before_kill=100";
    let cluster = start(&["-D", grace]);
    let (_, mut borrower) = run_application(&cluster, "default").await;
    let (_, mut owner) = run_application(&cluster, "nightly").await;
    let ask = |id| Ask { id, resources: Resources::new(64, 1), ..Ask::default() };
    let mut borrowed = Vec::new();
    for id in 0..2 {
        borrower.ask(ask(id)).await;
        let Ok(Event::Granted(grant)) = borrower.next_event().await else { panic!("no grant") };
        borrower.start(grant.container, shell("exec sleep 600")).await;
        borrowed.push(grant.container);
    }
    owner.ask(ask(0)).await;
    assert_eq!(borrower.next_event().await.unwrap(), Event::WantedBack(borrowed[1]));
    let Ok(Event::Completed(end)) = borrower.next_event().await else { panic!("no completion") };
    assert_eq!((end.container, end.exit_status), (borrowed[1], exit_status::PREEMPTED));
    assert!(matches!(owner.next_event().await, Ok(Event::Granted(_))));
}

pub struct Rest {
    base: String,
    authorization: Option<String>,
}

impl Rest {
    /// With the token of `user`, if there is such a thing.
    pub fn of(cluster: &Cluster, user: Option<&str>) -> Self {
        let address = cluster.conf().require("yarn.resourcemanager.webapp.address");
        let token = user.and_then(|user| cluster.credential_of(user).token());
        Self {
            base: format!("http://{}/ws/v1/cluster", address.expect("an address")),
            authorization: token.map(|token| format!("Bearer {}", token.to_url())),
        }
    }

    /// Sends `METHOD /path?query`, and gives the status and the body, which is null if empty.
    pub async fn send(&self, request: &str, body: Value) -> (u16, Value) {
        let (method, target) = request.split_once(' ').expect("a method and a target");
        let mut request = Request::builder();
        if let Some(authorization) = &self.authorization {
            request = request.header(header::AUTHORIZATION, authorization);
        }
        let request = request
            .method(method)
            .uri(format!("{}{target}", self.base))
            .header(header::CONTENT_TYPE, "application/json")
            .body(Full::new(Bytes::from(body.to_string())));
        let client = hyper_util::client::legacy::Client::builder(TokioExecutor::new()).build_http();
        let response = client.request(request.expect("a request")).await.expect("a response");
        let status = response.status().as_u16();
        let body = response.into_body().collect().await.expect("a body").to_bytes();
        (
            status,
            if body.is_empty() {
                Value::Null
            } else {
                serde_json::from_slice(&body).expect("JSON")
            },
        )
    }

    pub async fn get(&self, target: &str) -> Value {
        let (status, body) = self.send(&format!("GET {target}"), Value::Null).await;
        assert_eq!(status, 200, "{target}: {body}");
        body
    }

    pub async fn refuses(&self, request: &str, body: Value, expected: u16, reason: &str) {
        let (status, body) = self.send(request, body).await;
        assert_eq!(status, expected, "{request}: {body}");
        assert_has(body["RemoteException"]["message"].as_str().expect("a message"), &[reason]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_rest_api_shows_the_cluster_and_changes_an_application_for_its_named_owner() {
    let cluster = start(&["--auth", "simple"]);
    let (rest, (id, _master)) =
        (Rest::of(&cluster, None), run_application(&cluster, "nightly").await);
    assert_eq!(rest.get("").await["clusterInfo"]["haState"], "ACTIVE");
    let metrics = &rest.get("/metrics").await["clusterMetrics"];
    let figures = ["appsRunning", "allocatedMB", "totalMB", "activeNodes"].map(|key| &metrics[key]);
    assert_eq!(figures, [1, 64, 4096, 1]);
    let etl = &rest.get("/scheduler").await["scheduler"]["schedulerInfo"]["queues"]["queue"][1];
    assert_eq!([&etl["capacity"], &etl["maxCapacity"]], [60.0, 80.0]);
    assert_eq!(etl["queues"]["queue"][0]["numActiveApplications"], 1);
    let node = &rest.get("/nodes?states=running").await["nodes"]["node"][0];
    assert_eq!(rest.get(&format!("/nodes/{}", node["id"].as_str().unwrap())).await["node"], *node);
    assert_eq!(rest.get("/nodes?states=LOST").await["nodes"]["node"], json!([]));

    let all = "states=running,accepted&user=ann&queue=etl&applicationTypes=sleep&name=nap\
               &applicationTags=quiet&finalStatus=UNDEFINED&startedTimeBegin=1&limit=1";
    assert_eq!(rest.get(&format!("/apps?{all}")).await["apps"]["app"][0]["id"], id.to_string());
    for other in ["state=KILLED", "user=bob", "queue=default", "finishedTimeBegin=1", "name=n"] {
        assert_eq!(rest.get(&format!("/apps?{other}")).await, json!({"apps": {}}), "{other}");
    }
    let attempt =
        &rest.get(&format!("/apps/{id}/appattempts")).await["appAttempts"]["appAttempt"][0];
    assert_eq!(attempt["nodeId"], node["id"]);

    for (what, change, expected) in [
        ("priority", json!("7"), json!(7)),
        ("queue", json!("default"), json!("root.default")),
        ("state", json!("KILLED"), json!("KILLED")),
    ] {
        let (put, change) = (format!("PUT /apps/{id}/{what}"), json!({what: change}));
        rest.refuses(&put, change.clone(), 401, "user.name").await;
        rest.refuses(&format!("{put}?user.name=bob"), change.clone(), 403, "bob may not").await;
        rest.refuses(&format!("{put}?user.name=ann"), json!([]), 400, what).await;
        let changed = rest.send(&format!("{put}?user.name=ann"), change).await;
        assert_eq!(changed, (200, json!({what: expected})));
        assert_eq!(rest.get(&format!("/apps/{id}/{what}")).await, changed.1);
    }
    assert_eq!(rest.get(&format!("/apps/{id}")).await["app"]["finalStatus"], "KILLED");

    for (request, status, reason) in [
        (&*format!("GET /apps/{UNKNOWN}"), 404, "does not know"),
        ("GET /apps/nonsense", 400, "not an application id"),
        ("GET /apps?limit=0", 400, "limit=0"),
        ("GET /apps?states=asleep", 400, "asleep is invalid"),
        ("GET /nodes/absent:1", 404, "no node"),
        ("GET /reservation/list", 404, "unsupported"),
        ("POST /apps/new-application?user.name=ann", 403, "enable-rest-app-submissions"),
    ] {
        rest.refuses(request, Value::Null, status, reason).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_rest_api_starts_an_application_where_that_is_allowed() {
    let settings = [
        "-Dyarn.webapp.enable-rest-app-submissions=true",
        "-Dyarn.resourcemanager.scheduler.class=fair",
    ];
    let cluster = start(&settings);
    let (rest, out) = (Rest::of(&cluster, Some("ann")), cluster.scratch().join("out"));
    cluster.put("/tmp/words", "from HDFS");
    let (_, new) = rest.send("POST /apps/new-application", Value::Null).await;
    assert_eq!(new["maximum-resource-capability"], json!({"memory": 4096, "vCores": 2}));
    let file =
        json!({"resource": "/tmp/words", "type": "FILE", "visibility": "APPLICATION", "size": 9});
    let mut context = json!({
        "application-id": new["application-id"],
        "queue": "nightly",
        "resource": {"memory": 64, "vCores": 1},
        "am-container-spec": {
            "commands": {"command": "echo $USER $(cat words) > $OUT; exec sleep 600"},
            "environment": {"entry": [{"key": "OUT", "value": out}]},
            "local-resources": {"entry": [{"key": "words", "value": file}]},
        },
    });
    // The token says who it is, whatever name comes with it.
    assert_eq!(rest.send("POST /apps?user.name=bob", context.clone()).await, (202, Value::Null));
    let read = || std::fs::read_to_string(&out).unwrap_or_default();
    wait_until("the command has run", || read().ends_with('\n'));
    assert_eq!(read(), "ann from HDFS\n");
    let root = &rest.get("/scheduler").await["scheduler"]["schedulerInfo"]["rootQueue"];
    assert_eq!(root["childQueues"]["queue"][1]["usedResources"], context["resource"]);

    context["reservation-id"] = "r".into();
    rest.refuses("POST /apps", context, 400, "unknown field `reservation-id`").await;
}
