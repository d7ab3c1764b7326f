"""Metrics for TensorBoard."""

import time
from pathlib import Path

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.summary import scalar


class Curves:
    """Written at once. SummaryWriter's thread dies of a full disk, and its caller then waits for ever."""

    def __init__(self, folder: Path, first_step: int) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._writer = EventsWriter(str(folder.absolute() / "events"), f".{first_step:09d}")
        # So that TensorBoard drops what a killed run logged after its last checkpoint.
        self._write(step=first_step, session_log=SessionLog(status=SessionLog.START))

    def _write(self, **fields: object) -> None:
        self._writer.write_event(Event(wall_time=time.time(), **fields))
        self._writer.flush()

    def add(self, metrics: dict[str, float], step: int) -> None:
        for name, value in metrics.items():
            self._write(step=step, summary=scalar(name, value))

    def close(self) -> None:
        self._writer.close()
