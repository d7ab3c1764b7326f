"""Voting, sampling and splitting a made-up corpus, through the `detoxy curate` command.

Run it after `. ./path.sh`, with the number of utterances (2,000,000). Each has three simulated votes in one
sheet, and a tenth are toxic. Shared sentences join nearly all the speakers, so the split must cut them.
"""

import os
import random
import string
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from detoxy.files import write_lines

TOXIC, ERRORS, SHARED, ROWS_OF_SPEAKER = 0.1, 0.03, 0.2, 40


def make(folder: Path, count: int) -> None:
    chance = random.Random(0)
    words = ["".join(chance.choices(string.ascii_lowercase, k=chance.randint(2, 7))) for _ in range(20000)]

    def sentence() -> str:
        return " ".join(chance.choices(words, k=10)).capitalize() + "."

    def name(at: int) -> str:
        return f"s{at // ROWS_OF_SPEAKER:06d}-clip_{at:08d}"

    shared = [sentence() for _ in range(count // 50)]
    tables: dict[str, Callable[[int], object]] = {
        "utt2spk": lambda at: name(at)[:7],
        "utt2corpus": lambda at: f"corpus{at // ROWS_OF_SPEAKER % 11}",
        "utt2dur": lambda at: 1 + at % 80 / 10,
        "utt2sentiment": lambda at: chance.choice(("positive", "neutral", "neutral", "negative")),
        "wav.scp": lambda at: f"/data/corpus/clips/{name(at)}.mp3",
        "text": lambda at: chance.choice(shared) if chance.random() < SHARED else sentence(),
    }
    for table, value in tables.items():
        write_lines(folder / "data" / table, (f"{name(at)} {value(at)}" for at in range(count)))
    with (folder / "votes.csv").open("w") as stream:
        stream.write("file,annotator,label\n")
        for at in range(count):
            toxic = chance.random() < TOXIC
            for annotator in ("a", "b", "c"):
                vote = "toxic" if toxic != (chance.random() < ERRORS) else "non-toxic"
                stream.write(f"{name(at)}.wav,{annotator},{vote}\n")


def main() -> None:
    steps = ["vote votes.csv --data data --out labelled", "sample labelled sampled", "split sampled dataset"]
    with tempfile.TemporaryDirectory() as folder:
        make(Path(folder), int(sys.argv[1]) if sys.argv[1:] else 2_000_000)
        lines = ["| Step | Elapsed | CPU | Peak memory |", "|---|--:|--:|--:|"]
        for step in steps:
            started = time.perf_counter()
            process = subprocess.Popen(["detoxy", "curate", *step.split()], cwd=folder, stdout=sys.stderr)
            _, status, usage = os.wait4(process.pid, 0)
            if status:
                sys.exit(f"{step} failed")
            elapsed, cpu = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
            peak = usage.ru_maxrss * 1024 / 1e9
            lines.append(f"| {step.split()[0]} | {elapsed:.0f} s | {cpu:.0f} s | {peak:.1f} GB |")
        print("\n".join(lines))


if __name__ == "__main__":
    main()
