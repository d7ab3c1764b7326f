from functools import partial

import pytest
import torch

from detoxy.errors import UserError
from detoxy.models import cuda
from detoxy.models.device import choose_device
from tests.models import fake_cuda
from tests.models.fake_cuda import A100, OLD_DRIVER, V100

# Of the GPUs that go in a workstation or a server, from Maxwell to Blackwell.
CAPABILITIES = [50, 52, 60, 61, 70, 75, 80, 86, 89, 90, 100, 103, 120]


@pytest.fixture
def machine(monkeypatch):
    return partial(fake_cuda.install, monkeypatch.setattr)


@pytest.mark.parametrize("gpu", CAPABILITIES)
def test_kernels_and_builds_agree_with_pytorchs_own_tables(gpu):
    for code in CAPABILITIES:
        assert cuda.has_kernels([f"sm_{code}"], divmod(gpu, 10)) == (
            gpu in torch.cuda.DEVICE_REQUIREMENT[code]
        )
    build = cuda.build_for(divmod(gpu, 10))
    published = torch.cuda.PYTORCH_RELEASES_CODE_CC[f"{build[2:4]}.{build[4]}"]["x86_64"]
    assert any(gpu in torch.cuda.DEVICE_REQUIREMENT[code] for code in published)


def test_ptx_runs_on_any_later_gpu_unless_it_is_tied_to_one():
    assert cuda.has_kernels(["compute_90"], (12, 0))
    assert cuda.has_kernels(["sm_100f"], (10, 3))
    assert not cuda.has_kernels(["compute_90"], (8, 9))
    assert not cuda.has_kernels(["compute_90a", "compute_100f"], (12, 0))
    assert not cuda.has_kernels(["sm_100a"], (10, 3))


@pytest.mark.parametrize(
    ("name", "ngpu", "where"),
    [
        ("auto", None, "cuda:1"),
        ("cuda", None, "cuda:1"),
        ("CUDA:2", None, "cuda:2"),
        ("cpu", None, "cpu"),
        ("auto", 0, "cpu"),
    ],
)
def test_a_device_is_chosen_by_name_among_those_that_work(machine, caplog, name, ngpu, where):
    machine([V100, A100, A100])
    device = choose_device("auto", ngpu, name)
    assert str(device.where) == where
    assert where == "cpu" or (device.dtype, device.int8) == (torch.bfloat16, False)
    assert not caplog.text


def test_a_rank_keeps_its_own_gpu(machine):
    machine([A100, A100, V100])
    torch.cuda.set_device(1)
    assert choose_device(ngpu=3).where.index == 1
    torch.cuda.set_device(2)
    with pytest.raises(UserError, match="no kernels"):
        choose_device(ngpu=3)


@pytest.mark.parametrize(
    ("gpus", "options", "cause", "is_said"),
    [
        (
            [V100],
            {},
            "no kernels for the Tesla V100-SXM2-16GB (compute capability 7.0); install the cu126",
            True,
        ),
        ([A100], {"complaint": OLD_DRIVER}, "too old for CUDA 13.0; update it, or install the cu126", True),
        ([A100], {"built": False}, "is a CPU build; install the cu130", False),
        ([], {}, "PyTorch finds no GPU", False),
    ],
)
def test_without_a_gpu_that_works_auto_is_the_cpu_and_asking_for_one_fails(
    machine, caplog, gpus, options, cause, is_said
):
    machine(gpus, **options)
    assert choose_device().where.type == "cpu"
    assert (cause in caplog.text) == is_said
    for asked in ({"name": "cuda"}, {"name": "cuda:0"}, {"ngpu": 1}):
        with pytest.raises(UserError) as error:
            choose_device(**asked)
        assert cause in str(error.value)


@pytest.mark.parametrize("name", ["gpu", "", "cuda:", "cuda:-1", "cuda:0,1", "mps", "0", "cuda:1"])
def test_any_other_name_is_refused(machine, name):
    machine([A100])
    with pytest.raises(
        UserError, match=r"expected auto, cpu, cuda or cuda:N|no cuda:1, since .* sees 1 GPU$"
    ):
        choose_device(name=name)


def test_only_fp32_is_exact():
    assert [choose_device(each, 0).exact for each in ("auto", "bf16", "fp32")] == [False, False, True]


def test_every_gpu_of_a_job_is_checked(machine):
    machine([A100, V100])
    cuda.check_gpus(1)
    with pytest.raises(UserError, match=r"--ngpu is 2, but .* no kernels for the Tesla V100"):
        cuda.check_gpus(2)
