//! Growing the claims that exist, and the templates of those to come.

use crate::build::Manifest;
use crate::observed::{Claim, StatefulSet};
use crate::resources::Size;

/// Kubernetes lets a claim grow only once it has a volume.
pub fn is_too_small(claim: &Claim, size: &Size) -> bool {
    claim.is_bound()
        && !claim.is_terminating()
        && claim.bytes().is_some_and(|bytes| bytes < size.bytes())
}

/// A StatefulSet's claim template cannot change. So the set is deleted without its pods and made again,
/// and the new one adopts them.
pub fn needs_new_template(set: &StatefulSet, manifest: &Manifest) -> bool {
    let wanted =
        manifest["spec"]["volumeClaimTemplates"][0]["spec"]["resources"]["requests"]["storage"]
            .as_str()
            .and_then(Size::bytes_in);
    set.spec.volume_claim_templates.first().and_then(Claim::bytes) != wanted
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::parse;

    fn claim(size: &str, volume: Option<&str>) -> Value {
        json!({"spec": {"volumeName": volume, "resources": {"requests": {"storage": size}}}})
    }

    #[test]
    fn a_claim_grows_once_it_is_bound_and_never_shrinks() {
        let grows = |size, volume| is_too_small(&parse(claim(size, volume)), &Size::gibibytes(2));
        assert!(grows("1Gi", Some("pv")));
        assert!(!grows("1Gi", None) && !grows("2048Mi", Some("pv")) && !grows("3Gi", Some("pv")));
    }

    #[test]
    fn a_set_is_made_again_for_another_size_and_not_for_another_spelling() {
        let set = |size| json!({"spec": {"volumeClaimTemplates": [claim(size, None)]}});
        assert!(needs_new_template(&parse(set("1Gi")), &set("2Gi")));
        assert!(!needs_new_template(&parse(set("1Gi")), &set("1024Mi")));
        assert!(!needs_new_template(&parse(json!({})), &json!({})));
    }
}
