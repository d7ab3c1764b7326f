"""Results for a page that may be passed on."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace

from detoxy.detection.results import Failure, Result

# The folders of an absolute path in a message, which for a wav.scp is not the recording's name.
_FOLDERS = re.compile(r"(?<![\w.])/(?:[^/\n`'\"|]+/)+")


def without_paths(outcomes: Sequence[Result | Failure]) -> list[Result | Failure]:
    """Absolute paths are given from their common folder on, and in messages by the file's name alone."""
    absolute = [os.path.normpath(each.file) for each in outcomes if os.path.isabs(each.file)]
    common = os.path.commonpath([os.path.dirname(path) for path in absolute] or ["/"])

    def short(name: str) -> str:
        if not os.path.isabs(name):
            return name
        # With nothing in common, the rest would be the whole path.
        return os.path.relpath(name, os.path.dirname(os.path.dirname(name)) if common == "/" else common)

    return [
        replace(each, file=short(each.file))
        if isinstance(each, Result)
        else Failure(short(each.file), _FOLDERS.sub("", each.error.replace(each.file, short(each.file))))
        for each in outcomes
    ]
