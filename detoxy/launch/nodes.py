"""`python -m detoxy.launch.nodes COUNT FOLDER COMMAND...`: run a command once on each node of this job.

A launcher's --num-nodes only reserves the nodes, as ESPnet's does. This starts the command on them, with
the variables of `protocol` set. Outside a cluster job, processes on this machine stand in for the nodes.
FOLDER is scratch space that all nodes can reach; it is cleared.
"""

from __future__ import annotations

import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from detoxy.launch import local, node_gpus, protocol

_SAVED_MARK = "saved"


def _script(command: Sequence[str], node: str, folder: Path) -> str:
    # A node that has saved reports success, or srun would kill the others and give their status instead.
    return (
        f"trap : TERM USR1; cd {shlex.quote(os.getcwd())} && {protocol.NODE}={node} {shlex.join(command)}; "
        f"status=$?; [ $status = {protocol.SAVED} ] || exit $status; "
        f"touch {shlex.quote(str(folder / _SAVED_MARK))}"
    )


def starters(count: int, command: Sequence[str], folder: Path, job: Mapping[str, str]) -> list[list[str]]:
    """The commands that between them run `command` on every node of the job whose environment is `job`."""
    # A task of run.pl stays on this machine, even if run.pl was called inside a cluster job.
    is_local = job.get(protocol.LAUNCHER) == local.LAUNCHER
    if "SLURM_JOB_ID" in job and not is_local:
        sizes = [f"--nodes={count}", f"--ntasks={count}", "--ntasks-per-node=1"]
        # Since Slurm 22.05, srun does not take this from the job.
        sizes.append(f"--cpus-per-task={job.get('SLURM_CPUS_PER_TASK', 1)}")
        manner = ["--export=ALL", "--kill-on-bad-exit=1", "--wait=0", "--unbuffered"]
        return [["srun", *sizes, *manner, "bash", "-c", _script(command, "$SLURM_PROCID", folder)]]
    scripts = [_script(command, str(node), folder) for node in range(count)]
    if is_local or "PE_HOSTFILE" not in job:
        return [["bash", "-c", script] for script in scripts]
    rows = [line.split() for line in Path(job["PE_HOSTFILE"]).read_text().splitlines()]
    slots = [host for host, number, *_ in rows for _ in range(int(number))]
    # qrsh joins its words and gives them to a shell. The job itself already runs on the first slot.
    remote = ["qrsh", "-inherit", "-nostdin", "-V"]
    claim = ""
    if gpus := job.get("CUDA_VISIBLE_DEVICES"):
        # Each node takes as many as the first has, of those that are free there.
        remote = ["env", "-u", "CUDA_VISIBLE_DEVICES", "-u", protocol.GPU_POOL, *remote]
        claim = f"{node_gpus.claim(len(gpus.split(',')))}; "
    return [["bash", "-c", scripts[0]]] + [
        [*remote, slots[node * len(slots) // count], "bash", "-c", shlex.quote(claim + scripts[node])]
        for node in range(1, count)
    ]


def run(count: int, scratch: Path, command: Sequence[str]) -> int:
    """Return the status of the first node that fails. Ending the others is left to the launcher."""
    # The nodes get these too, and need their time to save.
    for number in (signal.SIGTERM, signal.SIGUSR1):
        signal.signal(number, lambda *_: None)
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(parents=True, exist_ok=True)
    # A new name for each attempt, so that no node meets what it has cached of an earlier one.
    folder = Path(tempfile.mkdtemp(dir=scratch.absolute()))
    environment = {**os.environ, protocol.NODES: str(count), protocol.MEETING_FILE: str(folder / "ranks")}
    running = [
        subprocess.Popen(words, env=environment) for words in starters(count, command, folder, os.environ)
    ]
    while running:
        time.sleep(0.1)
        for process in list(running):
            status = process.poll()
            if status:
                return status if status > 0 else 128 - status
            if status == 0:
                running.remove(process)
    saved = _SAVED_MARK in os.listdir(folder)
    shutil.rmtree(scratch, ignore_errors=True)
    return protocol.SAVED if saved else 0


if __name__ == "__main__":
    sys.exit(run(int(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]))
