"""Turns a task's GPUs and memory into requests that Grid Engine counts right.

A site defines each resource as counted for each slot, counted once for the job, or not counted: see
sge_complex(5). In Kaldi's manual those are `gpu`, `ram_free` and `mem_free`, in that order.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable

from detoxy.launch.conf import Conf
from detoxy.launch.request import LaunchRequest

# Grid Engine multiplies these limits by the slots, even where it does not count them.
_LIMITS = {f"{kind}_{name}" for kind in "hs" for name in ("vmem", "data", "rss")}
_AMOUNT = re.compile(r"(\d+(?:\.\d+)?)([KMGTkmgt]?)")


def flags(
    site: Conf, options: dict[str, str], request: LaunchRequest, complexes: Callable[[], str]
) -> list[str]:
    """The options' flags, for `gpu` GPUs and `mem` for each thread on each node. `complexes` is qconf -sc."""
    threads, gpus = request.threads or 1, request.gpus or 0
    # A job has one parallel environment, and in that of `num_nodes` a slot is a whole node.
    unused = "num_threads" if request.nodes > 1 else None
    mapped = {name: site.flags(name, value) for name, value in options.items() if name != unused}
    memory = _AMOUNT.fullmatch(options.get("mem", ""))
    if threads == 1 or not (gpus or memory):
        return list(mapped.values())

    def resources(option: str) -> set[str]:
        return set(_requests(options[option]).findall(mapped[option])) if option in mapped else set()

    # Where the site does not tell, its resources are taken to mean what the options mean.
    per_slot = _per_slot(listing) if (listing := complexes()) else resources("mem")

    def slots() -> int:
        line = " ".join([site.command, *map(" ".join, request.flags), *mapped.values()])
        counts = re.findall(r"-pe\s+\S+\s+(\d+)", line)
        return int(counts[-1]) if counts and request.nodes == 1 else 1

    def restate(option: str, amount: Callable[[int], str]) -> None:
        """`amount` is given the number of times that Grid Engine will count it."""
        mapped[option] = _requests(options[option]).sub(
            lambda match: f"{match[1]}={amount(slots() if match[1] in per_slot else 1)}", mapped[option]
        )

    if gpus:
        if "num_threads" in mapped and per_slot & resources("gpu"):
            # A slot cannot have a part of a GPU, so the job takes fewer slots than it has threads.
            fewer = max(count for count in range(1, threads + 1) if gpus % count == 0)
            mapped["num_threads"] = site.flags("num_threads", str(fewer))
        restate("gpu", lambda times: str(math.ceil(gpus / times)))
    if memory:
        size, unit = float(memory[1]), memory[2]
        restate("mem", lambda times: f"{size * threads / times:.3f}".rstrip("0").rstrip(".") + unit)
    return list(mapped.values())


def _per_slot(complexes: str) -> set[str]:
    """The names and shortcuts of the resources whose requests are multiplied by the slots."""
    rows = re.findall(r"^([^#\s]+)\s+(\S+)(?:\s+\S+){3}\s+(\S+)", complexes, re.MULTILINE)
    return {
        word
        for name, shortcut, consumable in rows
        if consumable == "YES" or (consumable == "NO" and name in _LIMITS)
        for word in (name, shortcut)
    }


def _requests(value: str) -> re.Pattern[str]:
    """Finds the resources that a rule of the conf file gives an option's value to."""
    return re.compile(rf"([\w.-]+)={re.escape(value)}(?![\w.])")
