import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from detoxy.audio.segmenter import Passage, SpeechSegment
from detoxy.models import ctc
from detoxy.models.device import choose_device
from detoxy.models.hypothesis import TimedWord
from detoxy.models.word_times import attended_spans, words_of
from tests import toys
from tests.audio.sounds import noise


def test_a_word_ends_before_the_next_or_where_its_sound_does():
    samples = np.concatenate([noise(1), np.zeros(16000, "float32"), noise(1)])
    segment = SpeechSegment(10.0, samples, np.ones(94, "float32"))
    tokens, times = [" You", " nin", "compoop", ".", " Go"], [0.1, 0.3, 0.6, 1.5, 2.0]
    runs, starts, ends = zip(*attended_spans(segment, tokens, times), strict=True)
    assert runs == (range(1), range(1, 4), range(4, 5))
    assert starts == pytest.approx((10.1, 10.3, 12.0))
    assert ends[:2] == pytest.approx((10.3, 11.0), abs=0.1) and 12.1 < ends[2] < 12.5


def test_a_ctc_word_lasts_from_its_first_letter_to_its_last(tmp_path, monkeypatch):
    toys.wav2vec(tmp_path)
    recogniser = ctc.Recogniser(tmp_path, choose_device("fp32", 0))
    path = [toys.LETTERS.index("<pad>" if each == "_" else each) for each in "__|AA_L_L__||___I'M_"]
    monkeypatch.setattr(recogniser, "logits", lambda _: torch.eye(len(toys.LETTERS))[path])
    part = SpeechSegment(5.0, noise(0.4), np.ones(13, "float32"))
    ((found,),) = recogniser.recognise([Passage(part.samples, [part], part.start)])
    assert [(round(each.start, 2), round(each.end, 2), each.word) for each in found.words] == [
        (5.06, 5.18, "all"),
        (5.32, 5.38, "i'm"),
    ]


def test_a_word_that_is_written_as_several_shares_its_time():
    timed = [TimedWord(0, 1, "only"), TimedWord(1, 3, "21"), TimedWord(3, 4, "left")]
    assert [each.start for each in words_of("only twenty one left", timed, 0, 4)] == [0, 1, 2, 3]


@given(*[st.lists(st.sampled_from("abc"), max_size=8)] * 2)
def test_every_word_of_the_text_gets_a_time_inside_its_segment(spelt, written):
    words = words_of(
        " ".join(written), [TimedWord(at, at + 0.5, each) for at, each in enumerate(spelt)], 1, 6
    )
    assert [each.word for each in words] == written
    assert all(1 <= each.start < each.end <= 6 for each in words)
