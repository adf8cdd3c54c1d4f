//! Keeps a cluster's NetworkPolicies.

use k8s_openapi::api::networking::v1::NetworkPolicy;

use super::api::kind_of;
use super::cluster::Pass;
use crate::build;
use crate::plan::Snapshot;

pub async fn fence(pass: &Pass<'_>, snapshot: &Snapshot) -> anyhow::Result<()> {
    let Pass { kubernetes, site, .. } = pass;
    // Once `external` is gone from the spec, DataNodes give their outside addresses until they are replaced.
    let policies = build::network::policies(site, !snapshot.services.is_empty());
    if site.security().network_policy.enabled {
        return kubernetes.apply_all(policies).await;
    }
    for name in policies.iter().filter_map(|policy| policy["metadata"]["name"].as_str()) {
        kubernetes.delete_own(&kind_of::<NetworkPolicy>(), name, &site.name).await?;
    }
    Ok(())
}
