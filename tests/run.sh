#!/usr/bin/env bash
# Runs the linters and all tests, building .venv first if need be. With arguments, runs only pytest on them.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
# shellcheck source=path.sh
. ./path.sh

[ $# -eq 0 ] || exec python -m pytest "$@"

ruff check .
ruff format --check .
shellcheck --external-sources ./*.sh utils/*.sh utils/detoxy egs/*/*.sh tests/run.sh .ci/run
# Beside the tests, since it would leave all cores but one idle for a minute.
mypy &
types=$!
# The tests start Python hundreds of times, and the environment may forbid it to keep what it compiles.
python -m compileall -q detoxy local
# With no GPU the CPU stands in for one, so that the tests in tests/gpu stay in working order.
export DETOXY_TEST_CPU_AS_GPU=1
# The recipe takes every core for itself. The other tests share them, with a worker to spare for those that only wait.
OMP_NUM_THREADS=1 OMP_WAIT_POLICY=PASSIVE python -m pytest --numprocesses $(($(nproc) + 1)) --maxprocesses 4 \
    --dist loadfile --no-loadscope-reorder --ignore tests/recipe/test_mini.py
wait "$types"
python -m pytest tests/recipe/test_mini.py --capture no
