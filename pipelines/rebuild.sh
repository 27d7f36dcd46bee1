#!/bin/sh
# Rebuild every year of a run file, with its model, trends and report, and verify the product.
#
#   rebuild.sh RUN.toml OUT [--workers N] [--scheduler ADDRESS]
#
# Steps that are up to date are skipped, so the same call resumes one that was interrupted.
set -eu
# shellcheck source=pipelines/steps.sh
. "$(dirname "$0")/steps.sh"

[ $# -ge 2 ] || usage "RUN.toml OUT [--workers N] [--scheduler ADDRESS]"
run_file=$1 out=$2
shift 2

step run "$run_file" --out "$out" "$@"
step verify "$out"
