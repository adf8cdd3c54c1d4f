use super::*;
use crate::fixtures::{self, parse};
use crate::names::{Rack, annotation};
use crate::plan::racks::Layout;
use crate::resources::DataNodePool;

const IMAGE: &str = "howdah:test";

fn everything(spec: Value) -> Vec<Manifest> {
    let cluster = fixtures::cluster(spec);
    let site = Site::new(&cluster, IMAGE);
    let layout = Layout::from([(Rack("a".into()), 2), (Rack::default(), 1)]);
    [
        cluster::objects(&site),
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

fn submitter(spec: Value) -> (Vec<String>, Value) {
    let cluster = fixtures::cluster(json!({}));
    let [files, job] = job::objects(&Site::new(&cluster, IMAGE), &fixtures::job(spec));
    (parse(job["spec"]["template"]["spec"]["containers"][0]["args"].clone()), files["data"].clone())
}

#[test]
fn every_address_in_the_configuration_is_a_port_of_a_cluster_ip_service() {
    let objects = everything(json!({}));
    let mut conf = Configuration::new();
    for xml in find(&objects, "ConfigMap", "lake-client")["data"].as_object().unwrap().values() {
        conf.load_xml(xml.as_str().unwrap()).unwrap();
    }
    assert_eq!(conf.get("fs.defaultFS").unwrap(), "hdfs://lake");
    let addresses =
        Vec::from_iter(conf.iter().flat_map(|(_, value)| value.split(',')).filter_map(|value| {
            let (service, port) = value.split_once(".data.svc:")?;
            Some((service, port.parse::<u16>().unwrap()))
        }));
    assert_eq!(addresses.len(), 9);
    for (service, port) in addresses {
        let spec = &find(&objects, "Service", service)["spec"];
        assert!(
            spec["ports"].as_array().unwrap().iter().any(|entry| entry["port"] == port),
            "{service}:{port}"
        );
        assert!(spec["clusterIP"].is_null() && spec["publishNotReadyAddresses"] == true);
    }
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
fn a_users_words_reach_the_job_unchanged() {
    let (args, _) = submitter(json!({
        "example": {"name": "grep", "args": ["/a b; c", "$(HADOOP_CONF_DIR)$$"]},
        "settings": {"mapreduce.job.name": "it's"},
    }));
    assert_eq!(
        args,
        [
            "howdah",
            "example",
            "grep",
            "-D",
            "mapreduce.job.name=it's",
            "/a b; c",
            "$$(HADOOP_CONF_DIR)$$$$"
        ]
    );
}

#[test]
fn streaming_ships_its_files() {
    let (args, files) = submitter(json!({"streaming": {
        "input": ["/a", "/b"], "output": "/out", "mapper": "map.py", "reducer": "uniq -c",
        "files": {"map.py": "print(1)\n", "words.py": ""},
    }}));
    let expected = "howdah|streaming|-files|/job/map.py,/job/words.py|-input|/a|-input|/b|-output|/out|-mapper|map.py|-reducer|uniq -c";
    assert_eq!(args.join("|"), expected);
    assert_eq!(files, json!({"map.py": "print(1)\n", "words.py": ""}));
}

#[test]
fn a_script_travels_as_a_file_without_windows_marks() {
    let (args, files) = submitter(json!({"script": "\u{feff}echo $(date)\r\nexit\r\n"}));
    assert_eq!(files, json!({"script": "echo $(date)\nexit\n"}));
    assert!(args.iter().all(|word| !word.contains("date")));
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
