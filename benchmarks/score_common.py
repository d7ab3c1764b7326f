"""What the measures of `detoxy score` share: running the command, and making recordings."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from detoxy.audio import SAMPLE_RATE, Samples
from detoxy.audio.decode import read, resample
from detoxy.audio.source import Source
from detoxy.errors import UserError
from detoxy.preparation.voices import VOICE_FILES, fetch_voice
from detoxy.text.normalise import normalise

# The test voice of the `voiced` profile.
VOICE = "en_US-kristin-medium"


@dataclass(frozen=True)
class Run:
    lines: list[dict[str, Any]]
    seconds: float
    cpu_seconds: float
    peak_gb: float


def timed(*command: str | Path) -> Run:
    """Run Python in a process of its own, which prints JSON Lines."""
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        process = subprocess.Popen([sys.executable, *command], stdout=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            raise UserError(f"{' '.join(map(str, command[:4]))} failed")
        output.seek(0)
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
        return Run([json.loads(line) for line in output], seconds, usage.ru_utime + usage.ru_stime, peak)


def score(*arguments: str | Path) -> Run:
    return timed("-m", "detoxy.cli.main", "score", "--json", *arguments)


def spoken(texts: Iterable[str], name: str = VOICE) -> Iterator[Samples]:
    from detoxy.preparation.piper import Voice

    with tempfile.TemporaryDirectory() as folder:
        fetch_voice(name, Path(folder))
        voice = Voice(Path(folder, VOICE_FILES[0]))
    for text in texts:
        yield np.concatenate(list(resample([voice.say(normalise(text), 1.0)], voice.rate, SAMPLE_RATE)))


def join(
    clips: Sequence[Path], minutes: float, path: Path, placed: Samples | None = None
) -> tuple[float, float]:
    """Write shuffled clips one after another, round again if need be, and give where `placed` lies."""
    generator, span = np.random.default_rng(0), (0.0, 0.0)
    order = (clips[index] for _ in count() for index in generator.permutation(len(clips)))
    with soundfile.SoundFile(path, "w", SAMPLE_RATE, 1) as sound:
        while (at := sound.frames / SAMPLE_RATE) < minutes * 60:
            if placed is not None and at >= minutes * 30:
                samples, span, placed = placed, (at, at + len(placed) / SAMPLE_RATE), None
            else:
                samples = read(Source(str(next(order))))
            sound.write(samples.clip(-1, 1))
            sound.write(np.zeros(int(generator.uniform(0.1, 0.6) * SAMPLE_RATE)))
    return span
