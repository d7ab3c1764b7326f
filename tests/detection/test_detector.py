"""`Detector` on exported models."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import soundfile
import soxr
import torch
import transformers

from detoxy import Detector
from detoxy.config.profile import ROOT
from detoxy.curation.model_runs import ModelOptions
from detoxy.curation.screen import ScreeningRule, screen
from detoxy.datadir.directory import Utterance, write_directory
from detoxy.detection.exported import read_export
from detoxy.detection.inputs import find_inputs
from detoxy.detection.results import Failure, Result
from detoxy.errors import UserError
from detoxy.evaluation.scores import read_scores
from detoxy.models import language
from detoxy.training.cascade import score_cascade
from tests.audio.sounds import save
from tests.detection import support
from tests.detection.support import one_language_model  # noqa: F401


@pytest.fixture(scope="module")
def speech(shared_data):
    return support.clip(shared_data, 2)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    return folder, support.end_to_end(folder)


@pytest.fixture(scope="module")
def detector(exported):
    return Detector(exported[0], precision="fp32")


def calibrated(logits):
    return torch.sigmoid(support.SLOPE * (logits[1] - logits[0]) + support.OFFSET).item()


def silence(seconds):
    return np.zeros(round(seconds * 16000), "float32")


def test_a_clip_gets_the_calibrated_score_of_all_its_samples(exported, detector, speech):
    clip, model = np.concatenate([silence(2), speech]), exported[1]
    frames = model.wav2vec2(torch.from_numpy((clip - clip.mean()) / clip.std())[None]).last_hidden_state
    result = detector.score(clip, 16000)
    assert result.score == pytest.approx(calibrated(model.projector(frames)[0].mean(0)), abs=1e-4)
    (segment,) = result.segments
    assert (segment.score, segment.text, result.toxic) == (
        result.score,
        None,
        result.score > support.THRESHOLD,
    )
    assert (segment.start, segment.end, result.duration) == pytest.approx((2, 3.9, 3.9), abs=0.3)


def test_a_cascade_scores_its_words_as_stage_6_and_curation_do_and_no_words_as_0(tmp_path, speech):
    model = support.cascade(tmp_path)
    detector = Detector(tmp_path, precision="fp32")
    (segment,) = detector.score(speech, 16000).segments
    tokens = transformers.AutoTokenizer.from_pretrained(tmp_path / "text")(segment.text, return_tensors="pt")
    assert segment.text
    assert segment.score == pytest.approx(calibrated(model(**tokens).logits[0]), abs=1e-4)

    texts = [segment.text, "You are an IDIOT, 2 times!", "my friend " * 300 + "idiot", "", "... [noise]"]
    write_directory(tmp_path / "dev", [Utterance(f"s-{at}", "s", text) for at, text in enumerate(texts)])
    score_cascade(tmp_path / "text", tmp_path, ["dev"], tmp_path / "exp", detector.device)
    screen(
        tmp_path / "dev",
        tmp_path / "screened",
        str(tmp_path / "text"),
        ScreeningRule(0, 0),
        ModelOptions(precision="fp32"),
    )
    stage_6, curation = (
        list(read_scores(tmp_path / each / "scores").values()) for each in ("exp/dev", "screened")
    )
    detected = detector.system.cascade.score_texts(texts)[:, 0].tolist()
    assert curation == pytest.approx(stage_6, abs=1e-4)
    assert detected == pytest.approx(read_export(tmp_path).calibration(stage_6), abs=1e-4)
    assert [*stage_6[3:], *curation[3:], *detected[3:], detector.score(silence(1), 16000).score] == [0] * 7
    assert min(stage_6[:3]) > 0.01


def test_arrays_of_every_usual_kind_are_heard_alike(detector, speech):
    expected = detector.score(speech, 16000)
    both = np.stack([speech, speech])
    for array, rate in [
        (speech.astype(float), 16000),
        (speech.tolist(), 16000),
        ((speech * 32767).astype("int16"), 16000),
        (speech * 32767, 16000),
        (torch.from_numpy(speech)[None], 16000),
        (both, 16000),
        (both.T, 16000),
        (soxr.resample(speech, 16000, 44100), 44100),
    ]:
        result = detector.score(array, rate)
        assert (result.score, result.duration) == pytest.approx((expected.score, expected.duration), abs=2e-3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.zeros(100),), "needs its rate"),
        ((np.zeros(100), 16), "rate is 16"),
        ((np.zeros(0), 16000), "shape"),
        ((np.zeros((2, 2, 2)), 16000), "shape"),
        ((np.zeros((80, 300)), 16000), "channels"),
        ((np.array([0, np.nan]), 16000), "not numbers"),
        (("absent.wav",), "absent.wav does not exist"),
    ],
)
def test_what_is_no_recording_is_refused(detector, arguments, message):
    with pytest.raises(UserError, match=message):
        detector.score(*arguments)


def test_silence_is_not_toxic_at_any_threshold(exported):
    assert Detector(exported[0], threshold=0).score(silence(30), 16000) == Result("array", 0, False, 30, [])


def test_channels_are_scored_apart_and_the_worse_decides(detector, speech, shared_data, tmp_path):
    sides = np.zeros((25 * 16000, 3), "float32")
    other = support.clip(shared_data, 8)
    sides[160000 : 160000 + len(speech), 0], sides[16000 : 16000 + len(other), 1] = speech, other
    soundfile.write(tmp_path / "call.wav", sides, 16000, "FLOAT")
    result = detector.score(tmp_path / "call.wav", channels=True)
    assert [(each.channel, round(each.start)) for each in result.segments] == [(2, 1), (1, 10)]
    alone = [detector.score(side, 16000).score for side in sides.T]
    assert [each.score for each in result.channels] == pytest.approx(alone, abs=1e-4)
    assert (result.score, result.duration) == pytest.approx((max(alone), 25), abs=1e-4)


@pytest.mark.parametrize("threads", [1, 3])
def test_results_keep_their_order_and_their_own_segments(detector, speech, tmp_path, threads):
    for number in range(5):
        save(tmp_path / f"{number}.flac", np.concatenate([silence(21), *[speech, silence(1)] * 4 * number]))
    (tmp_path / "2.wav").write_text("no sound")
    before, shares = torch.get_num_threads(), []
    torch.set_num_threads(threads)
    try:
        with find_inputs([tmp_path]) as inputs:
            results = list(detector.score_inputs(inputs, on_progress=shares.append))
        assert torch.get_num_threads() == threads
    finally:
        torch.set_num_threads(before)
    assert isinstance(results.pop(3), Failure)
    assert [len(result.segments) for result in results] == [0, 4, 8, 12, 16]
    assert results[4].score == pytest.approx(detector.score(tmp_path / "4.flac").score, abs=1e-4)
    assert shares == sorted(shares) and shares[-1] == 6 and len(set(shares)) >= 40


def test_an_export_leaves_out_music_and_does_not_call_another_language_ok(exported, shared_data):
    detector = Detector(exported[0], threshold=1)
    assert detector.score(shared_data / "audio-formats/found/gs-16b-1c-44100hz.m4a").segments == []
    german = detector.score(shared_data / "real/languages/fleurs-de-002.ogg")
    assert (german.verdict, {each.reason for each in german.unchecked}) == ("review", {"language"})


def test_an_export_expects_its_own_language(tmp_path, shared_data):
    support.end_to_end(tmp_path)
    replace(read_export(tmp_path), language="de").write()
    detector, folder = Detector(tmp_path, threshold=1), shared_data / "real/languages"
    assert [detector.score(folder / f"fleurs-{name}-002.ogg").verdict for name in ("de", "fr")] == [
        "ok",
        "review",
    ]


def test_an_export_works_where_no_model_can_be_fetched_and_says_what_that_costs(
    exported, speech, monkeypatch
):
    monkeypatch.setattr(language, "MODEL", "not/a/model")
    detector = Detector(exported[0], threshold=1)
    assert "language of the speech is not checked" in detector.system.notes[-1]
    assert len(detector.score(speech, 16000).segments) == 1


def test_importing_the_package_is_light_and_an_end_to_end_model_needs_no_transformers(exported):
    program = (
        "import sys, detoxy; assert 'torch' not in sys.modules; "
        "detoxy.Detector(sys.argv[1]); assert 'transformers' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program, exported[0]], cwd=ROOT, check=True)
