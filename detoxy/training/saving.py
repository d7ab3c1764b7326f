"""When and how a trainer writes its checkpoint."""

import logging
import os
import signal
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from detoxy.errors import UserError
from detoxy.files import atomic
from detoxy.launch import protocol
from detoxy.training import ranks

log = logging.getLogger(__name__)
INTERVAL_VARIABLE = "DETOXY_CHECKPOINT_SECONDS"


def write_checkpoint(state: Any, path: Path) -> None:
    """The last checkpoint gives way only to one that is whole and on the disk."""
    with atomic(path) as scratch, scratch.open("wb") as stream:
        torch.save(state, stream)
        stream.flush()
        os.fsync(stream.fileno())


class Saver:
    """Saves by the clock, on USR1 or a launcher's warning of the time limit, and on TERM before it stops."""

    def __init__(self, seconds: float) -> None:
        try:
            self.seconds = float(os.environ.get(INTERVAL_VARIABLE) or seconds)
        except ValueError:
            raise UserError(
                f"{INTERVAL_VARIABLE} is '{os.environ[INTERVAL_VARIABLE]}'; expected a number"
            ) from None
        self.restart_clock()
        self._handlers: dict[int, Any] = {}
        self._signals: set[int] = set()
        self._warning = os.environ.get(protocol.WARNING_FILE)

    def listen(self) -> None:
        """Until training starts there is nothing to save, and TERM ends the process at once."""
        for number in (signal.SIGTERM, signal.SIGUSR1):
            before = signal.signal(number, lambda received, _: self._signals.add(received))
            self._handlers.setdefault(number, before)

    def close(self) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def restart_clock(self) -> None:
        self._saved_at = time.monotonic()

    def _warned(self) -> bool:
        if not (self._warning and ranks.is_leader() and os.path.exists(self._warning)):
            return False
        os.unlink(self._warning)
        return True

    def after_update(self, updates: int, save: Callable[[], None]) -> None:
        """Every rank calls this, and all come to the same decision."""
        asked = signal.SIGUSR1 in self._signals or self._warned()
        self._signals.discard(signal.SIGUSR1)
        due = ranks.is_leader() and time.monotonic() - self._saved_at >= self.seconds
        due, asked, stop = ranks.anywhere(due, asked, signal.SIGTERM in self._signals)
        if due or asked or stop:
            save()
            self.restart_clock()
        if stop:
            ranks.wait_for_all()
            log.info("Told to stop; saved after update %d", updates)
            raise SystemExit(protocol.SAVED)
        if asked:
            log.info("Warned of a time limit; saved after update %d", updates)
