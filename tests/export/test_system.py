"""End-to-end systems of every kind, from training through their export to a detector."""

import json
import shutil
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from detoxy.audio.segmenter import Passage, segments
from detoxy.config.profile import CONF, ROOT
from detoxy.config.schema import EndToEnd, TextModel, Training
from detoxy.datadir.archive import read_index
from detoxy.datadir.categories import read_categories, write_categories
from detoxy.datadir.fbank import compute_fbank
from detoxy.datadir.tables import write_table
from detoxy.detection.detector import Detector
from detoxy.detection.exported import read_export
from detoxy.detection.systems import load_system
from detoxy.detection.transcribe import transcribe_set
from detoxy.errors import UserError
from detoxy.evaluation.scores import read_scores
from detoxy.export import onnx_model
from detoxy.export.system import Candidate, export_system
from detoxy.files import Shard, gather_parts
from detoxy.models.asr import load_recogniser
from detoxy.models.decoding import BatchDecoder
from detoxy.models.device import choose_device
from detoxy.models.encoder import load_encoder
from detoxy.training.cascade import score_cascade, train_text
from detoxy.training.end_to_end import SpeechSets, score_end_to_end, train_end_to_end
from detoxy.training.means import write_means
from detoxy.training.sentences import TextSet
from detoxy.workdir import Layout
from local import fuse
from tests import toys
from tests.gpu.inputs import make_work_folder
from tests.models import encoders

FP32 = choose_device("fp32", 0)
BRIEF = Training(1e-3, 0.01, batch_size=4, max_epochs=2)
CATEGORIES = ["insult", "kind:hate", "kind:rude", "rare"]
OWN = """
import torch
from torch import nn

from detoxy import Architecture


class Context(Architecture):
    def __init__(self, setup, frames: int = 3):
        super().__init__(setup)
        self.context = nn.Conv1d(self.width, 8, frames, padding="same")
        self.head = nn.Linear(8, self.outputs)

    def forward(self, examples):
        logits = (self.head(self.context(frames.T).T.relu()) for frames in self.encode(examples))
        return torch.stack([each.logsumexp(0) for each in logits])

    def loss(self, logits, targets):
        return super().loss(logits, 0.8 * targets + 0.1)


class Deltas(Architecture):
    def features(self, samples):
        return super().features(samples).diff(dim=0).abs()


class Forgetful(Architecture):
    def forward(self, examples):
        clips = torch.stack([self.pool(each) for each in self.encode(examples)])
        return self.head(clips - clips.mean(0))
"""


