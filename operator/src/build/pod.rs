//! What every pod, container and StatefulSet has in common.

use howdah_config::{Authentication, keys};
use howdah_security::{Role, TOKEN_FILE_VARIABLE};
use serde_json::{Value, json};

use super::{Labels, Manifest, Ports, Site, secrets};
use crate::names::{self, annotation};
use crate::resources::{PodOptions, Storage};

/// The user `howdah` of the image.
const USER_ID: u32 = 10_001;
const CONFIG_DIR: &str = "/etc/howdah";
const KEYS_DIR: &str = "/etc/howdah-keys";
const KERBEROS: (&str, &str) = ("kerberos", "/etc/howdah-kerberos");
const USER: (&str, &str) = ("user", "/etc/howdah-user");
pub const INDEX: (&str, &str) = ("POD_INDEX", "metadata.labels['apps.kubernetes.io/pod-index']");
pub const HOST_LABEL: &str = "kubernetes.io/hostname";

/// The claim's volume, and where its daemon mounts it.
pub const DATA: (&str, &str) = (names::DATA_VOLUME, "/data");
/// Below the volume's root, which may hold a `lost+found` that only root can read.
pub const DATA_DIR: &str = "/data/hdfs";

/// A container with no privileges and the cluster's configuration.
fn container(site: &Site, name: &str, mounts: &[(&str, &str)]) -> Value {
    let mut volume_mounts = vec![
        json!({"name": "config", "mountPath": CONFIG_DIR, "readOnly": true}),
        // Jobs run in the NodeManager's container, and must not see the DataNode's files.
        json!({"name": "tmp", "mountPath": "/tmp", "subPath": name}),
    ];
    volume_mounts
        .extend(mounts.iter().map(|(name, path)| json!({"name": name, "mountPath": path})));
    json!({
        "name": name,
        "image": site.image,
        "imagePullPolicy": "IfNotPresent",
        "env": [{"name": "HADOOP_CONF_DIR", "value": CONFIG_DIR}],
        "volumeMounts": volume_mounts,
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "capabilities": {"drop": ["ALL"]},
        },
    })
}

pub fn set_variable(container: &mut Value, name: &str, value: &str) {
    push(&mut container["env"], json!({"name": name, "value": value}));
}

/// Sets a variable to a field of the pod.
pub fn pass_field(container: &mut Value, name: &str, field: &str) {
    let variable = json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": field}}});
    push(&mut container["env"], variable);
}

fn mount_secret(container: &mut Value, (name, path): (&str, &str)) {
    push(
        &mut container["volumeMounts"],
        json!({"name": name, "mountPath": path, "readOnly": true}),
    );
}

fn secret_volume(name: &str, secret: &str) -> Value {
    json!({"name": name, "secret": {"secretName": secret, "defaultMode": 0o440}})
}

fn keys_volume(role: Role) -> String {
    format!("keys-{}", role.as_str())
}

/// The volumes of those of the cluster's secrets that one of these containers mounts.
fn secret_volumes(site: &Site, containers: &[Value]) -> Vec<Value> {
    let folders = Role::ALL.map(|role| (keys_volume(role), names::key_folder(&site.name, role)));
    let keytab =
        site.security().kerberos.iter().map(|it| (KERBEROS.0.into(), it.secret_name.clone()));
    let mounts = containers.iter().filter_map(|it| it["volumeMounts"].as_array()).flatten();
    let is_mounted = |name: &str| mounts.clone().any(|mount| mount["name"] == name);
    let mounted = folders.into_iter().chain(keytab).filter(|(name, _)| is_mounted(name));
    mounted.map(|(name, secret)| secret_volume(&name, &secret)).collect()
}

/// Has the command of a [`one_off`] pod act as one of the cluster's users.
pub fn act_as(site: &Site, pod: &mut Value, user: &str) {
    let container = &mut pod["containers"][0];
    set_variable(container, "HADOOP_USER_NAME", user);
    if site.security().is_enforced() {
        set_variable(
            container,
            TOKEN_FILE_VARIABLE,
            &format!("{}/{}", USER.1, secrets::USER_TOKEN),
        );
        mount_secret(container, USER);
        push(&mut pod["volumes"], secret_volume(USER.0, &names::user_secret(&site.name, user)));
    }
}

