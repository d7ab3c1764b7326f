"""Stage 2: Kaldi's log-mel filterbank features of dumped clips."""

import hashlib
import logging
from functools import partial
from pathlib import Path
from typing import Any

import kaldi_native_fbank
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from detoxy.audio import SAMPLE_RATE, Samples
from detoxy.config.typed import nearest
from detoxy.datadir.archive import FULL_SCALE, stream_index
from detoxy.datadir.features import ARCHIVES, Matrix, append_matrix
from detoxy.datadir.parts import pending_rows
from detoxy.errors import UserError
from detoxy.files import Shard, atomic, write_lines
from detoxy.text.table import open_text

log = logging.getLogger(__name__)

# Few enough to stay in the processor's cache.
_FRAMES_AT_ONCE = 128
# Kaldi's option: the library's group and name for it, its type, and its least and greatest value.
_OPTIONS = {
    "--num-mel-bins": ("mel_opts", "num_bins", int, 3, 126),
    "--low-freq": ("mel_opts", "low_freq", float, 0, 1000),
    "--high-freq": ("mel_opts", "high_freq", float, -4000, 8000),
    "--frame-length": ("frame_opts", "frame_length_ms", float, 10, 100),
    "--frame-shift": ("frame_opts", "frame_shift_ms", float, 1, 100),
    "--preemphasis-coefficient": ("frame_opts", "preemph_coeff", float, 0, 1),
    "--dither": ("frame_opts", "dither", float, 0, 0),
}


def read_options(conf: Path) -> Any:
    """The options in a Kaldi config file, over Kaldi's defaults but with no dither."""
    options = kaldi_native_fbank.FbankOptions()
    options.frame_opts.dither = 0
    with open_text(conf) as stream:
        for number, line in enumerate(stream, 1):
            name, _, written = line.partition("#")[0].strip().partition("=")
            if not name:
                continue
            if name not in _OPTIONS:
                raise UserError(f"{conf}, line {number}: {name} is not supported; {nearest(name, _OPTIONS)}")
            group, attribute, kind, least, most = _OPTIONS[name]
            try:
                if not least <= (value := kind(written)) <= most:
                    raise ValueError(written)
            except ValueError as error:
                raise UserError(
                    f"{conf}, line {number}: {name} is '{written}'; expected {least} to {most}"
                ) from error
            setattr(getattr(options, group), attribute, value)
    return options


class Fbank:
    """Kaldi's steps on many frames at once, with the window and the mel banks of kaldi-native-fbank."""

    def __init__(self, options: Any) -> None:
        frames = options.frame_opts
        self.window = np.array(kaldi_native_fbank.FeatureWindowFunction(frames).window, np.float32)
        self.banks = np.array(
            kaldi_native_fbank.MelBanks(options.mel_opts, frames).get_matrix(), np.float32
        ).T
        self.shift, self.emphasis = int(frames.frame_shift_ms * SAMPLE_RATE / 1000), frames.preemph_coeff

    def _of_frames(self, frames: Matrix) -> Matrix:
        length = len(self.window)
        frames = frames - frames.mean(axis=1, keepdims=True)
        padded = np.zeros((len(frames), 2 * (len(self.banks) - 1)), np.float32)
        np.subtract(frames[:, 1:], self.emphasis * frames[:, :-1], out=padded[:, 1:length])
        padded[:, 0] = (1 - self.emphasis) * frames[:, 0]
        padded[:, :length] *= self.window
        spectrum = np.fft.rfft(padded)
        energies = (spectrum.real**2 + spectrum.imag**2) @ self.banks
        logs: Matrix = np.log(np.maximum(energies, np.finfo(np.float32).eps))
        return logs

    def __call__(self, samples: Samples) -> Matrix:
        """Frames by bins. A clip shorter than a window is padded with silence, and so has one frame."""
        samples = np.pad(samples * FULL_SCALE, (0, max(len(self.window) - len(samples), 0)))
        frames = sliding_window_view(samples, len(self.window))[:: self.shift]
        runs = (frames[start : start + _FRAMES_AT_ONCE] for start in range(0, len(frames), _FRAMES_AT_ONCE))
        return np.concatenate([self._of_frames(run) for run in runs])


def compute_fbank(conf: Path, dump: Path, data: Path, shard: Shard) -> None:
    """Write this task's archives and their parts of feats.scp, in `data`/fbank."""
    options = read_options(conf)
    fbank = Fbank(options)
    folder = data.absolute() / ARCHIVES
    for part, clips in pending_rows(partial(stream_index, dump), folder, shard):
        # Later steps go by the text of feats.scp, so it has to change whenever the features do.
        made_from = " ".join([str(options), *(clip.checksum for clip in clips)])
        archive = folder / f"{part.stem}-{hashlib.sha256(made_from.encode()).hexdigest()[:12]}.ark"
        with atomic(archive) as scratch, scratch.open("wb") as stream:
            offsets = [append_matrix(stream, clip.id, fbank(clip.read())) for clip in clips]
        write_lines(part, (f"{clip.id} {archive}:{at}" for clip, at in zip(clips, offsets, strict=True)))
        log.info("%s: %d clips", archive.name, len(clips))
