#!/bin/sh
# A word-count mapper that, for the input file named $2, first waits until the file $1 exists.
case ${mapreduce_map_input_file:?} in
*/"$2") until [ -e "$1" ]; do sleep 0.1; done ;;
esac
exec python3 mapper.py
