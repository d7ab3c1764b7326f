import numpy as np
import pytest
from scipy.signal import fftconvolve

from detoxy.audio.channels import compare_channels
from detoxy.audio.segmenter import Passage, segments
from tests.audio.sounds import noise, tone
from tests.detection.support import clip

LENGTH = 12 * 16000


def placed(samples, at=0.0):
    return np.pad(samples, (round(at * 16000), LENGTH))[:LENGTH]


def in_a_room(samples, seed):
    response = np.random.default_rng(seed).normal(size=6000) * np.exp(-np.arange(6000) / 900) / 25
    response[seed * 11] += 1
    return fftconvolve(samples, response)[:LENGTH].astype("float32")


@pytest.fixture(scope="module")
def voices(shared_data):
    return placed(clip(shared_data, 4)), clip(shared_data, 2)


def compare(*channels):
    sound = np.stack(channels, 1).astype("float32")
    return compare_channels((sound[at : at + 30000] for at in range(0, LENGTH, 30000)), len(channels))


def test_ordinary_stereo_and_surround_do_not_differ(voices):
    one, other = voices[0], placed(voices[1], 8)
    hiss, hum = [noise(12, seed=seed) / 30 for seed in range(6)], tone(50, 12)
    for channels in [
        (one, one),
        (one, -0.3 * one),
        (one, 0 * one),
        (one, hiss[0] / 10),
        (one + hiss[0], np.roll(one, 200) + hiss[1]),
        (in_a_room(one, 1), in_a_room(one, 2)),
        (one + other / 3, one / 3 + other),
        (hiss[0] * 9, hiss[1] * 9, one, hum, in_a_room(one, 1) / 9, 0 * one),
    ]:
        assert not compare(*channels).differ


@pytest.mark.parametrize("at", [0.5, 2.3, 9.9])
@pytest.mark.parametrize("gain", [1, 0.03])
def test_two_sides_of_a_call_differ_whether_or_not_they_talk_at_once(voices, at, gain):
    assert compare(voices[0], gain * placed(voices[1], at)).differ
    assert compare(*[0 * voices[0]] * 4, voices[0], gain * placed(voices[1], at)).differ


def test_speech_is_not_mixed_with_a_loud_noise_on_the_other_side(voices):
    assert compare(voices[0], noise(12)).differ


def test_surround_is_mixed_without_the_channels_that_would_mask_its_speech(voices):
    sound = np.stack([noise(12, seed=1), noise(12, seed=2), placed(voices[1], 5), *[0 * voices[0]] * 3], 1)
    comparison = compare(*sound.T)
    unmasked = comparison.unmasked(sound[16000:], 16000)
    assert not comparison.differ
    assert not unmasked[4 * 16000 : 6 * 16000, :2].any()
    assert np.array_equal(unmasked[:, 2], sound[16000:, 2]) and np.array_equal(
        unmasked[-32000:], sound[-32000:]
    )
    # The file has grown since.
    assert np.array_equal(comparison.unmasked(sound, 2 * LENGTH), sound)


@pytest.mark.parametrize("delay", [100, 2000, 7000])
def test_an_echo_of_the_other_side_is_a_copy_and_its_own_speech_is_not(voices, delay):
    one, other = voices[0], placed(voices[1], 8)
    right = np.roll(one, delay) / 10 + other
    comparison = compare(one, right)
    copies = {
        each.start > 7: comparison.is_copy(Passage(each.samples, [each]), 1) for each in segments([right])
    }
    assert copies == {False: True, True: False}
    assert not any(comparison.is_copy(Passage(each.samples, [each]), 0) for each in segments([one]))
