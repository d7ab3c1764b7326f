"""CPU time and peak memory of every stage and command, at a usual size and at ten times that.

The models are toys and the clips are short, so this shows the recipe's own work; speed.py has the networks'.
Run it after `. ./path.sh`. Each ratio should be about 10 or less. docs/performance.md has the figures.
"""

import multiprocessing
import os
import random
import string
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import curate_speed
import yaml

from detoxy.cli.script import script
from detoxy.config.profile import ROOT
from detoxy.errors import UserError
from detoxy.files import write_lines

RUN = "mine/run.sh --profile profile.yaml --workdir work --nj 1 --ngpu 0"
MODEL = "--model work/export"
# The commands whose cost depends on the number of clips, in an order in which each finds what it needs.
ON_CLIPS = {
    "`import`, audio": "detoxy import clips/labels.csv data",
    "`validate`, audio": "detoxy validate data",
    "`new`": "detoxy new mine --data data",
    "`--dry-run`": f"{RUN} --dry-run true",
    **{f"Stage {stage}": f"{RUN} --stage {stage} --stop-stage {stage}" for stage in range(9)},
    "Nothing to do": RUN,
    "`status`": "detoxy status work",
    "`score`": f"detoxy score {MODEL} clips",
    "`transcribe`": "detoxy transcribe --model ../ctc clips",
    "`curate collect`": "detoxy curate collect clips --out collected",
    "`curate transcribe`": "detoxy curate transcribe collected transcribed --model ../ctc",
    "`curate screen`": "detoxy curate screen data screened --model work/exp/text_db/model --min-flagged 0",
    "`curate annotate`": "detoxy curate annotate data annotation --annotators a,b,c",
}
ON_ROWS = {
    "`import`, text": "detoxy import text.csv text",
    "`validate`, text": "detoxy validate text",
    "`evaluate`": "detoxy evaluate text scores.csv",
    "`curate vote`": "detoxy curate vote votes.csv --data data --out labelled",
    "`curate sample`": "detoxy curate sample labelled sampled",
    "`curate split`": "detoxy curate split sampled dataset",
    "`curate triggers`": "detoxy curate triggers dataset --pool labelled",
    "`curate tables`": "detoxy curate tables dataset tables",
    "`curate stats`": "detoxy curate stats dataset",
    "`audit`": "detoxy audit dataset",
}


def make_models(folder: Path) -> None:
    from tests import toys

    toys.bert(folder / "bert")
    toys.wav2vec(folder / "ctc")


def make_clips(folder: Path, count: int) -> None:
    """A table of clips of about a second, and the profile of the cluster's tests with more kinds of step."""
    from tests.audio.sounds import noise, save, tone

    chance, rows = random.Random(0), ["audio,label,speaker,text"]
    words = ["".join(chance.choices(string.ascii_lowercase, k=3)) for _ in range(2000)]
    for at in range(count):
        seconds, toxic = chance.uniform(0.6, 1.4), at % 4 == 0
        sound = tone(2000 if toxic else 300, seconds, level=0.2) + noise(seconds, seed=at) / 4
        save(folder / "clips" / f"{at}.wav", sound)
        text = " ".join(["idiot" if toxic else "friend", *chance.choices(words, k=3)])
        rows.append(f"{at}.wav,{int(toxic)},s{at // 10},{text}")
    write_lines(folder / "clips" / "labels.csv", rows)
    profile = yaml.safe_load((ROOT / "tests" / "cluster" / "profile.yaml").read_text())
    brief = {"training": {"max_epochs": 1, "batch_size": 32}}
    profile["e2e"]["w2v"] |= brief
    profile["e2e"]["fbank"] = {"config": "classifier/fbank.yaml", **brief}
    profile["text"]["db"] |= {"model": str(folder.parent / "bert"), **brief}
    profile |= {"report": {}, "export": {"system": "toy_db", "onnx": False}}
    write_lines(folder / "profile.yaml", [yaml.safe_dump(profile)])


def make_rows(folder: Path, count: int) -> None:
    curate_speed.make(folder, count)
    chance = random.Random(0)
    rows = [line.split(" ", 1) for line in (folder / "data" / "text").read_text().splitlines()]
    texts = (f"{key},{text},{int(chance.random() < 0.1)}" for key, text in rows)
    write_lines(folder / "text.csv", ["id,text,label", *texts])
    write_lines(folder / "scores.csv", ["id,score", *(f"{key},{chance.random():.6f}" for key, _ in rows)])


def measure(command: str, folder: Path) -> tuple[float, float]:
    """The CPU seconds of a command with all that it starts, and the megabytes of its largest process."""
    with (log := folder / "last.log").open("w") as stream:
        # With no published model in reach, `score` does not ask a real Whisper about every clip.
        variables = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(folder / "hub")}
        process = subprocess.Popen(command.split(), cwd=folder, env=variables, stdout=stream, stderr=stream)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise UserError(f"{command} failed:\n{log.read_text()[-2000:]}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def table(commands: dict[str, str], unit: str, folders: dict[int, Path]) -> Iterator[str]:
    few, many = folders
    yield f"\n| | CPU, {few:,} {unit} | {many:,} | Ratio | Memory, {few:,} {unit} | {many:,} | Ratio |"
    yield "|---|" + "--:|" * 6
    for name, command in commands.items():
        (cpu, peak), (more_cpu, more_peak) = (measure(command, folder) for folder in folders.values())
        times = f"{cpu:.1f} s | {more_cpu:.1f} s | {more_cpu / cpu:.1f}"
        yield f"| {name} | {times} | {peak:.0f} MB | {more_peak:.0f} MB | {more_peak / peak:.1f} |"


def main(*, clips: int = 300, rows: int = 20_000, keep: Path | None = None) -> None:
    """A size of 0 leaves its table out. `keep` is a new folder in which to leave the inputs and outputs."""
    with tempfile.TemporaryDirectory() as scratch:
        top = (keep or Path(scratch)).resolve()
        for unit, size, make, commands in (
            ("clips", clips, make_clips, ON_CLIPS),
            ("rows", rows, make_rows, ON_ROWS),
        ):
            if not size:
                continue
            folders = {count: top / f"{count}-{unit}" for count in (size, 10 * size)}
            # In another process, because a command's peak memory starts from that of its parent.
            with multiprocessing.Pool(1) as pool:
                if commands is ON_CLIPS:
                    pool.apply(make_models, [top])
                pool.starmap(make, [(folder, count) for count, folder in folders.items()])
            for line in table(commands, unit, folders):
                print(line, flush=True)


if __name__ == "__main__":
    script(main)
