"""Signals as events, so that none cuts a launcher off between starting a job and noting it."""

from __future__ import annotations

import os
import select
import signal
from types import FrameType

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Interrupted(Exception):
    """The launcher was told to stop, and has stopped its tasks."""


class Signals:
    """Catches INT, TERM and HUP for this process, and lets it sleep until something happens."""

    def __init__(self) -> None:
        self.received: signal.Signals | None = None
        self._wakeup, writer = os.pipe()
        os.set_blocking(writer, False)
        signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGCHLD):
            signal.signal(number, self._note)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # under nohup, outlive the terminal
            signal.signal(signal.SIGHUP, self._note)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)

    def sleep(self, seconds: float | None, *descriptors: int) -> bool:
        """Return early on a signal or a child's end, or (with True) when a descriptor becomes readable."""
        ready, _, _ = select.select([self._wakeup, *descriptors], [], [], seconds)
        if self._wakeup in ready:
            os.read(self._wakeup, 4096)
        return any(descriptor in ready for descriptor in descriptors)

    def check(self) -> None:
        if self.received is not None:
            raise Interrupted(f"stopped by {self.received.name}")

    def _note(self, number: int, _frame: FrameType | None) -> None:
        if number != signal.SIGCHLD:
            self.received = signal.Signals(number)
