//! One pass over a cluster with its pair and pools.

use std::time::Duration;

use howdah_security::{Credential, Security, TokenKey};
use k8s_openapi::api::apps::v1::StatefulSet;
use kube::ResourceExt;
use kube::api::{ApiResource, DynamicObject};
use kube::runtime::controller::Action;

use super::api::{Namespace, kind_of, parse};
use super::controller::cluster_of;
use super::{Context, accounts, act, autoscale, backup, external, keys, network, observe};
use crate::build::{self, Site};
use crate::names::label;
use crate::plan::{self, Snapshot, events, scaling, status, warnings};
use crate::resources::{ADMINISTRATOR, DataNodePool, HadoopCluster, NameNodePair, kind};

// Kubernetes sends no event when a daemon's view changes, so that is asked for on a timer.
const RECHECK_UNSETTLED: Duration = Duration::from_secs(1);
const RECHECK_SETTLED: Duration = Duration::from_secs(10);
/// Jobs wait for as long as it takes to notice them.
const RECHECK_BACKLOG: Duration = Duration::from_secs(2);

/// What the parts of a pass share.
pub struct Pass<'a> {
    pub context: &'a Context,
    pub kubernetes: Namespace,
    /// The `HadoopCluster`.
    pub object: &'a DynamicObject,
    pub site: Site<'a>,
    /// What the operator shows to this cluster's daemons.
    pub security: Security,
    pub token_key: Option<TokenKey>,
    /// Selects the cluster's objects.
    pub selector: String,
    /// What went wrong without stopping the pass.
    pub warnings: Vec<String>,
}

pub async fn pass(context: &Context, object: &DynamicObject) -> anyhow::Result<Action> {
    let cluster: HadoopCluster = parse(object)?;
    let site = Site {
        operator_namespace: &context.namespace,
        domain: &context.domain,
        ..Site::new(&cluster, &context.default_image)
    };
    let mut pass = Pass {
        context,
        kubernetes: context.kubernetes.namespace_of(object),
        object,
        security: Security::simple().with_credential(Credential::named(ADMINISTRATOR)),
        token_key: None,
        selector: format!("{}={}", label::CLUSTER, site.name),
        warnings: Vec::from_iter(plan::settings::unknown(&site)),
        site,
    };
    let have_keys_changed = keys::provide(&mut pass).await?;
    pass.kubernetes.apply_all(build::cluster::objects(&pass.site)).await?;
    if have_keys_changed {
        keys::hasten(&pass).await?;
    }
    let (pair, pool_objects) = pass.apply_members().await?;
    let pools: Vec<DataNodePool> = pool_objects.iter().map(parse).collect::<Result<_, _>>()?;
    let mut snapshot = observe::snapshot(&pass, &pools).await?;

    let restoring = backup::restore(&pass, &snapshot).await?;
    if is_live(&pair) && restoring.is_none() {
        let objects = build::pair::objects(&pass.site, &parse(&pair)?);
        act::apply_with_sets(&pass, &snapshot, objects).await?;
    }
    let sizes = scaling::sizes(&cluster, &pools, &snapshot);
    external::expose(&mut pass, &mut snapshot, &sizes).await?;
    network::fence(&pass, &snapshot).await?;
    for (pool, size) in pools.iter().zip(&sizes) {
        let objects = build::pool::objects(&pass.site, pool, &size.running, &snapshot.claims);
        act::apply_with_sets(&pass, &snapshot, objects).await?;
    }
    pass.kubernetes.apply_all(build::resourcemanager::objects(&pass.site, &pools)).await?;
    snapshot.sets = pass.kubernetes.list(&kind_of::<StatefulSet>(), &pass.selector).await?;

    let plan = plan::decide(&snapshot, &sizes);
    pass.kubernetes.apply_all(build::budgets::objects(&pass.site, plan.spare)).await?;
    act::take(&mut pass, &snapshot, &plan.actions).await;
    act::grow_claims(&mut pass, &snapshot, &pools).await;
    autoscale::resize_pools(&pass, &snapshot, &pools).await?;
    let users = accounts::keep(&mut pass, &snapshot, &plan.rollout).await;
    let last_backup = backup::schedule(&mut pass, &snapshot).await?;

    pass.report_pairs(&pair, &snapshot).await?;
    let pool_statuses = Vec::from_iter(
        pools.iter().zip(&sizes).map(|(pool, it)| status::pool(pool, it, &snapshot)),
    );
    let mut status = status::cluster(&snapshot, &pool_statuses, &plan.rollout);
    plan::accounts::report(&pass.site, &users, &mut status);
    if let Some(condition) = restoring {
        status.conditions.set(condition);
    }
    status.last_backup = last_backup;
    status.warnings.extend(plan.held);
    status.warnings.append(&mut pass.warnings);
    status.warnings.extend(pools.iter().filter_map(|pool| warnings::outgrown(pool, &snapshot)));
    status.warnings.extend(warnings::stuck_compute(&snapshot));
    status.warnings.extend(warnings::closed_nodemanager(&snapshot));
    status.warnings.extend(warnings::managers_together(&snapshot));
    for (pool, status) in pool_objects.iter().zip(&pool_statuses) {
        pass.kubernetes.set_status(&kind_of::<DataNodePool>(), pool, status).await?;
    }
    pass.kubernetes.set_status(&kind_of::<HadoopCluster>(), object, &status).await?;
    for event in events::of_change(&cluster.status.clone().unwrap_or_default(), &status) {
        pass.kubernetes.record(object, event).await;
    }

    let is_met = |kind| status.conditions.met(kind).is_some();
    let is_idle = plan.actions.is_empty() && scaling::drains(&sizes).next().is_none();
    let are_pools_ready = pool_statuses.iter().all(|it| it.conditions.met(kind::READY).is_some());
    let follows_backlog =
        |it: &DataNodePool| it.is_compute() && it.spec.data_nodes.autoscaling.is_some();
    let is_settled = is_idle && are_pools_ready && is_met(kind::READY) && is_met(kind::UP_TO_DATE);
    Ok(Action::requeue(match (is_settled, pools.iter().any(follows_backlog)) {
        (false, _) => RECHECK_UNSETTLED,
        (true, true) => RECHECK_BACKLOG,
        (true, false) => RECHECK_SETTLED,
    }))
}

