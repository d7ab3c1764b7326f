from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from detoxy.audio.decode import blocks, read
from detoxy.audio.pieces import split, split_by
from detoxy.audio.source import Source
from detoxy.audio.voice import voice_activity
from tests.audio.sounds import noise, tone

FRAME = 512


def pieces_of(spans, run=100, short_by=0):
    """`spans` are frames and a probability of speech. Each sample holds its own number."""
    chances = np.concatenate([np.full(count, chance, "float32") for count, chance in spans])
    samples = np.arange(len(chances) * FRAME - short_by, dtype="float32")
    runs = [
        (samples[at * FRAME : (at + run) * FRAME], chances[at : at + run])
        for at in range(0, len(chances), run)
    ]
    return list(split_by(runs)), samples


def times(pieces):
    return [(piece.start, piece.end) for piece in pieces]


SPANS = st.lists(
    st.tuples(st.integers(1, 40) | st.integers(1, 1500), st.sampled_from([0.0, 0.4, 0.9])), max_size=12
)


@given(SPANS, st.integers(1, 700), st.integers(0, FRAME - 1))
def test_pieces_are_short_ordered_true_to_their_times_and_lose_no_speech(spans, run, short_by):
    spans = [(630, 0.0), *spans]
    pieces, samples = pieces_of(spans, run, short_by)
    assert times(pieces) == times(pieces_of(spans, 10**6, short_by)[0])
    assert all(first.end <= second.start for first, second in pairwise(pieces))
    covered = np.zeros(len(samples), bool)
    for piece in pieces:
        span = slice(round(piece.start * 16000), round(piece.end * 16000))
        assert 0 < len(piece.samples) <= 20 * 16000
        assert np.array_equal(piece.samples, samples[span])
        covered[span] = True
    ends = np.cumsum([count for count, _ in spans])
    for (count, chance), end in zip(spans, ends, strict=True):
        if chance > 0.5 and count >= 8:
            assert covered[(end - count) * FRAME : end * FRAME].all()


def test_a_long_recording_is_cut_at_pauses_but_not_at_a_breath():
    pieces, _ = pieces_of([(100, 0), (60, 1), (4, 0), (60, 1), (60, 0), (90, 1), (400, 0)])
    assert np.allclose(times(pieces), [(3.2, 7.17), (9.09, 11.97)], atol=0.3)


def test_speech_with_no_pause_is_cut_where_it_is_weakest():
    pieces, _ = pieces_of([(500, 1), (3, 0.4), (400, 1)])
    assert np.allclose(times(pieces), [(0, 16.05), (16.05, 28.9)], atol=0.05)


def test_a_short_recording_is_heard_whole_and_timed_by_its_speech():
    (piece,), samples = pieces_of([(100, 0), (50, 1), (100, 0), (50, 1), (100, 0)])
    assert np.array_equal(piece.samples, samples)
    assert np.allclose(times([piece]), [(3.2, 9.6)], atol=0.3)


def test_a_click_is_no_speech():
    assert pieces_of([(100, 0), (2, 1), (100, 0)])[0] == []


def test_pieces_come_before_the_recording_ends():
    def endless():
        for _ in range(100):
            yield np.zeros(100 * FRAME, "float32"), np.repeat([1.0, 0.0], 50)
        pytest.fail("the whole recording was read for its first piece")

    assert next(split_by(endless())).start == 0


@pytest.fixture(scope="module")
def speech(shared_data):
    return read(Source(str(shared_data / "speech/LJSpeech-1.1/wavs/LJ001-0004.wav")))


@pytest.mark.parametrize("block", [700, 10**6])
def test_probabilities_are_those_of_sileros_own_code(speech, block):
    threads = torch.get_num_threads()
    import silero_vad

    torch.set_num_threads(threads)
    # It starts at its peak, so that no gain is applied.
    clip = np.concatenate([[0.5], speech * 0.4 / abs(speech).max()]).astype("float32")
    expected = silero_vad.load_silero_vad(onnx=True).audio_forward(torch.from_numpy(clip)[None], 16000)[0]
    runs, chances = zip(
        *voice_activity(clip[at : at + block] for at in range(0, len(clip), block)), strict=True
    )
    assert np.array_equal(np.concatenate(runs), clip)
    assert np.allclose(np.concatenate(chances), expected, atol=1e-3)


@pytest.mark.parametrize("gain", [1, 0.001, 30000])
def test_speech_is_found_at_any_level(speech, gain):
    pieces = list(split([np.zeros(25 * 16000, "float32"), speech * gain, np.zeros(16000, "float32")]))
    assert np.allclose([pieces[0].start, pieces[-1].end], [25, 25 + len(speech) / 16000], atol=0.4)


def test_silence_tones_noise_and_music_are_no_speech(shared_data):
    for sound in (
        np.zeros(1, "float32"),
        np.zeros(48000, "float32"),
        tone(440, 3),
        noise(25),
        noise(3) / 300,
    ):
        assert list(split([sound])) == []
    assert list(split(blocks(Source(str(shared_data / "audio-formats/found/gs-16b-1c-44100hz.m4a"))))) == []
