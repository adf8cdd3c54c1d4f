mod monitoring;
mod security;

use std::collections::BTreeSet;

use super::*;
use crate::fixtures::{self, parse};
use crate::names::{Rack, annotation};
use crate::plan::racks::Layout;
use crate::resources::{DataNodePool, Exposure};

const IMAGE: &str = "howdah:test";

fn site_of(cluster: &HadoopCluster) -> Site<'_> {
    let trust = Trust { authorities: "PEM".into(), token_key: "key".into() };
    let trust = cluster.spec.security.is_enforced().then_some(trust);
    Site { operator_namespace: "operators", trust, ..Site::new(cluster, IMAGE) }
}

fn everything(spec: Value) -> Vec<Manifest> {
    let cluster = fixtures::cluster(spec);
    let site = site_of(&cluster);
    let layout = Layout::from([(Rack("a".into()), 2), (Rack::default(), 1)]);
    [
        cluster::objects(&site),
        resourcemanager::objects(&site, &[fixtures::pool(json!({}))]),
        pair::objects(&site, &fixtures::pair()),
        pool::objects(&site, &fixtures::pool(json!({})), &layout, &[]),
    ]
    .concat()
}

fn find<'a>(objects: &'a [Manifest], kind: &str, name: &str) -> &'a Manifest {
    objects
        .iter()
        .find(|object| object["kind"] == kind && object["metadata"]["name"] == name)
        .unwrap()
}

fn pod_spec<'a>(objects: &'a [Manifest], set: &str) -> &'a Value {
    &find(objects, "StatefulSet", set)["spec"]["template"]["spec"]
}

fn settings_in(config_map: &Manifest) -> Configuration {
    let mut conf = Configuration::new();
    let files = config_map["data"].as_object().unwrap().iter();
    for (_, xml) in files.filter(|(name, _)| name.ends_with(".xml")) {
        conf.load_xml(xml.as_str().unwrap()).unwrap();
    }
    conf
}

/// The words of a container's command line that start with `prefix`, without it.
fn arguments<'a>(container: &'a Value, prefix: &str) -> Vec<&'a str> {
    let words = container["args"].as_array().unwrap().iter();
    words.filter_map(|word| word.as_str().unwrap().strip_prefix(prefix)).collect()
}

#[test]
fn queues_become_hadoops_keys_and_change_only_the_resourcemanagers() {
    let objects = everything(json!({"yarn": {"scheduler": "fair", "queues": [
        {"path": "etl.nightly", "guaranteePercent": 70, "maxPercent": 90, "preemptible": false},
        {"path": "etl.hourly", "weight": 3},
        {"path": "default", "minUserPercent": 25, "maxUserPercent": 150},
    ]}}));
    let container = &pod_spec(&objects, "lake-resourcemanager")["containers"][0];
    assert_eq!(arguments(container, "yarn.resourcemanager.scheduler.class="), ["fair"]);
    let expected = [
        "default.minimum-user-limit-percent=25",
        "default.user-limit-factor=1.5",
        "etl.hourly.weight=3",
        "etl.nightly.capacity=70",
        "etl.nightly.disable_preemption=true",
        "etl.nightly.maximum-capacity=90",
        "etl.queues=hourly,nightly",
        "queues=default,etl",
    ];
    assert_eq!(arguments(container, "yarn.scheduler.capacity.root."), expected);
    let plain = everything(json!({}));
    let changed = objects.iter().zip(&plain).filter(|(new, old)| new != old);
    assert_eq!(
        Vec::from_iter(changed.map(|(new, _)| &new["metadata"]["name"])),
        ["lake-resourcemanager"]
    );
}

