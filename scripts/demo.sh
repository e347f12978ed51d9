#!/usr/bin/env bash
# The main job, on text that is at hand: takes in more than the state can reach, then answers from a line of the
# first file, which the model has skimmed. The report lists the recalled lines, speed and memory.
set -euo pipefail
cd "$(dirname "$0")/.."

question="What mode does a new state file get?"
set -x
build/longwave run -f include/longwave/{state,model,text,recall,stream}.h LICENSE \
    -n 60 --stop ". " "$question" </dev/null
