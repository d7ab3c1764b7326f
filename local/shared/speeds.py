"""Roughly how long work takes on one CPU thread, for --dry-run. docs/recipe.md gives the basis."""

from collections.abc import Iterable
from contextlib import suppress

from detoxy.config.schema import LABELLED, Asr, EndToEnd, Pretrain, TextModel, Training
from detoxy.models.design import design_of
from detoxy.recipe.context import Context
from local.shared.amounts import labelled_rows, set_hours
from local.shared.labelled import labelled_sets
from local.shared.weights import weights_gb

# Seconds of audio that are dealt with in a second.
SYNTHESIS_SPEED, DEGRADING_SPEED, READING_SPEED, LISTING_SPEED = 8, 100, 600, 50_000
# Of a step whose time hardly depends on the data, and of importing PyTorch and loading a model.
BRIEF_SECONDS, _START_SECONDS = 30, 5
# At 20 MB/s.
DOWNLOAD_SECONDS_A_GB = 50
# Of a forward pass, for a second of audio and a gigabyte of weights. An update takes three times that.
_FORWARD_SECONDS, _UPDATE = 0.45, 3
# Of an update by the fast parts of stages 3 and 4, likewise. From docs/performance.md: BASE has 0.38 GB, and
# a thread learns from 1.9 seconds of audio a second, or 2.2 in CTC when the CNN's frames are not cached.
_PRETRAINING_SECONDS, _CTC_SECONDS = 1.4, 1.2
# Of a frozen Parakeet or Whisper in int8, likewise. All of Parakeet takes 0.11 s for 2.44 GB.
_FROZEN_SECONDS = 0.05
# Below this size, a model's time goes on other things than arithmetic.
_SMALLEST_GB = 0.02
# A sentence costs a text model what this much audio costs an encoder of its size.
_SENTENCE_SECONDS = 0.25
# Of reading and writing a row of a table, or of giving one to a linear layer.
_ROW_SECONDS = 0.0005
# The rows of a text corpus's training set, and the sentences in a row. The others are Civil Comments.
_TEXT_SIZES = {
    "contrasts": (8_000, 1),
    "convabuse": (2_500, 1),
    "corrections": (100, 1),
    "davidson": (20_000, 2),
    "toxic_spans": (13_000, 4),
}
_CIVIL_COMMENTS = (1_800_000, 4)


def audio_seconds(context: Context, sets: Iterable[str]) -> float:
    return 3600 * sum(set_hours(context, name) for name in sets)


def table_seconds(context: Context) -> float:
    return 1 + _ROW_SECONDS * sum(labelled_rows(context, name) for name in labelled_sets(context))


def forward_seconds(gigabytes: float, audio: float) -> float:
    return _START_SECONDS + _FORWARD_SECONDS * max(gigabytes, _SMALLEST_GB) * audio


def decoding_seconds(model: str, gigabytes: float, audio: float) -> float:
    if "parakeet" in model.lower():
        return _START_SECONDS + _FROZEN_SECONDS * gigabytes * audio
    return forward_seconds(gigabytes, audio)


def teaching_seconds(context: Context, sentences: int) -> float:
    return forward_seconds(weights_gb(context, context.profile.teacher.model), _SENTENCE_SECONDS * sentences)


def _epochs(training: Training) -> int:
    """Supposing that dev stops improving after `patience` epochs."""
    return min(training.max_epochs, 2 * training.patience)


def head_seconds(context: Context, training: Training) -> float:
    return _ROW_SECONDS * labelled_rows(context, "train") * _epochs(training)


def _sentences(context: Context, config: TextModel, name: str) -> float:
    if name == LABELLED:
        rows, length = labelled_rows(context, "train") * (1 + len(config.heard_by)), 1
    else:
        rows, length = _TEXT_SIZES.get(name, _CIVIL_COMMENTS)
        rows = min([rows, *context.most_rows([f"{name}_train"]).values()])
    return length * min(rows, config.select.max_rows.get(name, rows)) * config.select.repeats.get(name, 1)


def training_seconds(context: Context, config: EndToEnd | TextModel, seed: int) -> float:
    if isinstance(config, TextModel):
        audio = _SENTENCE_SECONDS * sum(_sentences(context, config, name) for name in config.sets)
    else:
        audio = audio_seconds(context, ["train"]) * (1 + config.augment * context.profile.augment.copies)
        if not design_of(config).is_tuned:
            # A frozen encoder hears each clip once, here unless its means are ready.
            hearing = scoring_seconds(context, config, ["train", "dev"], seed)
            return hearing + head_seconds(context, config.training)
    return forward_seconds(weights_gb(context, config.model), _UPDATE * audio * _epochs(config.training))


def has_linked_encoder(config: EndToEnd) -> bool:
    """Whether it reads frozen layers on their fast path, going by the model's name."""
    is_known = any(family in (config.model or "").lower() for family in ("parakeet", "whisper"))
    return is_known and config.frozen and not design_of(config).reads_means


def scoring_seconds(context: Context, config: EndToEnd | TextModel, sets: Iterable[str], seed: int) -> float:
    if isinstance(config, TextModel):
        # A clip of some five seconds has one sentence.
        return forward_seconds(
            weights_gb(context, config.model), audio_seconds(context, sets) * _SENTENCE_SECONDS / 5
        )
    design = design_of(config)
    # A further seed finds the frames of a frozen encoder in the cache.
    if not config.model or design.reads_means or (seed != context.seed and not design.is_tuned):
        return _START_SECONDS + table_seconds(context)
    if has_linked_encoder(config):
        return _START_SECONDS + _FROZEN_SECONDS * weights_gb(context, config.model) * audio_seconds(
            context, sets
        )
    return forward_seconds(weights_gb(context, config.model), audio_seconds(context, sets))


def fairseq_seconds(gigabytes: float, config: Pretrain | Asr, batches: int) -> float | None:
    """`batches` make an update. None if the config does not give the size and number of updates."""
    with suppress(KeyError, TypeError, ValueError):
        samples = float(config.fairseq["dataset"]["max_tokens"]) * batches
        updates = float(config.fairseq["optimization"]["max_update"])
        cost = _PRETRAINING_SECONDS if isinstance(config, Pretrain) else _CTC_SECONDS
        return forward_seconds(gigabytes, cost / _FORWARD_SECONDS * updates * samples / 16000)
    return None
