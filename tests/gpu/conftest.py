"""Training, decoding and scoring on a GPU, each against the CPU in fp32: `tests/run.sh tests/gpu`."""

import os

import pytest
from huggingface_hub import constants

from detoxy.models.cuda import why_unusable
from detoxy.models.device import choose_device
from tests.gpu.inputs import make_work_folder


@pytest.fixture(scope="package", autouse=True)
def ngpu():
    """1, or 0 where the CPU stands in."""
    if not (cause := why_unusable(0)):
        return 1
    if not os.environ.get("DETOXY_TEST_CPU_AS_GPU"):
        pytest.skip(f"no GPU to test: {cause}")
    return 0


@pytest.fixture(autouse=True)
def _no_download(monkeypatch, tmp_path):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)


@pytest.fixture(params=["fp32", "auto"])
def precision(request):
    return request.param


@pytest.fixture
def device(precision, ngpu):
    chosen = choose_device(precision, ngpu)
    assert chosen.where.type == ("cuda" if ngpu else "cpu")
    return chosen


@pytest.fixture
def tolerance(precision):
    """Of a probability. In fp32 only the order of sums differs."""
    return 1e-3 if precision == "fp32" else 0.03


@pytest.fixture(scope="package")
def cpu():
    return choose_device("fp32", 0)


@pytest.fixture(scope="package")
def work(tmp_path_factory):
    return make_work_folder(tmp_path_factory.mktemp("work"))