impl Pass<'_> {
    /// Applies the cluster's own pair and pool, and gives that pair and all its pools.
    async fn apply_members(&self) -> anyhow::Result<(DynamicObject, Vec<DynamicObject>)> {
        let (Self { kubernetes, site, .. }, pool_kind) = (self, kind_of::<DataNodePool>());
        let pair = kubernetes.apply(build::cluster::pair(site)).await?;
        let own_pool = kubernetes.get(&pool_kind, &site.name).await?;
        kubernetes.apply(build::cluster::pool(site, own_pool.as_ref())).await?;
        Ok((pair, members(kubernetes, &pool_kind, &site.name).await?))
    }

    async fn report_pairs(&self, own: &DynamicObject, snapshot: &Snapshot) -> anyhow::Result<()> {
        let kind = kind_of::<NameNodePair>();
        for pair in members(&self.kubernetes, &kind, &self.site.name).await? {
            let status = if pair.uid() == own.uid() {
                status::pair(snapshot)
            } else {
                status::second_pair(&self.site.name)
            };
            self.kubernetes.set_status(&kind, &pair, status).await?;
        }
        Ok(())
    }
}

pub async fn members(
    kubernetes: &Namespace,
    kind: &ApiResource,
    cluster: &str,
) -> anyhow::Result<Vec<DynamicObject>> {
    let mut members = kubernetes.list_objects(kind, "").await?;
    members.retain(|member| cluster_of(member) == Some(cluster) && is_live(member));
    Ok(members)
}

fn is_live(object: &DynamicObject) -> bool {
    object.metadata.deletion_timestamp.is_none()
}

/// Tells a pair or a pool that its cluster does not exist. If it does, the cluster's pass does the rest.
pub async fn check_member(
    context: &Context,
    kind: &ApiResource,
    member: &DynamicObject,
) -> anyhow::Result<Action> {
    let kubernetes = context.kubernetes.namespace_of(member);
    let cluster = cluster_of(member).unwrap_or_default();
    if kubernetes.get_object(&kind_of::<HadoopCluster>(), cluster).await?.is_none() {
        kubernetes
            .set_condition(kind, member, status::cluster_not_found(kind::READY, cluster))
            .await?;
    }
    Ok(Action::await_change())
}
