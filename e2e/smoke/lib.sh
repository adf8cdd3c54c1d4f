# shellcheck shell=bash
# Helpers for suites that drive the operator. The caller sets `namespace` and `image`, and is at the repository's root.
# shellcheck disable=SC2154

kubectl() { command kubectl --namespace "$namespace" "$@"; }
helm() { command helm --namespace "$namespace" "$@"; }

step() { printf -- '--- [%3d s] %s\n' "$SECONDS" "$*"; }

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# same WHAT EXPECTED ACTUAL
same() {
  [[ $2 == "$3" ]] || fail "$1 (< expected, > actual):"$'\n'"$(diff <(echo "$2") <(echo "$3") | head -20)"
}

# eventually SECONDS PATTERN CMD...: repeats CMD until it succeeds with output that matches PATTERN.
eventually() {
  local deadline=$((SECONDS + $1)) output
  until output=$("${@:3}" 2>&1) && [[ $output =~ $2 ]]; do
    ((SECONDS < deadline)) || fail "after $1 s, '${*:3}' still gives '$output', not /$2/"
    sleep 0.5
  done
}

# field OBJECT JSONPATH
field() { kubectl get "$1" --output "jsonpath={$2}"; }

# condition OBJECT TYPE: prints "STATUS REASON: MESSAGE".
condition() {
  kubectl get "$1" --output "jsonpath={range .status.conditions[?(@.type==\"$2\")]}{.status} {.reason}: {.message}{end}"
}

# apply KIND NAME SPEC [FLAG...]
apply() {
  kubectl apply "${@:4}" --filename - <<<"{apiVersion: howdah.dev/v1alpha1, kind: $1, metadata: {name: $2}, spec: $3}"
}

# refused ADVICE KIND NAME SPEC
refused() {
  local output
  ! output=$(apply "${@:2}" 2>&1) || fail "the API server accepted $2 $3 with $4"
  [[ $output == *"$1"* ]] || fail "the refusal of $4 does not say '$1': $output"
}

# The cluster `lake` must exist, with disks of more than 1Mi.
check_validation() {
  step "refusing invalid specs"
  refused "raise dataNodes.replicas to 3" HadoopCluster bad '{dataNodes: {replicas: 2}}'
  refused "such as 100Gi" HadoopCluster bad '{dataNodes: {storage: {size: 10GB}}}'
  refused "remove fs.defaultFS" HadoopCluster bad '{settings: {fs.defaultFS: "file:///"}}'
  refused "at most 28" HadoopCluster a-name-that-is-29-letters-lon '{}'
  refused "cannot shrink" HadoopCluster lake '{dataNodes: {storage: {size: 1Mi}}}'
  refused "storageClassName cannot change" HadoopCluster lake '{dataNodes: {storage: {storageClassName: b}}}'
  refused "raise maxReplicas" HadoopCluster bad '{dataNodes: {autoscaling: {maxReplicas: 2}}}'
  refused "raise minReplicas" HadoopCluster bad '{dataNodes: {autoscaling: {minReplicas: 0, maxReplicas: 5}}}'
  refused "add a DataNodePool whose role is Compute" HadoopCluster bad '{dataNodes: {role: Compute}}'
  refused "five cron fields" HadoopCluster bad '{backup: {schedule: nightly, claimName: backups}}'
  refused "which Howdah uses" HadoopCluster bad '{dataNodes: {volumes: [{mountPath: /data/x, source: {emptyDir: {}}}]}}'
  refused "joined by dots" HadoopCluster bad '{yarn: {queues: [{path: "a b"}]}}'
  refused "write etl.nightly for" HadoopCluster bad '{yarn: {queues: [{path: root.a}]}}'
  refused "Duplicate value" HadoopCluster bad '{yarn: {queues: [{path: a}, {path: a}]}}'
  refused "raise maxPercent" HadoopCluster bad '{yarn: {queues: [{path: a, guaranteePercent: 60, maxPercent: 50}]}}'
  refused "lower a guaranteePercent" HadoopCluster bad \
    '{yarn: {queues: [{path: a.b, guaranteePercent: 60}, {path: a.c, guaranteePercent: 41}]}}'
  refused "yarn.queues describes" HadoopCluster bad \
    '{yarn: {queues: [{path: a}]}, settings: {yarn.scheduler.capacity.root.queues: b}}'
  refused "delete the cluster, which keeps its files" HadoopCluster lake '{security: {authentication: simple}}'
  refused "delete the cluster, which keeps its files" HadoopCluster lake '{security: {encryption: true}}'
  refused "set kerberos" HadoopCluster bad '{security: {authentication: kerberos}}'
  refused "use security" HadoopCluster bad '{settings: {howdah.security.authentication: simple}}'
  refused "should match" HadoopCluster bad '{security: {users: [{name: ../ada}]}}'
  refused "exactly one of" HadoopJob bad '{cluster: lake, script: ls, example: {name: pi}}'
}

