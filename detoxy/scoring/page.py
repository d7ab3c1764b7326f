"""The page of `detoxy score --html`: one file, with the sound in it, that needs no network."""

import base64
import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import av
import jinja2

from detoxy.audio import SAMPLE_RATE
from detoxy.errors import UserError
from detoxy.files import atomic
from detoxy.progress import progress
from detoxy.scoring.detector import Detector
from detoxy.scoring.formats import clock, counted, printable, remark
from detoxy.scoring.inputs import Input
from detoxy.scoring.results import Failure, Result

# An hour takes 14 MB of the page. Recordings beyond this are played from their own files.
MOST_SECONDS = 4 * 3600
_BIT_RATE = 24000
# A multiple of 3, so that runs of base64 can be joined.
_RUN = 3 * 65536
_OPEN_AT_FIRST = 10


@dataclass(frozen=True)
class _Entry:
    result: Result
    # One of these, if it can be played.
    sound: Iterator[str] | None
    link: str | None


def _mp3(recording: Input) -> Iterator[str]:
    """In base64. Every browser plays MP3, and at a constant rate seeks in it exactly."""
    with tempfile.TemporaryFile() as file:
        try:
            with av.open(file, "w", "mp3") as container:
                stream = container.add_stream("libmp3lame", SAMPLE_RATE, layout="mono", bit_rate=_BIT_RATE)
                for block in recording.blocks(None):
                    frame = av.AudioFrame.from_ndarray(block.clip(-1, 1)[None], "fltp", "mono")
                    frame.sample_rate = SAMPLE_RATE
                    container.mux(stream.encode(frame))
                container.mux(stream.encode(None))
        # It has gone since it was scored. The page says that it cannot be played, and keeps its scores.
        except UserError:
            return
        file.seek(0)
        while run := file.read(_RUN):
            yield base64.b64encode(run).decode()


def _entries(scored: list[tuple[Input, Result]], folder: Path) -> Iterator[_Entry]:
    left = float(MOST_SECONDS)
    for recording, result in scored:
        if result.duration <= left:
            left -= result.duration
            yield _Entry(result, _mp3(recording), None)
        elif os.path.isfile(result.file):
            yield _Entry(result, None, quote(os.fsencode(os.path.relpath(result.file, folder))))
        else:
            yield _Entry(result, None, None)


def write_page(path: Path, outcomes: Sequence[tuple[Input, Result | Failure]], detector: Detector) -> None:
    scored = [(recording, result) for recording, result in outcomes if isinstance(result, Result)]
    scored.sort(key=lambda pair: -pair[1].score)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("detoxy.scoring"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"clock": clock, "counted": counted, "printable": printable, "remark": remark}
    parts = environment.get_template("score.html").generate(
        results=[result for _, result in scored],
        entries=progress(list(_entries(scored, path.parent)), "writing the page", in_logs=False),
        failures=[result for _, result in outcomes if isinstance(result, Failure)],
        system=detector.system,
        threshold=detector.threshold,
        open_at_first=_OPEN_AT_FIRST,
    )
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8") as stream:
        stream.writelines(parts)
