//! Keeps a cluster's keyring and its daemons' key folders.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::ensure;
use howdah_security::{Files, Keys, Role, Security};
use k8s_openapi::api::core::v1::{Pod, Secret, Service};
use kube::ResourceExt;
use kube::api::{DynamicObject, ObjectMeta};

use super::act::note;
use super::api::{Namespace, is_labelled_for, kind_of, now, parse, taken};
use super::cluster::{Pass, members};
use crate::build::secrets;
use crate::names::{self, annotation};
use crate::observed;
use crate::plan::events::Event;
use crate::plan::keys::{Seen, plan};
use crate::resources::{DataNodePool, HadoopCluster};

/// A Secret as the API server gave it, and what it holds.
pub struct Stored {
    pub object: DynamicObject,
    pub secret: observed::Secret,
}

/// The operator may not list Secrets, so it reads each by its name.
pub async fn read(
    kubernetes: &Namespace,
    cluster: &String,
    name: &str,
) -> anyhow::Result<Option<Stored>> {
    let kind = kind_of::<Secret>();
    let Some(object) = kubernetes.get_object(&kind, name).await? else { return Ok(None) };
    ensure!(is_labelled_for(&object, Some(cluster)), taken(&kind, name));
    Ok(Some(Stored { secret: parse(&object)?, object }))
}

/// What the operator shows to a cluster's daemons, given its own key folder.
pub fn security(cluster: &HadoopCluster, folder: &Files) -> anyhow::Result<Security> {
    let security = Security::with_keys(Keys::from_files(folder)?)?;
    Ok(security.with_encryption(cluster.spec.security.encryption))
}

/// Comes before all that needs the keys, and leaves them in `pass`. Gives whether a folder has changed.
pub async fn provide(pass: &mut Pass<'_>) -> anyhow::Result<bool> {
    let Pass { kubernetes, site, .. } = &*pass;
    if !site.security().is_enforced() {
        return Ok(false);
    }
    let keyring = read(kubernetes, &site.name, &names::keyring(&site.name)).await?;
    let mut folders = BTreeMap::new();
    for role in Role::ALL {
        let folder = read(kubernetes, &site.name, &names::key_folder(&site.name, role)).await?;
        folders.extend(folder.map(|folder| (role, folder)));
    }
    let plan = plan(&Seen {
        keyring: keyring.as_ref().map(|it| &it.secret),
        folders: folders.iter().map(|(role, it)| (*role, &it.secret)).collect(),
        hosts: hosts(pass).await?,
        lifetime: site.security().lifetime(),
        now: now().parse()?,
    })?;

    pass.site.trust = Some(plan.trust);
    let Pass { kubernetes, site, .. } = &*pass;
    kubernetes.apply_over(secrets::keyring(site, &plan.root), keyring.map(|it| it.object)).await?;
    let mut has_changed = false;
    for (role, folder) in &plan.folders {
        let live = folders.remove(role).map(|it| it.object);
        let before = live.as_ref().and_then(ResourceExt::resource_version);
        let after = kubernetes.apply_over(secrets::key_folder(site, *role, folder), live).await?;
        has_changed |= after.resource_version() != before;
    }
    if let Some((reason, message)) = plan.news {
        kubernetes.record(pass.object, Event::normal(reason, message.into())).await;
    }
    pass.security = security(site.cluster, &plan.folders[&Role::Operator].files)?;
    pass.token_key = Some(plan.root.keyring.token_key().clone());
    Ok(has_changed)
}

async fn hosts(pass: &Pass<'_>) -> anyhow::Result<BTreeMap<Role, BTreeSet<String>>> {
    let Pass { kubernetes, site, selector, .. } = pass;
    let pools = members(kubernetes, &kind_of::<DataNodePool>(), &site.name).await?;
    let pools = pools.iter().map(ResourceExt::name_any).chain([site.name.clone()]).collect();
    let mut outside = BTreeSet::new();
    if site.cluster.spec.external.is_some() || site.cluster.spec.gateway.is_exposed() {
        let pods = kubernetes.list(&kind_of::<Pod>(), selector).await?;
        let services = kubernetes.list(&kind_of::<Service>(), selector).await?;
        outside = secrets::outside_hosts(&pods, &services);
    }
    Ok(Role::ALL.map(|role| (role, secrets::hosts(site, role, &pools, &outside))).into())
}

/// A kubelet refreshes a pod's volumes about once a minute, and at once when the pod changes.
pub async fn hasten(pass: &Pass<'_>) -> anyhow::Result<()> {
    let kind = kind_of::<Pod>();
    for pod in pass.kubernetes.list_objects(&kind, &pass.selector).await? {
        let whichever = ObjectMeta { name: pod.metadata.name, ..Default::default() };
        let note = note(annotation::KEYS_CHANGED, Some(now()));
        if let Err(error) = pass.kubernetes.patch(&kind, &whichever, note).await {
            tracing::debug!("new keys will reach a pod later: {error:#}");
        }
    }
    Ok(())
}
