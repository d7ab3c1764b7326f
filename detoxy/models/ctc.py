"""Greedy CTC decoding, with no language model."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from itertools import accumulate, compress, groupby
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from detoxy.audio import SAMPLE_RATE, Samples
from detoxy.audio.segmenter import Passage
from detoxy.errors import UserError
from detoxy.models import parakeet
from detoxy.models.checkpoint import read_settings, read_weights
from detoxy.models.device import Device
from detoxy.models.frozen_layers import FrozenModel, LayerNetwork, SharedPass
from detoxy.models.hypothesis import LEAST_UNCLEAR, Hypothesis, TimedWord
from detoxy.models.layers.int8 import NARROWEST
from detoxy.models.wav2vec_encoder import Wav2VecEncoder, has_fast_path
from detoxy.models.weight_files import TOKENISER_FILES
from detoxy.models.word_times import LETTER_SECONDS, word_runs, words_of
from detoxy.text.normalise import normalise

# A longer recording is decoded in windows, each with a margin of context that is then dropped.
WINDOW_SECONDS = 40
MARGIN_SECONDS = 2


class CtcNetwork(Protocol):
    # Samples from one frame to the next.
    hop: int
    # The text of each token that is spoken. A word begins with a space.
    units: dict[int, str]

    def logits(self, clips: Sequence[Samples]) -> list[Tensor]: ...

    def spell(self, tokens: list[int]) -> str:
        """The text of tokens, without the blank and the other symbols that are not spoken."""


def _is_symbol(unit: str) -> bool:
    return unit[:1] + unit[-1:] in ("<>", "[]")


def _spaced(unit: str) -> str:
    return unit.replace("|", " ").replace("\u2581", " ")


def _no_ctc_layer(folder: Path) -> UserError:
    return UserError(f"{folder} has no CTC layer; expected Whisper, or a model that is fine-tuned with CTC")


def _spoken_units(vocabulary: dict[str, int], blank: int) -> dict[int, str]:
    """Bytes, such as <0xC3>, are spoken."""
    return {
        index: _spaced(unit)
        for unit, index in vocabulary.items()
        if index != blank and (not _is_symbol(unit) or unit[1:3] == "0x")
    }


class _ParakeetCtc:
    hop = parakeet.FRAME

    def __init__(self, folder: Path, device: Device) -> None:
        from tokenizers import Tokenizer

        if "ctc_head.weight" not in (weights := read_weights(folder)):
            raise _no_ctc_layer(folder)
        self.weight, self.bias = (
            weights[f"ctc_head.{part}"].squeeze(-1).to(device.where, torch.float32)
            for part in ("weight", "bias")
        )
        self.depth = parakeet.encoder_config(folder)["num_hidden_layers"]
        self.encoder: LayerNetwork = parakeet.ParakeetLayers(folder, device, self.depth, WINDOW_SECONDS)
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        blank = read_settings(folder, "config.json")["pad_token_id"]
        self.units = _spoken_units(self.tokenizer.get_vocab(), blank)

    def logits(self, clips: Sequence[Samples]) -> list[Tensor]:
        encoded = self.encoder(clips, [self.depth])
        return [functional.linear(layers[self.depth], self.weight, self.bias) for layers in encoded]

    def spell(self, tokens: list[int]) -> str:
        return str(self.tokenizer.decode([token for token in tokens if token in self.units]))


def is_parakeet_ctc(folder: Path) -> bool:
    is_ctc = read_settings(folder, "config.json").get("model_type") == "parakeet_ctc"
    return is_ctc and parakeet.is_parakeet(folder) and (folder / "tokenizer.json").is_file()


class _Wav2VecCtc:
    def __init__(self, folder: Path, device: Device) -> None:
        self.device, self.encoder = device, Wav2VecEncoder(folder, device)
        if not self.encoder.ctc_head:
            raise _no_ctc_layer(folder)
        self.weight, self.bias = (value.to(device.where, torch.float32) for value in self.encoder.ctc_head)
        self.hop, self.in_int8 = self.encoder.cnn.hop, device.int8 and self.encoder.width >= NARROWEST
        if self.in_int8:
            # Not the CNN: its filters rely on cancellation, and in int8 its output is off by a sixth.
            self.encoder.transformer.quantise()
        self.units = {
            index: _spaced(unit)
            for unit, index in read_settings(folder, "vocab.json").items()
            if index != self.encoder.config["pad_token_id"] and not _is_symbol(unit)
        }

    def logits(self, clips: Sequence[Samples]) -> list[Tensor]:
        with nullcontext() if self.in_int8 else self.device.autocast():
            encoded = self.encoder.transformer([self.encoder.cnn(samples) for samples in clips])
        return [functional.linear(frames.float(), self.weight, self.bias) for frames in encoded]

    def spell(self, tokens: list[int]) -> str:
        return "".join(self.units.get(token, "") for token in tokens)


class _StockCtc:
    """Any other CTC model that transformers has, in transformers' own code."""

    def __init__(self, folder: Path, device: Device) -> None:
        import transformers

        from detoxy.models import stock

        config = stock.read_config(folder)
        if type(config) not in transformers.MODEL_FOR_CTC_MAPPING:
            raise _no_ctc_layer(folder)
        model, missing = stock.load_model(transformers.AutoModelForCTC, folder, config)
        if missing:
            raise UserError(f"{_no_ctc_layer(folder)} (its weights lack {missing[-1]})")
        self.device, self.model, self.prepare = device, model.to(device.where), stock.Preprocessor(folder)
        if not any((folder / name).is_file() for name in TOKENISER_FILES):
            raise UserError(f"{folder} has no tokeniser; expected {' or '.join(TOKENISER_FILES)}")
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        self.units = _spoken_units(self.tokenizer.get_vocab(), config.pad_token_id)
        # From two lengths, since a front end loses a few frames at the ends. 3.84 s is whole frames of any.
        with torch.no_grad():
            short, long = self.logits([np.zeros(SAMPLE_RATE + more, np.float32) for more in (0, 61440)])
        self.hop = round(61440 / (len(long) - len(short)))

    def logits(self, clips: Sequence[Samples]) -> list[Tensor]:
        with self.device.autocast():
            return [self.model(**self.prepare(samples, self.model)).logits[0].float() for samples in clips]

    def spell(self, tokens: list[int]) -> str:
        spoken = [token for token in tokens if token in self.units]
        return str(self.tokenizer.decode(spoken, group_tokens=False))