# count KIND SELECTOR
count() { kubectl get "$1" --selector "$2" --output name | wc -l; }

# pods SELECTOR JSONPATH: one line for each pod.
pods() { kubectl get pods --selector "$1" --output "jsonpath={range .items[*]}$2{'\n'}{end}"; }

nodes_with_racks() {
  kubectl get nodes --output \
    'jsonpath={range .items[*]}{.metadata.name} {.metadata.labels.topology\.kubernetes\.io/zone}{"\n"}{end}'
}

# with_racks SELECTOR: prints "POD RACK". The rack is that of the pod's node, not what Howdah says.
with_racks() {
  pods "$1" '{.metadata.name} {.spec.nodeName}' |
    awk 'NR == FNR { rack[$1] = $2; next } { print $1, rack[$2] }' <(nodes_with_racks) -
}

per_rack() { awk '{ pods[$2]++ } END { for (rack in pods) print pods[rack] }' | sort -rn | xargs; }

check_no_crashes() {
  local restarts
  restarts=$(pods '' '{.metadata.name} {.status.containerStatuses[*].restartCount}')
  ! grep ' [1-9]' <<<"$restarts" || fail "the pods above have had containers restarted"
}

# install_operator [HELM_FLAG...]: from `chart`, if that is set, in a new namespace, which goes when the caller exits.
install_operator() {
  step "installing the operator, with the restricted Pod Security level enforced"
  [[ ! $(kubectl get clusterrole howdah-operator --ignore-not-found) ]] || fail "this cluster has an operator already"
  kubectl create namespace "$namespace"
  trap finish EXIT
  kubectl label namespace "$namespace" pod-security.kubernetes.io/enforce=restricted
  # Another suite may have left the CRDs behind.
  helm install operator "${chart:-charts/howdah-operator}" --take-ownership --wait --timeout 3m "$@" \
    --set-string "image.repository=${image%:*},image.tag=${image##*:}" >/dev/null
}

finish() {
  local status=$?
  set +e
  trap - ERR
  ((status == 0)) || dump_cluster >&2
  helm uninstall operator --ignore-not-found >/dev/null
  kubectl delete namespace "$namespace" --ignore-not-found --wait=false >/dev/null
  exit "$status"
}

# start_client FIELDS: the pod `client` of the cluster `lake`, with these added to its spec.
start_client() {
  kubectl set image --local --filename examples/kubernetes/client.yaml "client=$image" --output yaml |
    kubectl patch --local --filename - --type merge --patch "spec: {$1}" --output yaml | kubectl apply --filename -
  kubectl wait --for condition=Ready pod/client --timeout 2m
}

client() { kubectl exec client -- "$@"; }
dfs() { client howdah dfs "$@"; }

# secret NAME KEY
secret() { field "secret/$1" ".data.${2//./\\.}" | base64 --decode; }

# give_token SECRET POD [FLAG...]: copies a user's token file to /tmp/SECRET in that pod.
give_token() { secret "$1" token | kubectl exec --stdin "${@:2}" -- tee "/tmp/$1" >/dev/null; }

# denied PATTERN CMD...: it must fail, and say why.
denied() {
  local output
  ! output=$("${@:2}" 2>&1) || fail "'${*:2}' was allowed"
  [[ $output =~ $1 ]] || fail "'${*:2}' failed with '$output', not /$1/"
}

# erase CLUSTER: with its volumes and its keys.
erase() {
  kubectl delete hadoopcluster "$1" --cascade=foreground
  kubectl delete persistentvolumeclaims,secrets --selector "howdah.dev/cluster=$1"
}

# await_job NAME PHASE
await_job() {
  eventually 180 '^(Succeeded|Failed)$' field "hadoopjob/$1" .status.phase
  [[ $(field "hadoopjob/$1" .status.phase) == "$2" ]] || fail "job $1: $(condition "hadoopjob/$1" Complete)"
}

# Prints what explains a failure.
dump_cluster() {
  local pod
  kubectl get howdah,pods,persistentvolumeclaims --output wide
  kubectl get howdah --output jsonpath='{range .items[*]}{.kind} {.metadata.name}{"\n"}{range .status.conditions[*]}  {.type}={.status} {.reason}: {.message}{"\n"}{end}{range .status.warnings[*]}  {@}{"\n"}{end}{end}'
  kubectl get events --field-selector type=Warning,reason!=Unhealthy --sort-by .lastTimestamp | tail -20
  for pod in $(kubectl get pods --output name); do
    kubectl logs "$pod" --all-containers --prefix --tail 25
    kubectl logs "$pod" --all-containers --prefix --tail 25 --previous --ignore-errors 2>/dev/null | grep -v 'not found$'
  done
}
