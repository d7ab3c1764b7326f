import os
from pathlib import Path

import pytest

from tests.corpora.standins import StandIns


@pytest.fixture(scope="package")
def standins(tmp_path_factory):
    """Made of real speech where the shared data is at hand. Tests must not change them."""
    shared = os.environ.get("DETOXY_TEST_DATA")
    return StandIns(tmp_path_factory.mktemp("stand ins"), Path(shared) if shared else None)
