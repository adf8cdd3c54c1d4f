# shellcheck shell=bash disable=SC2154
# Workers come and go, and disks grow.

scenario_shrink() {
  step "growing to 4, and giving the new worker single replicas and open files"
  scale 4
  await_settled 4
  local last number
  last=$(pods "$workers" '{.metadata.name}' | grep -- '-1$')
  workload keep single 24 1
  (($(stored_mebibytes "$last") > 1)) || fail "$last holds nothing, so draining it would prove nothing"
  for number in 1 2 3 4; do workload open "open-$number"; done
  eventually 30 '^4$' client sh -c 'howdah dfs -ls / | grep -c /open-'

  step "shrinking to 3, with the operator killed on the way"
  forget_events
  scale 3
  eventually 30 "^False Draining: .*$last" condition "$cluster" Scaled
  kill_operator
  kubectl get datanodepool/lake --output 'jsonpath={.status.draining}{"\n"}'
  workload close
  verify
  same "the workers on each rack" "1 1 1" "$(with_racks "$workers" | per_rack)"
  same "what was decommissioned" "decommission $last" "$(events Decommissioning)"

  step "waiting at 3 when asked for 2"
  local before
  before=$(pods "$workers" '{.metadata.uid}')
  scale 2
  eventually 30 '^False ScaleDownHeld: pool lake keeps 3 workers, not 2: files have 3 replicas' condition "$cluster" Scaled
  workload check
  same "the workers" "$before" "$(pods "$workers" '{.metadata.uid}')"
  scale 3
  workload drop single
  workload drop open
}

scenario_retire() {
  local pod claim before
  pod=$(pods "$workers" '{.metadata.name}' | sed -n 1p)
  claim=persistentvolumeclaim/data-$pod
  before=$(uid "$claim")
  workload keep single 9 1
  kubectl annotate "$claim" howdah.dev/retire=true
  eventually 240 '^replaced$' is_replaced "$claim" "$before"
  verify
  same "the workers on each rack" "1 1 1" "$(with_racks "$workers" | per_rack)"
  workload drop single
}

# is_replaced OBJECT OLD_UID
is_replaced() {
  local now
  now=$(uid "$1") && [[ $now != "$2" ]] && echo replaced
}

# The most and the least that a worker's volume holds, in MiB, differ by this much.
unevenness() {
  local pod
  for pod in $(pods "$workers" '{.metadata.name}'); do stored_mebibytes "$pod"; done |
    sort -n | awk 'NR == 1 { least = $1 } END { print $1 - least }'
}

scenario_autoscale() {
  step "filling past the target"
  forget_events
  change '{dataNodes: {autoscaling: {maxReplicas: 6, targetDiskPercent: 40, lookAheadSeconds: 0, scaleDownDelaySeconds: 15}}}'
  workload keep fill $((${disk_size%Mi} * 45 / 100)) 3
  await_settled 6
  same "the workers on each rack" "2 2 2" "$(with_racks "$workers" | per_rack)"
  step "evening out, to within the balancer's ten points either way"
  eventually 240 '^even$' is_even

  step "deleting the data"
  workload drop fill
  await_settled 3
  same "the autoscaler's steps" $'from 3 to 6\nfrom 6 to 3' "$(events Autoscaled | grep -o 'from . to .')"
  change '{dataNodes: {autoscaling: null}}'
}

is_even() {
  local gap
  gap=$(unevenness)
  if ((gap <= ${disk_size%Mi} / 5 + 2)); then echo even; else echo "$gap MiB apart"; fi
}

claim_sizes() {
  kubectl get persistentvolumeclaims --selector "$1" --output 'jsonpath={.items[*].status.capacity.storage}'
}

scenario_grow() {
  local voters
  voters=$(pods howdah.dev/pair=lake '{.metadata.uid}')
  disk_size=$((${disk_size%Mi} + 50))Mi
  change "{dataNodes: {storage: {size: $disk_size}}, nameNodes: {storage: {size: 11Gi}}}"
  eventually 60 "^$disk_size $disk_size $disk_size\$" claim_sizes "$workers"
  eventually 60 '^11Gi 11Gi 11Gi$' claim_sizes howdah.dev/pair=lake
  eventually 240 "^$((${disk_size%Mi} * 3)).0Mi\$" field "$cluster" .status.capacity
  same "the NameNodes, which need no restart" "$voters" "$(pods howdah.dev/pair=lake '{.metadata.uid}')"
  same "the size of future claims" "$disk_size $disk_size $disk_size" "$(kubectl get statefulsets --selector "$workers" \
    --output 'jsonpath={.items[*].spec.volumeClaimTemplates[0].spec.resources.requests.storage}')"
}