#[test]
fn a_container_may_be_as_large_as_a_worker_of_any_pool_that_runs_tasks() {
    let pools = [
        json!({"role": "Storage", "compute": {"memory": "64Gi"}}),
        json!({"role": "Compute", "replicas": 0, "compute": {"memory": "16Gi", "vcores": 2}}),
        json!({}),
    ];
    let limits = |settings: Value| {
        let cluster = fixtures::cluster(json!({"settings": settings}));
        let objects = resourcemanager::objects(
            &Site::new(&cluster, IMAGE),
            &pools.clone().map(fixtures::pool),
        );
        let container = &pod_spec(&objects, "lake-resourcemanager")["containers"][0];
        arguments(container, "yarn.scheduler.maximum-allocation-").join(" ")
    };
    assert_eq!(limits(json!({})), "mb=16384 vcores=4");
    assert_eq!(limits(json!({"yarn.scheduler.maximum-allocation-mb": "2048"})), "vcores=4");
}

#[test]
fn a_pools_role_decides_its_containers_and_claims_and_its_image_only_the_nodemanagers() {
    let cluster = fixtures::cluster(json!({}));
    let cases = [
        ("StorageAndCompute", "lake-worker", json!([["datanode", IMAGE], ["nodemanager", "java"]])),
        ("Storage", "lake-worker", json!([["datanode", IMAGE]])),
        ("Compute", "lake-compute", json!([["nodemanager", "java"]])),
    ];
    for (role, set, expected) in cases {
        let pool = fixtures::pool(json!({"role": role, "compute": {"image": "java"}}));
        let layout = Layout::from([(Rack::default(), 2)]);
        let objects = pool::objects(&Site::new(&cluster, IMAGE), &pool, &layout, &[]);
        let containers = pod_spec(&objects, set)["containers"].as_array().unwrap().iter();
        assert_eq!(
            Value::from_iter(containers.map(|it| json!([it["name"], it["image"]]))),
            expected
        );
        let claims = &find(&objects, "StatefulSet", set)["spec"]["volumeClaimTemplates"];
        assert_eq!(claims.is_null(), role == "Compute");
    }
}

#[test]
fn an_exposed_datanode_gives_its_services_address_and_keeps_its_host_name() {
    const WORKER: &str = "lake-worker-a-0";
    let spec = json!({"external": {"serviceType": "LoadBalancer"}});
    let (cluster, objects) = (fixtures::cluster(spec.clone()), everything(spec));
    let containers = &pod_spec(&objects, "lake-worker-a")["containers"];
    assert_eq!(
        arguments(&containers[0], keys::NODE_HOST),
        arguments(&containers[1], keys::NODE_HOST)
    );
    assert!(arguments(&containers[0], keys::NODE_IP).is_empty());

    let (site, mut snapshot) = (Site::new(&cluster, IMAGE), fixtures::healthy());
    let address = |snapshot: &_| {
        let conf = settings_in(&external::addresses(&site, snapshot, &[WORKER.into()]));
        Vec::from_iter(conf.iter().map(|(_, value)| value)).join(" ")
    };
    snapshot.expose(Exposure::LoadBalancer, WORKER, json!([]));
    assert_eq!(address(&snapshot), "${env.POD_IP}");
    snapshot.expose(Exposure::LoadBalancer, WORKER, json!([{"ip": "192.0.2.9"}]));
    assert_eq!(address(&snapshot), "9864 9867 9866 192.0.2.9");
    snapshot.expose(Exposure::NodePort, WORKER, json!([]));
    assert_eq!(address(&snapshot), "30002 30001 30000 ${env.HOST_IP}");
}

#[test]
fn the_settings_for_outside_name_nothing_inside() {
    let cluster = fixtures::cluster(json!({"settings": {"dfs.blocksize": "1m"}}));
    let (site, mut snapshot) = (Site::new(&cluster, IMAGE), fixtures::healthy());
    for pod in ["namenode-0", "namenode-1", "resourcemanager-0", "resourcemanager-1"] {
        assert!(external::client_config(&site, &snapshot).is_none());
        snapshot.expose(Exposure::NodePort, &format!("lake-{pod}"), json!([]));
    }
    let conf = settings_in(&external::client_config(&site, &snapshot).unwrap());
    assert_eq!(conf.get("dfs.namenode.rpc-address.lake.nn1").unwrap(), "192.0.2.1:30000");
    assert_eq!(conf.get("dfs.blocksize").unwrap(), "1m");
    assert!(conf.iter().all(|(_, value)| !value.contains(".svc")));
}

