import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from detoxy.errors import UserError
from detoxy.wav2vec.units import frames_needed, learn_pieces, letters


def test_letters():
    assert " ".join(letters("it's on")) == "i t ' s | o n |"


@given(st.lists(st.integers(1, 3), min_size=1, max_size=8), st.integers(1, 16))
def test_frames_needed_is_where_the_loss_becomes_finite(labels, frames):
    loss = torch.nn.functional.ctc_loss(torch.zeros(frames, 4), torch.tensor(labels), [frames], [len(labels)])
    assert loss.isfinite() == (frames_needed(labels) <= frames)


def test_pieces_spell_the_text_even_if_there_is_little_of_it():
    pieces = learn_pieces(["the cat sat", "the hat"] * 5, 300)("the cat")
    assert "".join(pieces) == "▁the▁cat"
    assert len(pieces) < 8


def test_a_vocabulary_must_hold_the_letters():
    assert learn_pieces(["ab c"], 5)("c") == ["▁", "c"]
    with pytest.raises(UserError, match="need 5"):
        learn_pieces(["ab c"], 4)
