"""Stage 2's peak memory as the corpus and the recordings grow.

Run it after `. ./path.sh`. Each case dumps one part of a directory, which is what a task holds at once.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import soundfile

from detoxy.files import write_lines

SCRIPT = Path(__file__).resolve().parents[1] / "local" / "dump_audio.py"
RATE = 44100


def recording(path: Path, seconds: int) -> Path:
    second = np.random.default_rng(0).integers(-8000, 8000, RATE, dtype=np.int16)
    with soundfile.SoundFile(path, "w", RATE, 1) as sound:
        for _ in range(seconds):
            sound.write(second)
    return path


def run(title: str, folder: Path, **tables: Iterable[str]) -> None:
    data = Path(tempfile.mkdtemp(dir=folder))
    for name, lines in tables.items():
        write_lines(data / name.replace("_", "."), lines)
    started = time.perf_counter()
    command: list[str | Path] = [
        sys.executable,
        SCRIPT,
        data,
        data / "dump",
        "--speech",
        "--shard",
        "1/1000000",
    ]
    _, status, usage = os.wait4(subprocess.Popen(command, stderr=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit(f"{title} failed")
    print(f"| {title} | {usage.ru_maxrss / 1024:.0f} | {time.perf_counter() - started:.1f} |", flush=True)


def main() -> None:
    print("| Case | Peak MB | Seconds |\n|---|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        clip = recording(folder / "clip.wav", 1)
        for count in (1000, 256000, 1600000):
            run(f"{count:,} clips", folder, wav_scp=(f"u{at:07d} {clip}" for at in range(count)))
        for minutes in (1, 120):
            path = recording(folder / "long.wav", minutes * 60)
            spans = [f"u{at:02d} r {at * minutes} {at * minutes + 1}" for at in range(32)]
            run(f"{minutes} min recording, whole", folder, wav_scp=[f"r {path}"])
            run(f"{minutes} min recording, 32 spans", folder, wav_scp=[f"r {path}"], segments=spans)
            run(f"{minutes} min pipe, 32 spans", folder, wav_scp=[f"r cat '{path}' |"], segments=spans)


if __name__ == "__main__":
    main()
