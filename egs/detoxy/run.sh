#!/usr/bin/env bash
# The recipe on DeToxy-B. It takes the options of the top run.sh.
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=run.sh
. "$here/../../run.sh" --recipe "$here" --profile mini "$@"
