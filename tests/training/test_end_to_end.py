import pytest

from detoxy.datadir.copies import AUGMENTED
from detoxy.errors import UserError
from detoxy.files import write_lines
from detoxy.models.device import choose_device
from detoxy.models.encoder import load_encoder
from detoxy.training.end_to_end import SpeechSets
from detoxy.workdir import Layout
from tests import toys


def test_a_clip_of_over_ten_minutes_is_refused_unless_it_is_a_slowed_copy(tmp_path):
    device = choose_device("fp32", 0)
    toys.wav2vec(tmp_path / "model")
    encoder, sets = load_encoder(tmp_path / "model", device), SpeechSets(Layout(tmp_path), 1, device)
    for name, key in (("train", "talk"), (AUGMENTED, "copy1-talk")):
        write_lines(tmp_path / "dump" / name / "index", [f"{key} {656 * 16000} audio.ark 0 1 sum"])
    with pytest.raises(UserError, match="talk lasts 656 s"):
        sets.features("train", encoder)
    assert sets.features(AUGMENTED, encoder)[0] == ["copy1-talk"]
