"""docs/curation.md, from unlabelled audio through simulated votes to a trained classifier."""

import json
import re
import shlex

import pytest
import transformers

from detoxy.cli.main import main
from detoxy.config.profile import ROOT
from detoxy.datadir.categories import read_categories
from detoxy.datadir.directory import read_labels, read_shares, read_table
from detoxy.datadir.validate import validate
from tests import toys
from tests.audio.sounds import noise, save, tone
from tests.curation.support import curate, read_csv, sheet
from tests.recipe.test_own_data import shell


@pytest.mark.slow
def test_the_walk_through(tmp_path):
    home, moods = tmp_path / "my data", ("positive", "neutral", "negative")
    toys.wav2vec(home / "asr")
    toys.bert(home / "bert", transformers.BertForSequenceClassification)
    # A toxic clip is a high tone.
    for at in range(100):
        sound = tone(2000 if at % 5 == 0 else 300, 0.5) + noise(0.5, seed=at) / 2
        save(home / ("calls" if at < 50 else "podcasts") / f"speaker {at // 5}" / f"{at}.wav", sound)
    blocks = re.findall(r"```bash\n(.*?)```", (ROOT / "docs" / "curation.md").read_text(), re.DOTALL)
    script = shlex.quote(str(ROOT / "egs" / "detoxy" / "curate.sh"))
    toy = "--nj 1 --cmd 'run.pl --num-threads 1' "
    toy += "--transcribe-opts '--model asr' --screen-opts '--model bert --min-flagged 0'"
    before, after = (block.replace("egs/detoxy/curate.sh", f"{script} {toy}") for block in blocks[:2])
    # Transcribed here, where PyTorch is loaded already, so the script resumes. Screening goes through run.pl.
    work = home / "curated"
    curate("collect", home / "calls", home / "podcasts", "--speaker-folders", "--out", work / "collected")
    curate("transcribe", work / "collected", work / "transcribed", "--model", home / "asr")
    done = shell(before.replace("--workdir", "--categories insult --workdir"), home)
    assert done.returncode == 0 and "When they are annotated" in done.stderr, done.stderr
    assert [log.name for log in work.rglob("*.log")] == ["toxicity.1.log"]

    for seat, name in enumerate(("ann", "bob", "cy")):
        lines = ["file,annotator,label,sentiment,insult"]
        for row in read_csv(work / "annotation" / f"{name}.csv"):
            at = int(re.search(r"(\d+)\.wav", row["file"])[1])
            # Each simulated annotator errs on other clips, so the majority is right.
            toxic = int((at % 5 == 0) != (at % 31 == seat))
            lines.append(f"{row['file']},{name},{toxic},{moods[at % 3]},{int(at % 5 == 0)}")
        (work / "votes" / f"{name}.csv").write_text("\n".join(lines))
    done = shell(f"{after.rstrip()} --stop-stage 5 --nj 1", home)
    assert done.returncode == 0, done.stderr

    assert 0.6 < json.loads((work / "labelled" / "curation.json").read_text())["kappa"] < 0.9
    total = read_csv(work / "statistics" / "dataset.csv")[-1]
    assert sorted(read_labels(work / "sampled").values()) == [0] * 60 + [1] * 20
    assert {round(3 * share) for share in read_shares(work / "labelled").values()} == {0, 1, 2, 3}
    # The toy recogniser hears the same words in some clips, and the split leaves a few of those out.
    left_out = json.loads((work / "dataset" / "curation.json").read_text())["left_out"]
    assert int(total["utterances"]) + left_out == 80
    assert [validate(work / "dataset" / name).faults for name in ("train", "dev", "test")] == [[], [], []]
    labels = read_labels(work / "dataset" / "test")
    assert len(read_csv(work / "tables" / "test.csv")) == len(labels)
    own = home / "egs" / "mine" / "work" / "own"
    scores = read_table(own / "exp" / "fbank" / "test" / "scores")
    assert {key: round(float(score)) for key, score in scores.items()} == labels
    prepared = read_categories(own / "data" / "test" / "utt2categories")
    assert prepared == {key: {"insult": label} for key, label in labels.items()}


def test_json_goes_before_or_after_the_step(tmp_path, monkeypatch, capsys):
    votes = str(sheet(tmp_path / "v.csv", {"a.wav": "110", "b.wav": "000"}))
    for words in (["--json", "vote", votes], ["vote", votes, "--json"]):
        monkeypatch.setattr("sys.argv", ["detoxy", "curate", *words])
        with pytest.raises(SystemExit, match="0"):
            main()
        assert json.loads(capsys.readouterr().out)["labels"] == {"a.wav": 1, "b.wav": 0}


def test_a_mistake_is_one_line(tmp_path):
    done = shell("detoxy curate vote no.csv", tmp_path)
    assert (done.returncode, done.stderr) == (1, "detoxy curate: no.csv does not exist\n")
