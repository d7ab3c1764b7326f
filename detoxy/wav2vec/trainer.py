"""One run of fairseq's trainer: its devices, its processes, and the model that it leaves."""

import contextlib
import logging
import os
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from fairseq.logging import progress_bar
from omegaconf import OmegaConf

from detoxy.errors import UserError
from detoxy.files import write_lines
from detoxy.models.cuda import check_gpus
from detoxy.models.device import choose_device
from detoxy.training import ranks
from detoxy.wav2vec.compat import gather_as_objects
from detoxy.wav2vec.fast.registers import blank_transformer, choose_parts, fast_parts
from detoxy.wav2vec.resumable import Initialiser, train_resumably
from detoxy.wav2vec.settings import CHECKPOINTS, RunOptions
from detoxy.wav2vec.to_fairseq import Start
from detoxy.wav2vec.to_transformers import export
from detoxy.wav2vec.updates import share_updates

log = logging.getLogger(__name__)


def claim_gpus(count: int) -> None:
    """Call before anything starts CUDA: with none asked for, even pinned batches must not touch a GPU."""
    if count == 0:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    check_gpus(count)


def _train(config: Any, batches: list[int], start: Initialiser | None) -> None:
    # Only the figures: fairseq's other lines repeat the config, or come with every epoch.
    logging.getLogger("fairseq").setLevel(logging.WARNING)
    logging.getLogger("fairseq_cli").setLevel(logging.WARNING)
    progress_bar.logger.setLevel(logging.INFO if ranks.is_leader() else logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            warnings.filterwarnings("ignore", message=".*(pin_memory|requires_grad=True to a scalar)")
            train_resumably(config, batches, start)
    except FloatingPointError as error:
        raise UserError(
            f"training diverged; try a lower fairseq.optimization.lr ({error})".splitlines()[0]
        ) from error
    finally:
        # Their paths are relative, so they must not outlive the working directory.
        while progress_bar._tensorboard_writers:
            progress_bar._tensorboard_writers.popitem()[1].close()


def _rank(
    config: Any, encoder: Any, batches: list[int], out: Path, start: Initialiser | None, run: RunOptions
) -> None:
    settings = config.distributed_training
    device = choose_device(run.precision, 0 if config.common.cpu else run.ngpu)
    precision = choose_parts(config, encoder, device, run.precision)
    if ranks.is_leader():
        write_lines(out / "fairseq.yaml", OmegaConf.to_yaml(config).splitlines())
    settings.distributed_rank = ranks.rank()
    if not config.common.cpu:
        settings.device_id = torch.cuda.current_device()
    gather_as_objects()
    # The first node has written the manifests by now. Listing the folder makes an NFS client see them.
    os.listdir(out)
    with contextlib.chdir(out), contextlib.ExitStack() as stack:
        if precision:
            if ranks.is_leader():
                log.info("Training on %s", replace(device, dtype=precision))
            stack.enter_context(fast_parts(precision))
        if isinstance(start, Start):
            stack.enter_context(blank_transformer())
        _train(config, batches, start)


def train(
    config: Any, encoder: Any, out: Path, start: Initialiser | None, keep_best: bool, run: RunOptions
) -> None:
    """Train on the manifests that the first node has put in `out`, and leave `out/model`.

    `encoder` is the model's shape, in the keys of pre-training's `model` section.
    """
    OmegaConf.set_struct(config, True)
    batches = share_updates(config, ranks.nodes() * max(run.ngpu, 1))
    count = config.distributed_training.distributed_world_size
    if ranks.on_first_node():
        log.info("Ranks: %d; batches of each in an update: %s", count, config.optimization.update_freq)
    work = partial(_rank, config, encoder, batches, out.absolute(), start, run)
    ranks.run_ranks(work, run.ngpu, count, cuda=not config.common.cpu)
    if not ranks.on_first_node():
        return
    last, best = (out / CHECKPOINTS / f"checkpoint_{name}.pt" for name in ("last", "best"))
    if not last.exists():
        raise UserError(f"fairseq ended without writing {last}; check the learning rate and the limits")
    chosen = best if (keep_best or config.checkpoint.patience > 0) and best.exists() else last
    export(chosen, out / "model")
    log.info("Converted %s to %s", chosen.name, out / "model")
