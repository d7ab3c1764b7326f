# shellcheck shell=bash
# Enters the recipe's environment: afterwards `detoxy` and the launchers are on PATH.
#
# By default that is .venv, which is built on first use. To use an environment that you already have,
# set DETOXY_ENV to its folder (a venv or a conda prefix), here or in your shell.

DETOXY_ROOT=$(cd "$(dirname "${BASH_SOURCE[0]:-$0}")" && pwd)

if [ -z "${DETOXY_ENV:-}" ]; then
    "$DETOXY_ROOT/utils/install.sh" || return 1
elif [ ! -x "$DETOXY_ENV/bin/python" ]; then
    echo "path.sh: DETOXY_ENV is $DETOXY_ENV, which has no bin/python" >&2
    return 1
else
    DETOXY_ENV=$(cd "$DETOXY_ENV" && pwd)
    export DETOXY_ENV
fi

export PATH="$DETOXY_ROOT/utils:${DETOXY_ENV:-$DETOXY_ROOT/.venv}/bin:$PATH"
export PYTHONPATH="$DETOXY_ROOT${PYTHONPATH:+:$PYTHONPATH}"
export PYTHONUTF8=1 PYTHONUNBUFFERED=1
