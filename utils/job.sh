#!/usr/bin/env bash
# Usage: job.sh FOLDER WORKDIR STEP COMMAND...
#
# Every job of run.sh goes through this, so that the command at the top of its log also works by hand, from
# any folder and in a plain shell. It then finishes the step as run.sh would: see detoxy/recipe/by_hand.py.
set -euo pipefail
utils=${BASH_SOURCE[0]%/*}
folder=$1 workdir=$2 step=$3
shift 3

if [ "${DETOXY_STEP:-}" = "$step" ]; then
    cd "$folder"
    exec "$@"
fi

if [ ! -d "$workdir" ]; then
    echo "$step: nothing was run: $workdir has been moved or deleted" >&2
    exit 1
fi
# shellcheck source=path.sh
. "$utils/../path.sh"
cd "$folder"
exec python -P -m detoxy.cli.job "$workdir" "$step" "$@" 9<>"$workdir/.lock" 8<>"$workdir/.jobs.lock"
