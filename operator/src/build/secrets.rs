//! The Secrets of a cluster's keyring, its daemons and its users, and the names in its certificates.
//!
//! The keyring and the users' Secrets outlive the cluster, as its claims do. So when it is applied
//! again, the tokens and the authority that clients hold are still good.

use std::collections::{BTreeMap, BTreeSet};

use howdah_security::{Files, Keys, Role, Token, TokenFile};
use k8s_openapi::ByteString;
use serde_json::{Value, json};

use super::{Manifest, Site, external, owned_by};
use crate::exchange;
use crate::names::{self, Component, RESOURCEMANAGERS, VOTERS, annotation};
use crate::observed::{Pod, Service};
use crate::plan::Snapshot;
use crate::plan::keys::{Folder, Root};

/// In a user's Secret: the token file, which Hadoop's clients and ours read.
pub const USER_TOKEN: &str = "token";
/// Beside it: the same token as WebHDFS takes it in a URL.
pub const USER_TOKEN_URL: &str = "token.url";
/// In a key folder: its system token as a token file, for commands that are run in the daemon's container.
pub const SHELL_TOKEN: &str = "shell.token";

/// The chart lets the operator write Secrets of these types and no others.
const KEYS_TYPE: &str = "howdah.dev/keys";
const TOKEN_TYPE: &str = "howdah.dev/token";

pub fn keyring(site: &Site, root: &Root) -> Manifest {
    let mut metadata = lasting(site, &names::keyring(&site.name));
    metadata["annotations"] = json!({annotation::GENERATED: root.generated.to_string()});
    secret(metadata, KEYS_TYPE, root.keyring.to_files())
}

pub fn key_folder(site: &Site, role: Role, folder: &Folder) -> Manifest {
    let mut metadata = owned_by(site.cluster, &names::key_folder(&site.name, role), &site.labels());
    metadata["annotations"] =
        json!({annotation::CERTIFICATE: json!(folder.certificate).to_string()});
    let mut files = folder.files.clone();
    if let Some(Ok(token)) = files.get(Keys::SYSTEM_TOKEN).map(|file| Token::from_writable(file)) {
        let file = TokenFile::for_site(&token, &site.configuration());
        files.insert(SHELL_TOKEN.into(), file.encode().into());
    }
    secret(metadata, KEYS_TYPE, files)
}

/// The token file serves clients both inside and outside Kubernetes.
pub fn user(site: &Site, snapshot: &Snapshot, user: &str, token: &Token) -> Manifest {
    let mut file = TokenFile::for_site(token, &site.configuration());
    if let Some(outside) = external::configuration(site, snapshot) {
        file.tokens.extend(TokenFile::for_site(token, &outside).tokens);
    }
    let files = Files::from([
        (USER_TOKEN.into(), file.encode().into()),
        (USER_TOKEN_URL.into(), token.to_url().into()),
    ]);
    secret(lasting(site, &names::user_secret(&site.name, user)), TOKEN_TYPE, files)
}

fn lasting(site: &Site, name: &str) -> Value {
    json!({"name": name, "namespace": site.namespace, "labels": site.labels()})
}

fn secret(metadata: Value, kind: &str, files: Files) -> Manifest {
    let data = BTreeMap::from_iter(files.into_iter().map(|(name, it)| (name, ByteString(it))));
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": kind, "data": data})
}

/// Where clients outside Kubernetes find the cluster: its load balancers, and the nodes of its daemons.
pub fn outside_hosts(pods: &[Pod], services: &[Service]) -> BTreeSet<String> {
    let lasting = pods.iter().filter(|pod| {
        [Component::NameNode, Component::ResourceManager, Component::Worker]
            .iter()
            .any(|it| pod.is(*it))
    });
    let nodes = lasting.filter_map(|pod| pod.status.host_ip.clone());
    let balancers = services.iter().flat_map(|service| &service.status.load_balancer.ingress);
    nodes.chain(balancers.flat_map(|it| it.ip.iter().chain(&it.hostname)).cloned()).collect()
}

/// The names by which HTTPS clients know the daemons of a role.
pub fn hosts(
    site: &Site,
    role: Role,
    pools: &BTreeSet<String>,
    outside: &BTreeSet<String>,
) -> BTreeSet<String> {
    let name = &site.name;
    let pods_of = |component: Component| {
        let service =
            move |pool: &String| names::service_host(&component.name(pool), &site.namespace);
        pools.iter().map(move |pool| format!("*.{}", service(pool)))
    };
    let (services, pods) = match role {
        Role::Operator => return [exchange::server_name(&site.namespace, name)].into(),
        Role::NodeManager => {
            return pods_of(Component::Worker).chain(pods_of(Component::Compute)).collect();
        }
        Role::NameNode => {
            let each = (0..VOTERS).map(|index| names::voter(name, index));
            (each.chain([names::console(name)]).collect(), vec![])
        }
        Role::ResourceManager => {
            let each = (0..RESOURCEMANAGERS).map(|index| names::resourcemanager(name, index));
            (each.chain([Component::ResourceManager.name(name)]).collect(), vec![])
        }
        Role::DataNode => {
            (vec![names::webhdfs_gateway(name)], pods_of(Component::Worker).collect())
        }
    };
    let spellings = services.into_iter().flat_map(|service| {
        let host = names::service_host(&service, &site.namespace);
        [format!("{host}.{}", site.domain), host, format!("{service}.{}", site.namespace), service]
    });
    spellings.chain(pods).chain(outside.iter().chain(&site.security().hosts).cloned()).collect()
}
