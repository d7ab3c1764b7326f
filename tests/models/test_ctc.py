import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from detoxy.models import ctc
from detoxy.models.device import choose_device
from tests import toys


@pytest.fixture(scope="module")
def recogniser(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ctc")
    toys.wav2vec(folder)
    return ctc.Recogniser(folder, choose_device("fp32", 0))


def test_repeats_merge_unless_a_blank_parts_them(recogniser):
    symbols = ["<pad>", "A", "A", "L", "<pad>", "L", "L", "|", "|", "<unk>", "I", "'", "M", "</s>"]
    assert recogniser.collapse([toys.LETTERS.index(each) for each in symbols]) == "all i'm"


@given(seconds=st.floats(0.1, 130), block=st.integers(8000, 3_000_000))
def test_windows_give_each_frame_of_a_long_recording_once(recogniser, seconds, block):
    """Each sample holds its frame's number, and the stand-in for the model says that number."""

    def logits(samples):
        assert len(samples) <= ctc.WINDOW_SECONDS * 16000
        return torch.nn.functional.one_hot(torch.from_numpy(samples[:-399:320]).long() % 97, 97)

    samples = (np.arange(int(seconds * 16000)) // 320).astype(np.float32)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(recogniser, "logits", logits)
        path = list(
            recogniser._path(samples[start : start + block] for start in range(0, len(samples), block))
        )
    assert path == [frame % 97 for frame in range((len(samples) - 400) // 320 + 1)]
