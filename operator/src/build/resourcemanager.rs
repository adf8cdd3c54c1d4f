//! The two ResourceManagers, and the settings that only they read.

use std::collections::{BTreeMap, BTreeSet};

use howdah_config::keys;
use howdah_security::Role;
use serde_json::json;

use super::pod::{self, Daemon, StatefulSet};
use super::{Manifest, Ports, Site, only, owned_by, service};
use crate::names::{self, Component, RESOURCEMANAGERS, port};
use crate::resources::{DataNodePool, People, PoolRole, Queue, Yarn};

pub(super) const PORTS: Ports = &[
    ("rpc", port::RESOURCEMANAGER_RPC),
    ("control", port::RESOURCEMANAGER_CONTROL),
    ("http", port::RESOURCEMANAGER_HTTP),
    ("history", port::JOB_HISTORY),
];
const INDEX: &str = "howdah.resourcemanager.index";
const SCHEDULER: &str = "yarn.resourcemanager.scheduler.class";
const LARGEST_MEMORY: &str = "yarn.scheduler.maximum-allocation-mb";
const LARGEST_VCORES: &str = "yarn.scheduler.maximum-allocation-vcores";
pub const QUEUE_PREFIX: &str = "yarn.scheduler.capacity.";
const SUBMITTERS: &str = "acl_submit_applications";
pub const QUEUE_PROPERTIES: [&str; 8] = [
    "capacity",
    "maximum-capacity",
    "weight",
    "minimum-user-limit-percent",
    "user-limit-factor",
    "disable_preemption",
    SUBMITTERS,
    "acl_administer_queue",
];

/// They keep their state in HDFS, so they have no claims.
pub fn objects(site: &Site, pools: &[DataNodePool]) -> Vec<Manifest> {
    let name = Component::ResourceManager.name(&site.name);
    let labels = site.component_labels(Component::ResourceManager);
    let metadata = owned_by(site.cluster, &name, &labels);
    let spec = &site.cluster.spec;
    let daemon = Daemon {
        role: Role::ResourceManager,
        settings: vec![
            (INDEX, "$(POD_INDEX)".into()),
            (keys::JOB_HISTORY_PORT, port::JOB_HISTORY.to_string()),
        ],
        variables: &[pod::INDEX],
        http_port: port::RESOURCEMANAGER_HTTP,
        https_port: Some(port::RESOURCEMANAGER_HTTPS),
        ports: PORTS,
        mounts: &[],
        resources: pod::resources(&spec.resource_manager, "128Mi"),
    };
    // As arguments they change no other pod's template.
    let mut container = daemon.container(site);
    let limits = largest_container(pools).filter(|(key, _)| !spec.settings.contains_key(key));
    for (key, value) in limits.chain(scheduling(&spec.yarn)) {
        pod::push(&mut container["args"], json!("-D"));
        pod::push(&mut container["args"], json!(format!("{key}={value}")));
    }
    let mut pod = pod::spec(site, &spec.resource_manager, vec![container], Vec::new());
    pod::spread(&mut pod, &labels, &[pod::HOST_LABEL, &spec.rack_label]);

    let mut objects = Vec::from_iter((0..RESOURCEMANAGERS).map(|index| {
        let pod = names::resourcemanager(&site.name, index);
        service(owned_by(site.cluster, &pod, &labels), &only(&labels, &pod), PORTS)
    }));
    // Only the active is ready.
    let mut active = service(metadata.clone(), &labels, PORTS);
    active["spec"]["publishNotReadyAddresses"] = json!(false);
    let replicas = RESOURCEMANAGERS as u32;
    let set =
        StatefulSet { metadata, labels: &labels, service: &name, replicas, pod, storage: None };
    objects.extend([active, set.manifest(site)]);
    objects
}

/// A pool may have no worker yet, so the nodes that have joined do not show what could run.
fn largest_container(pools: &[DataNodePool]) -> impl Iterator<Item = (String, String)> {
    let specs = pools.iter().map(|pool| &pool.spec.data_nodes);
    let offers = specs.filter(|spec| spec.role != PoolRole::Storage).map(|spec| &spec.compute);
    let memory = offers.clone().map(|offer| offer.memory.mebibytes()).max();
    let vcores = offers.map(|offer| offer.vcores.unsigned_abs().into()).max();
    [(LARGEST_MEMORY, memory), (LARGEST_VCORES, vcores)]
        .into_iter()
        .filter_map(|(key, most)| Some((key.to_owned(), most?.to_string())))
}

fn scheduling(yarn: &Yarn) -> BTreeMap<String, String> {
    let mut settings = BTreeMap::new();
    settings.extend(yarn.scheduler.map(|it| (SCHEDULER.to_owned(), it.name().to_owned())));
    let mut children = BTreeMap::<String, BTreeSet<&str>>::new();
    for queue in &yarn.queues {
        let mut path = format!("{QUEUE_PREFIX}root");
        for name in queue.path.split('.') {
            children.entry(path.clone()).or_default().insert(name);
            path = format!("{path}.{name}");
        }
        let given = QUEUE_PROPERTIES.into_iter().zip(properties(queue));
        settings.extend(given.filter_map(|(key, value)| Some((format!("{path}.{key}"), value?))));
    }
    if yarn.queues.iter().any(|queue| queue.submitters.is_some()) {
        // Hadoop admits whomever any queue above admits. So the root admits nobody, and each queue
        // with no list at or above it, and none below it, admits everyone.
        let root = format!("{QUEUE_PREFIX}root");
        let listed = yarn.queues.iter().filter(|queue| queue.submitters.is_some());
        let listed = Vec::from_iter(listed.map(|queue| format!("{}.", queue.path)));
        for queue in &yarn.queues {
            let path = format!("{}.", queue.path);
            if !listed.iter().any(|other| other.starts_with(&path) || path.starts_with(other)) {
                settings.insert(format!("{root}.{path}{SUBMITTERS}"), "*".into());
            }
        }
        settings.insert(format!("{root}.{SUBMITTERS}"), " ".into());
    }
    for (parent, names) in children {
        settings.insert(format!("{parent}.queues"), Vec::from_iter(names).join(","));
    }
    settings
}

/// In the order of [`QUEUE_PROPERTIES`].
fn properties(queue: &Queue) -> [Option<String>; 8] {
    let text = |number: Option<i32>| number.map(|number| number.to_string());
    [
        text(queue.guarantee_percent),
        text(queue.max_percent),
        text(queue.weight),
        text(queue.min_user_percent),
        queue.max_user_percent.map(|percent| (f64::from(percent) / 100.0).to_string()),
        queue.preemptible.map(|is_allowed| (!is_allowed).to_string()),
        queue.submitters.as_ref().map(People::acl),
        queue.administrators.as_ref().map(People::acl),
    ]
}
