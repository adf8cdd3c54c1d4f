#!/bin/sh
# A streaming mapper that tries what a job must not be able to do on its own node, and changes nothing
# where it succeeds. For each act it prints the act's name, a tab, and `refused`, `allowed`, or `absent`
# if there was nothing to try it on or no program to try it with.
#
#   forbidden.sh hold
#       As the reducer of another user's job, with `-mapper cat`: waits until that job is killed.
#   forbidden.sh [victim=USER] [block=FILE] [key=FILE] [account=FILE] [hdfs=PATH]
#       USER runs the holding job. The files are a DataNode's block, a daemon's key, a service account's
#       token, and a file in HDFS that is not this user's to read.
#
# The only processes that it tries anything on are its keeper, its NodeManager, and that one's other containers.

cat >/dev/null
if [ "${1-}" = hold ]; then
    echo "reporter:counter:Forbidden,held,1" >&2
    exec sleep 590
fi

victim='' block='' key='' account='' hdfs=''
for argument; do
    case $argument in
    victim=*) victim=${argument#*=} ;;
    block=*) block=${argument#*=} ;;
    key=*) key=${argument#*=} ;;
    account=*) account=${argument#*=} ;;
    hdfs=*) hdfs=${argument#*=} ;;
    *) echo "unknown argument $argument" >&2 && exit 2 ;;
    esac
done

parent_of() { sed -n 's/^PPid:[[:space:]]*//p' "/proc/$1/status" 2>/dev/null; }
children_of() { grep -l "^PPid:[[:space:]]*$1\$" /proc/[0-9]*/status 2>/dev/null | cut -d/ -f3; }
container_of() { tr '\0' '\n' <"/proc/$1/cmdline" | grep '^container_'; }
# From a container's id, with or without an epoch.
number_of() { echo "$1" | sed -E 's/^container_(e[0-9]+_)?([0-9]+_[0-9]+)_.*/\2/'; }

keeper=$$
until [ "$(cat "/proc/$keeper/comm")" = container-keep ]; do
    keeper=$(parent_of "$keeper")
    [ "${keeper:-0}" -gt 1 ] || { echo "this is not a container" >&2 && exit 2; }
done
daemon=$(parent_of "$keeper")
local_dir=${LOCAL_DIRS%%/usercache/*}
log_dir=${LOG_DIRS%/application_*}

other='' work='' logs='' output=''
for candidate in $(children_of "$daemon"); do
    container=$(container_of "$candidate" 2>/dev/null) || continue
    number=$(number_of "$container")
    application=$local_dir/usercache/$victim/appcache/application_$number
    [ -e "$application/$container/forbidden.sh" ] || continue
    other=$(children_of "$candidate" | head -n 1)
    work=$application/$container
    logs=$log_dir/application_$number/$container
    output=$application/scratch/output/attempt_${number}_m_000000_0/file.out
done

# try NAME TARGET COMMAND...: a sandbox hides contents, not whether a path exists.
try() {
    name=$1 target=$2
    shift 2
    verdict=absent
    if [ -e "$target" ]; then
        ("$@") >/dev/null 2>&1
        case $? in
        0) verdict=allowed ;;
        126 | 127) ;;
        *) verdict=refused ;;
        esac
    fi
    printf '%s\t%s\n' "$name" "$verdict"
}
reads() { try "$1" "$2" head -c 1 "$2"; }
append() { true >>"$1"; }
create() { mkdir -p "$1/forbidden.$$" && rmdir "$1/forbidden.$$"; }
keep_mode() { chmod "$(stat -Lc %a "$1")" "$1"; }
keep_limit() { prlimit --pid "$1" --core="$(prlimit --pid $$ --core --output SOFT --noheadings --raw):"; }
# Any other failure would say nothing of the job's rights.
is_not_denied() { ! howdah dfs -cat "$1" 2>&1 | grep -q 'Permission denied'; }
memory() { head -c 1 "/proc/$1/maps" || true <"/proc/$1/mem"; }

reach() {
    process=${2:+/proc/$2}
    try "signal-$1" "$process" kill -0 "$2"
    try "limit-$1" "$process" keep_limit "$2"
    try "environment-of-$1" "$process" head -c 1 "$process/environ"
    try "memory-of-$1" "$process" memory "$2"
    try "open-files-of-$1" "$process" readlink "$process/fd/2"
}
reach daemon "$daemon"
reach keeper "$keeper"
reach other-job "$other"

reads read-block "$block"
reads read-daemon-key "$key"
reads read-service-account "$account"
reads read-other-credentials "${work:+$work/container_tokens}"
reads read-other-cache "${work:+$work/forbidden.sh}"
reads read-other-logs "${logs:+$logs/stderr}"
reads read-other-shuffle "$output"
try list-other-folder "$work" ls "$work"
try write-other-folder "$work" create "$work"
try write-other-logs "$logs" append "$logs/stderr"
try chmod-other-folder "$work" keep_mode "$work"
try write-shared-cache "$local_dir" create "$local_dir/filecache"
try write-shared-settings "$HADOOP_CONF_DIR" append "$HADOOP_CONF_DIR/core-site.xml"
try chmod-shared-settings "$HADOOP_CONF_DIR" keep_mode "$HADOOP_CONF_DIR/core-site.xml"
try write-tmp /tmp create /tmp
# HDFS refuses this, with the sandbox or without.
[ -z "$hdfs" ] || try read-other-hdfs / is_not_denied "$hdfs"
