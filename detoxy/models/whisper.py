"""Greedy decoding of English with Whisper."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import torch
from tokenizers import Tokenizer

from detoxy.audio import SAMPLE_RATE, Samples
from detoxy.audio.pieces import split
from detoxy.errors import UserError
from detoxy.models.checkpoint import read_settings
from detoxy.models.device import Device
from detoxy.models.whisper_network import Memory, Network
from detoxy.text.normalise import normalise

_SMALLEST_MULTILINGUAL_VOCABULARY = 51865
# More than anyone can say. A decoder that gets this far is going round in circles.
_TOKENS_A_SECOND, _SPARE_TOKENS = 10, 10


class Whisper:
    def __init__(self, folder: Path, device: Device, language: str = "en") -> None:
        self.language = language
        config = read_settings(folder, "config.json")
        try:
            self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        # The library raises nothing narrower.
        except Exception as error:
            raise UserError(f"{folder / 'tokenizer.json'} cannot be read: {error}") from error
        task = [language, "transcribe"] if config["vocab_size"] >= _SMALLEST_MULTILINGUAL_VOCABULARY else []
        names = ["endoftext", "startoftranscript", *task, "notimestamps"]
        vocabulary: dict[str, int] = self.tokenizer.get_vocab()
        if any(f"<|{name}|>" not in vocabulary for name in names):
            raise UserError(f"the tokenizer.json in {folder} is not Whisper's")
        self.end, *self.prompt = (vocabulary[f"<|{name}|>"] for name in names)
        self.network = Network(folder, config, device)
        self.most_tokens: int = config["max_target_positions"] // 2

        has_own = (folder / "generation_config.json").is_file()
        generation = read_settings(folder, "generation_config.json") if has_own else config
        # Whisper learnt to mask swear words with stars, which would hide them from a classifier.
        starred = [index for unit, index in vocabulary.items() if "*" in unit]
        self.penalty = torch.zeros(config["vocab_size"], device=device.where)
        self.penalty[[*starred, *(generation.get("suppress_tokens") or [])]] = -torch.inf
        # Times, languages and tasks.
        self.penalty[self.end + 1 :] = -torch.inf
        self.first_penalty = self.penalty.clone()
        self.first_penalty[generation.get("begin_suppress_tokens") or []] = -torch.inf

    @torch.inference_mode()
    def _tokens(self, clips: Sequence[Samples]) -> list[list[int]]:
        heard = [self.network.listen(clip) for clip in clips]
        limits = [
            min(len(clip) * _TOKENS_A_SECOND // SAMPLE_RATE + _SPARE_TOKENS, self.most_tokens)
            for clip in clips
        ]
        past: list[Memory] = []
        for token in self.prompt:
            logits, past = self.network.step(torch.full((len(clips),), token), past, heard)
        said: list[list[int]] = [[] for _ in clips]
        active, penalty = list(range(len(clips))), self.first_penalty
        while True:
            tokens, penalty = (logits + penalty).argmax(1), self.penalty
            for index, token in zip(active, tokens.tolist(), strict=True):
                said[index].append(token)
            rows = [
                row
                for row, index in enumerate(active)
                if said[index][-1] != self.end and len(said[index]) < limits[index]
            ]
            if not rows:
                return said
            if len(rows) < len(active):
                active, tokens = [active[row] for row in rows], tokens[rows]
                past = [(key[rows], value[rows]) for key, value in past]
            logits, past = self.network.step(tokens, past, [heard[index] for index in active])

    def read(self, clips: Sequence[Samples]) -> list[str]:
        # A step of the decoder reads all its weights, and so costs little more for ten clips than for one.
        said = self._tokens(clips) if clips else []
        return [" ".join(self.tokenizer.decode(tokens).split()) for tokens in said]

    def transcribe(self, blocks: Iterable[Samples]) -> str:
        # Only where there is a voice: Whisper makes up words for silence, noise and music.
        return normalise(" ".join(self.read([piece.samples])[0] for piece in split(blocks)), self.language)
