#!/usr/bin/env bash
# Builds .venv from requirements.txt, unless it is whole and up to date. PYTHON names the interpreter.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

fail() {
    echo "install: $1" >&2
    exit 1
}

# Written last, so an interrupted install has none. A venv cannot be moved, hence the folder's name.
stamp=.venv/installed
wanted="$(pwd -P) $(cat requirements.txt requirements-build.txt | cksum)"
is_installed() {
    [ -x .venv/bin/python ] && [ -f "$stamp" ] && [ "$(cat "$stamp")" = "$wanted" ]
}
is_installed && exit

command -v perl >/dev/null || fail "Perl was not found; the job launchers need it (Debian: apt install perl)"
# Two first runs at once must not build over each other. The lock lasts as long as this script.
exec 8>.venv.lock
perl -e 'open(my $lock, ">&=", 8) or die $!; flock($lock, 2) or die $!'
is_installed && exit

# The log is the first thing that this script puts in .venv, and it is never taken out.
if [ -n "$(ls -A .venv 2>/dev/null)" ] && [ ! -f .venv/install.log ]; then
    fail "$PWD/.venv was not made by this recipe; move it away, or use it with DETOXY_ENV=$PWD/.venv"
fi

supported='import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 13))'
python=
for candidate in "${PYTHON:-python3}" "${PYTHON:-python3.13}" "${PYTHON:-python3.12}" "${PYTHON:-python3.11}"; do
    if "$candidate" -c "$supported" 2>/dev/null; then
        # Its base, in case the candidate is the python of the .venv that is about to be cleared.
        python=$("$candidate" -c 'import sys; print(sys._base_executable)')
        break
    fi
done
[ -n "$python" ] ||
    fail "Python 3.11 to 3.13 is needed, and ${PYTHON:-python3} is not one of them; set PYTHON to one that is"
compiler=${CXX:-g++}
command -v "${compiler%% *}" >/dev/null ||
    fail "fairseq needs a C++ compiler, and $compiler was not found (Debian: apt install g++)"
"$python" -c 'import os, sys, sysconfig; sys.exit(not os.path.exists(sysconfig.get_path("include") + "/Python.h"))' ||
    fail "fairseq needs Python's headers, and $python has none (Debian: apt install python3-dev)"
"$python" -c 'import ensurepip' 2>/dev/null ||
    fail "$python cannot make a virtual environment (Debian: apt install python3-venv)"

echo "Building .venv, which takes a few minutes the first time (log: $PWD/.venv/install.log)" >&2
mkdir -p .venv
: >.venv/install.log
rm -f "$stamp"
find .venv/ -mindepth 1 -maxdepth 1 ! -name install.log -exec rm -rf {} +
"$python" -m venv .venv
pip_install() {
    .venv/bin/python -m pip install "$@" >>.venv/install.log 2>&1 8>&- || {
        tail -n 15 .venv/install.log >&2
        fail "pip failed; the whole log is in $PWD/.venv/install.log"
    }
}
pip_install --constraint requirements-build.txt pip
# Every package is listed, so none needs resolving. That also keeps out what fairseq declares but does
# not need, and the old omegaconf whose metadata pip rejects.
grep -v '^torch==' requirements.txt >.venv/requirements-but-torch.txt
pip_install --no-deps --build-constraint requirements-build.txt --requirement .venv/requirements-but-torch.txt
# torch alone brings its own needs, since its CUDA libraries differ by platform.
pip_install "$(grep '^torch==' requirements.txt)"
echo "$wanted" >"$stamp"