#[test]
fn every_address_in_the_configuration_is_a_port_of_a_cluster_ip_service() {
    let objects = everything(json!({}));
    let conf = settings_in(find(&objects, "ConfigMap", "lake-client"));
    assert_eq!(conf.get("fs.defaultFS").unwrap(), "hdfs://lake");
    let addresses =
        Vec::from_iter(conf.iter().flat_map(|(_, value)| value.split(',')).filter_map(|value| {
            let (service, port) = value.split_once(".data.svc")?;
            let (_, port) = port.split_once(':')?;
            Some((service, port.parse::<u16>().unwrap()))
        }));
    for id in conf.list("yarn.resourcemanager.ha.rm-ids") {
        conf.require(&format!("yarn.resourcemanager.webapp.address.{id}")).unwrap();
    }
    let ports = BTreeSet::from_iter(addresses.iter().map(|(_, port)| *port));
    assert_eq!(Vec::from_iter(ports), [8020, 8021, 8031, 8032, 8088, 9870, 10020]);
    for (service, port) in addresses {
        let spec = &find(&objects, "Service", service)["spec"];
        assert!(
            spec["ports"].as_array().unwrap().iter().any(|entry| entry["port"] == port),
            "{service}:{port}"
        );
        assert!(spec["clusterIP"].is_null());
        assert_eq!(spec["publishNotReadyAddresses"], service != "lake-resourcemanager");
    }
}

#[test]
fn the_console_leads_to_any_ready_voter() {
    let objects = everything(json!({}));
    let spec = &find(&objects, "Service", "lake-console")["spec"];
    let voters = &find(&objects, "StatefulSet", "lake-namenode")["spec"]["selector"];
    assert_eq!(spec["selector"], voters["matchLabels"]);
    assert!(spec["ports"][0]["port"] == 9870 && spec["publishNotReadyAddresses"] == false);
}

#[test]
fn the_webhdfs_gateway_leads_only_to_ready_workers() {
    let objects = everything(json!({}));
    let spec = &find(&objects, "Service", "lake-webhdfs")["spec"];
    let pod_labels =
        &find(&objects, "StatefulSet", "lake-worker-a")["spec"]["template"]["metadata"]["labels"];
    assert!(
        spec["selector"].as_object().unwrap().iter().all(|(key, value)| pod_labels[key] == *value)
    );
    assert!(spec["ports"][0]["port"] == 9864 && spec["publishNotReadyAddresses"] == false);
}

#[test]
fn workers_are_pinned_to_the_rack_that_they_report() {
    let objects = everything(json!({"rackLabel": "row"}));
    for (set, selector, rack) in
        [("lake-worker-a", json!({"row": "a"}), "/a"), ("lake-worker", json!({}), "/default-rack")]
    {
        let pod = pod_spec(&objects, set);
        assert_eq!(pod["nodeSelector"], selector);
        for container in pod["containers"].as_array().unwrap() {
            assert!(
                container["args"]
                    .as_array()
                    .unwrap()
                    .contains(&json!(format!("howdah.node.rack={rack}")))
            );
        }
    }
}

#[test]
fn no_probe_kills_a_daemon_that_is_still_starting() {
    let objects = everything(json!({}));
    for set in ["lake-namenode", "lake-resourcemanager", "lake-worker-a"] {
        for container in pod_spec(&objects, set)["containers"].as_array().unwrap() {
            assert_eq!(container["startupProbe"]["failureThreshold"], i32::MAX);
        }
    }
}

