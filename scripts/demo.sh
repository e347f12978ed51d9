#!/usr/bin/env bash
# The main job, on text that is at hand: reads far more than the state holds, answers, and reports speed and memory.
set -euo pipefail
cd "$(dirname "$0")/.."

question="In a few sentences: what is Longwave, and what is it good for?"
set -x
build/longwave run -f LICENSE -f docs/usage.md -f docs/attention.md -f README.md -n 150 "$question"
