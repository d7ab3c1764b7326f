"""The one trainer: cross-entropy, AdamW, and early stopping on dev."""

import logging
import math
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from tensorboardX import SummaryWriter
from torch import Tensor
from torch.nn import functional

from detoxy.config.schema import Training
from detoxy.errors import UserError
from detoxy.evaluation.metrics import macro_f1
from detoxy.files import atomic, write_json
from detoxy.models.classifier import Classifier
from detoxy.models.device import Device
from detoxy.models.transformer import FRAMES_IN_MEMORY
from detoxy.training.examples import Examples
from detoxy.training.inference import feed, infer

FORMAT = 1
SECONDS_BETWEEN_CHECKPOINTS = 180.0
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Labelled:
    examples: Examples
    labels: Tensor


@dataclass
class State:
    """With weights and optimiser, all that resuming needs: order and dropout follow from `updates`."""

    updates: int = 0
    epoch_loss: float = 0.0
    history: list[dict[str, float]] = field(default_factory=list)

    @property
    def best_epoch(self) -> int:
        """By macro-F1 on dev, and among equals by its loss."""
        return int(max(self.history, key=lambda epoch: (epoch["dev_macro_f1"], -epoch["dev_loss"]))["epoch"])


def rate_factor(config: Training, update: int, updates: int) -> float:
    """What the learning rates are multiplied by at `update`, counted from 0."""
    warmup = round(config.warmup * updates)
    if update < warmup:
        return (update + 1) / warmup
    return (updates - update) / (updates - warmup) if config.schedule == "linear" else 1.0


def is_trained(out: Path) -> bool:
    """The model is written last. A job that is killed after that, or requeued, has nothing left to do."""
    return (out / "model").exists()


class Trainer:
    def __init__(self, model: Classifier, config: Training, device: Device, out: Path, seed: int) -> None:
        self.model, self.config, self.device, self.out, self.seed = (
            model.to(device.where),
            config,
            device,
            out,
            seed,
        )
        self.checkpoint = out / "checkpoint.pt"
        self.state = State()
        self.best: dict[str, Tensor] = {}
        head_rate = config.learning_rate if config.head_learning_rate is None else config.head_learning_rate
        groups: dict[tuple[float, float], list[Tensor]] = {}
        for name, parameter in model.named_parameters():
            rate = head_rate if name.startswith("head.") else config.learning_rate
            groups.setdefault((rate, config.weight_decay if parameter.ndim == 2 else 0.0), []).append(
                parameter
            )
        self.optimiser = torch.optim.AdamW(
            [
                {"params": group, "peak_lr": rate, "weight_decay": decay}
                for (rate, decay), group in groups.items()
            ],
            fused=True,
        )

    def _save(self) -> None:
        saved = {
            "model": self.model.state_dict(),
            "optimiser": self.optimiser.state_dict(),
            "best": self.best,
        }
        with atomic(self.checkpoint) as scratch, scratch.open("wb") as stream:
            torch.save({"format": FORMAT, "state": asdict(self.state), **saved}, stream)

    def _resume(self) -> None:
        saved = torch.load(self.checkpoint, map_location="cpu", weights_only=True)
        if saved["format"] != FORMAT:
            raise UserError(
                f"{self.checkpoint} has format {saved['format']}, and this release reads {FORMAT}"
            )
        self.model.load_state_dict(saved["model"])
        self.optimiser.load_state_dict(saved["optimiser"])
        self.state, self.best = State(**saved["state"]), saved["best"]
        log.info("Resuming after update %d", self.state.updates)

    def _update(self, train: Labelled, batch: dict[int, Tensor], weights: Tensor, factor: float) -> float:
        torch.manual_seed(hash((self.seed, self.state.updates)))
        total = torch.zeros((), device=self.device.where)
        # A batch of long clips takes several passes, so that memory does not depend on the draw.
        for group in train.examples.passes(batch, FRAMES_IN_MEMORY):
            with self.device.autocast():
                logits = self.model([batch[index] for index in group])
            labels = train.labels[group].to(self.device.where)
            loss = functional.cross_entropy(logits, labels, weights, reduction="sum") / len(batch)
            torch.autograd.backward(loss)
            total += loss.detach()
        if not math.isfinite(value := total.item()):
            raise UserError(f"the loss is {value} at update {self.state.updates}; lower the learning rate")
        if self.config.max_gradient_norm:
            torch.nn.utils.clip_grad_norm_(self.model.parameters(), self.config.max_gradient_norm)
        for parameters in self.optimiser.param_groups:
            parameters["lr"] = parameters["peak_lr"] * factor
        self.optimiser.step()
        self.optimiser.zero_grad()
        return value

    def _validate(self, dev: Labelled, batches: int, board: SummaryWriter) -> None:
        state = self.state
        logits = infer(self.model.eval(), dev.examples, self.device, "dev")
        figures = {
            "train_loss": state.epoch_loss / batches,
            "dev_loss": functional.cross_entropy(logits, dev.labels).item(),
            "dev_macro_f1": macro_f1(dev.labels.numpy(), logits.argmax(1).numpy()),
        }
        epoch, state.epoch_loss = len(state.history) + 1, 0.0
        state.history.append({"epoch": epoch, **figures})
        for name, value in figures.items():
            board.add_scalar(name, value, state.updates)
        log.info("Epoch %d: %s", epoch, ", ".join(f"{name} {value:.4f}" for name, value in figures.items()))
        if state.best_epoch == epoch:
            self.best = {name: value.to("cpu", copy=True) for name, value in self.model.state_dict().items()}

    def _finished(self) -> bool:
        epochs, config = len(self.state.history), self.config
        return epochs >= config.max_epochs or (
            epochs > 0 and epochs - self.state.best_epoch >= config.patience
        )

    def fit(self, train: Labelled, dev: Labelled) -> None:
        """Train, or go on training, and leave the model with the weights of its best epoch."""
        counts = train.labels.bincount(minlength=2)
        if not counts.all():
            raise UserError(
                f"every training row is {'toxic' if counts[1] else 'non-toxic'}; both kinds are needed"
            )
        weights = (counts.sum() / counts / 2 if self.config.balance_classes else torch.ones(2)).to(
            self.device.where
        )
        if self.checkpoint.exists():
            self._resume()
        log.info("Training on %d examples, on %s", len(train.examples), self.device)
        saved_at = time.monotonic()
        with SummaryWriter(str(self.out / "tensorboard"), purge_step=self.state.updates + 1) as board:
            while not self._finished():
                epoch = len(self.state.history)
                batches = train.examples.batches(self.config.batch_size, self.seed, epoch)
                self.model.train()
                left = batches[self.state.updates - epoch * len(batches) :]
                fed = feed(train.examples, left, self.device, f"epoch {epoch + 1}")
                for inputs, indexes in zip(fed, left, strict=True):
                    batch = dict(zip(indexes, inputs, strict=True))
                    factor = rate_factor(
                        self.config, self.state.updates, self.config.max_epochs * len(batches)
                    )
                    self.state.epoch_loss += self._update(train, batch, weights, factor)
                    self.state.updates += 1
                    if time.monotonic() - saved_at >= SECONDS_BETWEEN_CHECKPOINTS:
                        self._save()
                        saved_at = time.monotonic()
                self._validate(dev, len(batches), board)
        self.model.load_state_dict(self.best)
        write_json(
            self.out / "history.json", {"best_epoch": self.state.best_epoch, "epochs": self.state.history}
        )

    def save_model(self) -> None:
        with atomic(self.out / "model") as scratch:
            self.model.save(scratch)
        self.checkpoint.unlink(missing_ok=True)
