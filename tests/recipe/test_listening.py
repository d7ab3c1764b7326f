"""Frozen layers, the text teacher and fusion, through run.sh on toy models."""

import re
from dataclasses import replace

import pytest
import transformers

from detoxy.config.profile import ROOT, SHIPPED
from detoxy.datadir.archive import read_index
from detoxy.detection.calibration import fused
from detoxy.detection.exported import read_export
from detoxy.errors import UserError
from detoxy.evaluation.scores import read_scores
from detoxy.recipe.plan import make_plan
from detoxy.recipe.request import Request
from detoxy.recipe.run import Run
from local.shared.leaks import leaks
from tests import toys
from tests.corpora.standins import build_corpora, write_text
from tests.models import encoders
from tests.recipe.shell import contents, results, run_sh, started, table

PROFILE = """
precision: fp32
asr: {para: {model: ./parakeet}}
text: {toy: {model: ./bert}}
teacher: {model: ./bert, files: [lines.txt], voices: [en_US-john-medium]}
e2e:
  frames:
    config: classifier/frames.yaml
    model: ./parakeet
    layer: [1, 2]
    taught: 0.5
    training: {max_epochs: 1}
fusion:
  both: {e2e: frames, cascade: para_toy, weight: 0.7}
export: {system: both}
"""


@pytest.fixture
def asked(tmp_path):
    write_text(tmp_path / "lines.txt", ["What a fool you are.", "The cat sat down."])
    (tmp_path / "toys.yaml").write_text(PROFILE)
    return Request("./run.sh", ROOT, SHIPPED.parent, str(tmp_path / "toys.yaml"), tmp_path / "work")


@pytest.mark.slow
def test_a_taught_listener_is_fused_with_a_cascade_over_two_seeds_and_exported(asked, tmp_path):
    corpora, labels = build_corpora(tmp_path)
    encoders.parakeet(tmp_path / "parakeet")
    toys.bert(tmp_path / "bert", transformers.BertForSequenceClassification)
    work = asked.workdir
    words = ["--profile", asked.profile, "--labels", labels, "--workdir", work, "--nj", 1, "--seed", "1,2"]
    run_sh(*words, "--systems", "both", **corpora)

    clips = {name: len(read_index(work / "dump" / name)) for name in ("train", "train_taught")}
    assert clips["train_taught"] == len(table(work / "data/train_taught/utt2label")) == 2
    log = (work / "log/train_frames.log").read_text()
    assert f"Training on {clips['train'] + 2} examples" in log
    # Stage 4 has left those of dev.
    assert "frames of dev" not in log + (work / "log/train_frames_seed2.log").read_text()
    heard, read, both = (
        read_scores(work / "exp" / name / "test/scores") for name in ("frames", "para_toy", "both")
    )
    assert both == pytest.approx({key: float(fused(heard[key], read[key], 0.7)) for key in heard}, abs=1e-5)
    found = results(work)
    assert "with weight 0.7; fused with" in found["descriptions"]["both"]["title"]
    assert found["seeds"]["both"]["rows"] == ["both", "both_seed2"]
    assert {tuple(sorted(each["seeds"])) for each in found["seed_comparisons"]} == {(1, 2), (2, 2)}
    assert sum(each.startswith("By the mean over their seeds") for each in found["findings"]) == 2
    assert (read_export(work / "export").kind, read_export(work / "export").weight) == ("fusion", 0.7)
    assert "| train_taught, labelled by the model bert | 2 |" in (work / "export/README.md").read_text()
    assert started(run_sh(*words, "--systems", "both", **corpora)) == set()


def test_a_held_out_clip_under_another_name_is_refused_as_a_lesson(asked):
    run = Run(replace(asked, systems="frames"))
    for name, checksum in (("dev", "aa"), ("test", "bb"), ("test_trigger", "cc"), ("train_taught", "bb")):
        write_text(asked.workdir / "dump" / name / "index", [f"of_{name} 16000 a.ark 0 9 {checksum}"])
    (message,) = leaks(replace(run.progress(run.plan.lines[-1]), reasons={}))
    assert "of_test in test is of_train_taught in train_taught" in message


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("teacher.model=default language=de", "only English"),
        ("labels.voices.test=[en_US-john-low]", "a test voice"),
        ("teacher.voices=[]", "must list Piper voices"),
        ("teacher.text.contrast=5", "did you mean 'contrasts'"),
        ("teacher.speech=books", "teacher.speech has 'books'"),
        ("teacher.data=nowhere", "expected a data directory"),
    ],
)
def test_a_teacher_that_cannot_be_trusted_or_found_is_refused(asked, overrides, message):
    assert message in make_plan(replace(asked, overrides=overrides)).steps["choose_lessons"].obstacle


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("teacher.files=[]", "has no speech, data, text or files"),
        ("fusion.both.cascade=gold_toy", "'para_toy'"),
    ],
)
def test_a_system_that_lacks_a_part_is_refused(asked, overrides, message):
    with pytest.raises(UserError, match=message):
        make_plan(replace(asked, overrides=overrides))


def test_a_fusion_asks_for_its_parts_on_degraded_audio(asked):
    def chosen(overrides):
        return {
            step.name
            for step in make_plan(replace(asked, systems="robustness", overrides=overrides)).chosen()
        }

    stressed = chosen("robustness.systems=[both]")
    assert {"stress_both", "stress_frames", "stress_para_toy", "score_both", "wer_asr_para"} <= stressed


def test_the_dry_run_counts_the_frozen_encoder_for_the_first_seed_alone(asked):
    steps = make_plan(replace(asked, profile="voiced", seed="1,2")).steps
    for step in ("train", "score"):
        assert steps[f"{step}_e2e_tox_seed2"].cpu_seconds < steps[f"{step}_e2e_tox"].cpu_seconds / 10
        assert steps[f"{step}_w2v_seed2"].cpu_seconds == steps[f"{step}_w2v"].cpu_seconds


def test_the_report_warns_of_parakeet_only_on_real_clips_and_of_a_teacher_only_if_it_taught(asked):
    def notes(**changes):
        return " ".join(contents(Run(replace(asked, **changes))).notes)

    assert "may have heard DeToxy-B's real clips" in notes()
    assert "wrongly counted as unseen" in notes()
    assert notes(systems="gold_toy") == ""
    for key in ("teacher.model", "text.toy.model"):
        assert "default text model" not in notes(overrides=f"{key}=default")
        assert "default text model" in notes(overrides=f"{key}=default", max_utts=100)
        assert "default text model" in notes(overrides=f"{key}=default labels.split=disjoint")
    voices = "labels.voices={train: [en_US-john-low], dev: [en_US-john-low], test: [en_US-amy-low]}"
    assert "Parakeet" not in notes(overrides=f"labels.audio=synthetic '{voices}'")


@pytest.mark.parametrize("profile", ["voiced", "pretrained"])
def test_the_winners_are_in_the_profile_and_can_be_taken_out_as_the_changelog_says(asked, tmp_path, profile):
    def rows(name):
        steps = make_plan(replace(asked, profile=name)).steps.values()
        return {step.about.name for step in steps if step.about}

    (removal,) = re.findall(r"`\{(e2e: \{e2e_tox: null.*)\}`", (ROOT / "CHANGELOG.md").read_text())
    (tmp_path / "old.yaml").write_text(f"{{extends: {profile}, {removal}}}")
    new, old = rows(profile), rows(str(tmp_path / "old.yaml"))
    assert {"e2e_tox", "fused", "parakeet_tox"} <= new - old
    assert "whisper_tox" in old
    assert not any("parakeet" in name for name in old)
