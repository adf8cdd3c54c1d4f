//! The PodDisruptionBudgets that pace a drain of Kubernetes nodes.

use serde_json::json;

use super::{Manifest, Site, owned_by};
use crate::names::Component;
use crate::plan::health::Spare;

/// One budget covers the workers of all pools, since a block's replicas can be in any of them.
pub fn objects(site: &Site, spare: Spare) -> [Manifest; 2] {
    [(Component::NameNode, spare.voter), (Component::Worker, spare.worker)].map(
        |(component, can_spare_one)| {
            let labels = site.component_labels(component);
            json!({
                "apiVersion": "policy/v1",
                "kind": "PodDisruptionBudget",
                "metadata": owned_by(site.cluster, &component.name(&site.name), &labels),
                "spec": {"maxUnavailable": u8::from(can_spare_one), "selector": {"matchLabels": labels}},
            })
        },
    )
}
