# shellcheck shell=bash disable=SC2154
# A cluster starts, rests, is deleted and comes back.

scenario_startup() {
  local start=$SECONDS took
  apply HadoopCluster fresh '{}'
  kubectl wait --for condition=Ready hadoopcluster/fresh --timeout 5m
  took=$((SECONDS - start))
  erase fresh
  step "a default cluster was Ready after $took s"
  ((took <= 30)) || fail "that is more than 30 s"
}

# As on kind or minikube: one node, with no rack label.
scenario_one_node() {
  local here="{nodeSelector: {kubernetes.io/hostname: $safe_node}}"
  apply HadoopCluster small "{rackLabel: example.com/none, nameNodes: $here, dataNodes: $here, resourceManager: $here}"
  kubectl wait --for condition=Ready hadoopcluster/small --timeout 5m
  same "the nodes" "$safe_node" "$(pods howdah.dev/cluster=small '{.spec.nodeName}' | sort -u)"
  kubectl exec small-resourcemanager-0 -- sh -ec 'howdah dfs -put /etc/passwd /in
    howdah example wordcount /in /out 2>/dev/null; howdah dfs -cat "/out/part-*" | grep -q ^root:'
  erase small
}

scenario_invalid() {
  check_validation
  apply DataNodePool idle '{cluster: lake, role: Compute, replicas: 0, compute: {memory: 1Gi}}'
  refused "cannot gain or lose its volumes" DataNodePool idle '{cluster: lake, role: Storage, replicas: 0}'
  kubectl delete datanodepool idle

  step "checking what the operator may not do"
  local right itself=(--as "system:serviceaccount:$namespace:howdah-operator")
  for right in "list secrets" "create pods" "create pods --subresource exec" "patch nodes" "delete hadoopclusters"; do
    # shellcheck disable=SC2086
    same "whether it may $right" no "$(kubectl auth can-i $right "${itself[@]}" 2>/dev/null)"
  done
  denied "may write only Secrets" kubectl create secret generic other "${itself[@]}"
}

# Of everything that the operator writes, but for its Lease.
versions() {
  kubectl get howdah,statefulsets,services,configmaps,secrets,networkpolicies,poddisruptionbudgets,persistentvolumeclaims,pods,events \
    --output 'jsonpath={range .items[*]}{.kind} {.metadata.name} {.metadata.resourceVersion} {.source.component}{"\n"}{end}' |
    awk '$1 != "Event" || $4 == "howdah-operator"'
  # An apply that changes nothing leaves the version as it is, but is logged.
  kubectl logs deployment/howdah-operator | grep -c applying
}

scenario_settled() {
  workload stop
  local before
  sleep 15 # the last writes reach status
  before=$(versions)
  sleep 25 # two passes
  same "the versions" "$before" "$(versions)"
  workload start

  step "reporting an unknown setting"
  apply HadoopCluster typo '{settings: {dfs.blocksise: 1m}, nameNodes: {nodeSelector: {nowhere: here}},
    dataNodes: {nodeSelector: {nowhere: here}}, resourceManager: {nodeSelector: {nowhere: here}}}'
  eventually 30 'unknown settings.*dfs.blocksise' field hadoopcluster/typo .status.warnings
  eventually 30 'pod typo-namenode-. cannot be scheduled' condition hadoopcluster/typo Ready
  erase typo
}

scenario_delete_pods() {
  workload stop
  kubectl delete pods --selector howdah.dev/cluster=lake
  eventually 120 '^7$' ready_pods howdah.dev/cluster=lake
  await_settled 3
  workload start
}

delete_cluster() {
  workload stop
  kubectl delete "$cluster" --cascade=foreground --timeout 3m
}

scenario_reapply() {
  delete_cluster
  apply_cluster ''
  await_settled 3
  workload start
}

scenario_restore() {
  kubectl apply --filename examples/kubernetes/backups.yaml
  workload stop
  change '{backup: {schedule: "* * * * *", claimName: backups}}'
  eventually 150 '^2' field "$cluster" .status.lastBackup

  step "losing all three NameNodes' volumes, and naming a backup that does not exist"
  delete_cluster
  kubectl delete persistentvolumeclaims --selector howdah.dev/pair=lake
  apply_cluster 'restore: {claimName: backups, file: absent.backup}'
  eventually 90 '^False RestoreFailed: .*absent.backup' condition "$cluster" Ready
  same "the NameNodes that have started" 0 "$(count pods howdah.dev/pair=lake)"

  step "starting from the newest backup"
  apply_cluster 'restore: {claimName: backups}'
  await_settled 3
  refresh_client # a restore ends every token
  workload start
}

scenario_uninstall() {
  workload stop
  helm uninstall operator --wait >/dev/null
  same "the definitions that are kept" 4 "$(kubectl get crds --output name | grep -c 'howdah\.dev$')"
  dfs -cat /base-1 | cmp - <(client cat /tmp/copies/base-1) || fail "the cluster does not serve without its operator"
  kubectl delete namespace "$namespace" --timeout 3m
}
