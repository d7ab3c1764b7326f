"""Which GPUs this build of PyTorch can run on, and which build to install if not. No GPU memory is taken."""

import re
import sys
import warnings

import torch

from detoxy.errors import UserError
from detoxy.launch.usable_gpus import WORKS

_OLDEST_IN_CUDA_13 = (7, 5)


def _remedy(build: str) -> str:
    version = torch.__version__.partition("+")[0]
    return f"install the {build} build of torch {version} (https://pytorch.org/get-started/locally/)"


def build_for(capability: tuple[int, int]) -> str:
    """The published build that has kernels for a compute capability."""
    return "cu126" if capability < _OLDEST_IN_CUDA_13 else "cu130"


def has_kernels(architectures: list[str], capability: tuple[int, int]) -> bool:
    """Machine code (sm_80) runs on later GPUs of its major version, and PTX (compute_80) on all later ones.

    The suffix `a` ties either to one capability, and `f` to one major version.
    """
    for kind, major, minor, suffix in re.findall(r"(sm|compute)_(\d+)(\d)([af]?)", " ".join(architectures)):
        built = int(major), int(minor)
        in_family = built[0] == capability[0] or (kind == "compute" and not suffix)
        if built == capability or (built < capability and in_family and suffix != "a"):
            return True
    return False


def why_unusable(index: int) -> str | None:
    """Why nothing can run on this GPU, if so."""
    if not torch.backends.cuda.is_built():
        return f"torch {torch.__version__} is a CPU build; {_remedy('cu130')}, or cu126 for a V100 or older"
    try:
        with warnings.catch_warnings():
            # PyTorch warns at length of missing kernels, and then goes on to fail in the first one.
            warnings.simplefilter("ignore")
            torch.cuda.init()
    except RuntimeError as error:
        if "driver on your system is too old" in str(error):
            return f"the driver is too old for CUDA {torch.version.cuda}; update it, or {_remedy('cu126')}"
        return f"PyTorch finds no GPU: {error}"
    if index >= (count := torch.cuda.device_count()):
        return f"there is no cuda:{index}, since PyTorch sees {count} GPU{'s' * (count != 1)}"
    if torch.version.hip:
        return None
    gpu = torch.cuda.get_device_properties(index)
    capability, architectures = (gpu.major, gpu.minor), torch.cuda.get_arch_list()
    if not architectures or has_kernels(architectures, capability):
        return None
    return (
        f"torch {torch.__version__} has no kernels for the {gpu.name} (compute capability "
        f"{gpu.major}.{gpu.minor}); {_remedy(build_for(capability))}"
    )


def check_gpus(ngpu: int) -> None:
    """Raise unless the first `ngpu` GPUs all work."""
    for index in range(ngpu):
        if cause := why_unusable(index):
            raise UserError(f"--ngpu is {ngpu}, but {cause}")


def _probe(count: int) -> int:
    causes = [why_unusable(index) for index in range(count)]
    for index, cause in enumerate(causes):
        print(f"cuda:{index}: {' '.join((cause or WORKS).split())}")
    return int(any(causes))


if __name__ == "__main__":
    sys.exit(_probe(int(sys.argv[1])))
