"""A work folder that has been moved or copied.

Kaldi's tables name files by absolute paths. They are pointed at the new place when a run begins there,
and are hashed as if the folder had never left its first place, so that a move makes nothing stale.
"""

import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path

from detoxy.errors import UserError
from detoxy.files import atomic, read_json, write_json
from detoxy.workdir import Layout

log = logging.getLogger(__name__)

# The folders that tables and settings point into.
_NAMED = ("data", "labels", "synthetic")
# Those that a site may have made links to another disk.
_WRITTEN = ("data", "dump", "exp", "synthetic", "data/*", "dump/*", "exp/*")
_TABLES = ("data/**/*.scp", "data/*/fbank/*.part")


class Places:
    """Where a work folder was made (`first`), where its tables point (`last`), and where it is (`root`)."""

    def __init__(self, layout: Layout) -> None:
        self.root = self.first = self.last = layout.root
        self._file, request = layout.places, layout.request
        if self._file.exists():
            self.first, self.last = map(Path, read_json(self._file))
        elif request.exists():
            # A work folder of format 1 says where it was only in its last request.
            self.first = self.last = Path(read_json(request)["request"]["workdir"])

    def at_first(self, path: Path) -> Path:
        named = any(path.is_relative_to(self.root / name) for name in _NAMED)
        return self.first / path.relative_to(self.root) if named else path

    def is_moved_table(self, path: Path) -> bool:
        moved = not self.first == self.last == self.root
        return moved and path.suffix == ".scp" and path.is_relative_to(self.root)

    def lines(self, table: Path, place: Path) -> Iterator[bytes]:
        """A table as it would be if the work folder were at `place`."""
        # Both, since a kill may have left some tables mended. One may lie within the other.
        known = sorted((os.fsencode(self.last), os.fsencode(self.root)), key=len, reverse=True)
        starts, folders = b"|".join(map(re.escape, known)), "|".join(_NAMED).encode()
        pattern, new = re.compile(rb"(\S+ )(?:%b)(?=/(?:%b)/)" % (starts, folders)), os.fsencode(place)
        with table.open("rb") as stream:
            for line in stream:
                yield found[1] + new + line[found.end() :] if (found := pattern.match(line)) else line

    def settle(self) -> None:
        """Point the tables at the folder's present place."""
        if self.last != self.root:
            self._check_apart()
            for table in [path for pattern in _TABLES for path in self.root.glob(pattern)]:
                with atomic(table) as scratch, scratch.open("wb") as stream:
                    stream.writelines(self.lines(table, self.root))
            log.info("The work folder has come from %s; its tables now name this place", self.last)
            self.last = self.root
        write_json(self._file, [str(self.first), str(self.last)])

    def _check_apart(self) -> None:
        if os.path.realpath(self.last) == str(self.root):
            return
        for link in (path for pattern in _WRITTEN for path in self.root.glob(pattern)):
            twin = self.last / link.relative_to(self.root)
            if link.is_symlink() and os.path.isdir(twin) and os.path.realpath(twin) == os.path.realpath(link):
                raise UserError(
                    f"{link} is a link to the same folder as {twin}, so this copy would write over the "
                    "original; put a copy of that folder in place of the link"
                )
