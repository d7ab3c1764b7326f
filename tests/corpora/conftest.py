import os
from functools import cache
from pathlib import Path

import pytest

from tests.corpora.standins import StandIns


@cache
def _built(home):
    """Once for all the packages that import the fixture."""
    shared = os.environ.get("DETOXY_TEST_DATA")
    (folder := home / "stand ins").mkdir()
    return StandIns(folder, Path(shared) if shared else None)


@pytest.fixture(scope="session")
def standins(tmp_path_factory):
    """Made of real speech where the shared data is at hand. Tests must not change them."""
    return _built(tmp_path_factory.getbasetemp())
