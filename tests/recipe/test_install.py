import os
import shutil
import subprocess
import sys

import pytest

from detoxy.config.profile import ROOT


@pytest.fixture
def install(tmp_path):
    (tmp_path / "utils").mkdir()
    for name in ("utils/install.sh", "requirements.txt", "requirements-build.txt"):
        shutil.copy(ROOT / name, tmp_path / name)

    def run(**variables):
        environment = os.environ | {"PYTHON": sys.executable, "PIP_NO_INDEX": "1"} | variables
        return subprocess.run(
            [tmp_path / "utils/install.sh"], env=environment, capture_output=True, text=True
        )

    return run


@pytest.mark.parametrize(
    ("variables", "message"),
    [({"CXX": "no-such-c++"}, "C++ compiler"), ({"PYTHON": "false"}, "Python 3.11 to 3.13")],
)
def test_what_is_missing_gets_one_line(install, tmp_path, variables, message):
    result = install(**variables)
    (line,) = result.stderr.splitlines()
    assert (result.returncode, message in line) == (1, True)
    assert not (tmp_path / ".venv").exists()


@pytest.mark.slow
def test_an_interrupted_install_is_done_again_but_a_users_own_venv_is_left(install, tmp_path):
    (tmp_path / ".venv" / "bin").mkdir(parents=True)
    (tmp_path / ".venv" / "bin" / "python").symlink_to(sys.executable)
    (tmp_path / ".venv" / "half-written").touch()
    assert "not made by this recipe" in install().stderr
    assert (tmp_path / ".venv" / "half-written").exists()
    (tmp_path / ".venv" / "install.log").touch()
    # With no index pip fails, which must leave the install unfinished too.
    assert "pip failed" in install().stderr
    assert not (tmp_path / ".venv" / "half-written").exists()
    assert not (tmp_path / ".venv" / "installed").exists()
