"""Stage 4: fine-tuning with CTC."""

import dataclasses
import logging
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fairseq.models.wav2vec import Wav2Vec2Config

from detoxy.config.schema import Asr
from detoxy.datadir.archive import stream_index
from detoxy.datadir.tables import read_table
from detoxy.errors import UserError
from detoxy.files import write_lines
from detoxy.text.normalise import normalise
from detoxy.training.ranks import on_first_node
from detoxy.wav2vec import manifest, units
from detoxy.wav2vec.architecture import convolutions, count_frames
from detoxy.wav2vec.resumable import save
from detoxy.wav2vec.settings import RunOptions, Tree, build_config
from detoxy.wav2vec.to_fairseq import Start
from detoxy.wav2vec.trainer import claim_gpus, train

log = logging.getLogger(__name__)

_ENCODER = f"{manifest.FOLDER}/encoder.pt"


def _decided(settings: Asr) -> Tree:
    return {
        "task": {"_name": "audio_finetuning", "labels": manifest.LABELS},
        "model": {
            "_name": "wav2vec_ctc",
            "w2v_path": _ENCODER,
            "no_pretrained_weights": True,
            "blank_weight": 0,
        },
        "criterion": {
            "_name": "ctc",
            "post_process": "letter" if settings.units == "letters" else "sentencepiece",
        },
    }


def describe_encoder(start: Start, path: Path) -> None:
    """fairseq builds a CTC model's encoder from the config in a checkpoint. The weights come from `start`."""
    task = {"_name": "audio_pretraining", "data": "", "normalize": start.normalize}
    model = dataclasses.asdict(Wav2Vec2Config()) | start.shape | {"_name": "wav2vec2"}
    history: list[Tree] = [{"lr_scheduler_state": {}}]
    save({"cfg": {"task": task, "model": model}, "optimizer_history": history, "extra_state": {}}, str(path))


def _fit_channel_masks(model: Any, width: int) -> None:
    """fairseq crashes if it draws no channel mask, as it can for a narrow model. So shorten the masks."""
    masked = model.mask_channel_prob * width
    if model.apply_mask and 0 < masked < model.mask_channel_length:
        model.mask_channel_length = max(math.floor(masked), 1)
        if masked < 1:
            model.mask_channel_prob = 0.0
        log.info("The model is %d wide, so channel masks are %d long", width, model.mask_channel_length)


def train_ctc(
    settings: Asr, data: Path, dump: Path, out: Path, init: Path, run: RunOptions, language: str = "en"
) -> None:
    claim_gpus(run.ngpu)
    start = Start.read(init)
    config = prepare_ctc(settings, data, dump, out, start, run, language)
    # The few clips that are held out when no set is named are too few to choose by.
    train(config, start.shape, out, start, keep_best=settings.valid is not None, run=run)


def prepare_ctc(
    settings: Asr, data: Path, dump: Path, out: Path, start: Start, run: RunOptions, language: str
) -> Any:
    """Write the manifests and the encoder's description under `out`, and return fairseq's config."""
    config = build_config(settings.fairseq, run, _decided(settings))
    config.task.normalize = config.model.normalize = start.normalize
    _fit_channel_masks(config.model, start.shape["encoder_embed_dim"])
    if on_first_node():
        _write_lists(
            settings, config, convolutions(start.shape, start.file.parent), data, dump, out, language
        )
        describe_encoder(start, out / _ENCODER)
    return config


def _write_lists(
    settings: Asr, config: Any, layers: Any, data: Path, dump: Path, out: Path, language: str
) -> None:
    """The manifests with their targets, and the dictionary."""
    shortest = config.task.min_sample_size or 0
    longest = min(
        config.dataset.max_tokens, config.dataset.max_tokens_valid, config.task.max_sample_size or math.inf
    )

    texts = {
        name: {key: normalise(text, language) for key, text in read_table(data / name / "text").items()}
        for name in {*settings.train, settings.valid}
        if name
    }
    training = [text for name in sorted(set(settings.train)) for text in texts[name].values() if text]
    if not training:
        raise UserError(
            f"no transcript has a word in the sets to train on ({', '.join(settings.train) or 'none'})"
        )
    split: units.Splitter = units.letters
    boundary = units.LETTER_BOUNDARY
    if settings.units == "sentencepiece":
        split, boundary = units.learn_pieces(training, settings.vocabulary_size), units.PIECE_BOUNDARY

    def fault(samples: int, text: str | None, targets: list[str]) -> str | None:
        frames = count_frames(samples, layers)
        if not text:
            return "no transcript" if text is None else "no words"
        if samples < shortest or frames == 0:
            return "too short"
        if samples > longest:
            return "too long"
        return "more labels than frames" if units.frames_needed(targets) > frames else None

    def rows(name: str) -> Iterator[manifest.ManifestRow]:
        for clip in stream_index(dump / name):
            text = texts[name].get(clip.id)
            targets = split(text or "")
            yield manifest.ManifestRow(clip, targets, fault(clip.samples, text, targets))

    manifest.write_manifests(
        out, dump, dict.fromkeys(settings.train, 1), settings.valid, config.common.seed, rows
    )
    dictionary = out / manifest.FOLDER / f"dict.{manifest.LABELS}.txt"
    write_lines(dictionary, units.dictionary_lines(map(split, training), boundary))
