"""The `detoxy` command, in this process."""

import sys

import pytest

from detoxy.cli.main import main


@pytest.fixture
def detoxy(monkeypatch, capsys):
    """Gives what it prints or, with `fails`, its one line of complaint."""

    def call(*words, fails=False):
        monkeypatch.setattr(sys, "argv", ["detoxy", *map(str, words)])
        with pytest.raises(SystemExit) as ended:
            main()
        printed = capsys.readouterr().out
        if not fails:
            assert ended.value.code == 0
            return printed
        assert printed == ""
        (line,) = ended.value.code.splitlines()
        return line

    return call
