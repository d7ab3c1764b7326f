"""What a launcher must not pass on to its job, when it runs inside a job itself.

sbatch hands on every variable, and srun takes those of the outer job for options of the inner one: its
memory, its count of tasks, its binding to CPUs. `qsub -V` hands them on too.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

from detoxy.launch.protocol import JOB_VARIABLES

# These mean nothing on another machine, wherever they were set.
_DEVICES = ("CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK")
_OF_A_SLURM_JOB = re.compile(r"(SLURMD?|SRUN|PMIX?)_\w+|SBATCH_MEM_BIND\w*", re.ASCII)
# How Slurm's clients reach their controller.
_OF_THE_SITE = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT")


def variables(environment: Mapping[str, str]) -> list[str]:
    """The names of those that describe the place where the launcher runs."""
    in_slurm = "SLURM_JOB_ID" in environment
    return [
        name
        for name in environment
        if name in (*JOB_VARIABLES, *_DEVICES)
        or (in_slurm and _OF_A_SLURM_JOB.fullmatch(name) and name not in _OF_THE_SITE)
    ]
