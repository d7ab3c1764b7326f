"""From candidate rows to data directories of those whose audio decodes, with an account of the rest.

Candidates are a data directory for each set, in which a row may lack audio.
"""

import json
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from detoxy.audio import MissingProgram
from detoxy.audio.source import Source
from detoxy.datadir.directory import (
    Utterance,
    length_fault,
    read_directory,
    read_table,
    write_directory,
    write_table,
)
from detoxy.datadir.lengths import recording_lengths
from detoxy.errors import UserError
from detoxy.files import Shard, pending_parts, write_lines
from detoxy.progress import progress

log = logging.getLogger(__name__)

MISSING = "missing.tsv"
_REASONS, _UNSCORED = "utt2reason", "unscored"
_NO_CORPUS = "own"


def write_candidates(
    folder: Path, utterances: Iterable[Utterance], reasons: Mapping[str, str], unscored: bool = False
) -> None:
    """`reasons` says, by id, why an utterance has no source. An `unscored` set may have no audio at all."""
    if unscored:
        write_lines(folder / _UNSCORED, [])
    write_directory(folder, utterances)
    write_table(folder / _REASONS, ((key, " ".join(reason.split())) for key, reason in reasons.items()))


def _clips(candidates: Sequence[Path]) -> dict[Source, Utterance]:
    """A clip that is in two sets comes once. The checks go by this order, which outlasts a move of files."""
    return {row.source: row for folder in candidates for row in read_directory(folder) if row.source}


def check_audio(
    candidates: Sequence[Path], parts: Path, shard: Shard, measure: Callable[[Utterance, Source], float]
) -> None:
    """Note the length that `measure` gives each clip, or its complaint."""
    clips = list(_clips(candidates).items())
    for part, members in progress(list(pending_parts(clips, parts, shard)), "parts"):
        lines = []
        for source, row in members:
            outcome: float | str
            try:
                outcome = measure(row, source)
            except MissingProgram:
                raise
            except UserError as error:
                outcome = str(error)
            lines.append(json.dumps([row.id, outcome]))
        write_lines(part, lines)


def _measured(row: Utterance, source: Source, duration: float) -> Utterance:
    # A span that passes the end of its recording stops there. Less than a millisecond is only rounding.
    if source.end is not None and source.end > source.start + duration + 0.001:
        source = replace(source, end=source.start + duration)
    return replace(row, source=source, duration=duration)


def _divide(
    folder: Path, outcomes: Mapping[Source, float | str]
) -> tuple[list[Utterance], list[tuple[Utterance, str]]]:
    reasons = read_table(folder / _REASONS) if (folder / _REASONS).exists() else {}
    found, missing = [], []
    for row in read_directory(folder):
        if row.source is None:
            missing.append((row, reasons.get(row.id, "it has no audio")))
        elif isinstance(outcome := outcomes[row.source], str):
            missing.append((row, " ".join(outcome.split())))
        elif fault := length_fault(outcome):
            missing.append((row, fault))
        else:
            found.append(_measured(row, row.source, outcome))
    return found, missing


def prepare_audio(candidates: Sequence[Path], checks: Path, coverage: Path) -> None:
    """Write `coverage`, and beside it the missing rows and a data directory for each of `candidates`."""
    with checks.open("rb") as stream:
        outcomes = dict(zip(_clips(candidates), (json.loads(line)[1] for line in stream), strict=True))
    sets = {folder.name: _divide(folder, outcomes) for folder in candidates}
    counts, listed = ["set\tcorpus\trows\tfound"], ["set\tcorpus\tid\treason"]
    for name, (found, missing) in sets.items():
        present = Counter(row.corpus or _NO_CORPUS for row in found)
        every = present + Counter(row.corpus or _NO_CORPUS for row, _ in missing)
        counts += [f"{name}\t{corpus}\t{every[corpus]}\t{present[corpus]}" for corpus in sorted(every)]
        listed += [f"{name}\t{row.corpus or _NO_CORPUS}\t{row.id}\t{reason}" for row, reason in missing]
    write_lines(coverage, counts)
    write_lines(coverage.with_name(MISSING), listed)
    for folder in candidates:
        if (folder / _UNSCORED).exists():
            log.warning(
                "%s has no row in the corpora that are set, so no system is scored on it", folder.name
            )
            del sets[folder.name]
    for name, (found, missing) in sets.items():
        if not found:
            commonest = Counter(reason for _, reason in missing).most_common(2)
            raise UserError(
                f"none of the {len(missing)} rows of {name} has audio "
                f"({'; '.join(f'{count}: {reason}' for reason, count in commonest)}). "
                f"{coverage.with_name(MISSING)} lists them all; systems that read only text need no audio"
            )
    for name, (found, _) in sets.items():
        write_directory(coverage.with_name(name), found, recording_lengths(found))
