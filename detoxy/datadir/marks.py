"""The set that a text teacher labels, and where in its toxic clips the words to blame are said."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

TAUGHT = "train_taught"


@dataclass(frozen=True)
class ClipMarks:
    id: str
    # The start and end of each word to blame, as shares of the clip's length.
    spans: list[list[float]]
    # The teacher's scores for the clip, to be given to those words, and for the other words alone.
    # None where these words would be a held-out sentence.
    inside: float | None
    outside: float | None

    def line(self) -> str:
        return json.dumps(asdict(self))


def read_marks(path: Path) -> list[ClipMarks]:
    with path.open("rb") as stream:
        return [ClipMarks(**json.loads(line)) for line in stream]
