import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from detoxy.audio.decode import read
from detoxy.audio.mix import mix_down, whole_seconds
from detoxy.audio.source import Source
from detoxy.detection.inputs import Array
from tests.audio.sounds import noise, played, save, tone


@pytest.mark.parametrize("seconds", [0.3, 4.1, 9])
def test_channels_in_opposite_phase_do_not_cancel(tmp_path, seconds):
    sound = noise(seconds)
    sides = np.stack([sound, -sound], axis=1)
    np.testing.assert_array_equal(read(Source(save(tmp_path / "a.wav", sides))), sound)
    np.testing.assert_array_equal(np.concatenate(list(map(mix_down, Array(sides, 16000).play(0)))), sound)


def test_opposite_phase_with_unequal_levels_an_offset_and_other_channels():
    sound, other = noise(1), 3 * noise(1, seed=1)
    mixed = mix_down(np.stack([sound + 0.5, 0.5 - 0.7 * sound], axis=1))
    np.testing.assert_allclose(mixed, 0.85 * sound, atol=1e-6)
    mixed = mix_down(np.stack([other, sound, 0 * sound, -sound], axis=1))
    np.testing.assert_allclose(mixed, (other + 2 * sound) / 4, atol=1e-6)


def test_a_phase_that_turns_over_midway():
    sound = noise(4)
    np.testing.assert_array_equal(mix_down(np.stack([sound, np.r_[sound[:32000], -sound[32000:]]], 1)), sound)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.integers(2, 6), st.integers(1, 40000), st.floats(0, 3), st.integers(0, 20))
def test_ordinary_channels_give_the_plain_mean(channels, length, shared, delay):
    voice = noise(3, seed=9)
    block = np.stack(
        [noise(3, seed=n) + np.float32(shared) * np.roll(voice, n * delay) for n in range(channels)], axis=1
    )[:length]
    np.testing.assert_array_equal(mix_down(block), block.mean(axis=1))


@given(st.lists(st.integers(0, 25), max_size=12))
def test_whole_seconds_keeps_every_sample(lengths):
    samples = np.arange(sum(lengths))
    blocks = list(whole_seconds(np.split(samples, np.cumsum(lengths)[:-1]), 10))
    np.testing.assert_array_equal(np.concatenate(blocks), samples)
    assert min(map(len, blocks)) >= min(10, len(samples))


@pytest.mark.parametrize("spike", [50, -1e6, 3e38])
@pytest.mark.parametrize("position", [0, 30000, 88199])
def test_one_huge_sample_spoils_nothing_around_it(tmp_path, spike, position):
    samples = tone(440, 2, 44100)
    samples[position] = spike
    soundfile.write(tmp_path / "a.wav", samples, 44100, "FLOAT")
    from_array = np.concatenate(list(Array(samples, 44100).play(0)))
    for decoded in (read(Source(str(tmp_path / "a.wav"))), played(tmp_path / "a.wav")[0], from_array):
        np.testing.assert_allclose(decoded.ravel()[400:-400], tone(440, 2)[400:-400], atol=2e-3)


@pytest.mark.parametrize(("kind", "spike"), [("int32", 2**31 - 1), ("float32", 1e9), ("float64", 1e300)])
def test_an_array_on_the_scale_of_integers_is_not_scaled_by_its_spike(kind, spike):
    samples = (tone(440, level=1) * 20000).astype(kind)
    samples[5000] = spike
    decoded = np.concatenate(list(map(mix_down, Array(samples, 16000).play(0))))
    np.testing.assert_allclose(decoded, tone(440, level=1), atol=0.02)


def test_a_file_of_floats_on_the_scale_of_integers_is_left_as_it_is(tmp_path):
    soundfile.write(tmp_path / "a.wav", samples := np.r_[np.zeros(70000), noise(1) * 32768], 16000, "FLOAT")
    np.testing.assert_array_equal(read(Source(str(tmp_path / "a.wav"))), samples)
