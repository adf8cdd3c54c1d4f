# shellcheck shell=bash
# The cluster and the client that all scenarios share.
# shellcheck disable=SC2154

cluster=hadoopcluster/lake workers=howdah.dev/pool=lake operators=app.kubernetes.io/name=howdah-operator

# apply_cluster FIELDS: with small disks and blocks, so that a little data fills them.
apply_cluster() {
  apply HadoopCluster lake "{dataNodes: {storage: {size: ${disk_size}}}, settings: {dfs.blocksize: 1m},
    security: {users: [{name: ada}]}, $1}"
}

# set_up FIRST_SCENARIO. The client and the operator are on a node that no scenario breaks: the second of some rack.
set_up() {
  safe_node=$(nodes_with_racks | awk 'seen[$2]++ && !found++ { print $1 }')
  [[ $safe_node ]] || fail "no rack has two nodes"
  disk_size=100Mi
  pinned=(--set-string "nodeSelector.kubernetes\.io/hostname=$safe_node")
  if [[ $1 == upgrade ]]; then install_old_operator; else install_operator "${pinned[@]}"; fi
  apply_cluster ''
  await_settled 3
  start_client "nodeName: $safe_node"
  kubectl exec --stdin client -- sh -c 'cat >/tmp/workload' <e2e/operator/workload
  workload keep base 8 3
  workload start
}

# With a chart whose HadoopCluster has another short name, to show whether an upgrade reaches the CRDs.
install_old_operator() {
  local chart
  chart=$(mktemp -d)
  cp -r charts/howdah-operator/. "$chart"
  sed -i 's/^\( *- \)hc$/\1oldhc/' "$chart/definitions/hadoopclusters.yaml"
  image=$old_image install_operator "${pinned[@]}"
  rm -r "$chart"
}

workload() { client sh /tmp/workload "$@"; }

# Its kubelet would otherwise take a minute or more to give it a new token or authority.
refresh_client() {
  kubectl annotate --overwrite pod/client "refreshed=$SECONDS" >/dev/null
  eventually 100 "^$(secret lake-user-howdah token | cksum)\$" client sh -c 'cksum </etc/user/token'
  eventually 100 "^$(authorities | cksum)\$" client sh -c 'cksum </etc/hadoop/ca.crt'
}

authorities() { field configmap/lake-client '.data.ca\.crt'; }

# change SPEC: merges it into the cluster's, and waits until status is about the result.
change() {
  kubectl patch "$cluster" --type merge --patch "spec: $1"
  eventually 60 "^$(field "$cluster" .metadata.generation)\$" field "$cluster" .status.observedGeneration
}

scale() { kubectl scale datanodepool/lake --replicas "$1"; }

summary() {
  kubectl get "$cluster" --output \
    'jsonpath={.status.dataNodes} {.status.underReplicatedBlocks}{range .status.conditions[*]} {.status}{end}'
}

# await_settled WORKERS [SECONDS]
await_settled() {
  eventually "${2:-240}" "^$1/$1 0 True True True True\$" summary
  eventually 30 "^$1\$" count persistentvolumeclaims "$workers"
}

# Every file reads back, and the client has made progress with no failed call.
verify() {
  await_settled 3
  workload check
}

# events REASON: their messages, oldest first.
events() {
  kubectl get events --field-selector "involvedObject.kind=HadoopCluster,involvedObject.name=lake,reason=$1" \
    --sort-by .metadata.resourceVersion --output 'jsonpath={range .items[*]}{.message}{"\n"}{end}'
}

forget_events() { kubectl delete --raw "/api/v1/namespaces/$namespace/events" >/dev/null; }

# With no warning, so that it cannot finish what it is doing or give up its Lease.
kill_operator() {
  step "killing the operator"
  local restarts=(pods "$operators" '{.status.containerStatuses[0].restartCount}') before
  before=$("${restarts[@]}")
  # shellcheck disable=SC2016
  kubectl exec deployment/howdah-operator -- sh -c 'kill -KILL $(cat /proc/1/task/1/children)' 2>/dev/null || true
  eventually 90 "^$((before + 1))\$" "${restarts[@]}"
}

uid() { field "$1" .metadata.uid; }
node_of() { field "pod/$1" .spec.nodeName; }
active_manager() { field "$cluster" .status.activeResourceManager; }
active() { field "$cluster" .status.activeNameNode; }

# stored_mebibytes POD: as the volume has it, not as Howdah reports it.
stored_mebibytes() { kubectl exec "$1" --container datanode -- du -sm /data/hdfs/pools | cut -f1; }
