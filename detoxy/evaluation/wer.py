"""Word error rate."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import jiwer

from detoxy.files import write_lines
from detoxy.text.normalise import normalise, tokens


@dataclass(frozen=True)
class WordErrors:
    words: int
    errors: int

    @property
    def rate(self) -> float | None:
        return self.errors / self.words if self.words else None


def word_errors(
    references: Mapping[str, str], hypotheses: Mapping[str, str], language: str = "en"
) -> WordErrors:
    """Errors over the utterances that have a reference, with both sides normalised.

    In a script that is written without spaces, each letter counts as a word.
    """
    words = errors = 0
    for key, reference in references.items():
        said, heard = (" ".join(tokens(normalise(text, language))) for text in (reference, hypotheses[key]))
        alignment = jiwer.process_words(said, heard)
        words += alignment.hits + alignment.substitutions + alignment.deletions
        errors += alignment.substitutions + alignment.deletions + alignment.insertions
    return WordErrors(words, errors)


def write_word_errors(path: Path, sets: Mapping[str, WordErrors]) -> None:
    rows = (
        f"{name}\t{each.words}\t{each.errors}\t{'' if each.rate is None else f'{each.rate:.4f}'}"
        for name, each in sets.items()
    )
    write_lines(path, ["set\twords\terrors\twer", *rows])


def read_word_errors(path: Path) -> dict[str, WordErrors]:
    rows = (line.split("\t") for line in path.read_text("utf-8").splitlines()[1:])
    return {name: WordErrors(int(words), int(errors)) for name, words, errors, _ in rows}
