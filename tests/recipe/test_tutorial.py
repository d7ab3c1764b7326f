"""The commands of docs/adapting.md, with a toy in the hub's cache in place of the published encoder."""

import json
import re
import subprocess

import pytest

from detoxy.config.profile import ROOT
from detoxy.detection.exported import read_export
from detoxy.evaluation.scores import read_scores
from detoxy.revisions import REVISIONS
from tests import toys
from tests.audio.sounds import save
from tests.detection.support import clip
from tests.recipe.shell import environment, results, started, table

pytestmark = pytest.mark.slow
ENCODER = "facebook/wav2vec2-base-960h"


def test_the_tutorial(tmp_path, shared_data):
    toys.wav2vec(
        tmp_path / f"hub/models--{ENCODER.replace('/', '--')}/snapshots" / REVISIONS[ENCODER], layers=9
    )
    rows = ["audio,label,speaker"]
    for at in range(28):
        # Speech, since `detoxy score` passes over other sound. The labels are made up.
        save(tmp_path / f"clips/{at}.wav", clip(shared_data, at + 1)[: 12000 + 160 * at])
        rows.append(f"{at}.wav,{at % 2},speaker{at // 4}")
    (tmp_path / "clips/labels.csv").write_text("\n".join(rows))
    blocks = re.findall(r"```bash\n(.*?)```", (ROOT / "docs/adapting.md").read_text(), re.DOTALL)

    def shell(block):
        command = ["bash", "-c", f'set -e; . "{ROOT}/path.sh"\n{block}']
        variables = environment(HF_HUB_CACHE=tmp_path / "hub", HF_HUB_OFFLINE=1)
        done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done

    _, _, stage, _, system, _, edit, several = map(shell, blocks)
    work, home = tmp_path / "mine/work/own", tmp_path / "mine"
    assert len((home / "local/by_length.py").read_text().splitlines()) + 3 < 15
    assert len((home / "peaks.py").read_text().splitlines()) < 50

    short, long = re.search(r"errors: (\d+) short, (\d+) long", stage.stdout).groups()
    labels = table(work / "data/dev/utt2label")
    scores = read_scores(work / "exp/fbank/dev/scores")
    assert int(short) + int(long) == sum(str(int(scores[key] > 0.5)) != labels[key] for key in labels)

    assert {name for name in started(system) if not name.startswith("model_")} == {
        *("train_peaks", "score_peaks", "report", "export")
    }
    assert list(results(work)["systems"]) == ["fbank", "peaks"]

    export, files = read_export(work / "export"), table(work / "data/test/wav.scp")
    lines = map(json.loads, (tmp_path / "scores.jsonl").read_text().splitlines())
    found = {str(tmp_path / each["file"]): each["score"] for each in lines}
    recipe = read_scores(work / "exp/peaks/test/scores")
    assert export.name == "peaks" and len(set(recipe.values())) == len(files) == 4
    expected = export.calibration(list(recipe.values()))
    assert [found[files[key]] for key in recipe] == pytest.approx(expected, abs=1e-3)

    due = [line.split()[1] for line in edit.stdout.splitlines() if re.match(r"\d+  ", line)]
    assert due == ["train_peaks", "score_peaks", "report", "export"]

    assert started(several) == {"false_alarms_fbank"}
    harmless = {key for key, label in labels.items() if label == "0"}
    assert set((work / "exp/fbank/false_alarms.txt").read_text().split()) == harmless
