"""Time stage 1 on a made-up Common Voice as large as release 6.1. The target is 5 minutes and 3 GB.

From the repository's root, after `. ./path.sh`: python benchmarks/prepare_speed.py [--rows N]
The clips are empty files, which is enough: preparing text and speech sets opens no audio.
"""

import hashlib
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

from detoxy.cli.script import script
from detoxy.config.schema import Labels, Profile, Speech
from detoxy.config.typed import plain
from detoxy.files import write_lines
from detoxy.recipe.context import Context
from detoxy.recipe.lines import read_lines
from detoxy.recipe.plan import declare
from detoxy.recipe.step import Step
from detoxy.workdir import Layout

ROOT = Path(__file__).resolve().parents[1]
SPEAKERS = 66_000
# The Common Voice rows of DeToxy-B, roughly as it splits them.
LABELLED = {"train": 8085, "valid": 1733, "test": 1733}
LINKS_PER_FILE = 30_000


def build(folder: Path, rows: int) -> None:
    clips = folder / "corpus" / "en" / "clips"
    clips.mkdir(parents=True)
    chance = random.Random(1)
    speakers = [hashlib.sha512(str(number).encode()).hexdigest() for number in range(SPEAKERS)]
    words = ["the", "river", "isn’t", "crossed", "by", "another", "narrow", "bridge", "of", "stone"]
    with clips.with_name("validated.tsv").open("w", encoding="utf-8") as table:
        table.write("client_id\tpath\tsentence\tup_votes\tdown_votes\tage\tgender\taccent\tlocale\tsegment\n")
        for number in range(rows):
            clip = f"common_voice_en_{10_000_000 + number}.mp3"
            sentence = " ".join(chance.choices(words, k=10))
            table.write(f"{chance.choice(speakers)}\t{clip}\t{sentence}.\t2\t0\t\t\t\ten\t\n")
            # Links spare the file system a million inodes.
            if number % LINKS_PER_FILE == 0:
                (original := clips / clip).touch()
            else:
                os.link(original, f"{clips}/{clip}")
    numbers = iter(chance.sample(range(rows), sum(LABELLED.values())))
    for name, count in LABELLED.items():
        lines = (
            f"Common Voice,common_voice_en_{10_000_000 + next(numbers)},a,{at % 2}" for at in range(count)
        )
        write_lines(folder / "labels" / f"{name}.csv", ["Dataset,FileName,text,label2a", *lines])


def measure(step: Step, folder: Path) -> None:
    write_lines(settings := folder / f"{step.name}.yaml", [yaml.safe_dump(plain(step.settings))])
    started = time.monotonic()
    command = [sys.executable, f"local/{step.script}.py", settings, *step.arguments]
    process = subprocess.Popen([str(word) for word in command], cwd=ROOT)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{step.name} failed")
    elapsed, cpu = time.monotonic() - started, usage.ru_utime + usage.ru_stime
    gigabytes = usage.ru_maxrss * 1024 / 1e9
    print(f"{step.name}: {elapsed:.0f} s elapsed, {cpu:.0f} s of CPU, {gigabytes:.2f} GB at most")


def main(*, rows: int = 1_600_000) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        build(folder := Path(scratch), rows)
        profile = Profile(Labels(folder / "labels"), {"cv": Speech("commonvoice")})
        corpora = {"COMMONVOICE": str(folder / "corpus")}
        context = Context(profile, Layout(folder / "work"), folder, ROOT / "conf", corpora)
        started = time.monotonic()
        steps = declare(context, read_lines([ROOT / "run.sh"])).steps.values()
        print(f"planning: {1000 * (time.monotonic() - started):.0f} ms")
        for step in steps:
            if step.script in ("prepare_text", "prepare_speech"):
                measure(step, folder)


if __name__ == "__main__":
    script(main)
