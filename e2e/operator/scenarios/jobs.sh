# shellcheck shell=bash disable=SC2154
# Jobs run while their workers, their queues and their ResourceManagers change.

burst=datanodepool/burst

running_maps() { workload running; }
burst_size() { field $burst '.spec.replicas} {.status.replicas} {.status.readyReplicas'; }

# finish_unharmed JOB...: each must succeed, and no task may have had to run again.
finish_unharmed() {
  local attempts
  attempts=$(workload finish "$@")
  # Each master numbers attempts from a multiple of 1000. A job that was still queued when the
  # ResourceManager restarted starts with its second.
  same "the attempts that gave the output" 0 "$(awk -F_ '{ print $NF % 1000 }' <<<"$attempts" | sort -u)"
  same "the maps that were started" $((4 * $#)) "$(workload started "$@")"
}

scenario_queues() {
  local others='howdah.dev/cluster=lake,app.kubernetes.io/component!=resourcemanager' before first
  before=$(pods "$others" '{.metadata.uid}') first=$(active_manager)
  workload submit steady
  eventually 90 '^4$' running_maps
  forget_events
  step "declaring queues while a job runs"
  change '{yarn: {scheduler: fair, queues: [{path: default, weight: 2, minUserPercent: 50},
    {path: etl, guaranteePercent: 60, maxPercent: 90}, {path: etl.nightly, guaranteePercent: 50, preemptible: false},
    {path: etl.hourly, guaranteePercent: 50, maxUserPercent: 200}]}}'
  await_settled 3
  same "the pods that were replaced" "lake-resourcemanager-$((1 - ${first##*-})) $first" \
    "$(events PodDeleted | grep -o 'lake-[a-z]*-[-a-z0-9]*' | xargs)"
  same "the other pods" "$before" "$(pods "$others" '{.metadata.uid}')"
  workload submit nightly -D mapreduce.job.queuename=root.etl.nightly
  eventually 60 'root\.etl\.nightly' client howdah yarn application -list
  finish_unharmed steady nightly
  change '{yarn: null}'
}

scenario_compute() {
  step "taking the NodeManagers out of the storage pool, which waits for a job"
  workload submit early
  eventually 90 '^4$' running_maps
  change '{dataNodes: {role: Storage}}'
  eventually 120 'cannot stop yet: it runs [0-9]+ containers, for at most 300 s' condition "$cluster" UpToDate
  finish_unharmed early
  await_settled 3
  eventually 30 '^0$' field "$cluster" .status.nodeManagers

  step "sending a burst of jobs to a compute pool that has no workers"
  apply DataNodePool burst '{cluster: lake, role: Compute, replicas: 0, autoscaling: {maxReplicas: 4, scaleDownDelaySeconds: 10}}'
  eventually 30 '^0 0 0$' burst_size
  forget_events
  for job in one two three; do workload submit $job; done
  eventually 180 '^12$' running_maps
  eventually 30 '^[34]$' field $burst .status.readyReplicas
  finish_unharmed one two three
  eventually 120 '^0 0 0$' burst_size
  eventually 60 '^0$' count pods howdah.dev/pool=burst
  events Autoscaled
  events Autoscaled | awk '$7 + 0 < $5 { down = 1 } $7 + 0 > $5 && down { exit 1 }' || fail "the pool grew again after it had shrunk"

  step "scaling it with an HPA, and then to zero under a job"
  kubectl patch $burst --type merge --patch 'spec: {autoscaling: null, replicas: 1}'
  kubectl autoscale $burst --min 2 --max 2
  eventually 90 '^2 2 2$' burst_size
  kubectl delete horizontalpodautoscaler burst
  workload submit last -D mapreduce.map.cpu.vcores=2
  eventually 90 '^[34]$' running_maps
  kubectl scale $burst --replicas 0
  eventually 30 '^False Draining: .*burst-compute-1 waits because it runs' condition $burst Scaled
  finish_unharmed last
  eventually 60 '^0$' count pods howdah.dev/pool=burst
  kubectl delete $burst
  change '{dataNodes: {role: null}}'
}
