import os

import pytest
from filelock import FileLock

from tests.cluster.toy import Toy
from tests.launch.clusters import grid_engine, slurm

__all__ = ["grid_engine", "slurm"]


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    """Built and run once, by whichever of pytest-xdist's workers needs it first."""
    base = tmp_path_factory.getbasetemp()
    toy = Toy((base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "toy")
    with FileLock(toy.folder.with_suffix(".lock")):
        if not toy.folder.exists():
            toy.build()
            toy.run_reference()
    return toy
