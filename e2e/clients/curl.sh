#!/bin/bash
# The exercise that exercise.py describes. Arguments: the server's URL, curl's options, REMOTE, LOCAL.
set -euo pipefail
folder=$1/webhdfs/v1${*: -2:1}
local=${*: -1}
options=("${@:2:$#-3}")

call() { curl --fail-with-body --silent --show-error --location "${options[@]}" "$@"; }

call --upload-file "$local/first" "$folder/written?op=CREATE"
call --request POST --upload-file "$local/second" "$folder/written?op=APPEND"
call "$folder?op=LISTSTATUS" |
  jq --raw-output '.FileStatuses.FileStatus[] | "\(.length) \(.pathSuffix | @uri) \(.pathSuffix)"' |
  while read -r length escaped name; do
    echo "$length $name"
    call --output "$local/fetched/$name" "$folder/$escaped?op=OPEN"
  done
