"""One run of fairseq's trainer: its devices, its processes, and the model that it leaves."""

import contextlib
import logging
import os
import tempfile
import warnings
from pathlib import Path
from typing import Any

import torch
from fairseq.distributed import utils as distributed
from fairseq.logging import progress_bar
from omegaconf import OmegaConf
from torch.multiprocessing.spawn import ProcessRaisedException, start_processes

from detoxy.errors import UserError
from detoxy.files import write_lines
from detoxy.wav2vec.compat import gather_without_cuda
from detoxy.wav2vec.resumable import Initialiser, train_resumably
from detoxy.wav2vec.settings import CHECKPOINTS
from detoxy.wav2vec.to_transformers import export

log = logging.getLogger(__name__)


def claim_gpus(count: int) -> None:
    """Call before anything starts CUDA: with none asked for, even pinned batches must not touch a GPU."""
    if count == 0:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    elif torch.cuda.device_count() < count:
        raise UserError(f"--ngpu is {count}, but PyTorch sees {torch.cuda.device_count()} GPUs")


def _train(config: Any, start: Initialiser | None) -> None:
    # Only the figures: fairseq's other lines repeat the config, or come with every epoch.
    speaks = distributed.is_master(config.distributed_training)
    logging.getLogger("fairseq").setLevel(logging.WARNING)
    logging.getLogger("fairseq_cli").setLevel(logging.WARNING)
    progress_bar.logger.setLevel(logging.INFO if speaks else logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            warnings.filterwarnings("ignore", message=".*(pin_memory|requires_grad=True to a scalar)")
            train_resumably(config, start)
    except FloatingPointError as error:
        raise UserError(
            f"training diverged; try a lower fairseq.optimization.lr ({error})".splitlines()[0]
        ) from error
    finally:
        # Their paths are relative, so they must not outlive the working directory.
        while progress_bar._tensorboard_writers:
            progress_bar._tensorboard_writers.popitem()[1].close()


def _rank(rank: int, config: Any, start: Initialiser | None, faults: Any) -> None:
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    config.distributed_training.distributed_rank = rank
    if config.common.cpu:
        gather_without_cuda()
    try:
        distributed.distributed_main(rank, _train, config, {"start": start})
    except (UserError, OSError) as error:
        faults.put(str(error))
        raise
    torch.distributed.destroy_process_group()


def _spawn(config: Any, start: Initialiser | None) -> None:
    faults = torch.multiprocessing.get_context("spawn").SimpleQueue()
    # The ranks meet in a file, since a port that is picked at random may be another job's.
    with tempfile.TemporaryDirectory() as folder:
        config.distributed_training.distributed_init_method = f"file://{folder}/ranks"
        try:
            start_processes(
                _rank, (config, start, faults), config.distributed_training.distributed_world_size
            )
        except ProcessRaisedException as error:
            if faults.empty():
                raise
            raise UserError(faults.get()) from error


def train(config: Any, out: Path, start: Initialiser | None, keep_best: bool) -> None:
    """Train on the manifests in `out` and leave `out/model`, from the last checkpoint or the best."""
    write_lines(out / "fairseq.yaml", OmegaConf.to_yaml(config).splitlines())
    OmegaConf.set_struct(config, True)
    ranks = config.distributed_training.distributed_world_size
    log.info("Processes: %d; batches of each in an update: %s", ranks, config.optimization.update_freq)
    with contextlib.chdir(out):
        (_spawn if ranks > 1 else _train)(config, start)
    last, best = (out / CHECKPOINTS / f"checkpoint_{name}.pt" for name in ("last", "best"))
    if not last.exists():
        raise UserError(f"fairseq ended without writing {last}; check the learning rate and the limits")
    chosen = best if (keep_best or config.checkpoint.patience > 0) and best.exists() else last
    export(chosen, out / "model")
    log.info("Converted %s to %s", chosen.name, out / "model")
