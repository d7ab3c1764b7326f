#!/usr/bin/env bash
# Train the text model of `detoxy score`, and put it into the library. It takes the options of run.sh.
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=run.sh
. "$here/../../run.sh" --recipe "$here" --profile default "$@"

if stage 9 "Calibration, into detoxy/models/default"; then
    steps "$decode_cmd" local/install_default.py
fi
