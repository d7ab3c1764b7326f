"""Copying some rows of a data directory, a table at a time, so that millions need little memory."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from pathlib import Path

from detoxy.datadir.directory import AUDIO_FILES, FILES
from detoxy.datadir.tables import format_location, parse_location
from detoxy.errors import UserError
from detoxy.files import write_lines
from detoxy.text.table import open_text


def clear_directory(folder: Path) -> None:
    """Remove the tables. utt2spk goes first, so that what is left cannot be read."""
    further = [path.name for pattern in ("utt2*", "spk2*") for path in folder.glob(pattern)]
    for name in ("utt2spk", *FILES, *further):
        (folder / name).unlink(missing_ok=True)


def write_subset(
    sources: Iterable[Path], out: Path, ids: Set[str], new: Mapping[str, Mapping[str, object]] | None = None
) -> None:
    """Write the rows `ids`, with every utt2* and spk2* table. Those in `new` replace any of that name.

    Where several of `sources` have a row, the first counts.
    """
    sources, new = list(sources), new or {}
    clear_directory(out)
    found = {path.name for folder in sources for path in folder.glob("utt2*")}
    recordings = ids
    for name in sorted({*found, "text", "segments"} - {"utt2spk", *new}):
        _write(out / name, lines := _lines(sources, name, ids))
        if lines and name == "segments":
            recordings = {word for line in lines for word in line.split()[1:2]}
    for name in AUDIO_FILES:
        if name != "segments":
            _write(out / name, _lines(sources, name, recordings))
    for name, table in new.items():
        _write(out / name, [f"{key} {value}".rstrip() for key, value in table.items() if key in ids])
    spoken = defaultdict(list)
    for key, speaker in map(str.split, speakers := sorted(_lines(sources, "utt2spk", ids))):
        spoken[speaker].append(key)
    for name in {path.name for folder in sources for path in folder.glob("spk2*")} - {"spk2utt"}:
        _write(out / name, _lines(sources, name, spoken.keys()))
    _write(out / "spk2utt", [" ".join((speaker, *keys)) for speaker, keys in spoken.items()])
    _write(out / "utt2spk", speakers)


def _write(path: Path, lines: list[str]) -> None:
    """Lines sort as their keys do, since white space comes before every character of a key."""
    if lines:
        lines.sort()
        write_lines(path, lines)


def _lines(sources: list[Path], name: str, keys: Set[str]) -> list[str]:
    lines: list[str] = []
    for folder in sources:
        if not (folder / name).is_file():
            continue
        wanted = keys - {line.split(None, 1)[0] for line in lines} if lines else keys
        with open_text(folder / name) as stream:
            found = [line for line in map(str.strip, stream) if line and line.split(None, 1)[0] in wanted]
        lines += (_absolute(folder, line) for line in found) if name == "wav.scp" else found
    return lines


def _absolute(folder: Path, line: str) -> str:
    """A line of wav.scp that leads to the same audio from another folder."""
    key, value = (*line.split(None, 1), "")[:2]
    if value[:1] == "/" and value[-1] != "|":
        return line
    try:
        return f"{key} {format_location(parse_location(folder, value))}"
    except ValueError as error:
        raise UserError(f"{folder / 'wav.scp'}, at {key}: {error}") from error
