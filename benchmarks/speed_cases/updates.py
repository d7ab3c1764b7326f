"""Whole updates of stages 3 and 4, by our trainer and by fairseq's, from the same config and batches.

The weights are random and the transcripts made up, which makes no difference to speed.
"""

import contextlib
import dataclasses
import logging
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

# isort: off
import detoxy.wav2vec  # noqa: F401 (fairseq cannot be imported before it)

# isort: on
import numpy as np
import torch
from fairseq import tasks
from fairseq.models.wav2vec import Wav2Vec2Config
from fairseq.trainer import Trainer
from omegaconf import OmegaConf

from detoxy.audio import SAMPLE_RATE
from detoxy.config import typed
from detoxy.config.profile import CONF, merge, with_configs
from detoxy.config.schema import Asr, Pretrain
from detoxy.datadir.archive import read_index
from detoxy.datadir.tables import write_table
from detoxy.errors import UserError
from detoxy.models.device import choose_device
from detoxy.wav2vec.architecture import convolutions, count_frames
from detoxy.wav2vec.ctc import prepare_ctc
from detoxy.wav2vec.fast.registers import choose_parts, fast_parts
from detoxy.wav2vec.pretrain import prepare_pretraining
from detoxy.wav2vec.resumable import ResumableTrainer
from detoxy.wav2vec.settings import RunOptions
from detoxy.wav2vec.to_fairseq import Start
from speed_cases.inputs import TRAIN_EPOCHS, Inputs, Timing

ON_GPU = torch.cuda.is_available()
UPDATES = 24 if ON_GPU else 3
SECONDS_ON_CPU = {"base": 40, "large": 20}
# About what is said in a second.
WORDS = "the lazy fox "

Batch = dict[str, Any]


def _settings(kind: Any, entry: dict[str, Any]) -> Any:
    return typed.convert(kind, with_configs(entry, CONF), typed.Origin("the benchmark", CONF))


def _config(
    work: Path, out: Path, stage: str, size: str, seconds: float | None, precision: str
) -> tuple[Any, Any]:
    """fairseq's config for updates of one batch, and the shape of the encoder.

    No layer is dropped, since a few updates would not drop equally many on both sides.
    """
    run = RunOptions(ngpu=int(ON_GPU), precision=precision)
    changes: dict[str, Any] = {"distributed_training": {"distributed_world_size": 1}}
    if seconds := seconds or (None if ON_GPU else SECONDS_ON_CPU[size]):
        changes["dataset"] = {"max_tokens": int(seconds * SAMPLE_RATE)}
    entry = {"config": f"pretrain/{size}.yaml", "mix": {"speech": 1}, "valid": "speech"}
    pretraining = _settings(
        Pretrain, entry | {"fairseq": merge(changes, {"model": {"encoder_layerdrop": 0}})}
    )
    config = prepare_pretraining(pretraining, work / "dump", out, None, run)
    if stage == "pretrain":
        return config, config.model
    texts = [
        (clip.id, WORDS * round(clip.samples / SAMPLE_RATE)) for clip in read_index(work / "dump/speech")
    ]
    write_table(work / "data/speech/text", texts)
    changes["model"] = {"layerdrop": 0, "freeze_finetune_updates": 0}
    entry = {
        "config": f"asr/{size}_960h.yaml",
        "model": "random/weights",
        "train": ["speech"],
        "valid": "speech",
    }
    start = Start(
        out, dataclasses.asdict(Wav2Vec2Config()) | pretraining.fairseq["model"], config.task.normalize
    )
    settings = _settings(Asr, entry | {"fairseq": changes})
    return prepare_ctc(settings, work / "data", work / "dump", out, start, run, "en"), start.shape


@contextlib.contextmanager
def _scratch(given: Inputs) -> Iterator[Path]:
    logging.getLogger("fairseq").setLevel(logging.ERROR)
    out = Path(tempfile.mkdtemp(dir=given.work))
    with contextlib.chdir(out), warnings.catch_warnings(action="ignore"):
        yield out


def _trainer(kind: Any, config: Any) -> Any:
    OmegaConf.set_struct(config, True)
    torch.manual_seed(0)
    task = tasks.setup_task(config.task)
    return kind(config, task, task.build_model(config.model), task.build_criterion(config.criterion))


