"""Kill runs of the test profile with SIGKILL at seeded moments, and check that the same command finishes.

    python -m tests.cluster.faults [--seed 1] [--only 3 12] FOLDER

Each trial starts from what an undisturbed run had left before the stage of its moment, and goes on to the
last stage. The command is given again at once, while the dead run's jobs may still be ending.
"""

import argparse
import contextlib
import json
import os
import random
import re
import shutil
import signal
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load_file

import detoxy.wav2vec  # noqa: F401  (lets torch read fairseq's checkpoints)
from tests.cluster.toy import Toy, finish, log_of, said, status, transcript
from tests.processes import command_line, kill, tree

# For each moment its stage, and whether it falls among the updates of that stage's training.
_PLACES = [(stage, False) for stage in (0, 1, 1, 2, 2, 3, 4, 4, 5, 6, 7, 8)]
_PLACES += [(stage, True) for stage in (3, 3, 4, 4, 5, 5, 6, 6)]
VICTIMS = ("every process", "run.sh's process group", "run.sh alone", "the launcher", "the job")
_FEWEST_UPDATES = 12


@dataclass(frozen=True)
class Moment:
    stage: int
    in_training: bool
    # From 0 to 1: which of the stage's steps, and how far into it.
    which: float
    when: float
    victim: str


def moments(seed=1):
    chance = random.Random(seed)
    victims = chance.sample(VICTIMS * 4, len(_PLACES))
    places = zip(sorted(_PLACES), victims, strict=True)
    return [Moment(*place, chance.random(), chance.random(), victim) for place, victim in places]


def _checkpoint(work, step):
    out = work / "exp" / step.removeprefix("train_")
    return (
        out / "checkpoints/checkpoint_last.pt"
        if re.match("train_(pretrain|asr)_", step)
        else out / "checkpoint.pt"
    )


def _updates(checkpoint):
    saved = torch.load(checkpoint, weights_only=True)
    return saved["state"]["updates"] if "state" in saved else saved["optimizer_history"][-1]["num_updates"]


def _wait(toy, work, run, step, moment, haste):
    """Return at the moment, or when the step has ended before it."""

    def until(condition):
        while not condition() and run.poll() is None and f"{step}: done" not in said(work):
            time.sleep(0.005)

    until(lambda: f"{step}: started" in said(work))
    if moment.in_training:
        seen = set()

        def enough_saved():
            with contextlib.suppress(FileNotFoundError):
                seen.add(_checkpoint(work, step).stat().st_mtime_ns)
            return len(seen) > moment.when * (_FEWEST_UPDATES - 4) / haste

        until(enough_saved)
    else:
        seconds = max(int(re.search(rf"{step}: done in (\d+) s", said(toy.reference))[1]), 0.5)
        deadline = time.monotonic() + moment.when * seconds / haste
        until(lambda: time.monotonic() >= deadline)


def _strike(run, victim):
    """Return who was killed: every process, if the chosen one is not there at this moment."""
    pids = tree(run.pid)

    def running(pattern):
        return [pid for pid in pids if any(re.fullmatch(pattern, word) for word in command_line(pid)[:4])][:1]

    if victim == "run.sh's process group":
        os.killpg(run.pid, signal.SIGKILL)
        return victim
    chosen = {
        "run.sh alone": [run.pid],
        "the launcher": running(r".*/launch/__main__\.py"),
        "the job": running(r"local/\w+\.py"),
    }.get(victim)
    kill(chosen or pids)
    return victim if chosen else VICTIMS[0]


def _assert_same_results(toy, work):
    assert {step["state"] for step in status(work)["steps"]} == {"done"}
    assert not list(work.glob("exp/*.old*")), "training was thrown away"
    for name in ("pretrain_tiny", "asr_toy"):
        ours, theirs = (
            load_file(each / "exp" / name / "model/model.safetensors") for each in (work, toy.reference)
        )
        for key, tensor in theirs.items():
            np.testing.assert_allclose(ours[key], tensor, atol=1e-4, err_msg=f"{name}: {key}")
    return toy.assert_same_scores(work)


def trial(toy, moment, work, haste=1):
    """Raise AssertionError if the run does not recover. Otherwise say what happened."""
    names = [step["name"] for step in status(toy.reference)["steps"] if step["stage"] == moment.stage]
    names = [name for name in names if name.startswith("train_") or not moment.in_training]
    step = names[int(moment.which * len(names))]
    shutil.rmtree(work, ignore_errors=True)
    transcript(work).unlink(missing_ok=True)
    if moment.stage:
        toy.before_stage(moment.stage, work)

    run = toy.start(work, DETOXY_CHECKPOINT_SECONDS=0)
    _wait(toy, work, run, step, moment, haste)
    victim = _strike(run, moment.victim) if run.poll() is None else None
    if (code := finish(run)) == 0:
        # This run was quicker than the undisturbed one, and the blow came too late.
        return trial(toy, moment, work, haste * 2)
    assert victim, f"run.sh failed by itself, with status {code}:\n{said(work)}"
    kept = work.with_name(f"{work.name}.pt")
    kept.unlink(missing_ok=True)
    with contextlib.suppress(FileNotFoundError):
        os.link(_checkpoint(work, step), kept)

    toy.run(work, DETOXY_CHECKPOINT_SECONDS=0)
    outcome = {"stage": moment.stage, "step": step, "killed": victim, "saved": None, "resumed": None}
    # A classifier whose run.sh alone was killed may have had just enough time to finish.
    if kept.exists() and re.search("Training on|Ranks:", log := log_of(work, step)):
        resumed = re.search(r"Resuming \w+ update (\d+)", log)
        assert resumed, f"{step} started again from nothing:\n{log}"
        outcome |= {"saved": _updates(kept), "resumed": int(resumed[1])}
        assert outcome["resumed"] >= outcome["saved"] > 0, outcome
    elif moment.in_training and haste < 4:
        return trial(toy, moment, work, haste * 2)
    assert outcome["resumed"] or not moment.in_training, f"{step} left no checkpoint"
    return outcome | {"largest_difference": _assert_same_results(toy, work)}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="a new folder, or that of an earlier call")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", type=int, nargs="+", choices=range(1, len(_PLACES) + 1), metavar="N")
    arguments = parser.parse_args()
    toy, failures = Toy(arguments.folder.resolve() / "toy"), 0
    if not toy.folder.exists():
        toy.build()
    toy.run_reference()
    for number, moment in enumerate(moments(arguments.seed), 1):
        if number in (arguments.only or [number]):
            try:
                outcome = trial(toy, moment, toy.folder.with_name(f"trial{number}"))
            except AssertionError as error:
                outcome, failures = {"failed": str(error)}, failures + 1
            print(json.dumps({"trial": number, **outcome}), flush=True)
    sys.exit(f"{failures} trials failed" if failures else 0)


if __name__ == "__main__":
    main()
