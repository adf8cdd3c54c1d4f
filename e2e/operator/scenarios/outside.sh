# shellcheck shell=bash disable=SC2154
# Clients that are not in Kubernetes.

# outside CMD...: in the lab, on a machine that has no route to any pod. Elsewhere, on this one.
outside() { ${KUBE_LAB:+"$KUBE_LAB" outside} "$@"; }

# fetch URL [FLAG...]: as ada, and trusting only the cluster's authority.
fetch() {
  outside curl --noproxy '*' -fsSL --max-time 10 --cacert "$scratch/ca.crt" "$1&delegation=$(secret lake-user-ada token.url)" "${@:2}"
}

scenario_gateway() {
  local scratch url
  scratch=$(mktemp -d)
  authorities >"$scratch/ca.crt"
  change '{gateway: {serviceType: NodePort}}'
  same "the ports" https "$(field service/lake-webhdfs '.spec.ports[*].name')"
  url=$(field pod/lake-namenode-0 .status.hostIP):$(field service/lake-webhdfs '.spec.ports[0].nodePort')/webhdfs/v1/tmp/outside
  eventually 30 '^$' fetch "https://$url?op=CREATE&overwrite=true" --upload-file LICENSE
  eventually 30 '^$' fetch "https://$url?op=OPEN" --output "$scratch/back"
  cmp LICENSE "$scratch/back"
  denied 'error: 401' outside curl --noproxy '*' -fsS --insecure "https://$url?op=OPEN&user.name=ada"
  denied 'Empty reply|reset|HTTP/0.9' outside curl --noproxy '*' -fsS "http://$url?op=OPEN&user.name=ada"
  rm -r "$scratch"
  same "what a client inside reads" "$(<LICENSE)" "$(dfs -cat /tmp/outside)"
  change '{gateway: null}'
  same "the Service" "ClusterIP " "$(field service/lake-webhdfs '.spec.type} {.spec.ports[0].nodePort')"
}

service_types() { kubectl get services --selector howdah.dev/exposes --output 'jsonpath={.items[*].spec.type}'; }
stranger() { HADOOP_CONF_DIR=$scratch HADOOP_TOKEN_FILE_LOCATION=$scratch/token outside "${HOWDAH:-howdah}" "$@"; }

# use_from_outside SERVICE_TYPE
use_from_outside() {
  local file folder=/tmp/$1 namenode
  step "using the cluster through each daemon's $1"
  change "{external: {serviceType: $1}}"
  eventually 240 "^($1 ?){7}\$" service_types
  await_settled 3
  for file in {core,hdfs,yarn,mapred}-site; do
    field configmap/lake-external-client ".data.$file\.xml" >"$scratch/$file.xml"
  done
  field configmap/lake-external-client '.data.ca\.crt' >"$scratch/ca.crt"
  secret lake-user-ada token >"$scratch/token"
  stranger dfs -mkdir "$folder"
  stranger dfs -put "$scratch/random" LICENSE "$folder"
  stranger dfs -cat "$folder/random" | cmp - "$scratch/random"
  same "what a client inside reads" "$(cksum <"$scratch/random")" "$(dfs -cat "$folder/random" | cksum)"
  same "the replicas of its five blocks" 5 "$(client howdah fsck "$folder/random" -files -blocks | grep -c 'Live_repl=3')"

  workload open open-1
  eventually 30 '^[1-9]' stranger_length '/open-1*'
  workload close
  workload drop open

  file=$(active)
  namenode=$(grep -A1 "https-address.lake.nn${file##*-}<" "$scratch/hdfs-site.xml" | grep -oE '[0-9.]{7,}:[0-9]+' | sed -n 1p)
  fetch "https://$namenode/webhdfs/v1$folder/LICENSE?op=OPEN" | cmp - LICENSE
  stranger example wordcount "$folder/LICENSE" "$folder/counts" >"$scratch/log" 2>&1 || fail "the job: $(<"$scratch/log")"
  grep -q 'Data-local map tasks=1' "$scratch/log" || fail "the job's map was not beside its block: $(<"$scratch/log")"
  dfs -rm -r -skipTrash "$folder"
}

# Reading a file that is being written takes a DataNode's IPC port.
stranger_length() { stranger dfs -cat "$1" | wc -c; }

scenario_external() {
  local scratch
  scratch=$(mktemp -d)
  head -c 4500K /dev/urandom >"$scratch/random"
  if [[ ${KUBE_LAB-} ]]; then
    ! outside ip route get "$(field pod/lake-namenode-0 .status.podIP)" 2>/dev/null || fail "outside has a route to the pods"
  fi
  use_from_outside NodePort
  use_from_outside LoadBalancer
  rm -r "$scratch"
  change '{external: null}'
  eventually 240 '^$' service_types
  same "the ConfigMaps" configmap/lake-client "$(kubectl get configmaps --selector howdah.dev/cluster=lake --output name)"
}
