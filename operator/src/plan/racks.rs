//! How many of a pool's workers each rack gets.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::{NodeSelector, NodeSelectorRequirement, Taint};
use serde::Deserialize;

use crate::names::{self, Rack, label};
use crate::observed::{Claim, Node, StatefulSet};
use crate::resources::{PodOptions, Toleration};

pub type Layout = BTreeMap<Rack, u32>;

pub fn total(layout: &Layout) -> u32 {
    layout.values().sum()
}

/// What the pool's StatefulSets are set to.
pub fn current(pool: &str, sets: &[StatefulSet]) -> Layout {
    sets.iter()
        .filter(|set| set.in_pool(pool))
        .map(|set| (set.rack(label::RACK), set.spec.replicas))
        .collect()
}

/// The fewest workers that keep each of the pool's volumes mounted.
///
/// It comes from the claims, which outlive the pool, so a pool that is applied again finds them all.
pub fn holding_data(pool: &str, claims: &[Claim]) -> Layout {
    let mut layout = Layout::new();
    let kept = |claim: &&Claim| claim.in_pool(pool) && claim.is_bound() && !claim.is_terminating();
    for claim in claims.iter().filter(kept) {
        if let Some(ordinal) = names::ordinal(claim.name()) {
            let replicas = layout.entry(claim.rack(label::RACK)).or_default();
            *replicas = ordinal.saturating_add(1).max(*replicas);
        }
    }
    layout
}

