"""What a report is to cover."""

from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """A row of the table of results."""

    # Its folder under exp/, and the same without any tag.
    name: str
    system: str
    # For a cascade, the folder under exp/ of its recogniser.
    asr: str | None = None


@dataclass(frozen=True)
class Contents:
    rows: list[Row]
    sets: list[str]
    synthetic: bool
    notes: list[str]

    def files(self) -> Iterator[str]:
        """What the report reads, relative to the work folder."""
        yield "data/text/rows.tsv"
        yield from (f"data/text/{name}/utt2label" for name in self.sets)
        for row in self.rows:
            yield from (f"exp/{row.name}/{name}/scores" for name in self.sets)
            if row.asr:
                yield f"exp/{row.asr}/wer.tsv"
