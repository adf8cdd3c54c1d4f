use howdah_security::{Identifier, Token, TokenFile, TokenKey};

use super::*;
use crate::observed::Secret;

const SETS: [&str; 3] = ["lake-namenode", "lake-resourcemanager", "lake-worker-a"];

/// Each container's name, and the Secrets that it mounts.
fn mounted_secrets(pod: &Value) -> Vec<String> {
    let secret = |mount: &Value| {
        let mut volumes = pod["volumes"].as_array().unwrap().iter();
        volumes.find(|it| it["name"] == mount["name"])?["secret"]["secretName"].as_str()
    };
    let describe = |container: &Value| {
        let secrets = container["volumeMounts"].as_array().unwrap().iter().filter_map(secret);
        format!("{}: {}", container["name"].as_str().unwrap(), Vec::from_iter(secrets).join(" "))
    };
    assert_eq!(pod["automountServiceAccountToken"], false);
    pod["containers"].as_array().unwrap().iter().map(describe).collect()
}

#[test]
fn a_container_mounts_only_its_own_keys_and_jobs_are_kept_from_the_keytab() {
    let secrets = |security: Value| {
        let objects = everything(json!({"security": security}));
        SETS.map(|set| mounted_secrets(pod_spec(&objects, set))).concat()
    };
    let kerberos = json!({"principal": "howdah/lake@EXAMPLE.COM", "secretName": "keytab"});
    let expected = [
        "namenode: lake-keys-namenode keytab",
        "resourcemanager: lake-keys-resourcemanager keytab",
        "datanode: lake-keys-datanode keytab",
        "nodemanager: lake-keys-nodemanager",
    ];
    assert_eq!(secrets(json!({"authentication": "kerberos", "kerberos": kerberos})), expected);
    assert_eq!(secrets(json!({})), expected.map(|line| line.replace(" keytab", "")));
    assert!(secrets(json!({"authentication": "simple"})).iter().all(|line| line.ends_with(": ")));
}

#[test]
fn a_job_has_only_its_users_secret_and_a_backup_the_administrators() {
    let cluster = fixtures::cluster(json!({}));
    let (site, spec) = (site_of(&cluster), fixtures::job(json!({"user": "ada", "script": "ls"})));
    let [_, job] = job::attempt(&site, &spec, Default::default(), &spec.spec.graph()[0], 1);
    assert_eq!(mounted_secrets(&job["spec"]["template"]["spec"]), ["job: lake-user-ada"]);
    let backup = parse(json!({"schedule": "@daily", "claimName": "backups"}));
    let job = &backup::cron_job(&site, &backup, "id")["spec"]["jobTemplate"];
    assert_eq!(mounted_secrets(&job["spec"]["template"]["spec"]), ["backup: lake-user-howdah"]);
}

#[test]
fn a_backup_to_s3_takes_its_keys_from_the_secret_and_needs_no_claim() {
    let cluster = fixtures::cluster(json!({}));
    let s3 = json!({"url": "s3a://b/hadoop/", "secretName": "keys", "endpoint": "https://store"});
    let backup = parse(json!({"schedule": "@daily", "s3": s3}));
    let job = &backup::cron_job(&site_of(&cluster), &backup, "id")["spec"]["jobTemplate"];
    let pod = &job["spec"]["template"]["spec"];
    let words: Vec<String> = parse(pod["containers"][0]["args"].clone());
    assert_eq!(
        words.join(" "),
        "howdah backup --keep 14 -Dfs.s3a.endpoint=https://store -Dfs.s3a.path.style.access=true s3a://b/hadoop/lake"
    );
    let variables = pod["containers"][0]["env"].as_array().unwrap();
    let secret = variables.iter().find(|each| each["name"] == "AWS_SECRET_ACCESS_KEY").unwrap();
    assert_eq!(secret["valueFrom"]["secretKeyRef"]["name"], "keys");
    assert!(!pod.to_string().contains("persistentVolumeClaim"));
}

