from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from detoxy.audio.decode import read
from detoxy.audio.segmenter import Segmenter, SegmenterOptions, SpeechSegment, segments
from detoxy.audio.source import Source
from detoxy.audio.vad import Activity, Silero
from tests.audio.sounds import noise, tone

FRAME = 512
# In place of a probability of speech: loud and changing sound that the VAD does not take for speech.
SOUND = -1.0


def cut(spans, run=100, short_by=0, **options):
    """`spans` are frames and a probability of speech. Each sample holds its own number."""
    marks = np.concatenate([np.full(count, mark, "float32") for count, mark in spans])
    samples = np.arange(len(marks) * FRAME - short_by, dtype="float32")
    segmenter, found = Segmenter(SegmenterOptions(**options)), []
    for at in range(0, len(marks), run):
        own = marks[at : at + run]
        found += segmenter.cut(Activity(samples[at * FRAME : (at + run) * FRAME], own.clip(0), own == SOUND))
    return [*found, *segmenter.finish()], samples


def times(found):
    return [(each.start, each.end) for each in found]


SPANS = st.lists(
    st.tuples(st.integers(1, 40) | st.integers(1, 1500), st.sampled_from([0.0, 0.4, 0.9, SOUND])),
    min_size=1,
    max_size=12,
)


@given(SPANS, st.integers(1, 700), st.integers(0, FRAME - 1))
def test_segments_are_short_ordered_true_to_their_times_and_lose_nothing(spans, run, short_by):
    found, samples = cut(spans, run, short_by)
    assert times(found) == times(cut(spans, 10**6, short_by)[0])
    assert all(first.end <= second.start + 1e-9 for first, second in pairwise(found))
    covered = np.zeros(len(samples), bool)
    for each in found:
        span = slice(round(each.start * 16000), round(each.end * 16000))
        assert 0 < len(each.samples) <= 20 * 16000
        assert np.array_equal(each.samples, samples[span])
        covered[span] = True
    ends = np.cumsum([count for count, _ in spans])
    for (count, mark), end in zip(spans, ends, strict=True):
        if mark > 0.5 and count >= 8:
            assert covered[(end - count) * FRAME : end * FRAME].all()
        elif mark == SOUND and count >= 30:
            assert covered[(end - count) * FRAME : end * FRAME].mean() > 0.85


def test_a_recording_of_any_length_is_cut_at_pauses_but_not_at_a_breath():
    found, _ = cut([(100, 0), (60, 1), (4, 0), (60, 1), (60, 0), (90, 1), (100, 0)])
    assert np.allclose(times(found), [(3.2, 7.17), (9.09, 11.97)], atol=0.3)


def test_speech_with_no_pause_is_cut_where_it_is_weakest():
    found, _ = cut([(500, 1), (3, 0.4), (400, 1)])
    assert np.allclose(times(found), [(0, 16.05), (16.05, 28.9)], atol=0.05)


def test_options_are_in_seconds():
    assert max(end - start for start, end in times(cut([(1000, 1)], longest=5)[0])) <= 5
    spans = [(10, 0), (20, 1), (15, 0), (20, 1), (50, 0)]
    assert [len(cut(spans, longest_pause=pause)[0]) for pause in (0.4, 0.6)] == [2, 1]


def test_a_click_is_no_speech_and_a_shout_is_kept():
    assert cut([(100, 0), (2, 1), (100, 0)])[0] == []
    (shout,), _ = cut([(100, 0), (10, SOUND), (100, 0)])
    assert np.allclose(times([shout]), [(3.2, 3.52)], atol=0.3) and shout.voiced_seconds == 0


@pytest.fixture(scope="module")
def speech(shared_data):
    return read(Source(str(shared_data / "speech/LJSpeech-1.1/wavs/LJ001-0004.wav")))


def test_probabilities_are_those_of_sileros_own_code(speech):
    threads = torch.get_num_threads()
    import silero_vad

    torch.set_num_threads(threads)
    clip, model = speech[: len(speech) // FRAME * FRAME], Silero()
    expected = silero_vad.load_silero_vad(onnx=True).audio_forward(torch.from_numpy(clip)[None], 16000)[0]
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(clip, (64, 0)), 64 + FRAME)[::FRAME].copy()
    assert np.allclose(np.concatenate([model(windows[:7]), model(windows[7:])]), expected, atol=1e-3)


@pytest.mark.parametrize("block", [160, 700, 50000])
def test_a_stream_gives_the_segments_of_a_file_each_within_a_second_of_its_end(speech, block):
    sound = np.concatenate([speech, np.zeros(32000, "float32")] * 2)
    segmenter, found = Segmenter(), []
    for at in range(0, len(sound), block):
        found += (ended := segmenter.push(sound[at : at + block]))
        assert all(at / 16000 - each.end < 1 for each in ended)
    assert segmenter.finish() == []
    assert len(found) >= 2 and times(found) == times(segments([sound]))


@pytest.mark.parametrize(
    ("gain", "offset", "spike"), [(1, 0, 0), (0.001, 0, 0), (30000, 0, 0), (0.003, -0.4, 0), (0.3, 0, 1e6)]
)
def test_speech_is_found_at_any_level_on_an_offset_and_after_a_click(speech, gain, offset, spike):
    sound = np.concatenate([np.zeros(3 * 16000), speech * gain, np.zeros(16000)]).astype("float32") + offset
    sound[40000] += spike
    found = [each for each in segments([sound]) if each.voiced_seconds > 1]
    assert np.allclose([found[0].start, found[-1].end], [3, 3 + len(speech) / 16000], atol=0.8)
    assert sum(each.voiced_seconds for each in found) > 0.8 * len(speech) / 16000


def test_silence_tones_and_steady_noise_are_no_segments():
    for sound in (
        np.zeros(1, "float32"),
        np.zeros(48000, "float32"),
        tone(440, 3),
        noise(25),
        noise(3) / 300,
    ):
        assert list(segments([sound])) == []
    assert list(segments([])) == []


def test_a_segments_samples_are_measured_once_for_all_its_cuts():
    samples = noise(3.2)
    samples[20 * FRAME : 23 * FRAME] *= 0.1
    samples[70 * FRAME : 73 * FRAME] *= 0.1
    segment = SpeechSegment(0.0, samples, np.ones(100, "float32"))
    assert segment.weakest(0, 50) == 21
    samples[:] = 0
    assert segment.weakest(50, 100) == 71 and segment.powers.min() > -100