/// The racks on which a worker could be scheduled.
pub fn usable(nodes: &[Node], rack_label: &str, options: &PodOptions) -> BTreeSet<Rack> {
    let required = options.affinity.as_ref().and_then(|affinity| {
        let selector =
            &affinity.0["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
        Option::<NodeSelector>::deserialize(selector).ok()?
    });
    let fits = |node: &&Node| {
        !node.spec.unschedulable
            && required.as_ref().is_none_or(|selector| selects(selector, node))
            && options.node_selector.iter().all(|(key, value)| node.label(key) == Some(value))
            && !node.spec.taints.iter().any(|taint| repels(taint, &options.tolerations))
    };
    let mut racks: BTreeSet<_> =
        nodes.iter().filter(fits).map(|node| node.rack(rack_label)).collect();
    // Workers of the unnamed rack may land anywhere, so beside real racks it would be a false one.
    if racks.len() > 1 {
        racks.remove(&Rack::default());
    }
    racks
}

fn selects(selector: &NodeSelector, node: &Node) -> bool {
    selector.node_selector_terms.iter().any(|term| {
        term.match_expressions.iter().flatten().all(|rule| holds(rule, node.label(&rule.key)))
            // A node's name is the only field that can be matched.
            && term.match_fields.iter().flatten().all(|rule| holds(rule, Some(node.name())))
    })
}

fn holds(rule: &NodeSelectorRequirement, actual: Option<&str>) -> bool {
    let values = rule.values.as_deref().unwrap_or_default();
    let is_listed = values.iter().any(|value| Some(value.as_str()) == actual);
    let order = || Some(actual?.parse::<i64>().ok()?.cmp(&values.first()?.parse().ok()?));
    match rule.operator.as_str() {
        "In" => is_listed,
        "NotIn" => !is_listed,
        "Exists" => actual.is_some(),
        "DoesNotExist" => actual.is_none(),
        "Gt" => order().is_some_and(Ordering::is_gt),
        "Lt" => order().is_some_and(Ordering::is_lt),
        _ => false,
    }
}

fn repels(taint: &Taint, tolerations: &[Toleration]) -> bool {
    // A volume stays on its rack for good, so a node's passing condition must not decide the layout.
    let passing = taint.key.starts_with("node.kubernetes.io/");
    let tolerated = tolerations.iter().any(|toleration| {
        let covers = |field: &Option<String>, value: &str| {
            field.as_deref().is_none_or(|f| f.is_empty() || f == value)
        };
        let same_value = toleration.value.as_deref().unwrap_or_default()
            == taint.value.as_deref().unwrap_or_default();
        covers(&toleration.key, &taint.key)
            && covers(&toleration.effect, &taint.effect)
            && (toleration.operator.as_deref() == Some("Exists") || same_value)
    });
    taint.effect != "PreferNoSchedule" && !passing && !tolerated
}

/// The layout nearest to `current` that has `desired` workers.
///
/// New workers go to the emptiest usable racks, and the fullest racks give workers up. The answer stays
/// the same while they leave one by one, so no worker is drained in vain.
pub fn plan(
    desired: u32,
    current: &Layout,
    holding_data: &Layout,
    usable: &BTreeSet<Rack>,
) -> Layout {
    let floor = |rack: &Rack| holding_data.get(rack).copied().unwrap_or(0);
    let mut layout = holding_data.clone();
    for (rack, &replicas) in current {
        // With nowhere else to go, a pending pod stays, where a node autoscaler can see it.
        let stays = usable.is_empty() || usable.contains(rack);
        layout.insert(rack.clone(), floor(rack).max(if stays { replicas } else { 0 }));
    }
    for _ in desired..total(&layout) {
        // Between equal racks, a worker that has no volume is the cheaper to remove.
        let fullest =
            layout.iter_mut().max_by_key(|(rack, replicas)| (**replicas, **replicas > floor(rack)));
        let Some((_, fullest)) = fullest else { break };
        *fullest -= 1;
    }
    for _ in total(&layout)..desired {
        let Some(emptiest) =
            usable.iter().min_by_key(|rack| layout.get(rack).copied().unwrap_or(0))
        else {
            break;
        };
        *layout.entry(emptiest.clone()).or_default() += 1;
    }
    layout
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::parse;

    /// Reads "a2 b1" as two workers on rack a and one on rack b.
    fn layout(text: &str) -> Layout {
        text.split_whitespace()
            .map(|word| (Rack(word[..1].into()), word[1..].parse().unwrap()))
            .collect()
    }

    fn racks(names: &str) -> BTreeSet<Rack> {
        names.chars().map(|name| Rack(name.into())).collect()
    }

    #[test]
    fn layouts() {
        let cases = [
            ("a new pool is even", 7, "", "", "abc", "a3 b2 c2"),
            ("growth fills a new rack first", 5, "a2 b1", "a2 b1", "abc", "a2 b2 c1"),
            ("a new rack moves nobody", 3, "a2 b1", "a2 b1", "abc", "a2 b1"),
            ("shrinking is even", 4, "a3 b2 c2", "a3 b2 c2", "abc", "a2 b1 c1"),
            ("a worker without a volume goes first", 5, "a2 b2 c2", "a1 b2 c2", "abc", "a1 b2 c2"),
            ("workers without volumes go", 4, "a9 b9 c9", "a1 b1 c1", "abc", "a2 b1 c1"),
            ("a pool applied again finds its racks", 5, "", "a2 b3", "abc", "a2 b3"),
            ("a lost rack keeps its volumes", 3, "a1 b1 c1", "a1 b1 c1", "ab", "a1 b1 c1"),
            ("a pending worker leaves a lost rack", 3, "a1 b1 c1", "a1 b1", "ab", "a2 b1 c0"),
            ("without nodes nothing changes", 4, "a1 b1 c1", "", "", "a1 b1 c1"),
        ];
        for (case, desired, current, data, usable, expected) in cases {
            assert_eq!(
                plan(desired, &layout(current), &layout(data), &racks(usable)),
                layout(expected),
                "{case}"
            );
        }
    }

    #[test]
    fn a_plan_has_the_right_size_moves_no_volume_and_holds_while_it_is_carried_out() {
        let mut random = StdRng::seed_from_u64(1);
        for _ in 0..2_000 {
            let mut some_layout = || -> Layout {
                let counts =
                    racks("abcd").into_iter().map(|rack| (rack, random.random_range(0..4)));
                counts.filter(|(_, count)| *count > 0).collect()
            };
            let (current, data) = (some_layout(), some_layout());
            let usable = some_layout().into_keys().chain(racks("a")).collect();
            let desired = random.random_range(1..16);
            let planned = plan(desired, &current, &data, &usable);
            assert_eq!(total(&planned), desired);
            let mut left = plan(desired.max(total(&data)), &data, &data, &BTreeSet::new());
            let target = plan(desired, &left, &left, &BTreeSet::new());
            while let Some((_, count)) =
                left.iter_mut().find(|(rack, count)| **count > target[*rack])
            {
                *count -= 1;
                assert_eq!(plan(desired, &left, &left, &BTreeSet::new()), target);
            }
            if data.iter().any(|(rack, count)| planned[rack] < *count) {
                let had = |rack| current.get(rack).max(data.get(rack)).copied().unwrap_or(0);
                assert!(planned.iter().all(|(rack, count)| *count <= had(rack)));
            }
        }
    }

    #[test]
    fn only_this_pools_bound_claims_hold_data() {
        let claim = |name: &str, pool: &str, rack: &str, volume: Option<&str>| json!({"metadata": {"name": name, "labels": {label::POOL: pool, label::RACK: rack}}, "spec": {"volumeName": volume}});
        let claims: Vec<Claim> = parse(json!([
            claim("data-lake-worker-a-2", "lake", "a", Some("pv")),
            claim("data-lake-worker-a-0", "lake", "a", Some("pv")),
            claim("data-lake-worker-b-0", "lake", "b", None),
            claim("data-cold-worker-c-0", "cold", "c", Some("pv")),
        ]));
        assert_eq!(holding_data("lake", &claims), layout("a3"));
    }

    #[test]
    fn racks_come_from_the_nodes_that_would_take_a_worker() {
        let node =
            |rack: &str, spec: Value| json!({"metadata": {"labels": {"zone": rack}}, "spec": spec});
        let tainted = |key: &str, effect: &str| json!({"taints": [{"key": key, "value": "yes", "effect": effect}]});
        let nodes: Vec<Node> = parse(json!([
            {},
            node("a", json!({})),
            node("b", tainted("node.kubernetes.io/not-ready", "NoExecute")),
            node("c", tainted("spot", "PreferNoSchedule")),
            node("d", tainted("storage", "NoSchedule")),
            node("e", json!({"unschedulable": true})),
        ]));
        let usable_with = |options: Value| usable(&nodes, "zone", &parse(options));
        assert_eq!(usable_with(json!({})), racks("abc"));
        assert_eq!(
            usable_with(json!({"tolerations": [{"key": "storage", "value": "yes"}]})),
            racks("abcd")
        );
        assert_eq!(
            usable_with(json!({"tolerations": [{"key": "storage", "value": "no"}]})),
            racks("abc")
        );
        assert_eq!(usable_with(json!({"tolerations": [{"operator": "Exists"}]})), racks("abcd"));
        assert_eq!(usable_with(json!({"nodeSelector": {"zone": "b"}})), racks("b"));
        for (operator, expected) in [("In", "ab"), ("NotIn", "c"), ("Exists", "abc"), ("Gt", "")] {
            let rule = json!({"key": "zone", "operator": operator, "values": ["a", "b"]});
            let required = json!({"nodeSelectorTerms": [{"matchExpressions": [rule]}]});
            let affinity = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}});
            assert_eq!(usable_with(json!({"affinity": affinity})), racks(expected), "{operator}");
        }
        assert_eq!(
            usable(&nodes, "absent", &PodOptions::default()),
            BTreeSet::from([Rack::default()])
        );
    }
}