#[test]
fn a_new_authority_reaches_clients_and_restarts_no_pod() {
    let cluster = fixtures::cluster(json!({}));
    let objects = |authorities: &str, token_key: &str| {
        let trust = Some(Trust { authorities: authorities.into(), token_key: token_key.into() });
        let site = Site { trust, ..site_of(&cluster) };
        (cluster::objects(&site).remove(0), pair::objects(&site, &fixtures::pair()))
    };
    let ((_, before), (client, after)) = (objects("old", "a"), objects("new", "a"));
    assert_eq!(before, after);
    assert_eq!(settings_in(&client).get(keys::CERTIFICATE_AUTHORITY).unwrap(), "new");
    assert_eq!(client["data"]["ca.crt"], "new");
    assert_ne!(before, objects("old", "b").1);
}

#[test]
fn only_tls_ports_are_exposed_for_http() {
    let ports = |authentication: &str| {
        let cluster = fixtures::cluster(json!({
            "security": {"authentication": authentication},
            "gateway": {"serviceType": "LoadBalancer"},
            "external": {"serviceType": "NodePort"},
        }));
        let (site, spec) = (site_of(&cluster), cluster.spec.external.as_ref().unwrap());
        let mut services = external::services(&site, spec, &["lake-worker-a-0".into()]);
        services.push(find(&cluster::objects(&site), "Service", "lake-webhdfs").clone());
        let ports = services.iter().flat_map(|it| it["spec"]["ports"].as_array().unwrap());
        let http = ports.filter(|port| port["name"].as_str().unwrap().contains("http"));
        BTreeSet::from_iter(http.map(|port| port["port"].as_u64().unwrap()))
    };
    assert_eq!(ports("token"), [8090, 9865, 9871].into());
    assert_eq!(ports("simple"), [8088, 9864, 9870].into());
}

#[test]
fn a_users_secret_has_one_token_for_clients_inside_and_outside() {
    let (cluster, mut snapshot) = (fixtures::cluster(json!({})), fixtures::healthy());
    for pod in ["namenode-0", "namenode-1", "resourcemanager-0", "resourcemanager-1"] {
        snapshot.expose(Exposure::NodePort, &format!("lake-{pod}"), json!([]));
    }
    let token = TokenKey::generate().unwrap().sign(&Identifier::default());
    let secret: Secret = parse(secrets::user(&site_of(&cluster), &snapshot, "ada", &token));
    assert!(secret.metadata.owner_references.is_none());
    let url = str::from_utf8(secret.file(secrets::USER_TOKEN_URL).unwrap()).unwrap();
    assert_eq!(Token::from_url(url).unwrap(), token);
    let file = TokenFile::decode(secret.file(secrets::USER_TOKEN).unwrap()).unwrap();
    for service in
        ["ha-hdfs:lake", "lake-resourcemanager.data.svc.cluster.local:10020", "192.0.2.1:30002"]
    {
        let alias = file.tokens.values().find(|it| it.service == service).unwrap();
        assert_eq!(alias.password, token.password);
    }
}

#[test]
fn a_queue_with_submitters_closes_no_other() {
    let objects = everything(json!({"yarn": {"queues": [
        {"path": "default"},
        {"path": "etl"},
        {"path": "etl.open"},
        {"path": "etl.private", "submitters": {"users": ["ada"], "groups": ["a", "b"]}},
        {"path": "etl.private.night"},
    ]}}));
    let container = &pod_spec(&objects, "lake-resourcemanager")["containers"][0];
    let mut lists = arguments(container, "yarn.scheduler.capacity.root.");
    lists.retain(|setting| setting.contains("acl_"));
    let expected = ["= ", "default.=*", "etl.open.=*", "etl.private.=ada a,b"];
    assert_eq!(lists, expected.map(|it| it.replace('=', "acl_submit_applications=")));
}

