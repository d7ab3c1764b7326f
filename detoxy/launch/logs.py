"""Reading the end of a job's log."""

from __future__ import annotations

import os
import re
from pathlib import Path

# The last line of a task's log, under our launchers and Kaldi's.
_FOOTER = re.compile(r"# (?:Ended \(code (\d+)\)|Finished at .* with status (\d+)$)")
# A progress bar does not end its line, so a message may follow it directly.
_END_OF_BAR = re.compile(r"((?:it/s|s/it)\])(?=\S)")


def tail(path: Path, count: int) -> list[str]:
    """The last lines of a log. A progress bar counts as the line that it ended on."""
    try:
        with path.open("rb") as stream:
            stream.seek(max(os.fstat(stream.fileno()).st_size - 16384, 0))
            text = stream.read().decode(errors="replace")
    except OSError:
        return []
    lines = (line.rstrip().rpartition("\r")[2] for line in _END_OF_BAR.sub("\\1\n", text).split("\n"))
    return ["".join(filter(str.isprintable, line.expandtabs())) for line in lines if line][-count:]


def exit_status(log: Path) -> int | None:
    """The status that the log ends with, if its task has come to an end of its own."""
    match = _FOOTER.match("".join(tail(log, 1)))
    return int(match[1] or match[2]) if match else None
