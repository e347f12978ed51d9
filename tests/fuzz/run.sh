#!/bin/sh
# Runs a fuzzer on the same RUNS inputs every time. With FUZZ_SECONDS set, it searches anew for that long, and goes on
# from the inputs that it has kept in PROGRAM.corpus. An input that fails is left beside the program.
#
#   tests/fuzz/run.sh PROGRAM RUNS
set -eu
program=$1
if [ -n "${FUZZ_SECONDS-}" ]; then
    mkdir -p "$program.corpus"
    set -- -max_total_time="$FUZZ_SECONDS" -entropic_scale_per_exec_time=1 "$program.corpus"
else
    set -- -runs="$2" -seed=1 -reload=0
fi
exec "$program" -timeout=60 -rss_limit_mb=2048 -malloc_limit_mb=512 -artifact_prefix="$program." "$@"
