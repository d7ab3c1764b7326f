"""fairseq's training loop, made to go on after a kill exactly as if there had been none."""

import logging
import os
import shutil
import signal
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from fairseq import checkpoint_utils
from fairseq.data import FileAudioDataset
from fairseq.file_io import PathManager
from fairseq.tasks import audio_pretraining
from fairseq_cli import train as loop

from detoxy.errors import UserError
from detoxy.files import atomic
from detoxy.training.saving import Saver, write_checkpoint
from detoxy.wav2vec.collapse import count_collapsed
from detoxy.wav2vec.fast.trainer import FastTrainer
from detoxy.wav2vec.splitting import SplittingTrainer
from detoxy.wav2vec.updates import AssigningTrainer

log = logging.getLogger(__name__)

# Sets the weights of a new model, given with its task.
Initialiser = Callable[[Any, Any], None]

SECONDS_BETWEEN_SAVES = 300
_train_epoch, _validate_and_save = loop.train, loop.validate_and_save


def save(state: Any, filename: str, async_write: bool = False) -> None:
    """In place of fairseq's, which retries into the same open file and leaves it behind on a full disk."""
    write_checkpoint(state, Path(filename))


def _copy(source: str, target: str, overwrite: bool) -> bool:
    """fairseq's own writes over checkpoint_last.pt in place, as `cp` does. So a hard link would not do."""
    with atomic(Path(target)) as scratch:
        shutil.copyfile(source, scratch)
    return True


class SeededCrops(FileAudioDataset):
    """Crops that depend on the seed, the epoch and the batch, not on which worker loads it and when."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.seed = torch.initial_seed()
        # The workers outlive an epoch.
        self.shared_epoch = torch.zeros((), dtype=torch.long).share_memory_()

    def set_epoch(self, epoch: int) -> None:
        self.shared_epoch.fill_(epoch)

    def __getitem__(self, index: int) -> Any:
        if torch.utils.data.get_worker_info():
            # A scheduler signals every process of a job, and the trainer cannot save without its workers.
            for number in (signal.SIGTERM, signal.SIGUSR1):
                signal.signal(number, signal.SIG_IGN)
        return super().__getitem__(index)

    def collater(self, samples: list[dict[str, Any]]) -> Any:
        self.random = np.random.default_rng([self.seed, int(self.shared_epoch), *(s["id"] for s in samples)])
        return super().collater(samples)

    def crop_to_max_size(self, wav: torch.Tensor, target_size: int) -> torch.Tensor:
        start = int(self.random.integers(len(wav) - target_size + 1))
        return wav[start : start + target_size]


class ResumableTrainer(AssigningTrainer, SplittingTrainer, FastTrainer):
    saver: Saver
    collapsed_updates = 0

    def train_step(self, samples: list[Any]) -> Any:
        # The metrics are those of all ranks, so all stop together.
        metrics = super().train_step(samples)
        if metrics is None:
            log.info("Gradients overflowed fp16; trying the next clips with a lower loss scale")
        elif self.cfg.model._name == "wav2vec2":
            self.collapsed_updates = count_collapsed(self.cfg, metrics, self.collapsed_updates)
        return metrics

    def _set_seed(self) -> None:
        super()._set_seed()
        # Masks and layerdrop come from numpy, which fairseq seeds only at the start.
        np.random.seed([self.cfg.common.seed, self.get_num_updates(), self.data_parallel_rank])

    def save_checkpoint(self, filename: str, extra_state: dict[str, Any]) -> None:
        ours = {
            "patience": dict(vars(loop.should_stop_early)),
            "assigned_ranks": self.data_parallel_world_size,
            "collapsed_updates": self.collapsed_updates,
        }
        super().save_checkpoint(filename, extra_state | ours)
        self.saver.restart_clock()

    def load_checkpoint(self, filename: str, *arguments: Any, **options: Any) -> Any:
        try:
            state = super().load_checkpoint(filename, *arguments, **options)
        except AssertionError as error:
            raise UserError(
                f"{os.path.abspath(filename)} was trained with another optimiser or precision; "
                "resume with the same --precision, and on a GPU if it began on one"
            ) from error
        if state is not None and "patience" in state:
            log.info("Resuming at update %d", self.get_num_updates())
            vars(loop.should_stop_early).update(state["patience"])
            self.collapsed_updates = state.get("collapsed_updates", 0)
            # A checkpoint without the key has its place in an epoch of fairseq's own batches.
            if state.get("assigned_ranks") != self.data_parallel_world_size:
                log.info("The batches were shared out differently, so this epoch starts again")
                state["train_iterator"]["iterations_in_epoch"] = 0
        return state


def _train_unless_finished(config: Any, trainer: Any, *others: Any) -> Any:
    """fairseq looks at its limits only after an update, so each restart of a finished run would add one."""
    out_of_updates = 0 < config.optimization.max_update <= trainer.get_num_updates()
    out_of_patience = 0 < config.checkpoint.patience <= getattr(loop.should_stop_early, "num_runs", 0)
    if out_of_updates or out_of_patience:
        return [None], True
    trainer.saver.listen()
    return _train_epoch(config, trainer, *others)


def _also_save_by_the_clock(config: Any, trainer: Any, task: Any, batches: Any, *others: Any) -> Any:
    """An update takes from milliseconds to minutes, so no count of them suits every machine."""
    losses, finished = _validate_and_save(config, trainer, task, batches, *others)
    write = partial(checkpoint_utils.save_checkpoint, config.checkpoint, trainer, batches, None)
    if 0 < config.optimization.max_epoch <= batches.epoch and batches.end_of_epoch():
        write()
    elif not finished:
        trainer.saver.after_update(trainer.get_num_updates(), write)
    return losses, finished


def _stop_workers(task: Any) -> None:
    """Left to the garbage collector, which closes their queues first, each takes five seconds to stop."""
    for batches in task.dataset_to_epoch_iter.values():
        if batches.dataloader is not None and batches.dataloader._iterator is not None:
            batches.dataloader._iterator._shutdown_workers()


def train_resumably(config: Any, batches_in_update: list[int], start: Initialiser | None) -> None:
    """Run fairseq's trainer in this process, from the last checkpoint or else from `start`."""
    tasks, saver = [], Saver(SECONDS_BETWEEN_SAVES)

    def build_trainer(config: Any, task: Any, model: Any, *others: Any) -> ResumableTrainer:
        tasks.append(task)
        if start and not Path(config.checkpoint.save_dir, config.checkpoint.restore_file).exists():
            start(model, task)
        trainer = ResumableTrainer(config, task, model, *others)
        trainer.saver, trainer.batches_in_update = saver, batches_in_update
        return trainer

    loop.Trainer = build_trainer
    loop.train = _train_unless_finished
    loop.validate_and_save = _also_save_by_the_clock
    checkpoint_utils.torch_persistent_save = save
    PathManager.copy = staticmethod(_copy)
    audio_pretraining.FileAudioDataset = SeededCrops
    # fairseq keeps the best scores on these functions, where an earlier run may have left its own.
    vars(loop.should_stop_early).clear()
    vars(checkpoint_utils.save_checkpoint).clear()
    try:
        loop.main(config)
    finally:
        saver.close()
        for task in tasks:
            _stop_workers(task)
