"""The page of `detoxy score --html`, which needs no network, and the sound that it plays."""

import base64
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from urllib.parse import quote

import av
import jinja2

from detoxy.audio import SAMPLE_RATE
from detoxy.audio.decode import Damage
from detoxy.audio.mix import mix_down
from detoxy.audio.search import PAGE_AUDIO
from detoxy.detection.card import DetectorCard
from detoxy.detection.display import (
    REASONS,
    cause,
    clock,
    counted,
    failure_notice,
    is_notable,
    marked_runs,
    place,
    printable,
    ranked,
    remark,
    spans,
)
from detoxy.detection.inputs import Input
from detoxy.detection.privacy import without_paths
from detoxy.detection.results import Failure, Result
from detoxy.errors import UserError
from detoxy.files import atomic, remove
from detoxy.progress import progress

# An hour takes 14 MB of the page. Recordings beyond this stay outside it, even if it is to hold the sound.
MOST_SECONDS = 4 * 3600
_BIT_RATE = 24000
# A multiple of 3, so that runs of base64 can be joined.
_RUN = 3 * 65536
_OPEN_AT_FIRST = 10
_ORDER = ["toxic", "review", "ok"]


@dataclass(frozen=True)
class _Sound:
    track: int
    # One of these: an address, or base64.
    link: str | None = None
    embedded: Iterator[str] | None = None


@dataclass(frozen=True)
class _Entry:
    result: Result
    # Where its sound starts, if it is a span of a longer recording.
    start: float
    sounds: Iterable[_Sound]


def _write_mp3(recording: Input, track: int, file: IO[bytes]) -> None:
    """Every browser plays MP3, and at a constant rate seeks in it exactly. None plays all formats."""
    with av.open(file, "w", "mp3") as container:
        stream = container.add_stream("libmp3lame", SAMPLE_RATE, layout="mono", bit_rate=_BIT_RATE)
        try:
            for block in recording.play(track - 1):
                if not isinstance(block, Damage):
                    frame = av.AudioFrame.from_ndarray(mix_down(block).clip(-1, 1)[None], "fltp", "mono")
                    frame.sample_rate = SAMPLE_RATE
                    container.mux(stream.encode(frame))
        # It has gone since it was scored. The page says that it cannot be played, and keeps its scores.
        except UserError:
            return
        container.mux(stream.encode(None))


def _base64(recording: Input, track: int) -> Iterator[str]:
    with tempfile.TemporaryFile() as file:
        _write_mp3(recording, track, file)
        file.seek(0)
        while run := file.read(_RUN):
            yield base64.b64encode(run).decode()


def _entries(scored: list[tuple[Input, Result]], folder: Path, address: str, room: float) -> Iterator[_Entry]:
    """`room` is the seconds of sound that the page may hold. The rest is written into `folder`."""
    for number, (recording, result) in enumerate(scored, 1):
        sounds = []
        for track in sorted({each.track or 1 for each in spans(result)}) or [1]:
            if result.duration <= room:
                room -= result.duration
                sounds.append(_Sound(track, embedded=_base64(recording, track)))
            else:
                with (folder / (name := f"{number}-{track}.mp3")).open("wb") as file:
                    _write_mp3(recording, track, file)
                sounds.append(_Sound(track, link=f"{address}/{name}"))
        yield _Entry(result, recording.start, sounds)


def write_page(
    path: Path, outcomes: Sequence[tuple[Input, Result | Failure]], card: DetectorCard, embed: bool = False
) -> None:
    """The sound is in the page with `embed`, and otherwise in a folder beside it."""
    shown = without_paths([result for _, result in outcomes])
    scored = [
        (each, result)
        for (each, _), result in zip(outcomes, shown, strict=True)
        if isinstance(result, Result)
    ]
    scored.sort(key=lambda pair: (_ORDER.index(pair[1].verdict), -pair[1].score))
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("detoxy.detection"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        each.__name__: each
        for each in (
            cause,
            clock,
            counted,
            failure_notice,
            is_notable,
            place,
            printable,
            ranked,
            remark,
            marked_runs,
            spans,
        )
    }
    folder = path.with_suffix(PAGE_AUDIO)
    with atomic(folder) as sounds, atomic(path) as scratch, scratch.open("w", encoding="utf-8") as stream:
        sounds.mkdir()
        entries = _entries(scored, sounds, quote(os.fsencode(folder.name)), MOST_SECONDS if embed else -1)
        parts = environment.get_template("score.html").generate(
            results=[result for _, result in scored],
            entries=progress(entries, "writing the page", len(scored), in_logs=False),
            failures=[result for result in shown if isinstance(result, Failure)],
            system=card,
            threshold=card.threshold,
            categories=card.categories,
            reasons=REASONS,
            open_at_first=_OPEN_AT_FIRST,
        )
        stream.writelines(parts)
    if not any(folder.iterdir()):
        remove(folder)