class Recogniser:
    def __init__(self, folder: Path, device: Device, language: str = "en") -> None:
        self.language = language
        kind = (
            _Wav2VecCtc if has_fast_path(folder) else _ParakeetCtc if is_parakeet_ctc(folder) else _StockCtc
        )
        self.network: CtcNetwork = kind(folder, device)
        # Whether a batch is faster on a CPU too, and changes no clip's words.
        self.packs_clips = kind is _ParakeetCtc

    def share_with(self, model: FrozenModel) -> None:
        """Have `model`, which has this Parakeet's weights, take its layers from the last transcription."""
        assert isinstance(self.network, _ParakeetCtc)
        shared = SharedPass(self.network.encoder, model.layers)
        self.network.encoder, model.network = shared.record, shared.replay

    def collapse(self, path: Iterable[int]) -> str:
        """The normalised words of a CTC path."""
        return normalise(self.network.spell([token for token, _ in groupby(path)]), self.language)

    @torch.no_grad()
    def logits(self, samples: Samples) -> Tensor:
        return self.network.logits([samples])[0]

    def _path(self, blocks: Iterable[Samples]) -> Iterator[int]:
        window, hop = WINDOW_SECONDS * SAMPLE_RATE, self.network.hop
        margin, first = MARGIN_SECONDS * SAMPLE_RATE // hop, 0
        held = np.zeros(0, np.float32)
        for block in blocks:
            held = np.concatenate([held, block])
            while len(held) > window:
                last = window // hop - margin
                yield from self.logits(held[:window])[first:last].argmax(1).tolist()
                held, first = held[(last - margin) * hop :], margin
        yield from self.logits(held)[first:].argmax(1).tolist()

    def transcribe(self, blocks: Iterable[Samples]) -> str:
        """The normalised words of one recording, given as consecutive blocks."""
        return self.collapse(self._path(blocks))

    @torch.no_grad()
    def transcribe_clips(self, clips: Sequence[Samples]) -> list[str]:
        fits = [len(clip) <= WINDOW_SECONDS * SAMPLE_RATE for clip in clips]
        logits = iter(self.network.logits(list(compress(clips, fits))) if any(fits) else [])
        return [
            self.collapse(next(logits).argmax(1).tolist()) if is_short else self.transcribe([clip])
            for clip, is_short in zip(clips, fits, strict=True)
        ]

    def recognise(self, passages: Sequence[Passage]) -> list[list[Hypothesis]]:
        return [[self._hypothesis(each)] for each in passages]

    def _timed(self, path: Sequence[int], origin: float) -> Iterator[TimedWord]:
        """A word lasts from its first token to its last, and on if that is several letters in one frame."""
        runs = [(token, len(list(frames))) for token, frames in groupby(path)]
        step, units = self.network.hop / SAMPLE_RATE, self.network.units
        times = [origin + frame * step for frame in accumulate((length for _, length in runs), initial=0)]
        spoken = [(token, times[at], times[at + 1]) for at, (token, _) in enumerate(runs) if token in units]
        for run in word_runs([units[token] for token, _, _ in spoken]):
            if own := [spoken[at] for at in run if units[spoken[at][0]].strip()]:
                following = spoken[run.stop][1] if run.stop < len(spoken) else times[-1]
                end = min(own[-1][2] + LETTER_SECONDS * (len(units[own[-1][0]].strip()) - 1), following)
                word = normalise(self.network.spell([token for token, _, _ in own]), self.language)
                yield TimedWord(own[0][1], end, word)

    def _hypothesis(self, passage: Passage) -> Hypothesis:
        text = self.collapse(path := list(self._path([passage.samples])))
        timed = [each for each in self._timed(path, passage.origin) if each.word]
        # A whole utterance may have soft words outside what the VAD found.
        start = min([passage.start, *(each.start for each in timed)])
        end = max([passage.end, *(each.end for each in timed)])
        is_lost = not text and sum(part.voiced_seconds for part in passage.parts) >= LEAST_UNCLEAR
        words = words_of(text, timed, start, end)
        return Hypothesis(start, end, text, "unclear" if is_lost else None, self.language, words)
