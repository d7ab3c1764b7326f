"""Finding recordings in folders."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

SUFFIXES = frozenset(
    {
        *(".aac", ".ac3", ".aif", ".aifc", ".aiff", ".amr", ".ape", ".au", ".caf", ".flac", ".m4a", ".m4b"),
        *(".mka", ".mp2", ".mp3", ".oga", ".ogg", ".opus", ".sph", ".w64", ".wav", ".weba", ".wma", ".wv"),
        *(".3gp", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf"),
        *(".ogv", ".ts", ".webm", ".wmv"),
    }
)


def find_audio(paths: Iterable[str | Path]) -> list[Path]:
    """The audio and video files below each folder, sorted, in the order of `paths` and each once.

    A path that is not a folder is kept whatever its name, so that the decoder can say what is wrong with it.
    """
    found: list[Path] = []
    for path in map(Path, paths):
        found += sorted(_below(path)) if path.is_dir() else [path]
    return list(dict.fromkeys(found))


def _refuse(error: OSError) -> None:
    raise error


def _below(root: Path) -> Iterator[Path]:
    seen = set()
    for folder, subfolders, names in os.walk(root, onerror=_refuse, followlinks=True):
        # Corpora are often linked into place, and a link may lead back up.
        if (real := os.path.realpath(folder)) in seen:
            subfolders.clear()
            continue
        seen.add(real)
        subfolders.sort()
        for name in names:
            if not name.startswith("._") and os.path.splitext(name)[1].lower() in SUFFIXES:
                yield Path(folder, name)
