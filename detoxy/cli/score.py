"""Find toxic speech in recordings.

Each recording gets a score from 0 to 1 and a verdict: toxic, review, or ok if all of it was heard and nothing
was flagged. The exit status is 0 if every recording could be read whole, whatever the verdicts.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from detoxy.cli.detecting import add_detector_arguments, load_detector, say
from detoxy.errors import UserError

if TYPE_CHECKING:
    from detoxy.detection.detector import Detector
    from detoxy.detection.inputs import Input
    from detoxy.detection.results import Failure, Result


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="*",
        metavar="PATH",
        help="audio or video files, folders to search, a wav.scp, or - for standard input (the default)",
    )
    add_detector_arguments(parser)
    parser.add_argument(
        "--format",
        choices=["table", "jsonl", "csv", "audacity", "vtt", "scores"],
        help="what is printed (default: table); --json is jsonl, and scores is what `detoxy evaluate` reads",
    )
    parser.add_argument("--all", action="store_true", help="show harmless segments too in a table or labels")
    parser.add_argument(
        "--channels", action="store_true", help="score each channel apart, even if they carry the same speech"
    )
    parser.add_argument(
        "--html", type=Path, metavar="FILE", help="also write a page with a timeline and a player"
    )
    parser.add_argument(
        "--embed-audio", action="store_true", help="put the sound in that page, not in a folder beside it"
    )
    parser.add_argument(
        "--out-dir",
        type=Path,
        metavar="DIR",
        help="for audacity and vtt: write a file for each recording here",
    )


_say = partial(say, "score")


def _check(arguments: argparse.Namespace) -> None:
    """What would otherwise fail only after the work is done."""
    import tempfile

    from detoxy.detection.formats import FORMATS

    if arguments.json and arguments.format not in (None, "jsonl"):
        raise UserError(f"--json and --format {arguments.format} ask for different things; give one")
    arguments.format = "jsonl" if arguments.json else arguments.format or "table"
    if arguments.out_dir and not FORMATS[arguments.format].suffix:
        raise UserError(f"--out-dir is for audacity and vtt; save {arguments.format} with > FILE")
    if arguments.embed_audio and not arguments.html:
        raise UserError("--embed-audio is for the page; add --html FILE")
    # So that `--html a.wav b.wav` does not overwrite a recording.
    if (page := arguments.html) and (page.suffix.lower() not in (".html", ".htm") or page.is_dir()):
        raise UserError(f"--html was given {page}; expected the name of the page to write, such as page.html")
    for folder in filter(None, (page and page.parent, arguments.out_dir)):
        try:
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise UserError(f"cannot write into {folder} ({error.strerror})") from error


def _all_unreadable(inputs: Sequence["Input"]) -> list["Failure"]:
    """Why each fails, if all do: a mistyped name should not wait for a model to be fetched."""
    from detoxy.detection.results import Failure

    failures = []
    for each in inputs:
        try:
            each.describe()
        except UserError as error:
            failures.append(Failure(each.name, str(error)))
        else:
            return []
    return failures


def _with_bar(
    detector: "Detector", inputs: Sequence["Input"], channels: bool
) -> Iterator["Result | Failure"]:
    from tqdm import tqdm

    shape = "scoring {desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    with tqdm(
        desc=f"1/{len(inputs)}",
        total=len(inputs),
        bar_format=shape,
        leave=False,
        disable=None,
        smoothing=0,
        miniters=0,
    ) as bar:

        def show(done: float) -> None:
            bar.set_description_str(f"{min(int(done) + 1, len(inputs))}/{len(inputs)}", refresh=False)
            bar.update(done - bar.n)

        yield from detector.score_inputs(inputs, channels=channels, on_progress=show)


def _printed(
    results: Iterable["Result | Failure"],
    names: list[str],
    arguments: argparse.Namespace,
    categories: Sequence[str] = (),
) -> Iterator["Result | Failure"]:
    from tqdm import tqdm

    from detoxy.detection.formats import (
        FORMATS,
        View,
        damage_notice,
        failure_notice,
        label_files,
        remark,
        spans,
    )
    from detoxy.detection.results import Failure
    from detoxy.files import write_lines

    form, view = FORMATS[arguments.format], View(arguments.all, categories)
    targets = label_files(names, arguments.out_dir, form.suffix) if arguments.out_dir and form.suffix else {}
    header = [form.header(view)] if form.header else []
    for result in results:
        lines = list(form.lines(result, view))
        if isinstance(result, Failure):
            if not arguments.json:
                _say(failure_notice(result))
        elif targets:
            write_lines(targets[result.file], lines)
            lines = []
        elif form.suffix and not arguments.all and not spans(result, everything=False):
            _say("no segment is toxic; --all would label the others")
        elif arguments.format == "scores" and result.verdict == "review":
            # Its two columns have no place for a verdict.
            _say(f"{result.file} is for review ({remark(result)})")
        if not isinstance(result, Failure) and result.damaged and not arguments.json:
            _say(damage_notice(result.file, result.damaged))
        if lines:
            tqdm.write("\n".join([*header, *lines]))
            sys.stdout.flush()
            header = []
        yield result


def run(arguments: argparse.Namespace) -> int:
    from detoxy.detection.formats import FORMATS, counted
    from detoxy.detection.inputs import STANDARD_INPUT, find_inputs
    from detoxy.detection.results import Failure

    _check(arguments)
    with find_inputs(arguments.paths or [STANDARD_INPUT]) as inputs:
        names = [each.name for each in inputs]
        if FORMATS[arguments.format].suffix and len(inputs) > 1 and not arguments.out_dir:
            raise UserError(
                f"{arguments.format} holds one recording, and there are {len(inputs)}; add --out-dir DIR"
            )
        if failures := _all_unreadable(inputs):
            list(_printed(failures, names, arguments))
            return 1

        detector = load_detector(arguments)
        kept, faults, verdicts = [], 0, Counter[str]()
        results = _with_bar(detector, inputs, arguments.channels)
        for result in _printed(results, names, arguments, list(detector.categories)):
            faults += isinstance(result, Failure) or bool(result.damaged)
            verdicts["failed" if isinstance(result, Failure) else result.verdict] += 1
            if arguments.html:
                kept.append(result)
        if arguments.html:
            from detoxy.detection.page import write_page

            write_page(arguments.html, list(zip(inputs, kept, strict=True)), detector, arguments.embed_audio)
    if arguments.format == "table" and len(inputs) > 1:
        others = {"for review": verdicts["review"], "not scored": verdicts["failed"]}
        rest = "".join(f", {count} {name}" for name, count in others.items() if count)
        summary = f"{counted(len(inputs), 'recording')}: {verdicts['toxic']} toxic{rest}"
        print(f"\n{summary}; the threshold is {detector.threshold:.2f}")
    return int(faults > 0)
