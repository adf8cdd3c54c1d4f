# shellcheck shell=bash disable=SC2154
# Who gets in, and what a job can do once it runs.

# web PATH: what the gateway answers, with its status.
web() {
  client python3 -c 'import http.client, sys
connection = http.client.HTTPConnection("lake-webhdfs", 9864)
connection.request("GET", "/webhdfs/v1" + sys.argv[1])
reply = connection.getresponse()
print(reply.status, reply.read().decode())' "$1"
}

# as USER CMD...: in the client's pod, once it has been given that user's token.
as() { client env "HADOOP_TOKEN_FILE_LOCATION=/tmp/lake-user-$1" "${@:2}"; }

set_users() {
  kubectl patch hadoopcluster/lake --type merge --patch "spec: {security: {users: $1}}"
  eventually 60 "^$2\$" field hadoopcluster/lake '.status.users[*].name'
}

check_strangers() {
  step "refusing a client that has no token, whatever name it gives"
  local stranger=(client env --unset HADOOP_TOKEN_FILE_LOCATION HADOOP_USER_NAME=howdah)
  denied '[Tt]oken' "${stranger[@]}" howdah dfs -ls /
  denied '[Tt]oken' "${stranger[@]}" howdah yarn application -list
  denied '[Tt]oken' "${stranger[@]}" howdah dfsadmin -report
  eventually 10 '^401' web '/?op=LISTSTATUS&user.name=howdah'
  eventually 10 '^200' web "/?op=LISTSTATUS&delegation=$(secret lake-user-howdah token.url)"
  ! pods howdah.dev/cluster=lake '{.metadata.name} {.spec.volumes[*].projected}' | grep serviceAccountToken ||
    fail "the pods above have a service account's token"
}

check_users() {
  step "adding users, whose jobs have their rights and no others"
  set_users '[{name: ada, groups: [staff]}, {name: etl, serviceAccounts: [etl]}]' 'ada etl howdah'
  give_token lake-user-ada client
  dfs -mkdir /staff && dfs -chown :staff /staff && dfs -chmod 770 /staff
  apply HadoopJob adas '{cluster: lake, user: ada, example: {name: wordcount, args: [/text/GPL-3, /staff/counts]}}'
  apply HadoopJob etls '{cluster: lake, user: etl, script: howdah dfs -ls /staff}'
  await_job adas Succeeded
  same "the owners of the job's output and of a home" "ada ada" "$(dfs -stat %u /staff/counts/_SUCCESS /user/ada | xargs)"
  await_job etls Failed
  [[ $(condition hadoopjob/etls Failed) == *"Permission denied"* ]] || fail "the cause is $(condition hadoopjob/etls Failed)"

  step "exchanging a service account's token"
  sed "s|image: .*|image: $image|" "$examples/exchange.yaml" | kubectl apply --filename -
  eventually 120 '^(Succeeded|Failed)$' field pod/etl .status.phase
  same "the owner of what the pod wrote" etl "$(dfs -stat %u /user/etl/os-release)"
  local exchange=(kubectl exec --stdin client -- howdah token exchange --from /dev/stdin --output /tmp/exchanged)
  kubectl create token etl | denied 'audience howdah.dev/lake' "${exchange[@]}"
  kubectl create token default --audience howdah.dev/lake | denied 'no user lists' "${exchange[@]}"
  kubectl delete --filename "$examples/exchange.yaml"

  step "replacing a token by deleting its Secret, and removing a user"
  local url public
  url=$(secret lake-user-ada token.url)
  as ada howdah dfs -ls /staff >/dev/null
  kubectl delete secret lake-user-ada
  eventually 30 . field secret/lake-user-ada .metadata.name
  denied '[Tt]oken' as ada howdah dfs -ls /staff
  give_token lake-user-ada client
  as ada howdah dfs -ls /staff >/dev/null
  set_users null howdah
  denied '[Tt]oken' as ada howdah dfs -ls /staff
  denied NotFound kubectl get secret lake-user-ada

  public=$(kubectl get howdah,events,configmaps,pods --output yaml && kubectl logs --selector app.kubernetes.io/name --tail -1 &&
    kubectl logs --selector howdah.dev/cluster=lake --all-containers --tail -1)
  [[ $public == *exchangeToken* ]] || fail "the exchanges are not in the operator's audit log"
  ! grep -qF -e "$url" -e "$(secret lake-user-howdah token.url)" -e 'PRIVATE KEY' <<<"$public" || fail "a secret is in a status or a log"
}

# solo USER CMD...
solo() { kubectl exec solo-resourcemanager-0 -- env "HADOOP_TOKEN_FILE_LOCATION=/tmp/solo-user-$1" "${@:2}"; }

# The two jobs must share a node, so this cluster has one. It also has encryption, and a token to steal.
check_forbidden() {
  step "running a job that tries each forbidden act"
  local account=/var/run/secrets/kubernetes.io/serviceaccount worker block job verdicts
  apply HadoopCluster solo "{settings: {dfs.replication: '1'},
    security: {encryption: true, users: [{name: alice}, {name: bob}]},
    dataNodes: {replicas: 1, volumes: [{mountPath: $account, source: {projected: {sources: [{serviceAccountToken: {path: token}}]}}}]}}"
  kubectl wait --for condition=Ready hadoopcluster/solo --timeout 5m
  give_token solo-user-alice solo-resourcemanager-0
  give_token solo-user-bob solo-resourcemanager-0
  kubectl exec --stdin solo-resourcemanager-0 -- install /dev/stdin /tmp/forbidden.sh <e2e/security/forbidden.sh
  solo alice sh -ec 'echo line | howdah dfs -put - /tmp/line; howdah dfs -cp /tmp/line private'
  worker=$(pods howdah.dev/pool=solo '{.metadata.name}')
  block=$(kubectl exec "$worker" --container datanode -- find /data/hdfs/pools -type f -name '*_*_*' -print -quit)
  [[ $block ]] || fail "$worker has no block"

  local streaming=(howdah streaming -Dmapreduce.job.maps=1 -file /tmp/forbidden.sh -input /tmp/line)
  job=$(solo alice "${streaming[@]}" -output held -background -mapper cat -reducer 'forbidden.sh hold' 2>&1 |
    grep -oE 'job_[0-9_]+' | sed -n 1p)
  eventually 60 '^1$' solo alice howdah job -counter "$job" Forbidden held
  solo bob "${streaming[@]}" -output verdicts -reducer NONE 2>/dev/null -mapper \
    "forbidden.sh victim=alice key=/etc/howdah-keys/identity.pem block=$block account=$account/token hdfs=/user/alice/private"
  verdicts=$(solo bob howdah dfs -cat verdicts/part-00000)
  (($(wc -l <<<"$verdicts") > 30)) || fail "the job tried too little: $verdicts"
  # The blocks' volume is not in the job's container at all.
  same "the acts that were not refused" $'read-block\tabsent' "$(grep -v $'\trefused$' <<<"$verdicts")"
  erase solo
}
