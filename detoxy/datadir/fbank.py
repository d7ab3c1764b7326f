"""Stage 2: Kaldi's log-mel filterbank features of dumped clips."""

import hashlib
import logging
from functools import partial
from pathlib import Path
from typing import Any

import kaldi_native_fbank
import numpy as np

from detoxy.audio import SAMPLE_RATE, Samples
from detoxy.config.typed import nearest
from detoxy.datadir.archive import FULL_SCALE, stream_index
from detoxy.datadir.features import ARCHIVES, Matrix, append_matrix
from detoxy.datadir.parts import pending_rows
from detoxy.errors import UserError
from detoxy.files import Shard, atomic, write_lines
from detoxy.text.table import open_text

log = logging.getLogger(__name__)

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


def fbank(samples: Samples, options: Any) -> Matrix:
    """Frames by bins. A clip that is shorter than a window is padded with silence, and so has one frame."""
    window = int(options.frame_opts.frame_length_ms * SAMPLE_RATE / 1000)
    samples = np.pad(samples, (0, max(window - len(samples), 0)))
    computer = kaldi_native_fbank.OnlineFbank(options)
    for start in range(0, len(samples), SAMPLE_RATE):
        computer.accept_waveform(SAMPLE_RATE, (samples[start : start + SAMPLE_RATE] * FULL_SCALE).tolist())
    computer.input_finished()
    return np.array([computer.get_frame(frame) for frame in range(computer.num_frames_ready)], np.float32)


def compute_fbank(conf: Path, dump: Path, data: Path, shard: Shard) -> None:
    """Write this task's archives and their parts of feats.scp, in `data`/fbank."""
    options = read_options(conf)
    folder = data.absolute() / ARCHIVES
    for part, clips in pending_rows(partial(stream_index, dump), folder, shard):
        # Later steps go by the text of feats.scp, so it has to change whenever the features do.
        made_from = " ".join([str(options), *(clip.checksum for clip in clips)])
        archive = folder / f"{part.stem}-{hashlib.sha256(made_from.encode()).hexdigest()[:12]}.ark"
        with atomic(archive) as scratch, scratch.open("wb") as stream:
            offsets = [append_matrix(stream, clip.id, fbank(clip.read(), options)) for clip in clips]
        write_lines(part, (f"{clip.id} {archive}:{at}" for clip, at in zip(clips, offsets, strict=True)))
        log.info("%s: %d clips", archive.name, len(clips))
