# shellcheck shell=bash disable=SC2154
# New images and options, and the operator's own comings and goings.

daemon_images() { pods howdah.dev/cluster=lake '{.spec.containers[0].image}' | sort | uniq -c | xargs; }

# The checksum of the program that the first worker's DataNode is running.
running_build() {
  # shellcheck disable=SC2016
  kubectl exec "$(pods "$workers" '{.metadata.name}' | sed -n 1p)" --container datanode -- \
    sh -c 'read -r pid </proc/1/task/1/children; cksum <"/proc/$pid/exe"'
}

short_name() { field crd/hadoopclusters.howdah.dev '.spec.names.shortNames[0]'; }

# The cluster names no image, so it follows the operator's.
scenario_upgrade() {
  scale 6
  await_settled 6
  workload keep single 12 1
  local first standby build
  first=$(active) build=$(running_build)
  standby=lake-namenode-$((1 - ${first##*-}))
  same "the old CRD's short name" oldhc "$(short_name)"
  forget_events
  helm upgrade operator charts/howdah-operator --wait --timeout 3m "${pinned[@]}" \
    --set-string "image.repository=${image%:*},image.tag=${image##*:}" >/dev/null
  same "the new CRD's short name" hc "$(short_name)"
  eventually 240 . events Maintenance
  kill_operator
  eventually 400 "^11 $image\$" daemon_images
  await_settled 6

  [[ $(running_build) != "$build" ]] || fail "$old_image and $image hold the same build"
  same "the order of the NameNodes" "lake-namenode-2 $standby $first" "$(events PodDeleted | grep -o 'lake-namenode-.' | xargs)"
  same "the handovers" "hand over to NameNode ${standby##*-}" "$(events HandedOver)"
  same "the racks that went whole" 2 "$(events Maintenance | grep -c ,)"
  workload check
  workload drop single
  scale 3
}

scenario_broken_image() {
  local before good others='howdah.dev/cluster=lake,statefulset.kubernetes.io/pod-name!=lake-namenode-2'
  before=$(pods "$others" '{.metadata.uid}') good=$(field "$cluster" .spec.image)
  change '{image: localhost/howdah:missing}'
  eventually 90 'waiting because namenode in pod lake-namenode-2 is waiting \((ErrImagePull|ImagePullBackOff)' \
    condition "$cluster" UpToDate
  workload check
  step "reverting"
  change "{image: ${good:-null}}"
  await_settled 3
  same "the other pods" "$before" "$(pods "$others" '{.metadata.uid}')"
}

scenario_pod_options() {
  local pod=lake-resourcemanager-0 node
  node=$(nodes_with_racks | awk -v old="$(node_of $pod)" '$1 != old && !found++ { print $1 }')
  change "{resourceManager: {
    resources: {requests: {memory: 99Mi}}, tolerations: [{key: spot, operator: Exists}],
    volumes: [{mountPath: /opt/extra, source: {configMap: {name: lake-client}}}],
    affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms:
      [{matchFields: [{key: metadata.name, operator: In, values: [$node]}]}]}}}}}"
  await_settled 3
  same "the ResourceManager's node, memory and toleration" "$node 99Mi spot" \
    "$(field pod/$pod '.spec.nodeName} {.spec.containers[0].resources.requests.memory} {.spec.tolerations[0].key')"
  kubectl exec $pod -- test -s /opt/extra/core-site.xml
  eventually 30 'both ResourceManagers are on one node' field "$cluster" .status.warnings
  change '{resourceManager: null}'
}

leader() { field lease/howdah-operator .spec.holderIdentity; }

scenario_leader() {
  local first second
  first=$(leader)
  kubectl scale deployment/howdah-operator --replicas 2
  kubectl rollout status deployment/howdah-operator --timeout 2m
  second=$(pods "$operators" '{.metadata.name}' | grep -vx "$first")
  same "the leader" "$first" "$(leader)"
  scale 4
  await_settled 4
  ! kubectl logs "$second" | grep 'applying' || fail "$second acted without the Lease"

  step "stopping the leader, so that the other finishes the work"
  kubectl delete pod "$first"
  eventually 30 '^howdah-operator-' leader
  [[ $(leader) != "$first" ]] || fail "$first kept the Lease"
  scale 3
  await_settled 3
  kubectl scale deployment/howdah-operator --replicas 1
  eventually 60 '^1$' count pods "$operators"
}
