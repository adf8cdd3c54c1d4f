//! The chart's PodMonitor against the pods and policies that the operator builds.

use super::security::{open_ports, selects};
use super::*;

const MONITOR: &str = include_str!("../../../../charts/howdah-operator/monitoring/daemons.yaml");

#[test]
fn prometheus_finds_and_reaches_each_daemon_once_and_no_other_pod() {
    let monitor: Value = serde_yaml::from_str(MONITOR).unwrap();
    let endpoints = monitor["podMetricsEndpoints"].as_array().unwrap();
    let is_scraped = |port: &&Value| endpoints.iter().any(|it| it["port"] == port["name"]);
    let clients = json!([{"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "monitoring"}}}]);
    let prometheus = ("monitoring", json!({}));

    for security in [json!({}), json!({"networkPolicy": {"clients": clients}})] {
        let cluster = fixtures::cluster(json!({"security": security}));
        let site = site_of(&cluster);
        let compute = fixtures::pool(json!({"role": "Compute"}));
        let mut objects = everything(json!({"security": security}));
        objects.extend(pool::objects(&site, &compute, &Layout::from([(Rack::default(), 1)]), &[]));
        let (policies, mut scraped) = (network::policies(&site, false), BTreeSet::new());
        for set in objects.iter().filter(|object| object["kind"] == "StatefulSet") {
            let pod = &set["spec"]["template"];
            let labels = &pod["metadata"]["labels"];
            assert!(selects(&monitor["selector"], labels), "{labels}");
            for container in pod["spec"]["containers"].as_array().unwrap() {
                let ports = container["ports"].as_array().unwrap().iter().filter(is_scraped);
                let http = &container["readinessProbe"]["httpGet"]["port"];
                assert_eq!(Vec::from_iter(ports.map(|port| &port["containerPort"])), [http]);
                let open = open_ports(&policies, Some(&prometheus), labels);
                assert!(open.iter().any(|port| http == port), "{http} is not among {open:?}");
                let json_logs = json!({"name": "HOWDAH_LOG_FORMAT", "value": "json"});
                assert!(container["env"].as_array().unwrap().contains(&json_logs));
                let [component, daemon] = [&labels[label::COMPONENT], &container["name"]];
                scraped.insert([component, daemon].map(|it| it.as_str().unwrap()).join(" "));
            }
        }
        let expected = [
            "compute nodemanager",
            "namenode namenode",
            "resourcemanager resourcemanager",
            "worker datanode",
            "worker nodemanager",
        ];
        assert_eq!(Vec::from_iter(scraped), expected);

        let job = fixtures::job(json!({"script": "ls"}));
        let [_, step] = job::attempt(&site, &job, Default::default(), &job.spec.graph()[0], 1);
        assert!(!selects(&monitor["selector"], &step["spec"]["template"]["metadata"]["labels"]));
    }
}