@pytest.fixture(scope="module")
def layout(tmp_path_factory):
    layout = Layout(make_work_folder(tmp_path_factory.mktemp("work")))
    toys.wav2vec(layout.published("wavlm"), family="WavLM", layers=2)
    encoders.parakeet(layout.published("parakeet"))
    encoders.whisper(layout.published("whisper"))
    (layout.root / "own.py").write_text(OWN)
    for name in ("train", "dev"):
        data, rows = layout.data(name), {}
        for at, clip in enumerate(read_index(layout.dump(name))):
            rows[clip.id] = {"insult": at % 3 / 2, "kind:hate": at // 2 % 2, "kind:rude": 1 - at // 2 % 2}
            rows[clip.id] |= {"rare": 1} if at == 0 else {}
        write_categories(data / "utt2categories", rows)
        write_table(data / "utt2spk", [(key, "speaker") for key in rows])
        shutil.copytree(data, layout.text(name))
        compute_fbank(CONF / "fbank.conf", layout.dump(name), data, Shard())
        gather_parts(data / "fbank", data / "feats.scp")
    return layout


def train(layout, name, model=None, **keys):
    out, init = layout.exp(name), model and layout.published(model)
    sets = SpeechSets(layout, 1, FP32, out / "means")
    if keys.get("frozen") and not keys.keys() & {"architecture", "pooling"}:
        encoder = load_encoder(init, FP32)
        for each in ("train", "dev"):
            write_means(encoder, sets.features(each, encoder)[1], FP32, out / "parts" / each, Shard())
            gather_parts(out / "parts" / each, out / "means" / each / "means")
    train_end_to_end(EndToEnd(model, training=BRIEF, **keys), sets, init, out, 1)
    score_end_to_end(out / "model", sets, ["dev"], out, trust_code=True)
    return Candidate(name, ["dev"], {"speech": out / "model"}, trained=name)


def dev(layout, name):
    """The clips, and what stage 5 or 6 wrote for them."""
    path, clips = layout.scores(name, "dev"), read_index(layout.dump("dev"))
    scores, categories = read_scores(path), read_categories(path.with_name("categories"))
    rows = np.array(
        [[scores[clip.id], *(categories[clip.id][each] for each in CATEGORIES)] for clip in clips]
    )
    assert np.ptp(rows, axis=0).min() > 1e-5
    return [clip.read() for clip in clips], rows


def export(layout, system, folder, onnx=True):
    """After a move, with what the user is told."""
    remarks = export_system(system, layout, folder / "export", FP32, CONF / "fbank.conf", onnx)
    moved = shutil.move(folder / "export", folder / "moved")
    assert not any(path.is_symlink() for path in moved.rglob("*"))
    assert len({path.stat().st_mode for path in moved.rglob("*.*")}) == 1
    return read_export(moved), " ".join(remarks[1:])


def scorer(exported, **how):
    return load_system(exported.folder, FP32, check_language=False, **how).scorer


@pytest.mark.parametrize(
    ("keys", "remark"),
    [
        ({"standardise": True}, None),
        ({"model": "wavlm", "frozen": True, "layer": 1, "standardise": True}, None),
        ({"architecture": "framewise", "pooling": "logsumexp", "options": {"hidden": 5}}, "`framewise`"),
        ({"model": "wavlm", "pooling": "attention"}, "`attention` pooling"),
        ({"model": "wavlm", "frozen": True, "architecture": "pooled", "standardise": True}, "standardised"),
        (
            {"model": "parakeet", "frozen": True, "layer": 2, "standardise": True},
            "`parakeet_encoder` encoder",
        ),
        ({"model": "whisper", "layer": 1}, "`whisper` encoder"),
        (
            {"model": "parakeet", "frozen": True, "layer": [2, 3], "pooling": "attention"},
            "`attention` pooling",
        ),
        ({"model": "whisper", "frozen": True, "layer": 2, "architecture": "pooled"}, "Parakeet or Whisper"),
    ],
)
def test_an_export_gives_stage_5s_scores_and_says_if_it_runs_nowhere_else(layout, tmp_path, keys, remark):
    system = train(layout, tmp_path.name, **keys)
    exported, told = export(layout, system, tmp_path, onnx=bool(remark))
    clips, expected = dev(layout, system.name)
    np.testing.assert_allclose(list(map(scorer(exported).probabilities, clips)), expected, atol=1e-5)
    assert ("DeToxy alone" in told) == bool(remark)
    if remark:
        assert remark in told
        assert remark in (exported.folder / "README.md").read_text()
        assert sorted(path.name for path in exported.folder.iterdir()) == [
            "README.md",
            "export.json",
            "speech",
        ]


def test_a_plain_export_gives_its_scores_in_transformers_and_in_onnx(layout, tmp_path, monkeypatch):
    # So that the graph has a category to calibrate, though dev has four clips.
    monkeypatch.setattr("detoxy.export.decisions.FEWEST", 1)
    system = replace(train(layout, "tuned", "wavlm"), origins=["wavlm"], notes=["These models are toys."])
    exported, told = export(layout, system, tmp_path)
    clips, scores = dev(layout, "tuned")
    np.testing.assert_allclose(list(map(scorer(exported).probabilities, clips)), scores, atol=1e-5)
    calibrated = exported.calibrate(scores)
    # A toy knows little, so its calibrated scores lie close together.
    near = min(np.ptp(calibrated[:, 0]) / 100, 1e-3)
    stock = transformers.pipeline("audio-classification", str(exported.folder))
    found = [{each["label"]: each["score"] for each in stock(clip)}["toxic"] for clip in clips]
    np.testing.assert_allclose(found, calibrated[:, 0], atol=near)
    session = onnxruntime.InferenceSession(exported.folder / "model.onnx")
    found = np.array([np.hstack(session.run(["score", "categories"], {"samples": clip})) for clip in clips])
    np.testing.assert_allclose(found[:, 0], calibrated[:, 0], atol=near)
    np.testing.assert_allclose(found[:, 1:], calibrated[:, 1:], atol=1e-3)
    assert 0 <= session.run(["score"], {"samples": clips[0][:100]})[0] <= 1
    card, insult = (exported.folder / "README.md").read_text(), exported.categories["insult"].threshold
    for words in ("These models are toys.", "`wavlm`", "| dev | 4 |", f"| insult | {insult:.4g} | dev | 4 |"):
        assert words in card
    assert str(layout.root) not in card
    assert (told, exported.categories["rare"].threshold) == (
        "Dev has under 5 yeses or noes for rare: no calibration, and a threshold of 0.5.",
        0.5,
    )


def test_a_users_class_trains_on_frames_computed_once_and_runs_only_when_trusted(
    layout, tmp_path, monkeypatch
):
    heard = encoders.count_passes(monkeypatch)
    file = shutil.copy(layout.root / "own.py", tmp_path / "own.py")
    keys = {"frozen": True, "layer": 1, "standardise": True, "file": file, "architecture": "Context"}
    system = train(layout, "own", "parakeet", options={"frames": 5}, **keys)
    file.write_text(OWN.replace("relu", "tanh"))
    train(layout, "edited", "parakeet", **keys)
    assert sum(heard) == 12
    file.unlink()
    exported, _ = export(layout, system, tmp_path)
    clips, expected = dev(layout, "own")
    trusted = scorer(exported, trust_code=True)
    np.testing.assert_allclose(list(map(trusted.probabilities, clips)), expected, atol=1e-5)
    assert trusted.model.context.kernel_size == (5,)
    assert "--model export --trust-code" in (exported.folder / "README.md").read_text()
    (exported.speech / "architecture.py").write_text("raise SystemExit")
    with pytest.raises(UserError, match="--trust-code"):
        scorer(exported)


def test_the_class_in_the_manual_is_trained_and_exported(layout, tmp_path):
    manual = (ROOT / "docs" / "architectures.md").read_text()
    (file := tmp_path / "peaks.py").write_text(manual.split("```python")[1].split("```")[0])
    exported, _ = export(
        layout, train(layout, "peaks", file=file, architecture="Peaks", standardise=True), tmp_path
    )
    clips, expected = dev(layout, "peaks")
    np.testing.assert_allclose(
        scorer(exported, trust_code=True).probabilities(clips[0]), expected[0], atol=1e-5
    )


def test_a_class_with_its_own_features_has_new_ones_after_an_edit(layout, tmp_path):
    file = tmp_path / "own.py"
    for name, code in {"deltas": OWN, "squares": OWN.replace(".abs()", ".square()")}.items():
        file.write_text(code)
        system = train(layout, name, file=file, architecture="Deltas")
    exported, _ = export(layout, system, tmp_path)
    clips, expected = dev(layout, "squares")
    np.testing.assert_allclose(
        list(map(scorer(exported, trust_code=True).probabilities, clips)), expected, atol=1e-5
    )
    assert abs(expected - dev(layout, "deltas")[1]).max() > 1e-3


def test_a_class_whose_scores_depend_on_the_batch_is_not_exported(layout, tmp_path):
    system = train(layout, "forgetful", file=layout.root / "own.py", architecture="Forgetful")
    with pytest.raises(UserError, match=r"the export differs from forgetful on 4 of 4 clips.*its batch"):
        export(layout, system, tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_graph_that_is_off_is_not_exported(layout, tmp_path, monkeypatch):
    system = train(layout, "tuned", "wavlm")
    monkeypatch.setattr(onnx_model, "write_onnx", lambda *_: None)
    monkeypatch.setattr(onnx_model, "run_onnx", lambda _, clips: np.full((len(clips), 5), np.nan))
    with pytest.raises(UserError, match="the ONNX graph differs"):
        export(layout, system, tmp_path)


def train_cascade(layout, tmp_path):
    asr, text, hypotheses = layout.published("parakeet"), layout.exp("text"), layout.hypotheses("asr", "dev")
    transcribe_set(
        BatchDecoder(load_recogniser(asr, FP32), FP32), layout.dump("dev"), tmp_path / "parts", Shard()
    )
    gather_parts(tmp_path / "parts", hypotheses)
    toys.roberta(tmp_path / "roberta")
    sets = [TextSet(layout.text("train"), layout.text("dev"))]
    train_text(TextModel("roberta", "labelled", training=BRIEF), sets, tmp_path / "roberta", text, 1, FP32)
    score_cascade(text / "model", layout.exp("asr"), ["dev"], layout.exp("cascade"), FP32)
    return Candidate("cascade", ["dev"], {"asr": asr, "text": text / "model"}, "asr", "text")


def test_a_fusion_gives_its_scores_and_words_from_one_pass(layout, tmp_path, monkeypatch):
    cascade = train_cascade(layout, tmp_path)
    listener = train(layout, "frames", "parakeet", frozen=True, layer=2, architecture="framewise")
    fuse.main(0.7, *map(layout.exp, ("frames", "cascade", "both")), ["dev"])
    models = cascade.models | listener.models
    system = replace(cascade, name="both", models=models, trained=None, weight=0.7, cascade="cascade")
    exported, _ = export(layout, system, tmp_path)
    assert not (exported.speech / "encoder").exists()
    assert "It is a fusion" in (exported.folder / "README.md").read_text()
    (clips, expected), passes = dev(layout, "both"), encoders.count_passes(monkeypatch)
    loaded = load_system(exported.folder, FP32, check_language=False)
    found = [own[0] for own in loaded.judge([Passage(clip, list(segments([clip]))) for clip in clips])]
    np.testing.assert_allclose(
        [each.probabilities for each in found], exported.calibrate(expected), atol=1e-3
    )
    assert all(each.words and each.moments for each in found)
    assert passes == [1] * 4
    # Written text has the scores that the cascade gives it when it is exported alone.
    alone = load_system(export(layout, cascade, tmp_path / "alone")[0].folder, FP32, check_language=False)
    texts = ["you fool", "good day"]
    np.testing.assert_allclose(loaded.cascade.score_texts(texts), alone.cascade.score_texts(texts))
    assert exported.text_calibration != exported.calibration
    with pytest.raises(UserError, match="the exported fusion differs"):
        export(layout, replace(system, weight=0.2), tmp_path)


def test_a_toxic_segment_has_its_moments_on_the_recordings_clock(layout, tmp_path, monkeypatch):
    monkeypatch.setattr("detoxy.models.language.LanguageCheck", lambda *_: None)
    system = train(layout, "peaked", "parakeet", frozen=True, layer=2, architecture="framewise")
    exported, _ = export(layout, system, tmp_path)
    detector = Detector(exported.folder, threshold=0, precision="fp32")
    recording = np.concatenate([np.zeros(40 * 16000, np.float32), dev(layout, "peaked")[0][0]])
    (segment,) = detector.score(recording, 16000).segments
    assert segment.moments
    assert all(39 < segment.start <= each.start < each.end <= segment.end for each in segment.moments)
    detector.threshold = 1
    assert detector.score(recording, 16000).segments[0].moments is None


def test_a_cascade_is_held_to_its_words_and_to_its_scores(layout, tmp_path):
    system, text, hypotheses = (
        train_cascade(layout, tmp_path),
        layout.exp("text"),
        layout.hypotheses("asr", "dev"),
    )
    exported, _ = export(layout, system, tmp_path)
    loaded, (clips, expected) = (
        load_system(exported.folder, FP32, check_language=False),
        dev(layout, "cascade"),
    )
    found = loaded.scorer([loaded.cascade.asr.transcribe([clip]) for clip in clips])
    np.testing.assert_allclose(found, expected, atol=1e-5)

    head = load_file(text / "model" / "head.safetensors")
    save_file(
        head | {"bias": head["bias"] + 0.002 * (torch.arange(6) == 2)}, text / "model" / "head.safetensors"
    )
    with pytest.raises(UserError, match=r"text model differs .* for insult"):
        export(layout, system, tmp_path)
    hypotheses.write_text(hypotheses.read_text().replace("\n", " idiot\n", 1))
    with pytest.raises(UserError, match=r"recogniser differs .* on 1 of 4 clips"):
        export(layout, system, tmp_path)

    manifest = exported.folder / "export.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 5}))
    with pytest.raises(UserError, match="has format 5"):
        read_export(exported.folder)
