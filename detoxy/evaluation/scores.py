"""A `scores` file: on each line an utterance and its probability of being toxic."""

from collections.abc import Iterable
from pathlib import Path

from detoxy.errors import UserError
from detoxy.files import write_lines


def write_scores(path: Path, ids: Iterable[str], scores: Iterable[float]) -> None:
    # Nine digits hold a float32 exactly, so no score is rounded across the threshold or into a tie.
    write_lines(path, (f"{key} {score:.9g}" for key, score in sorted(zip(ids, scores, strict=True))))


def read_scores(path: Path) -> dict[str, float]:
    scores = {}
    for number, line in enumerate(path.read_text("utf-8").splitlines(), 1):
        try:
            key, written = line.split()
            if key in scores or not 0 <= float(written) <= 1:
                raise ValueError(line)
        except ValueError:
            raise UserError(f"{path}, line {number}: expected a new id and a number from 0 to 1") from None
        scores[key] = float(written)
    return scores