def _batches(trainer: Any) -> list[Batch]:
    """One to warm up with, and the others: of fairseq's own batches, some from long clips to short ones."""
    np.random.seed(0)
    trainer.task.load_dataset("train")
    clips = trainer.task.dataset("train")
    every = clips.batch_by_size(clips.ordered_indices(), trainer.cfg.dataset.max_tokens)
    later = ((np.arange(UPDATES) + 0.5) / UPDATES * len(every)).astype(int).clip(1, len(every) - 1)
    batches = [clips.collater([clips[index] for index in every[place]]) for place in (0, *later)]
    # With few clips a batch comes twice, and the first epoch must not find its frames in the cache.
    for number, batch in enumerate(batches):
        batch["net_input"]["source"] *= 1 - number / 1000
    return batches


def _lengths(batch: Batch) -> list[int]:
    source, padding = batch["net_input"]["source"], batch["net_input"].get("padding_mask")
    return [source.shape[1]] * len(source) if padding is None else (~padding).sum(1).tolist()


def _gflop(shape: Any, samples: int) -> tuple[float, float]:
    """Of the forward pass, as fairseq computes it: the CNN, and the transformer."""
    layers, cnn, inputs = convolutions(shape, "the benchmark"), 0, 1
    for depth, (channels, kernel, _) in enumerate(layers, 1):
        cnn, inputs = cnn + count_frames(samples, layers[:depth]) * inputs * kernel * channels, channels
    frames, width = count_frames(samples, layers), shape["encoder_embed_dim"]
    block = 4 * width + 2 * shape["encoder_ffn_embed_dim"] + 2 * frames
    position = width // shape["conv_pos_groups"] * shape["conv_pos"]
    return 2e-9 * cnn, 2e-9 * frames * width * (inputs + position + shape["encoder_layers"] * block)


def _update(trainer: Any, batch: Batch) -> None:
    # In fp16, fairseq lowers its loss scale until the gradients no longer overflow.
    while trainer.train_step([batch]) is None:
        if not trainer.cfg.common.fp16:
            raise UserError("fairseq ran out of memory; lower --update-seconds")


def _time(trainer: Any, timing: Timing, stage: str, caches: bool) -> list[int]:
    """CTC counts as `TRAIN_EPOCHS` epochs. Only the first runs the frozen CNN, if the trainer `caches`."""
    first, *batches = _batches(trainer)
    trainer.lr_step_begin_epoch(1)
    # What happens only once, such as allocating the optimiser's state, is left out.
    _update(trainer, first)
    epochs = TRAIN_EPOCHS if stage == "ctc" else 1
    for times in (1, epochs - 1) if caches else (epochs,):
        with timing.clock(times):
            for batch in batches:
                _update(trainer, batch)
        timing.first_epoch_seconds = timing.first_epoch_seconds or timing.seconds / times
    lengths = [samples for batch in batches for samples in _lengths(batch)]
    timing.audio_seconds = epochs * sum(lengths) / SAMPLE_RATE
    return lengths


def ours(given: Inputs, timing: Timing, stage: str, size: str, seconds: float | None) -> None:
    with _scratch(given) as out:
        config, shape = _config(given.work, out, stage, size, seconds, "auto")
        precision = choose_parts(config, shape, choose_device(), "auto")
        caches = stage == "ctc" and not ON_GPU
        with fast_parts(precision) if precision else contextlib.nullcontext():
            lengths = _time(_trainer(ResumableTrainer, config), timing, stage, caches)
    cnn, transformer = np.sum([_gflop(shape, samples) for samples in lengths], axis=0)
    # A backward pass takes twice the arithmetic of a forward pass.
    in_ctc = cnn * (1 if caches else TRAIN_EPOCHS) + TRAIN_EPOCHS * 3 * transformer
    timing.gflop = float(in_ctc if stage == "ctc" else 3 * (cnn + transformer))


def _under_autocast(trainer: Any) -> None:
    criterion = trainer.get_criterion()
    criterion.forward = torch.autocast(trainer.device.type, torch.bfloat16)(criterion.forward)
    for name, module in trainer.get_model().named_modules():
        # fairseq writes its fp32 mask embedding into these frames.
        if name.endswith("post_extract_proj"):
            module.register_forward_hook(lambda _, __, frames: frames.float())


def stock(
    given: Inputs, timing: Timing, stage: str, size: str, seconds: float | None, bf16: str = ""
) -> None:
    """`bf16` is `weights`, which is fairseq's own option, or PyTorch's `autocast`."""
    with _scratch(given) as out:
        config, _ = _config(given.work, out, stage, size, seconds, "bf16" if bf16 == "weights" else "fp32")
        trainer = _trainer(Trainer, config)
        if bf16 == "autocast":
            _under_autocast(trainer)
        _time(trainer, timing, stage, caches=False)
