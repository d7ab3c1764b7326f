import pytest

from detoxy.models.asr import load_recogniser
from tests import toys
from tests.gpu.inputs import babble, whisper


@pytest.mark.parametrize(("family", "style"), [("Wav2Vec2", "base"), ("Hubert", "large"), ("WavLM", "base")])
def test_ctc(tmp_path, cpu, device, precision, family, style):
    toys.wav2vec(tmp_path, style, family=family)
    ours, reference, clip = load_recogniser(tmp_path, device), load_recogniser(tmp_path, cpu), babble(2)
    logits, expected = ours.logits(clip), reference.logits(clip)
    assert logits.device == device.where
    assert (logits.cpu() - expected).norm() / expected.norm() < (1e-3 if precision == "fp32" else 0.05)
    assert (words := ours.transcribe([clip]))
    # In fewer bits, a random model's best letter changes now and then.
    if precision == "fp32":
        assert words == reference.transcribe([clip])


def test_whisper(tmp_path, cpu, device, precision):
    whisper(tmp_path)
    clips = [babble(1, seed) for seed in (0, 1)]
    found, expected = (
        [recogniser.transcribe([clip]) for clip in clips]
        for recogniser in (load_recogniser(tmp_path, device), load_recogniser(tmp_path, cpu))
    )
    assert all(found)
    assert expected[0] != expected[1]
    # In fewer bits, one word that changes takes all later ones with it.
    if precision == "fp32":
        assert found == expected
