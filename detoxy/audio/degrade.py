"""What a room, a line and a codec do to speech: at random for training, and in fixed ways for testing."""

import io
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import soundfile
from scipy.fft import irfft, next_fast_len, rfft, rfftfreq
from scipy.signal import oaconvolve

from detoxy.audio import SAMPLE_RATE, Samples
from detoxy.audio.decode import resample
from detoxy.audio.telephone import telephone

# Noise has no power below this, where it would count in the ratio and mask nothing.
_LOWEST_HERTZ = 100
# libsndfile maps a compression level from 1 to 0 onto these bit rates of Opus, in kilobits a second.
_OPUS_RATES = (6, 256)


@dataclass(frozen=True)
class Degradation:
    """Effects, in the order in which they are applied."""

    # Pitch changes with it, as in Kaldi's speed perturbation.
    speed: float = 1.0
    # The time in which the echoes fall by 60 dB.
    reverb_seconds: float | None = None
    telephone: bool = False
    # Over the whole clip, and within the telephone band if there is one.
    snr_db: float | None = None
    # Its power falls as this power of the frequency: 0 is white, 1 pink and 2 brown.
    noise_slope: float = 1.0
    opus_kbps: float | None = None

    @classmethod
    def draw(cls, effects: Collection[str], random: np.random.Generator) -> "Degradation":
        """One of `effects` for certain, and each other half of the time."""
        listed = sorted(effects)
        on = {listed[random.integers(len(listed))], *(name for name in listed if random.random() < 0.5)}
        return cls(
            random.uniform(0.9, 1.1) if "speed" in on else 1.0,
            random.uniform(0.2, 0.8) if "reverb" in on else None,
            "telephone" in on,
            random.uniform(5, 20) if "noise" in on else None,
            random.uniform(0, 2),
            random.uniform(6, 16) if "codec" in on else None,
        )

    def __call__(self, samples: Samples, random: np.random.Generator) -> Samples:
        # A clip of digital silence has no level to set the noise by, and an empty one has nothing to filter.
        if not samples.any():
            return samples
        if self.speed != 1:
            samples = np.concatenate(list(resample([samples], round(SAMPLE_RATE * self.speed), SAMPLE_RATE)))
        if self.reverb_seconds:
            samples = _reverberate(samples, self.reverb_seconds, random)
        samples = self._line(samples)
        if self.snr_db is not None:
            noise = self._line(_noise(len(samples), self.noise_slope, random))[: len(samples)]
            samples = samples + noise * (_level(samples) / _level(noise) / 10 ** (self.snr_db / 20))
        # Archives are 16-bit, and clipping would be one more effect.
        samples = (samples / np.abs(samples).max(initial=1)).astype(np.float32)
        return _through_opus(samples, self.opus_kbps) if self.opus_kbps else samples

    def _line(self, samples: Samples) -> Samples:
        if not self.telephone:
            return samples
        # Halving the rate and doubling it may lose a sample, so there are some to spare.
        return np.concatenate(list(telephone([np.pad(samples, (0, 2))])))[: len(samples)]


CONDITIONS = {
    "speed": Degradation(speed=1.1),
    "noise": Degradation(snr_db=10),
    "reverb": Degradation(reverb_seconds=0.5),
    "telephone": Degradation(telephone=True),
    "codec": Degradation(opus_kbps=8),
    "telephone_noise": Degradation(telephone=True, snr_db=10),
}


def _level(samples: Samples) -> float:
    return max(float(np.sqrt(np.square(samples, dtype=np.float64).mean())), 1e-12)


def _noise(length: int, slope: float, random: np.random.Generator) -> Samples:
    size = next_fast_len(max(length, SAMPLE_RATE // 10), real=True)
    hertz = rfftfreq(size, 1 / SAMPLE_RATE)
    gains = (hertz >= _LOWEST_HERTZ) * np.maximum(hertz, _LOWEST_HERTZ) ** (-slope / 2)
    noise: Samples = irfft(rfft(random.standard_normal(size)) * gains, size)[:length].astype(np.float32)
    return noise


def _reverberate(samples: Samples, seconds: float, random: np.random.Generator) -> Samples:
    """Polack's model of a room: the direct sound, then decaying noise, here with as much energy."""
    length = round(seconds * SAMPLE_RATE)
    response = random.standard_normal(length) * np.logspace(0, -3, length)
    response[0] = np.linalg.norm(response[1:])
    echoed = oaconvolve(samples, response)[: len(samples)]
    scaled: Samples = (echoed * (_level(samples) / _level(echoed))).astype(np.float32)
    return scaled


def _through_opus(samples: Samples, kbps: float) -> Samples:
    stream, level = io.BytesIO(), float(np.interp(kbps, _OPUS_RATES, (1, 0)))
    soundfile.write(stream, samples, SAMPLE_RATE, "OPUS", format="OGG", compression_level=level)
    stream.seek(0)
    decoded: Samples = soundfile.read(stream, dtype="float32")[0]
    return decoded
