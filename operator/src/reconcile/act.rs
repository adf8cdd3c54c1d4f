//! Carries a plan out.

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use kube::ResourceExt;
use kube::api::DeleteParams;
use serde_json::{Value, json};

use super::api::{is_conflict, kind_of};
use super::cluster::Pass;
use super::daemons::Daemons;
use super::{namenodes, resourcemanagers};
use crate::build::Manifest;
use crate::names::{Component, annotation};
use crate::plan::events::Event;
use crate::plan::{Action, Cause, Snapshot, storage, warnings};
use crate::resources::DataNodePool;

/// Applies objects among which may be StatefulSets whose claim templates have changed.
pub async fn apply_with_sets(
    pass: &Pass<'_>,
    snapshot: &Snapshot,
    objects: Vec<Manifest>,
) -> anyhow::Result<()> {
    let kind = kind_of::<StatefulSet>();
    for object in objects {
        let is_it = |name: &str| object["kind"] == *kind.kind && object["metadata"]["name"] == name;
        match snapshot.sets.iter().find(|set| is_it(set.name())) {
            Some(set) if set.is_terminating() => {}
            Some(set) if storage::needs_new_template(set, &object) => {
                pass.kubernetes.delete(&kind, &set.metadata, DeleteParams::orphan()).await?;
            }
            _ => drop(pass.kubernetes.apply(object).await?),
        }
    }
    Ok(())
}

/// No action depends on an earlier one of the same plan, so one that fails holds up no other.
pub async fn take(pass: &mut Pass<'_>, snapshot: &Snapshot, actions: &[Action<'_>]) {
    for action in actions {
        let daemons = Daemons { snapshot, security: &pass.security };
        let outcome = match action {
            Action::SetDuty(duty, nodes) => namenodes::set_duty(daemons, *duty, nodes).await,
            Action::Forget(nodes) => namenodes::forget(daemons, nodes).await,
            Action::HandOver(to) => namenodes::hand_over(daemons, *to).await,
            Action::DeletePod(pod, cause) => {
                let grace_period_seconds =
                    matches!(cause, Cause::Lost | Cause::Overdue).then_some(0);
                let how = DeleteParams { grace_period_seconds, ..Default::default() };
                pass.kubernetes.delete(&kind_of::<Pod>(), &pod.metadata, how).await
            }
            Action::DeleteClaim(claim, _) => {
                let kind = kind_of::<PersistentVolumeClaim>();
                pass.kubernetes.delete(&kind, &claim.metadata, DeleteParams::default()).await
            }
            Action::SetDraining(is_draining, hosts) => {
                resourcemanagers::set_draining(daemons, *is_draining, hosts).await
            }
            Action::NoteDrain(pod, since) => {
                let note = note(annotation::DRAINING_SINCE, since.map(|time| time.to_string()));
                pass.kubernetes.patch(&kind_of::<Pod>(), &pod.metadata, note).await
            }
            Action::NoteOrphans(claim, may_hold) => {
                let note = note(annotation::MAY_HOLD_ORPHANS, may_hold.then(|| "true".into()));
                pass.kubernetes
                    .patch(&kind_of::<PersistentVolumeClaim>(), &claim.metadata, note)
                    .await
            }
        };
        report(pass, action.reason(), action.to_string(), outcome).await;
    }
}

/// A patch that sets an annotation, or removes it.
pub fn note(key: &str, value: Option<String>) -> Value {
    json!({"metadata": {"annotations": {key: value}}})
}

pub async fn grow_claims(pass: &mut Pass<'_>, snapshot: &Snapshot, pools: &[DataNodePool]) {
    let cluster = pass.site.cluster;
    for claim in &snapshot.claims {
        let pool = pools.iter().find(|pool| claim.in_pool(&pool.name_any()));
        let size = match pool {
            Some(pool) => &pool.spec.data_nodes.storage.size,
            None if claim.is(Component::NameNode) => &cluster.spec.name_nodes.storage.size,
            None => continue,
        };
        if storage::is_too_small(claim, size) {
            let patch = json!({"spec": {"resources": {"requests": {"storage": size}}}});
            let kind = kind_of::<PersistentVolumeClaim>();
            let outcome = pass.kubernetes.patch(&kind, &claim.metadata, patch).await;
            let has_failed = outcome.is_err();
            let message = format!("grow claim {} to {}", claim.name(), String::from(size.clone()));
            report(pass, Some("ClaimGrown"), message, outcome).await;
            // The rest would be refused for the same reason, on every pass.
            if has_failed {
                break;
            }
        }
    }
    pass.warnings.extend(warnings::growing_claims(snapshot));
}

async fn report(
    pass: &mut Pass<'_>,
    reason: Option<&str>,
    deed: String,
    outcome: anyhow::Result<()>,
) {
    match (outcome, reason) {
        (Ok(()), Some(reason)) => {
            pass.kubernetes.record(pass.object, Event::normal(reason, deed)).await
        }
        (Err(error), _) if !is_conflict(&error) => {
            pass.warnings.push(format!("failed to {deed}: {error:#}"))
        }
        _ => {}
    }
}
