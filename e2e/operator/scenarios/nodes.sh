# shellcheck shell=bash disable=SC2154
# Kubernetes nodes are drained, fail and vanish.

lab() { "${KUBE_LAB:?this scenario needs the lab}" "$@"; }

# Nodes that are alone on their racks, and so have a worker and a voter.
lone_nodes() { nodes_with_racks | awk '{ nodes[$2]++; name[$2] = $1 } END { for (r in nodes) if (nodes[r] == 1) print name[r] }' | sort; }

# Hands over first if the active shares its node with the client.
active_node() {
  local pod
  pod=$(active)
  if [[ $(node_of "$pod") == "$safe_node" ]]; then
    client howdah haadmin -failover "nn${pod##*-}" "nn$((1 - ${pod##*-}))" >&2
    pod=lake-namenode-$((1 - ${pod##*-}))
    eventually 30 "^$pod\$" active
  fi
  node_of "$pod"
}

# ready_pods SELECTOR
ready_pods() { pods "$1" '{.status.conditions[?(@.type=="Ready")].status}{.metadata.deletionTimestamp}' | grep -cx True; }

# The volumes may be local, so each node is put back once it is empty, as after a reboot.
scenario_drain() {
  local node drains=()
  for node in $(nodes_with_racks | grep -v "^$safe_node " | sort -uk2,2 | tail -2 | cut -d' ' -f1); do
    {
      kubectl drain "$node" --pod-selector howdah.dev/cluster=lake --delete-emptydir-data --timeout 5m 2>/dev/null &
      # One drain may get the worker and the other the voter, and then each waits for the other's pod to return.
      while kill -0 $! 2>/dev/null; do sleep 15 && kubectl uncordon "$node"; done
      wait $!
    } &
    drains+=($!)
  done
  while kill -0 "${drains[0]}" 2>/dev/null || kill -0 "${drains[1]}" 2>/dev/null; do
    (($(ready_pods howdah.dev/pair=lake) >= 2)) || fail "two voters are down at once"
    (($(pods "$workers" '{.status.containerStatuses[0].ready}{.metadata.deletionTimestamp}' | grep -cx true) >= 2)) ||
      fail "two DataNodes are down at once"
    sleep 0.5
  done
  for node in "${drains[@]}"; do wait "$node" || fail "a drain did not finish"; done
}

scenario_power_off() {
  local node first claims
  node=$(active_node) first=$(active)
  claims=$(kubectl get persistentvolumeclaims --output 'jsonpath={.items[*].metadata.uid}')
  step "powering off $node, which has $first"
  lab stop-node "$node"
  eventually 60 "^lake-namenode-$((1 - ${first##*-}))\$" active
  eventually 90 '^False' condition "$cluster" Ready
  eventually 30 '^0$' field poddisruptionbudget/lake-namenode .spec.maxUnavailable
  workload check
  lab start-node "$node"
  await_settled 3
  same "the claims" "$claims" "$(kubectl get persistentvolumeclaims --output 'jsonpath={.items[*].metadata.uid}')"
}

scenario_power_off_yarn() {
  local node first other
  first=$(active_manager)
  if [[ $(node_of "$first") == "$safe_node" ]]; then
    kubectl delete pod "$first"
    first=lake-resourcemanager-$((1 - ${first##*-}))
    eventually 60 "^$first\$" active_manager
    await_settled 3
  fi
  node=$(node_of "$first") other=lake-resourcemanager-$((1 - ${first##*-}))
  [[ $node != "$(node_of $other)" ]] || fail "both ResourceManagers are on $node"
  workload submit before
  eventually 90 '^4$' running_maps
  step "powering off $node, which has $first, while a job runs"
  lab stop-node "$node"
  eventually 60 "^$other\$" active_manager
  eventually 60 '^True' condition "$cluster" Available
  workload submit after
  workload finish before after >/dev/null
  lab start-node "$node"
}

scenario_cut_rack() {
  local node
  node=$(lone_nodes | sed -n 1p)
  step "cutting off $node, which is a whole rack"
  lab cut "$node"
  eventually 90 '^2/3$' field "$cluster" .status.dataNodes
  eventually 30 '^0$' field poddisruptionbudget/lake-worker .spec.maxUnavailable
  workload check
  lab heal "$node"
  await_settled 3
  eventually 30 '^1$' field poddisruptionbudget/lake-worker .spec.maxUnavailable
}

# The lab has one node fewer afterwards.
scenario_lost_node() {
  local node pod stranded
  node=$(lone_nodes | tail -1)
  stranded=$(pods howdah.dev/cluster=lake '{.metadata.name} {.spec.nodeName}' | awk -v node="$node" '$2 == node && !/resourcemanager/ { print $1 }')
  [[ $stranded == *namenode*worker* ]] || fail "$node should have a voter and a worker, and has: $stranded"
  step "removing $node for good, with the volumes of ${stranded//$'\n'/ and }"
  forget_events
  lab stop-node "$node"
  kubectl delete node "$node"
  for pod in $stranded; do eventually 180 "delete claim data-$pod: its volume is lost" events ClaimDeleted; done
  await_settled 3
  same "the claims that were deleted" "$(wc -l <<<"$stranded")" "$(events ClaimDeleted | wc -l)"
}
