"""Finding files below a corpus root, however deep the user unpacked it."""

import os
from collections import deque
from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path

from detoxy.errors import UserError

_LARGE_FOLDER = 200
_STAMPED_ENTRIES = 3000


def _walk(root: Path) -> Iterator[tuple[str, list[str], list[str]]]:
    """Breadth first, in a fixed order, through links, and past hidden names such as macOS's `._x.wav`."""
    queue, seen = deque([str(root)]), set()
    while queue:
        folder = queue.popleft()
        real = os.path.realpath(folder)
        if real in seen or not os.access(folder, os.R_OK | os.X_OK):
            continue
        seen.add(real)
        folders: list[str] = []
        files: list[str] = []
        with os.scandir(folder) as entries:
            for entry in entries:
                if not entry.name.startswith("."):
                    (folders if entry.is_dir() else files).append(entry.name)
        folders.sort()
        yield folder, folders, sorted(files)
        queue.extend(os.path.join(folder, name) for name in folders)


class Tree:
    """The files below a root, listed when first asked for. With no root there are none."""

    def __init__(self, root: Path | None) -> None:
        self.root = root

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        index: dict[str, list[str]] = {}
        for folder, _, files in _walk(self.root) if self.root else ():
            for name in files:
                index.setdefault(name.lower(), []).append(os.path.join(folder, name))
        return index

    def find(self, name: str, parents: Collection[str] = ()) -> str | None:
        """The shallowest file called `name`, directly in one of `parents` if any are given.

        Letter case varies between copies of the LDC discs, so it only breaks ties.
        """
        paths = self._by_name.get(name.lower(), [])
        if parents:
            paths = [path for path in paths if Path(path).parent.name.lower() in parents]
        return min(paths, key=lambda path: not path.endswith(name), default=None)

    def ending(self, suffix: str) -> list[Path]:
        """Every file whose name ends with `suffix`, shallowest first among namesakes."""
        names = sorted(name for name in self._by_name if name.endswith(suffix))
        return [Path(path) for name in names for path in self._by_name[name]]

    def folders(self, name: str) -> list[Path]:
        """The shallowest folders called `name`, the root included. Nothing in them is listed."""
        if self.root is None or self.root.name == name:
            return [self.root] if self.root else []
        found: list[Path] = []
        for folder, folders, _ in _walk(self.root):
            if found and len(Path(folder).parts) >= len(found[0].parts):
                break
            if name in folders:
                folders.remove(name)
                found.append(Path(folder, name))
        return found

    def part(self, name: str) -> "Tree":
        """The subset in the folder `name`, which must be there."""
        if not (found := self.folders(name)):
            raise UserError(f"there is no folder {name} below {self.root}; get that part, or change `parts`")
        return Tree(found[0])


def find_file(root: Path, name: str) -> Path:
    """A file that must be below `root`. A root that is itself a file stands for the folder that it is in."""
    if root.is_file():
        found = str(root.with_name(name)) if root.with_name(name).is_file() else None
    else:
        found = Tree(root).find(name)
    if found is None:
        raise UserError(f"there is no {name} below {root}")
    return Path(found)


def read_lines(path: str | Path) -> Iterator[str]:
    """The lines of a corpus's own text file that are not blank. A stray byte costs one character."""
    with open(path, encoding="utf-8-sig", errors="replace", newline="\n") as stream:
        yield from (line.rstrip("\r\n") for line in stream if not line.isspace())


def stamp(root: Path, ignored: Path) -> list[tuple[str, int, int]]:
    """Times and sizes near the top of a corpus, which change when files come or go. Takes milliseconds.

    A large folder, such as Common Voice's clips, is known by its own time alone. `ignored` is the
    work folder, which may lie below the root and changes all the time.
    """
    stamps: list[tuple[str, int, int]] = []
    queue = deque([str(root)])
    while queue and len(stamps) < _STAMPED_ENTRIES:
        path = queue.popleft()
        try:
            status = os.stat(path)
            stamps.append((path, status.st_mtime_ns, status.st_size))
            with os.scandir(path) as entries:
                names = [entry.path for entry in islice(entries, _LARGE_FOLDER)]
        except OSError:  # a file, a dead link, or a folder that is not ours
            continue
        if len(names) < _LARGE_FOLDER:
            queue.extend(sorted(set(names) - {str(ignored)}))
    return stamps
