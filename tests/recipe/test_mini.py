"""The default run, through every stage, held to its scores."""

import csv
import resource
import shutil
import time

import pytest
from sklearn.metrics import f1_score

from detoxy import Detector
from detoxy.config.profile import SHIPPED
from detoxy.datadir.archive import read_index
from detoxy.detection.exported import read_export
from detoxy.evaluation.scores import read_scores
from detoxy.text.normalise import normalise
from tests.recipe.shell import results, run_sh, started, table

pytestmark = pytest.mark.slow
CASCADES = {f"{asr}_{text}" for asr in ("gold", "ls", "cv", "swbd") for text in ("cc", "db")}
ROWS = CASCADES | {"fbank", "w2v_frozen", "w2v", "w2v_l9", "toy_cc", "toy_db", "toy_w2v"}
SIZES = {"dev": 50, "test": 68, "test_trigger": 20}


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    work, begun = tmp_path_factory.mktemp("mini") / "work folder", time.monotonic()
    run_sh("--workdir", work, "--stop-stage", 0)
    # Later stages look nothing up: they are offline, and here they have no cache to look in.
    result = run_sh("--workdir", work, "--stage", 1, HF_HUB_CACHE=work.parent / "empty")
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6
    print(
        result.stderr, result.stdout, f"{time.monotonic() - begun:.0f} s; the largest job took {peak:.1f} GB"
    )
    return work


def test_every_row_scores_every_utterance_and_the_figures_follow(work):
    systems = results(work)["systems"]
    assert systems.keys() == ROWS
    for name, size in SIZES.items():
        labels = table(work / "data" / name / "utt2label")
        for system in ROWS:
            scores = table(work / "exp" / system / name / "scores")
            assert list(scores) == list(labels)
            decisions = [str(int(float(score) > 0.5)) for score in scores.values()]
            expected = f1_score(
                list(labels.values()), decisions, labels=["0", "1"], average="macro", zero_division=0
            )
            assert systems[system][name]["macro_f1"] == pytest.approx(expected)
            assert systems[system][name]["n"] == size


def test_the_speech_system_that_is_best_on_dev_is_good_on_test(work):
    speech = [figures for name, figures in results(work)["systems"].items() if not name.startswith("gold")]
    assert max(speech, key=lambda figures: figures["dev"]["macro_f1"])["test"]["macro_f1"] >= 0.75


def test_the_models_that_start_from_published_weights_work(work):
    systems = results(work)["systems"]
    least = dict.fromkeys(CASCADES, 0.8) | {"w2v": 0.7, "w2v_l9": 0.7}
    scores = {name: systems[name]["test"]["macro_f1"] for name in least}
    assert {name: score for name, score in scores.items() if score < least[name]} == {}
    assert max(systems[f"{asr}_cc"]["test"]["wer"] for asr in ("ls", "cv", "swbd")) <= 0.2


def test_the_report_says_what_kind_of_run_it_was(work):
    report = (work / "exp" / "report" / "RESULTS.md").read_text()
    assert all(words in report for words in ("synthetic", "toy", "0.897 0.877 0.540"))


def test_the_export_scores_the_clips_of_test_as_the_recipe_did(work):
    export = read_export(work / "export")
    speech = {name: each for name, each in results(work)["systems"].items() if not name.startswith("gold")}
    assert speech[export.name]["dev"]["macro_f1"] == max(each["dev"]["macro_f1"] for each in speech.values())
    scores = read_scores(work / "exp" / export.name / "test" / "scores")
    clips = read_index(work / "dump" / "test")[::4]
    detector = Detector(work / "export")
    found = [detector.score(clip.read(), 16000).score for clip in clips]
    errors = sorted(abs(found - export.calibration([scores[clip.id] for clip in clips])))
    # Rounding in int8 may change a letter of a transcript, and with it that clip's score.
    assert errors[-3] < 0.05


def test_a_second_run_does_nothing_and_prints_the_table(work):
    result = run_sh("--workdir", work, "--stage", 3, "--stop-stage", 6)
    assert started(result) == set()
    assert {line.split()[1] for line in result.stdout.splitlines() if line.startswith("|")} > ROWS


def test_a_copy_has_nothing_to_do_and_names_its_own_files(work, tmp_path):
    copy = shutil.copytree(work, tmp_path / "copy", symlinks=True, ignore=shutil.ignore_patterns("cache"))
    assert started(run_sh("--workdir", copy)) == set()
    places = [place for path in copy.glob("data/**/*.scp") for place in table(path).values()]
    assert places and all(place.startswith(f"{copy}/") for place in places)
    shutil.rmtree(copy / "data" / "dev")
    assert started(run_sh("--workdir", copy)) == {"prepare_audio", "fbank_dev"}


def test_test_has_a_voice_and_sentences_of_its_own(work):
    voices = {name: set(table(work / "data" / name / "utt2spk").values()) for name in ("train", "test")}
    assert voices["train"].isdisjoint(voices["test"])
    tables = [
        csv.DictReader(path.read_text().splitlines()) for path in (SHIPPED.parent / "mini").glob("*.csv")
    ]
    sentences = [normalise(row["text"]) for rows in tables for row in rows]
    assert len(set(sentences)) == len(sentences) > 300
