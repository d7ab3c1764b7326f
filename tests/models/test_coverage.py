import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from detoxy.audio.segmenter import SpeechSegment
from detoxy.models.coverage import find_gaps
from tests.audio.sounds import noise


def speech(*runs, seconds=5):
    """Voiced in each run, which is a start and an end in seconds."""
    times = np.arange(round(seconds / 0.032)) * 0.032
    voiced = np.any([(start <= times) & (times < end) for start, end in runs], axis=0)
    return SpeechSegment(0.0, noise(len(times) * 0.032), voiced.astype("float32"))


def gaps(sound, tokens, ended=True):
    found = find_gaps(sound, [text for text, _ in tokens], [time for _, time in tokens], ended)
    return [(gap.first * 0.032, gap.last * 0.032, gap.tokens) for gap in found]


def test_long_words_numbers_and_pauses_are_accounted_for():
    tokens = [(" An", 0.1), (" extraordinary", 0.3), (" 1455", 1.3), (".", 2.4), (" Yes", 4.0), (".", 4.3)]
    assert gaps(speech((0, 2.6), (4, 4.5)), tokens) == []


@pytest.mark.parametrize("time", [1.5, 3.05])
def test_a_skipped_turn_is_found_whether_the_next_word_is_timed_at_it_or_after_it(time):
    tokens = [(" Good", 0.1), (" day", 0.5), (".", 1.0), (" He", time), (" left", 3.3), (".", 3.8)]
    ((start, end, before),) = gaps(speech((0, 1), (1.5, 2.7), (3, 3.8)), tokens)
    assert 1 <= start <= 1.5 and 2.7 <= end <= 3.05 and before == 3


def test_one_short_word_between_pauses_is_found():
    tokens = [(" How", 0.0), (" extraordinary", 0.2), (" indeed", 1.9)]
    ((start, end, before),) = gaps(speech((0, 0.8), (1.1, 1.5), (1.8, 2.3)), tokens)
    assert 0.8 <= start <= 1.1 and 1.5 <= end <= 1.85 and before == 2


def test_what_follows_a_loop_is_a_gap_even_if_the_vad_finds_nothing():
    assert gaps(speech((0, 0.3)), [(" Ha", 0.1)]) == []
    assert gaps(speech((0, 0.3)), [(" Ha", 0.1)], ended=False) == [pytest.approx((0.4, 5, 1), abs=0.15)]


@given(
    st.lists(st.tuples(st.floats(0, 5), st.floats(0, 5)), min_size=1, max_size=6),
    st.lists(
        st.tuples(st.sampled_from([" a", "ing", ".", " 2024", " something"]), st.floats(0, 5)), max_size=9
    ),
    st.booleans(),
)
def test_gaps_are_in_order_and_within_the_segment(runs, tokens, ended):
    found = gaps(speech(*runs), sorted(tokens, key=lambda token: token[1]), ended)
    edges, counts = [time for gap in found for time in gap[:2]], [gap[2] for gap in found]
    assert [0, *edges, 5] == sorted([0, *edges, 5]) and counts == sorted(set(counts))
