#!/bin/sh
# Searches under a cap on compute, then turns the same study into a search for the whole trade-off.
# Usage: run.sh [STUDY], with labloop on the PATH.
set -eu
campaign=$(dirname "$0")/campaign.toml
export LABLOOP_STATE="${1:-scaling-law.labloop}"

labloop run "$campaign" --state "$LABLOOP_STATE" --no-ui
labloop incumbent

labloop set-objectives --objectives '{"logloss":"minimize","flops":"minimize"}'
labloop set-constraints --constraints '[{"metric":"flops","lower":200,"upper":700}]'
labloop set-budget --budget 40
labloop run "$campaign" --state "$LABLOOP_STATE" --no-ui
labloop pareto
