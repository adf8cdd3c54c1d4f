# shellcheck shell=bash disable=SC2154
# A cluster starts, rests, is deleted and comes back.

scenario_startup() {
  local start=$SECONDS took
  apply HadoopCluster fresh '{}'
  kubectl wait --for condition=Ready hadoopcluster/fresh --timeout 5m
  took=$((SECONDS - start))
  kubectl delete hadoopcluster fresh --cascade=foreground
  kubectl delete persistentvolumeclaims --selector howdah.dev/cluster=fresh
  step "a default cluster was Ready after $took s"
  ((took <= 30)) || fail "that is more than 30 s"
}

# Of everything that the operator writes, but for its Lease.
versions() {
  kubectl get howdah,statefulsets,services,configmaps,poddisruptionbudgets,persistentvolumeclaims,pods,events \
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
  kubectl delete hadoopcluster typo --cascade=foreground
  kubectl delete persistentvolumeclaims --selector howdah.dev/cluster=typo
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
  workload start
}

scenario_uninstall() {
  workload stop
  helm uninstall operator --wait >/dev/null
  same "the definitions that are kept" 4 "$(kubectl get crds --output name | grep -c 'howdah\.dev$')"
  dfs -cat /base-1 | cmp - <(client cat /tmp/copies/base-1) || fail "the cluster does not serve without its operator"
  kubectl delete namespace "$namespace" --timeout 3m
}