/// A pod as a NetworkPolicy sees it: its namespace and its labels.
type Peer = (&'static str, Value);

pub(super) fn selects(selector: &Value, labels: &Value) -> bool {
    let mut exact = selector["matchLabels"].as_object().into_iter().flatten();
    let mut lists = selector["matchExpressions"].as_array().into_iter().flatten();
    let has_one = |list: &Value| {
        list["values"].as_array().unwrap().contains(&labels[list["key"].as_str().unwrap()])
    };
    exact.all(|(key, value)| labels[key] == *value) && lists.all(has_one)
}

/// Which of these ports of the pod `to` the policies leave open to `from`, or to a machine that is no pod.
pub(super) fn open_ports(policies: &[Manifest], from: Option<&Peer>, to: &Value) -> Vec<u16> {
    const PORTS: [u16; 13] =
        [8020, 8032, 8041, 8042, 8050, 8088, 9864, 9865, 9866, 9870, 9871, 13562, 40000];
    let is_peer = |peer: &Value| {
        from.is_some_and(|(namespace, labels)| {
            let is_there = match &peer["namespaceSelector"] {
                Value::Null => *namespace == "data",
                selector => selects(selector, &json!({"kubernetes.io/metadata.name": namespace})),
            };
            is_there && selects(&peer["podSelector"], labels)
        })
    };
    let policy = policies.iter().find(|it| selects(&it["spec"]["podSelector"], to)).unwrap();
    let admits = |rule: &Value, port: u16| {
        rule["from"].as_array().is_none_or(|peers| peers.iter().any(is_peer))
            && rule["ports"]
                .as_array()
                .is_none_or(|ports| ports.iter().any(|it| it["port"] == port))
    };
    let rules = policy["spec"]["ingress"].as_array().unwrap();
    PORTS.into_iter().filter(|port| rules.iter().any(|rule| admits(rule, *port))).collect()
}

#[test]
fn clients_reach_only_their_ports_and_only_drivers_and_workers_reach_a_jobs() {
    let objects = everything(json!({}));
    let labels = |object: &Value| object["spec"]["template"]["metadata"]["labels"].clone();
    let [namenode, manager, worker] = SETS.map(|set| labels(find(&objects, "StatefulSet", set)));
    let (cluster, spec) = (fixtures::cluster(json!({})), fixtures::job(json!({"script": "ls"})));
    let graph = spec.spec.graph();
    let step =
        labels(&job::attempt(&site_of(&cluster), &spec, Default::default(), &graph[0], 1)[1]);
    let operator = ("operators", json!({"app.kubernetes.io/name": "howdah-operator"}));
    let (client, impostor) = (("data", json!({})), ("other", worker.clone()));

    let policies = network::policies(&site_of(&cluster), false);
    let open = |from: &Peer, to| open_ports(&policies, Some(from), to);
    for stranger in [&client, &impostor] {
        assert_eq!(open(stranger, &namenode), [8020, 9870]);
        assert_eq!(open(stranger, &manager), [8032, 8088]);
        assert_eq!(open(stranger, &worker), [8042, 9864, 9865, 9866]);
        assert!(open(stranger, &step).is_empty());
    }
    assert_eq!(open(&operator, &step), [8050]);
    for (from, to) in [(&worker, &worker), (&worker, &step), (&step, &worker)] {
        assert!(open(&("data", from.clone()), to).contains(&40000));
    }
    assert!(open_ports(&policies, None, &worker).is_empty());

    let closed = fixtures::cluster(json!({"security": {"networkPolicy": {"clients": []}}}));
    let policies = network::policies(&site_of(&closed), false);
    assert!(open_ports(&policies, Some(&client), &namenode).is_empty());
    for own in [operator, ("data", step), ("data", worker.clone())] {
        assert_eq!(open_ports(&policies, Some(&own), &namenode), [8020, 9870]);
    }
    let policies = network::policies(&site_of(&closed), true);
    assert_eq!(open_ports(&policies, None, &namenode), [8020, 9871]);
    assert_eq!(open_ports(&policies, None, &worker), [9865, 9866]);
}
