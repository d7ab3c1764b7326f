"""fairseq's trainer, made to split a batch that does not fit in memory. Its own would drop the batch."""

from collections.abc import Callable
from functools import partial
from typing import Any

from fairseq import utils
from fairseq.trainer import Trainer

from detoxy.errors import UserError
from detoxy.models.memory import PassLimit

Batch = dict[str, Any]


def _shape(batch: Batch) -> tuple[int, int]:
    clips, samples = batch["net_input"]["source"].shape
    return clips, samples


def _rows(batch: Batch, rows: slice) -> Batch:
    part: Batch = utils.apply_to_sample(lambda tensor: tensor[rows], batch)
    if "target_lengths" in part:
        part["ntokens"] = int(part["target_lengths"].sum())
    return part


class SplittingTrainer(Trainer):
    """Ranks do not speak to each other until all passes of an update are done, so each retries alone."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.limit = PassLimit("samples", "lower fairseq.task.max_sample_size")
        self.task.train_step = partial(self._train_pass, self.task.train_step)
        self.task.valid_step = partial(self._valid_passes, self.task.valid_step)

    def _split(self, batch: Batch) -> list[Batch]:
        return [_rows(batch, rows) for rows in self.limit.split(*_shape(batch))] if batch else [batch]

    def reset_dummy_batch(self, batch: Batch) -> None:
        """A rank with no batch runs this one for nothing, so it has a single clip."""
        super().reset_dummy_batch(_rows(batch, slice(1)))

    def _train_pass(self, step: Callable[..., Any], sample: Batch, *others: Any, **options: Any) -> Any:
        with self.limit.watch(*_shape(sample)):
            return step(sample, *others, **options)

    def train_step(self, samples: list[Batch]) -> Any:
        step, limit = super().train_step, self.limit.most

        def attempt() -> Any:
            if self.limit.most < limit and self.data_parallel_world_size > 1:
                self._rejoin_ranks()
            return step([part for batch in samples for part in self._split(batch)])

        return self.limit.retry(attempt)

    def _rejoin_ranks(self) -> None:
        if self.cfg.distributed_training.ddp_backend not in ("legacy_ddp", "no_c10d"):
            raise UserError(
                "out of memory, and only the ddp_backend legacy_ddp can go on from that; use it, or halve "
                "fairseq.dataset.max_tokens and double fairseq.optimization.update_freq"
            )
        # An error inside `no_sync` leaves it on, and this rank would never share its gradients again.
        self.model.module.accumulate_grads = False

    def _valid_passes(self, step: Callable[..., Any], sample: Batch, model: Any, criterion: Any) -> Any:
        def one(part: Batch) -> Any:
            with self.limit.watch(*_shape(part)):
                return step(part, model, criterion)

        losses, sizes, logs = zip(*self.limit.retry(lambda: list(map(one, self._split(sample)))), strict=True)
        # The perplexities and the temperature are means. All else is a count or a sum.
        means = getattr(criterion, "log_keys", ())
        totals = {key: sum(log[key] for log in logs) for key in logs[0]}
        return (
            sum(losses),
            sum(sizes),
            totals | {key: totals[key] / len(logs) for key in means if key in totals},
        )
