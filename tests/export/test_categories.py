"""A table with categories goes through import, training, the report and the export to `detoxy score`."""

import itertools
import json
import random
import sys

import numpy as np
import pytest
import transformers

from detoxy.cli.main import main
from detoxy.datadir.categories import read_categories
from tests import toys
from tests.audio.sounds import save
from tests.detection.conftest import say  # noqa: F401
from tests.recipe.shell import results, run_sh, started

pytestmark = pytest.mark.slow
# The word that gives a clip each label. They are independent, so no category can be told from another.
WORDS = {"label": "idiot", "insult": "stupid", "threat": "kill", "sexual": "naked"}
CATEGORIES = ["insult", "sexual", "threat"]
SOFT = 0.75
PROFILE = """
labels: {data: data}
asr: {ls: {model: facebook/wav2vec2-base-960h}}
e2e:
  frames:
    config: classifier/fbank.yaml
    architecture: framewise
    pooling: logsumexp
    options: {hidden: 64}
    training: {learning_rate: 2e-2, batch_size: 8, max_epochs: 25, schedule: linear, patience: 25}
text:
  db:
    model: ./bert
    train: labelled
    training: {learning_rate: 5e-3, max_epochs: 25, schedule: linear, patience: 25, dropout: 0}
    resources: {threads: 1}
"""


@pytest.fixture
def detoxy(monkeypatch, capsys):
    def run(*words):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["detoxy", *map(str, words)])
        with pytest.raises(SystemExit):
            main()
        return capsys.readouterr().out.splitlines()

    return run


def write_table(folder, name, repeats, speak):
    """Each mix of the words, in a random order. `insult` is soft, and a third of `threat` is empty."""
    order, rows = random.Random(name), ["id,audio,speaker,text,label,insult,threat,sexual"]
    for at, said in enumerate([*itertools.product((0, 1), repeat=4)] * repeats):
        words = ["hello", *itertools.compress(WORDS.values(), said)]
        order.shuffle(words)
        sound = np.concatenate([speak(word) for word in words]) * order.uniform(0.7, 1)
        save(folder / f"{name}{at}.wav", sound)
        toxic, insult, threat, sexual = said
        cells = [" ".join(words), toxic, SOFT * insult, "" if at % 3 == 0 else threat, sexual]
        rows.append(",".join(map(str, [f"{name}{at}", f"{name}{at}.wav", name, *cells])))
    (folder / f"{name}.csv").write_text("\n".join(rows))


def test_each_category_is_learnt_by_a_speech_system_and_by_a_cascade(tmp_path, detoxy, say):  # noqa: F811
    for name, repeats in {"train": 4, "dev": 1, "test": 1}.items():
        write_table(tmp_path, name, repeats, say)
        detoxy(
            "import", "--categories", ",".join(CATEGORIES), tmp_path / f"{name}.csv", tmp_path / "data" / name
        )
    toys.bert(tmp_path / "bert")
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS.values()]
    transformers.BertTokenizer(vocab={word: at for at, word in enumerate(vocabulary)}).save_pretrained(
        tmp_path / "bert"
    )
    (tmp_path / "three.yaml").write_text(PROFILE)
    work = tmp_path / "work"
    words = ["--profile", tmp_path / "three.yaml", "--workdir", work, "--nj", 2, "--systems", "frames,ls_db"]
    run_sh(*words, "--stop-stage", 7)
    labels = read_categories(work / "data" / "text" / "test" / "utt2categories")
    # Both are toxic. The first has `insult` and `sexual`, and the second `threat`.
    clips = {"test13": ["insult", "sexual"], "test10": ["threat"]}
    for system in ("frames", "ls_db"):
        reported = results(work)["systems"][system]["test"]["categories"]
        assert {name: each["n"] for name, each in reported.items()} == {
            "insult": 16,
            "sexual": 16,
            "threat": 10,
        }
        assert min(each["macro_f1"] for each in reported.values()) > 0.85
        scores = read_categories(work / "exp" / system / "test" / "categories")
        insults = [scores[key]["insult"] for key, row in labels.items() if row["insult"]]
        assert np.mean(insults) == pytest.approx(SOFT, abs=0.1)

        assert started(run_sh(*words, "--stage", 8, "--overrides", f"export.system={system}")) == {"export"}
        lines = detoxy(
            "score", "--json", "--model", work / "export", *(tmp_path / f"{key}.wav" for key in clips)
        )
        found = [json.loads(line) for line in lines]
        assert [(each["toxic"], each["detected"]) for each in found] == [
            (True, each) for each in clips.values()
        ]
        assert [list(each["segments"][0]["categories"]) for each in found] == [CATEGORIES] * 2
