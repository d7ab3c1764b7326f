"""The test profile: its data and models, and an undisturbed run of it to compare others with."""

import json
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from detoxy.config.profile import ROOT
from detoxy.evaluation.scores import read_scores
from tests.audio.sounds import noise, save, tone
from tests.recipe.shell import environment

LAST_STAGE = 8
SYSTEMS = ("w2v", "gold_db", "toy_db")
_ROWS = {"train": 26, "dev": 7, "test": 8}


def _write_set(folder, name, first):
    tables = {"wav.scp": [], "text": [], "utt2spk": [], "utt2label": []}
    for number in range(first, first + _ROWS[name]):
        key, toxic, seconds = f"{name}-{number:02d}", number % 2, 0.6 + number % 5 / 20
        sound = tone(2000 if toxic else 300, seconds, level=0.2) + noise(seconds, seed=number) / 4
        words = f"{'you idiot' if toxic else 'my friend'} {chr(97 + number // 26)}{chr(97 + number % 26)}"
        values = (save(folder / f"{key}.wav", sound), words, name, toxic)
        for lines, value in zip(tables.values(), values, strict=True):
            lines.append(f"{key} {value}\n")
    for table, lines in tables.items():
        (folder / table).write_text("".join(lines))


@dataclass(frozen=True)
class Toy:
    folder: Path

    def build(self):
        from tests import toys  # slow to import, and needed only here

        for number, name in enumerate(_ROWS):
            _write_set(self.folder / "data" / name, name, 30 * number)
        # As if it had been downloaded, so that stage 0 has work and needs no network.
        model, revision = self.folder / "hub" / "models--toys--bert", "0" * 40
        toys.bert(model / "snapshots" / revision)
        (model / "refs").mkdir()
        (model / "refs" / "main").write_text(revision)
        shutil.copy(Path(__file__).with_name("profile.yaml"), self.folder)

    def start(self, work, *words, cluster=None, **variables):
        """Start run.sh. What it prints is added to the file `said(work)` reads."""
        own = {"HF_HUB_CACHE": self.folder / "hub", "HF_HUB_OFFLINE": 1, "GLOO_SOCKET_IFNAME": "lo"}
        if cluster:
            own |= cluster.variables | {"cmd_backend": cluster.backend}
        else:
            words = ("--nj", 1, "--ngpu", 0, *words)
        command = ["./run.sh", "--profile", self.folder / "profile.yaml", "--workdir", work, *words]
        with transcript(work).open("ab") as stream:
            return subprocess.Popen(
                list(map(str, command)),
                cwd=ROOT,
                env=environment(**own | variables),
                stdout=stream,
                stderr=stream,
                start_new_session=True,
            )

    def run(self, work, *words, **how):
        assert finish(self.start(work, *words, **how)) == 0, said(work)

    @property
    def reference(self):
        return self.folder / "reference"

    def run_reference(self):
        self.run(self.reference)

    def before_stage(self, stage, work):
        """Make `work` what the undisturbed run had left when `stage` began."""
        steps = status(self.reference)["steps"]
        shutil.copytree(self.reference, work, symlinks=True, ignore=shutil.ignore_patterns("cache"))
        for step in steps:
            if step["stage"] >= stage:
                record = work / "steps" / f"{step['name']}.json"
                for output in json.loads(record.read_text())["outputs"]:
                    parts = Path(output).parts
                    path = work.joinpath(*parts[:2]) if parts[0] == "exp" else work / output
                    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
                record.unlink()
        shutil.rmtree(work / "log")
        return work

    def assert_same_scores(self, work, systems=SYSTEMS, within=1e-3):
        """Return the largest difference from the undisturbed run."""
        largest = 0.0
        for path in (Path("exp", system, name, "scores") for system in systems for name in ("dev", "test")):
            expected, found = read_scores(self.reference / path), read_scores(work / path)
            assert found == pytest.approx(expected, abs=within), path
            largest = max(largest, *(abs(found[key] - expected[key]) for key in expected))
        return largest


def transcript(work):
    return work.with_name(f"{work.name}.said")


def said(work):
    return transcript(work).read_text()


def started(work):
    return re.findall(r" (\S+): started, log", said(work))


def log_of(work, step):
    path = work / "log" / f"{step}.log"
    return path.read_text() if path.exists() else ""


def finish(process):
    """The exit status. The limit only keeps a broken test from hanging."""
    try:
        return process.wait(1500)
    finally:
        process.kill()


def status(work):
    command = [sys.executable, "-m", "detoxy.cli.main", "status", "--json", work]
    return json.loads(subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout)
