"""Going on in smaller passes when a device runs out of memory, so that no example is lost."""

import gc
import logging
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch

from detoxy.errors import UserError

T = TypeVar("T")
log = logging.getLogger(__name__)


def _is_out_of_memory(error: RuntimeError) -> bool:
    return isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error)


class _TooLargeError(RuntimeError):
    """fairseq lets this one through: it knows a lack of memory by the words of the message."""

    def __init__(self, count: int, length: int) -> None:
        super().__init__(count, length)
        self.count, self.length = count, length


class PassLimit:
    """The most that goes through a model at once, as examples times their length. It only ever falls."""

    def __init__(self, unit: str, remedy: str) -> None:
        """`unit` is that of a length, and `remedy` is for an example that does not fit even alone."""
        self.unit, self.remedy, self.most = unit, remedy, math.inf

    def split(self, count: int, length: int) -> list[slice]:
        """Even runs of `count` examples, of which the longest has `length`."""
        runs = 1 if count * length <= self.most else math.ceil(count / max(self.most // length, 1))
        return [slice(count * run // runs, count * (run + 1) // runs) for run in range(runs)]

    @contextmanager
    def watch(self, count: int, length: int) -> Iterator[None]:
        """Around one pass, inside `retry`."""
        try:
            yield
        except RuntimeError as error:
            if _is_out_of_memory(error):
                raise _TooLargeError(count, length) from error
            raise

    def retry(self, attempt: Callable[[], T]) -> T:
        """Call `attempt` until its passes fit. It must start afresh, since a pass may have been half done."""
        while True:
            try:
                return attempt()
            except _TooLargeError as error:
                self._lower(error)
            except RuntimeError as error:
                if _is_out_of_memory(error):
                    raise UserError(
                        "out of memory between batches: the device is too small for the model and its "
                        "optimiser; use one with more memory, or free it of other jobs"
                    ) from error
                raise
            # Here, because the error holds on to the tensors of the pass that failed.
            gc.collect()
            torch.cuda.empty_cache()

    def _lower(self, error: _TooLargeError) -> None:
        if error.count == 1:
            raise UserError(
                f"out of memory on a single example of {error.length} {self.unit}; "
                f"use a GPU with more memory, or {self.remedy}"
            ) from error
        half = math.ceil(error.count / 2)
        self.most = half * error.length
        log.warning(
            "Out of memory on %d examples of %d %s; going on with %d at a time, and none is skipped",
            *(error.count, error.length, self.unit, half),
        )
