from functools import cache

import numpy as np
import pytest

from detoxy import Detector
from detoxy.audio.decode import resample
from detoxy.preparation.piper import Voice
from detoxy.preparation.voices import VOICE_FILES, fetch_voice


@pytest.fixture(scope="session")
def default():
    return Detector()


@pytest.fixture(scope="session")
def say(tmp_path_factory):
    @cache
    def load(name):
        fetch_voice(name, folder := tmp_path_factory.mktemp("voice"))
        return Voice(folder / VOICE_FILES[0])

    @cache
    def speak(text, name="en_US-john-medium"):
        voice = load(name)
        return np.concatenate(list(resample([voice.say(text, 1.0)], voice.rate, 16000)))

    return speak
