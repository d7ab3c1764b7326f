"""Tests on a scheduler spend their time waiting for it, so they run side by side, in threads.

That goes for each test here that takes a scheduler and no other fixture than `tmp_path`. One that changes its
scheduler, or needs it idle, is marked `alone`. The first of these tests runs them all, and each then
reports its own outcome.
"""

import inspect
import os
from collections import defaultdict
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress

import pytest

from tests.launch.clusters import grid_engine, slurm

__all__ = ["grid_engine", "slurm"]

_SCHEDULERS = ("cluster", "slurm", "grid_engine")
# On each scheduler. More would only wait for its slots.
_AT_ONCE = 6
_OUTCOME = pytest.StashKey[Future]()


@pytest.fixture(params=["slurm", "grid_engine"])
def cluster(request):
    return request.getfixturevalue(request.param)


def _parameters(test):
    return test.callspec.params if hasattr(test, "callspec") else {}


def _scheduler_of(test):
    """The name of its scheduler's fixture, if the test can run in a thread."""
    if not test.path.is_relative_to(os.path.dirname(__file__)):
        return None
    names = set(inspect.signature(test.function).parameters)
    if names.isdisjoint(_SCHEDULERS) or names - {*_SCHEDULERS, "tmp_path", *_parameters(test)}:
        return None
    return _parameters(test).get("cluster") or names.intersection(_SCHEDULERS).pop()


def _take_turns(calls):
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        for test, arguments in sorted(calls, key=lambda call: not call[0].get_closest_marker("alone")):
            test.stash[_OUTCOME] = pool.submit(test.function, **arguments)
            if test.get_closest_marker("alone"):
                wait([test.stash[_OUTCOME]])


@pytest.fixture(autouse=True)
def _side_by_side(request, tmp_path_factory):
    if _OUTCOME in request.node.stash or not _scheduler_of(request.node):
        return
    calls = defaultdict(list)
    for test in request.session.items:
        # pytest-xdist may give another file to another worker.
        is_ours = test.path == request.path or "PYTEST_XDIST_WORKER" not in os.environ
        if is_ours and _OUTCOME not in test.stash and (name := _scheduler_of(test)):
            # A test whose scheduler is not installed skips when its turn comes.
            with suppress(pytest.skip.Exception):
                values = _parameters(test) | dict.fromkeys(_SCHEDULERS, request.getfixturevalue(name))
                values["tmp_path"] = tmp_path_factory.mktemp(test.originalname[:30])
                wanted = inspect.signature(test.function).parameters
                calls[name].append((test, {each: values[each] for each in wanted}))
    with ThreadPoolExecutor() as pool:
        list(pool.map(_take_turns, calls.values()))


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if _OUTCOME not in pyfuncitem.stash:
        return None
    pyfuncitem.stash[_OUTCOME].result()
    return True
