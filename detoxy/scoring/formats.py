"""Results as text: a table, JSON Lines, CSV, Audacity labels, WebVTT and the recipe's `scores`."""

import csv
import html
import io
import json
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from detoxy.errors import UserError
from detoxy.scoring.results import Failure, Result, Segment, as_json
from detoxy.text.table import guarded

_COLUMNS = ("file", "file_score", "file_toxic", "channel", "start", "end", "score", "toxic", "text", "error")


def printable(text: str) -> str:
    """With escapes for line breaks, a terminal's control codes and the stray bytes of a file's name."""
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)


def clock(seconds: float, decimals: int = 1, hours: bool = False) -> str:
    minutes, rest = divmod(round(seconds * 10**decimals), 60 * 10**decimals)
    tail = f"{rest / 10**decimals:0{decimals + 3 if decimals else 2}.{decimals}f}"
    if hours or minutes >= 60:
        return f"{minutes // 60:0{2 if hours else 1}d}:{minutes % 60:02d}:{tail}"
    return f"{minutes}:{tail}"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def remark(result: Result) -> str:
    """What a reader needs beside the verdict."""
    flagged = sum(segment.toxic for segment in result.segments)
    if not result.segments:
        return "no speech"
    if len(result.segments) == 1 or not flagged:
        return ""
    doubt = "" if result.toxic else ", too little for its length"
    return f"{flagged} of {len(result.segments)} segments flagged{doubt}"


def _shown(result: Result, everything: bool) -> list[Segment]:
    return [segment for segment in result.segments if everything or segment.toxic]


def _words(segment: Segment) -> str:
    parts = (segment.channel and f"channel {segment.channel}", printable(segment.text or ""))
    return ": ".join(part for part in parts if part)


def _label(segment: Segment) -> str:
    return f"{'toxic' if segment.toxic else 'ok'} {segment.score:.2f} {_words(segment)}".rstrip()


def _table(result: Result | Failure, everything: bool) -> Iterator[str]:
    if isinstance(result, Failure):
        return
    notes = [remark(result)] + [
        f"channel {each.channel} {'toxic' if each.toxic else 'ok'} {each.score:.2f}"
        for each in result.channels or []
    ]
    note = f"  ({'; '.join(filter(None, notes))})" if any(notes) else ""
    verdict = "TOXIC" if result.toxic else "ok"
    yield f"{verdict:<7}  {result.score:5.2f}  {clock(result.duration):>17}  {printable(result.file)}{note}"
    for segment in _shown(result, everything):
        span = f"{clock(segment.start)}-{clock(segment.end)}"
        verdict = "toxic" if segment.toxic else "ok"
        yield f"  {verdict:<5}  {segment.score:5.2f}  {span:>17}    {_words(segment)}".rstrip()


def _jsonl(result: Result | Failure, everything: bool) -> Iterator[str]:
    yield json.dumps(as_json(result))


def _cell(value: object) -> object:
    if isinstance(value, str):
        return guarded(printable(value))
    return int(value) if isinstance(value, bool) else value


def _csv(result: Result | Failure, everything: bool) -> Iterator[str]:
    rows: list[dict[str, object]] = [vars(result)]
    if isinstance(result, Result):
        whole = {"file": result.file, "file_score": result.score, "file_toxic": result.toxic}
        rows = [whole | vars(segment) for segment in result.segments] or [whole]
    for row in rows:
        line = io.StringIO()
        csv.writer(line, lineterminator="").writerow(_cell(row.get(column)) for column in _COLUMNS)
        yield line.getvalue()


def _scores(result: Result | Failure, everything: bool) -> Iterator[str]:
    if isinstance(result, Result):
        yield f"{printable(result.file)} {result.score:.6f}"


def _audacity(result: Result | Failure, everything: bool) -> Iterator[str]:
    if isinstance(result, Result):
        yield from (
            f"{each.start:.6f}\t{each.end:.6f}\t{_label(each)}" for each in _shown(result, everything)
        )


def _vtt(result: Result | Failure, everything: bool) -> Iterator[str]:
    if isinstance(result, Result):
        yield "WEBVTT"
        for each in _shown(result, everything):
            span = " --> ".join(clock(time, 3, hours=True) for time in (each.start, each.end))
            yield from ("", span, html.escape(_label(each), quote=False))


@dataclass(frozen=True)
class Format:
    # The flag asks for harmless segments too, where a format leaves them out.
    lines: Callable[[Result | Failure, bool], Iterator[str]]
    header: str | None = None
    # Of a format that holds only one recording.
    suffix: str | None = None


FORMATS = {
    "table": Format(_table, f"{'verdict':<7}  score  {'time':>17}  file or words"),
    "jsonl": Format(_jsonl),
    "csv": Format(_csv, ",".join(_COLUMNS)),
    "scores": Format(_scores),
    # Suffixes of their own, so that nobody's subtitles or transcripts are overwritten.
    "audacity": Format(_audacity, suffix=".detoxy.txt"),
    "vtt": Format(_vtt, suffix=".detoxy.vtt"),
}


def label_files(names: Sequence[str], folder: Path, suffix: str) -> dict[str, Path]:
    """A file below `folder` for each recording, laid out as the recordings are below their common folder."""
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise UserError(f"two recordings are called {twice[0]}; give each list its own --out-dir")
    files = {name: os.path.abspath(name) for name in names if os.path.isfile(name)}
    common = os.path.commonpath([os.path.dirname(path) for path in files.values()] or ["/"])
    # The rest are ids of a wav.scp, which may hold anything.
    stems = {name: quote(os.fsencode(name), safe="") for name in names}
    stems |= {name: os.path.relpath(path, common) for name, path in files.items()}
    return {name: folder / f"{stem}{suffix}" for name, stem in stems.items()}