#[test]
fn only_the_datanode_mounts_the_blocks() {
    let objects = everything(json!({}));
    let containers = pod_spec(&objects, "lake-worker-a")["containers"].as_array().unwrap();
    let mounts_data = |container: &&Value| {
        container["volumeMounts"].as_array().unwrap().iter().any(|m| m["name"] == "data")
    };
    assert_eq!(
        Vec::from_iter(containers.iter().filter(mounts_data).map(|container| &container["name"])),
        ["datanode"]
    );
}

#[test]
fn settings_and_the_image_change_every_pod_template_and_the_size_changes_none() {
    let templates = |spec| {
        let sets = everything(spec).into_iter().filter(|object| object["kind"] == "StatefulSet");
        Vec::from_iter(sets.map(|set| set["spec"]["template"].clone()))
    };
    let plain = templates(json!({}));
    for spec in [json!({"settings": {"dfs.blocksize": "1m"}}), json!({"image": "howdah:next"})] {
        assert!(plain.iter().zip(templates(spec)).all(|(before, after)| *before != after));
    }
    assert_eq!(plain, templates(json!({"dataNodes": {"replicas": 9}})));
}

#[test]
fn a_cluster_resizes_its_pool_only_when_its_own_size_changes() {
    let mut scaled: DataNodePool = fixtures::pool(json!({"replicas": 8}));
    scaled.annotations_mut().insert(annotation::CLUSTER_REPLICAS.into(), "3".into());
    let replicas = |asked: i32, existing| {
        let cluster = fixtures::cluster(json!({"dataNodes": {"replicas": asked}}));
        cluster::pool(&Site::new(&cluster, IMAGE), existing)["spec"]["replicas"].clone()
    };
    assert_eq!(replicas(3, None), 3);
    assert_eq!(replicas(3, Some(&scaled)), 8);
    assert_eq!(replicas(10, Some(&scaled)), 10);
}

#[test]
fn a_datanode_has_the_capacity_of_the_claims_that_exist() {
    let (cluster, pool) = (fixtures::cluster(json!({})), fixtures::pool(json!({})));
    let claim = |pool: &str, rack: &str, size: &str| {
        let labels = json!({label::POOL: pool, label::RACK: rack});
        parse(
            json!({"metadata": {"labels": labels}, "spec": {"resources": {"requests": {"storage": size}}}}),
        )
    };
    let claims = [
        claim("lake", "a", "1Ti"),
        claim("lake", "a", "10Gi"),
        claim("lake", "b", "1500k"),
        claim("cold", "c", "1Pi"),
    ];
    let layout = Layout::from(["a", "b", "c"].map(|rack| (Rack(rack.into()), 2)));
    let objects = pool::objects(&Site::new(&cluster, IMAGE), &pool, &layout, &claims);
    for (rack, bytes) in [("a", 1_u64 << 40), ("b", 1_500_000), ("c", 10 << 30)] {
        let datanode =
            pod_spec(&objects, &format!("lake-worker-{rack}"))["containers"][0].to_string();
        assert!(datanode.contains(&format!("{}={bytes}\"", keys::DATANODE_CAPACITY)), "{datanode}");
    }
}

#[test]
fn an_autoscaled_pool_keeps_its_size_whatever_the_cluster_says() {
    let cluster =
        fixtures::cluster(json!({"dataNodes": {"replicas": 4, "autoscaling": {"maxReplicas": 9}}}));
    let (site, scaled) = (Site::new(&cluster, IMAGE), fixtures::pool(json!({"replicas": 8})));
    assert_eq!(cluster::pool(&site, None)["spec"]["replicas"], 4);
    assert_eq!(cluster::pool(&site, Some(&scaled))["spec"]["replicas"], 8);
}