/// A pod that meets the `restricted` Pod Security level and has no access to Kubernetes.
pub fn spec(
    site: &Site,
    options: &PodOptions,
    mut containers: Vec<Value>,
    mut volumes: Vec<Value>,
) -> Value {
    for (index, extra) in options.volumes.iter().enumerate() {
        let mut volume = extra.source.0.as_object().cloned().unwrap_or_default();
        let name = json!(format!("extra-{index}"));
        for container in &mut containers {
            push(
                &mut container["volumeMounts"],
                json!({"name": name, "mountPath": extra.mount_path}),
            );
        }
        volume.insert("name".into(), name);
        volumes.push(volume.into());
    }
    volumes.extend(secret_volumes(site, &containers));
    volumes
        .push(json!({"name": "config", "configMap": {"name": names::client_config(&site.name)}}));
    volumes.push(json!({"name": "tmp", "emptyDir": {}}));
    json!({
        "containers": containers,
        "volumes": volumes,
        "nodeSelector": options.node_selector,
        "tolerations": options.tolerations,
        "affinity": options.affinity,
        "imagePullSecrets": site.cluster.spec.image_pull_secrets,
        "automountServiceAccountToken": false,
        "enableServiceLinks": false,
        "securityContext": {
            "runAsNonRoot": true,
            "runAsUser": USER_ID,
            "runAsGroup": USER_ID,
            "fsGroup": USER_ID,
            // Otherwise each start walks every block file.
            "fsGroupChangePolicy": "OnRootMismatch",
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    })
}

/// A pod that runs `command` once, with its words unchanged.
pub fn one_off(
    site: &Site,
    options: &PodOptions,
    name: &str,
    command: &[String],
    mounts: &[(&str, &str)],
    volumes: Vec<Value>,
) -> Value {
    let mut container = container(site, name, mounts);
    // Deleting the pod must reach every process of a script: `howdah` kills its job when told to stop.
    container["command"] = json!(["tini", "-g", "--"]);
    // Kubernetes expands `$(NAME)` and turns `$$` into `$`.
    container["args"] = command.iter().map(|word| word.replace('$', "$$")).collect();
    container["workingDir"] = json!("/tmp");
    container["resources"] = requests("50m", "64Mi");
    let mut pod = spec(site, options, vec![container], volumes);
    pod["restartPolicy"] = json!("Never");
    pod
}

pub fn requests(cpu: &str, memory: &str) -> Value {
    json!({"requests": {"cpu": cpu, "memory": memory}})
}

/// The user's resources for the daemon, or else a request small enough for a laptop.
pub fn resources(options: &PodOptions, default_memory: &str) -> Value {
    options
        .resources
        .as_ref()
        .map_or_else(|| requests("100m", default_memory), |resources| json!(resources))
}

pub struct Daemon {
    /// It names the `howdah` subcommand and the container.
    pub role: Role,
    /// Values may hold `$(VARIABLE)`, which Kubernetes expands.
    pub settings: Vec<(&'static str, String)>,
    /// Variables, and the fields of the pod from which they come.
    pub variables: &'static [(&'static str, &'static str)],
    pub http_port: u16,
    /// Takes only TLS, and so may be exposed.
    pub https_port: Option<u16>,
    pub ports: Ports,
    pub mounts: &'static [(&'static str, &'static str)],
    pub resources: Value,
}

impl Daemon {
    pub fn container(self, site: &Site) -> Value {
        let listeners =
            [(keys::BIND_HOST, "0.0.0.0".into()), (keys::HTTP_PORT, self.http_port.to_string())];
        let mut container = container(site, self.role.as_str(), self.mounts);
        let security = self.secure(site, &mut container);
        let mut args = vec![self.role.as_str().to_owned()];
        for (key, value) in listeners.into_iter().chain(security).chain(self.settings) {
            args.extend(["-D".to_owned(), format!("{key}={value}")]);
        }
        let probe = |path: &str, period: u32, failures: i32| {
            json!({
                "httpGet": {"path": path, "port": self.http_port},
                "periodSeconds": period,
                "timeoutSeconds": 5,
                "failureThreshold": failures,
            })
        };
        set_variable(&mut container, howdah_telemetry::FORMAT_VARIABLE, "json");
        for (name, field) in self.variables {
            pass_field(&mut container, name, field);
        }
        container["args"] = json!(args);
        container["ports"] = self
            .ports
            .iter()
            .map(|(name, port)| json!({"name": name, "containerPort": port}))
            .collect();
        container["resources"] = self.resources;
        // A start takes as long as the disk needs. Killing it would only begin it again.
        container["startupProbe"] = probe("/healthz", 1, i32::MAX);
        container["livenessProbe"] = probe("/healthz", 10, 12);
        container["readinessProbe"] = probe("/readyz", 1, 5);
        container
    }

    /// Mounts this role's secrets and no other's, and gives the settings that name them.
    fn secure(&self, site: &Site, container: &mut Value) -> Vec<(&'static str, String)> {
        if !site.security().is_enforced() {
            return Vec::new();
        }
        mount_secret(container, (&keys_volume(self.role), KEYS_DIR));
        let mut settings = vec![(keys::KEYS_DIR, KEYS_DIR.to_owned())];
        settings.extend(self.https_port.map(|port| (keys::HTTPS_PORT, port.to_string())));
        if matches!(self.role, Role::NameNode | Role::ResourceManager) {
            let file = format!("{KEYS_DIR}/{}", secrets::SHELL_TOKEN);
            set_variable(container, TOKEN_FILE_VARIABLE, &file);
        }
        match (&site.security().kerberos, self.role) {
            (None, _) => {}
            // Whoever has the keytab can be any user, so it stays away from where jobs run.
            (Some(_), Role::NodeManager) => {
                settings.push((keys::AUTHENTICATION, Authentication::Token.to_string()));
            }
            (Some(_), _) => {
                mount_secret(container, KERBEROS);
                settings.push((keys::KERBEROS_KEYTAB, format!("{}/keytab", KERBEROS.1)));
                set_variable(container, "KRB5_CONFIG", &format!("{}/krb5.conf", KERBEROS.1));
                set_variable(container, "KRB5RCACHEDIR", "/tmp");
            }
        }
        settings
    }
}

/// Keeps the selected pods apart on each topology key where it can. A hard rule would rule out small
/// clusters, and could strand a pod whose volume is already on a node.
pub fn spread(pod: &mut Value, selector: &Labels, topology_keys: &[&str]) {
    let path = ["affinity", "podAntiAffinity", "preferredDuringSchedulingIgnoredDuringExecution"];
    // Indexing would panic on what a user got wrong. That is left for the API server to refuse.
    let terms = path.iter().try_fold(pod, |parent, field| {
        (parent.is_object() || parent.is_null()).then(|| &mut parent[field])
    });
    let Some(terms) = terms else { return };
    for key in topology_keys {
        let term = json!({"topologyKey": key, "labelSelector": {"matchLabels": selector}});
        push(terms, json!({"weight": 100, "podAffinityTerm": term}));
    }
}

pub fn push(list: &mut Value, item: Value) {
    match list {
        Value::Null => *list = json!([item]),
        Value::Array(items) => items.push(item),
        _ => {}
    }
}

pub fn claim_spec(storage: &Storage) -> Value {
    json!({
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": storage.storage_class_name,
        "resources": {"requests": {"storage": storage.size}},
    })
}

pub struct StatefulSet<'a> {
    pub metadata: Value,
    pub labels: &'a Labels,
    pub service: &'a str,
    pub replicas: u32,
    pub pod: Value,
    pub storage: Option<&'a Storage>,
}

impl StatefulSet<'_> {
    pub fn manifest(self, site: &Site) -> Manifest {
        // Daemons read their settings once, so new settings have to make a new revision.
        let settings = names::digest(&site.startup_configuration().to_xml());
        let security = site.trust.as_ref().map(|trust| {
            names::digest(&format!("{} {}", trust.token_key, site.security().encryption))
        });
        let annotations = json!({annotation::SETTINGS: settings, annotation::SECURITY: security});
        // Kubernetes labels each claim as the selector says, and keeps it when the set goes.
        let claims = self
            .storage
            .map(|storage| [json!({"metadata": {"name": DATA.0}, "spec": claim_spec(storage)})]);
        json!({
            "apiVersion": "apps/v1",
            "kind": "StatefulSet",
            "metadata": self.metadata,
            "spec": {
                "replicas": self.replicas,
                "serviceName": self.service,
                "selector": {"matchLabels": self.labels},
                "podManagementPolicy": "Parallel",
                // Only the operator knows when the cluster can spare a pod.
                "updateStrategy": {"type": "OnDelete"},
                "persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Retain", "whenScaled": "Retain"},
                "volumeClaimTemplates": claims,
                "template": {
                    "metadata": {"labels": self.labels, "annotations": annotations},
                    "spec": self.pod,
                },
            },
        })
    }
}
