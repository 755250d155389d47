#!/bin/sh
# Measures a short load and analyses its record. Usage: demo.sh JOULEKIT FOLDER
set -eu
joulekit=$1 folder=$2

show() {
    printf '\n$ %s\n' "$*"
    "$@" 2>&1
}

rm -rf "$folder"
show "$joulekit" devices

# Four seconds of work on every core.
load='for core in $(seq "$(nproc)"); do timeout 4 sha256sum /dev/zero & done; wait'

if "$joulekit" devices --json | grep -q '^  "boundary": "unknown"'; then
    printf '\nThis machine has no power sensor that can be read, so the demo uses the simulated node.\n'
    printf 'The figures below are simulated. They say nothing about this machine.\n'
    show "$joulekit" run --simulated-node --out "$folder/run" --tag workload=demo -- sleep 4
else
    show "$joulekit" run --out "$folder/run" --tag workload=demo --idle 2s -- sh -c "$load"
fi
show "$joulekit" analyze "$folder/run"
