# shellcheck shell=bash disable=SC2154
# New images and options, and the operator's own comings and goings.

daemon_images() { pods howdah.dev/cluster=lake '{.spec.containers[0].image}' | sort | uniq -c | xargs; }

scenario_upgrade() {
  scale 6
  await_settled 6
  workload keep single 12 1
  local first standby
  first=$(active)
  standby=lake-namenode-$((1 - ${first##*-}))
  forget_events
  change "{image: '$next_image'}"
  eventually 240 . events Maintenance
  kill_operator
  eventually 400 "^10 $next_image\$" daemon_images
  await_settled 6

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

scenario_gateway() {
  local address url
  change '{gateway: {serviceType: NodePort}}'
  address=$(field "node/$safe_node" '.status.addresses[?(@.type=="InternalIP")].address')
  url="http://$address:$(field service/lake-webhdfs '.spec.ports[0].nodePort')/webhdfs/v1/tmp/outside?user.name=ada"
  eventually 30 '^$' curl --noproxy '*' -fsS --max-time 10 --upload-file LICENSE "$url&op=CREATE&overwrite=true"
  same "what came back" "$(<LICENSE)" "$(curl --noproxy '*' -fsS "$url&op=OPEN")"
  same "what a client inside reads" "$(<LICENSE)" "$(dfs -cat /tmp/outside)"
  change '{gateway: null}'
  same "the Service" "ClusterIP " "$(field service/lake-webhdfs '.spec.type} {.spec.ports[0].nodePort')"
}

scenario_pod_options() {
  local pod=lake-resourcemanager-0 node
  node=$(nodes_with_racks | awk -v old="$(node_of $pod)" '$1 != old { print $1; exit }')
  refused "which Howdah uses" HadoopCluster bad '{dataNodes: {volumes: [{mountPath: /data/x, source: {emptyDir: {}}}]}}'
  change "{resourceManager: {
    volumes: [{mountPath: /opt/extra, source: {configMap: {name: lake-client}}}],
    affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms:
      [{matchFields: [{key: metadata.name, operator: In, values: [$node]}]}]}}}}}"
  await_settled 3
  same "the ResourceManager's node" "$node" "$(node_of $pod)"
  kubectl exec $pod -- test -s /opt/extra/core-site.xml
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
