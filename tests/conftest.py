import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """Files with slow tests come first, so that no core is left alone with one at the end."""
    slow = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: item.path not in slow)


@pytest.fixture(scope="session")
def shared_data():
    """Other people's recordings and tables, which are not in the repository (docs/development.md)."""
    if not os.environ.get("DETOXY_TEST_DATA"):
        pytest.skip("DETOXY_TEST_DATA is not set")
    return Path(os.environ["DETOXY_TEST_DATA"]).resolve()
