from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import welch

from detoxy.audio.degrade import CONDITIONS, Degradation
from detoxy.config.schema import Effect
from detoxy.datadir.copies import KINDS

TIMES = np.arange(32000) / 16000
TONE = (0.2 * np.sin(2 * np.pi * 1000 * TIMES)).astype(np.float32)


def random(seed=0):
    return np.random.default_rng(seed)


def decibels(signal, noise):
    return 10 * np.log10(np.square(signal).sum() / np.square(noise).sum())


def power(samples, low, high):
    hertz, density = welch(samples, 16000, nperseg=1024)
    return density[(low <= hertz) & (hertz < high)].sum()


def test_every_kind_of_copy_has_a_condition():
    assert tuple(CONDITIONS) == KINDS


def test_speed_shortens_the_clip_and_raises_its_pitch():
    faster = CONDITIONS["speed"](TONE, random())
    assert len(faster) == pytest.approx(len(TONE) / 1.1, abs=1)
    assert np.abs(np.fft.rfft(faster)).argmax() * 16000 / len(faster) == pytest.approx(1100, abs=1)


@pytest.mark.parametrize("name", ["noise", "telephone_noise"])
def test_the_noise_is_ten_decibels_below_what_is_left_of_the_speech(name):
    # The telephone band takes half of this away.
    sound = TONE + (0.2 * np.sin(2 * np.pi * 6000 * TIMES)).astype(np.float32)
    quiet = replace(CONDITIONS[name], snr_db=None)(sound, random())
    assert decibels(quiet, CONDITIONS[name](sound, random()) - quiet) == pytest.approx(10, abs=0.01)


def test_pink_noise_has_as_much_power_in_each_octave_and_none_outside_a_telephone_line():
    noise = CONDITIONS["noise"](TONE, random()) - TONE
    assert power(noise, 250, 500) == pytest.approx(power(noise, 4000, 8000), rel=0.25)
    on_line = CONDITIONS["telephone_noise"](TONE, random())
    assert power(on_line, 4200, 8000) < 1e-4 * power(on_line, 2000, 3000)


def test_echoes_fall_by_sixty_decibels_in_the_stated_time():
    click = np.eye(1, 16000, dtype=np.float32)[0]
    response = CONDITIONS["reverb"](click, random())
    assert decibels(response[:1], response[1:]) == pytest.approx(0, abs=0.01)
    assert decibels(response[1:1001], response[4001:5001]) == pytest.approx(30, abs=1)


def test_the_codec_loses_more_at_a_lower_rate_and_keeps_the_timing():
    sound = (0.1 * random().standard_normal(32000)).astype(np.float32)
    poor, good = (decibels(sound, Degradation(opus_kbps=rate)(sound, random()) - sound) for rate in (8, 128))
    assert poor < 6 < good


@given(st.integers(0, 700), st.sampled_from([0, 1e-4, 1]), st.integers(0, 2**32))
def test_any_clip_comes_out_in_range_and_the_same_for_the_same_seed(length, level, seed):
    sound = (level * random(seed).choice([-1, 1], length)).astype(np.float32)
    how = Degradation.draw(get_args(Effect), random(seed))
    first, second = (how(sound, random(seed)) for _ in range(2))
    assert first.dtype == np.float32
    assert first.tolist() == second.tolist()
    assert np.abs(first).max(initial=0) <= (2 if how.opus_kbps else 1)
    assert len(first) == pytest.approx(length / how.speed, abs=1) or not level


@given(st.sets(st.sampled_from(get_args(Effect)), min_size=1), st.integers(0, 2**32))
def test_a_draw_has_some_of_the_effects_asked_for_and_no_other(effects, seed):
    how = Degradation.draw(effects, random(seed))
    used = (how.speed != 1, how.snr_db, how.reverb_seconds, how.telephone, how.opus_kbps)
    assert set() < {name for name, on in zip(get_args(Effect), used, strict=True) if on} <= effects