#[test]
fn the_claim_to_restore_is_the_one_that_the_first_voter_will_mount() {
    let (cluster, objects) = (fixtures::cluster(json!({})), everything(json!({})));
    let claim = backup::claim_to_restore(&Site::new(&cluster, IMAGE));
    let set = &find(&objects, "StatefulSet", "lake-namenode")["spec"];
    assert_eq!(claim["metadata"]["name"], "data-lake-namenode-0");
    assert_eq!(claim["metadata"]["labels"], set["selector"]["matchLabels"]);
    assert_eq!(claim["spec"], set["volumeClaimTemplates"][0]["spec"]);
}

/// Runs a script with `howdah` as the given shell function, and gives whether it succeeded and its output.
fn run_script(howdah: &str, script: &str, arguments: &[&str]) -> (bool, String) {
    let script = format!("howdah() {{ {howdah}; }}\n{}", script.replace("exec howdah", "howdah"));
    let output = std::process::Command::new("sh")
        .args(["-ec", &script, "sh"])
        .args(arguments)
        .output()
        .unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn old_backups_go_only_after_a_new_one_and_only_those_of_the_same_namespace() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().to_str().unwrap();
    let restored = |file| run_script(r#"echo "$*""#, backup::RESTORE, &[path, file, "-D", "a=b"]);
    assert_eq!(restored(""), (false, format!("there is no backup in {path}\n")));

    let old = [
        "20000101T000000Z-other.backup",
        "20010101T000000Z-tag.backup",
        "20020101T000000Z-tag.backup",
    ];
    old.iter().for_each(|name| std::fs::write(folder.path().join(name), "").unwrap());
    let kept = || old.map(|name| folder.path().join(name).exists());
    let ambiguous = format!("{path} has backups of several namespaces: set restore.file\n");
    assert_eq!(restored(""), (false, ambiguous));
    std::fs::remove_file(folder.path().join(old[0])).unwrap();
    assert_eq!(restored(""), (true, format!("restore -D a=b {path}/{}\n", old[2])));
    std::fs::write(folder.path().join(old[0]), "").unwrap();
    let not_a_folder = format!("{path}/{}/below", old[0]);
    assert!(!run_script("true", backup::SAVE, &[&not_a_folder, "tag", "1"]).0);
    assert_eq!(restored("a $b; c").1, "restore -D a=b a $b; c\n");

    assert!(!run_script("false", backup::SAVE, &[path, "tag", "1"]).0);
    assert_eq!(kept(), [true, true, true]);
    assert!(run_script(r#"touch "$2""#, backup::SAVE, &[path, "tag", "2"]).0);
    assert_eq!(kept(), [true, false, true]);
}

#[test]
fn a_users_affinity_and_volumes_join_the_operators_own() {
    const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
    let cluster = fixtures::cluster(json!({}));
    let worker = |spec: Value| {
        let layout = Layout::from([(Rack::default(), 1)]);
        let objects =
            pool::objects(&Site::new(&cluster, IMAGE), &fixtures::pool(spec), &layout, &[]);
        pod_spec(&objects, "lake-worker").clone()
    };
    let pod = worker(json!({
        "affinity": {"podAntiAffinity": {PREFERRED: [{"weight": 1}]}},
        "volumes": [{"mountPath": "/opt/keys", "source": {"secret": {"secretName": "keys"}}}],
    }));
    let terms = pod["affinity"]["podAntiAffinity"][PREFERRED].as_array().unwrap();
    assert_eq!(Vec::from_iter(terms.iter().map(|term| &term["weight"])), [1, 100]);
    let has = |list: &Value, item: Value| list.as_array().unwrap().contains(&item);
    assert!(has(&pod["volumes"], json!({"name": "extra-0", "secret": {"secretName": "keys"}})));
    for container in pod["containers"].as_array().unwrap() {
        assert!(has(
            &container["volumeMounts"],
            json!({"name": "extra-0", "mountPath": "/opt/keys"})
        ));
    }
    for wrong in [json!({"podAntiAffinity": 7}), json!({"podAntiAffinity": {PREFERRED: "x"}})] {
        assert_eq!(worker(json!({"affinity": wrong}))["affinity"], wrong);
    }
}
