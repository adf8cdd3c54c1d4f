#!/bin/sh
# Copies its input, and adds a line that names its attempt. The tasks that $HELD lists first wait
# until the folder $GATE has a file named after their kind, m or r.
attempt=${mapreduce_task_attempt_id:?}
task=${attempt#attempt_*_*_}
case " $HELD " in
*" ${task%_*} "*)
    echo "reporter:counter:Suite,held ${task%%_*},1" >&2
    until [ -e "$GATE/${task%%_*}" ]; do sleep 0.05; done
    ;;
esac
cat
printf 'attempt\t%s\n' "$task"
