# shellcheck shell=bash disable=SC2154
# Certificates expire, authorities change, and Secrets are lost.

lives() { pods howdah.dev/cluster=lake '{.metadata.uid} {.status.containerStatuses[*].restartCount}'; }
authority_count() { authorities | grep -c BEGIN; }

scenario_rotation() {
  local before old shortened
  before=$(lives) old=$(authorities)
  workload submit across
  eventually 90 '^4$' running_maps
  step "shortening certificates and system tokens to two minutes, and replacing the authority"
  change '{security: {lifetimeSeconds: 120}}'
  shortened=$SECONDS
  kubectl delete secret lake-keyring
  eventually 30 '^2$' authority_count
  eventually 120 '^1$' authority_count
  [[ $(authorities) != "$old" ]] || fail "the old authority is the one that was kept"
  kubectl delete secret lake-keys-datanode
  eventually 30 . field secret/lake-keys-datanode .metadata.name

  step "outliving the first of those certificates"
  while ((SECONDS < shortened + 130)); do sleep 1; done
  refresh_client
  workload submit anew
  finish_unharmed across anew
  await_settled 3
  same "the pods and their restarts" "$before" "$(lives)"
  change '{security: {lifetimeSeconds: null}}'
}

scenario_lost_keys() {
  local old
  old=$(secret lake-user-ada token.url)
  workload stop
  # With the operator running, it might save the token key between two deletions.
  kubectl scale deployment/howdah-operator --replicas 0
  eventually 60 '^0$' count pods "$operators"
  kubectl delete secrets --selector howdah.dev/cluster=lake
  kubectl scale deployment/howdah-operator --replicas 1
  eventually 180 . field secret/lake-user-howdah .metadata.name
  eventually 60 . field secret/lake-user-ada .metadata.name
  await_settled 3
  [[ $(secret lake-user-ada token.url) != "$old" ]] || fail "ada has her old token"
  refresh_client
  workload start
}
