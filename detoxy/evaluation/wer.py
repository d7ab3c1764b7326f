"""Word error rate."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from detoxy.files import write_lines
from detoxy.text.normalise import normalise, tokens


@dataclass(frozen=True)
class WordErrors:
    words: int
    errors: int

    @property
    def rate(self) -> float | None:
        return self.errors / self.words if self.words else None


def utterance_errors(reference: str, hypothesis: str, language: str = "en") -> WordErrors:
    """With both sides normalised. In a script that is written without spaces, each letter is a word."""
    # Stage 6's table only reads the counts, and must start quickly.
    import jiwer

    reference, hypothesis = (" ".join(tokens(normalise(text, language))) for text in (reference, hypothesis))
    alignment = jiwer.process_words(reference, hypothesis)
    wrong = alignment.substitutions + alignment.deletions
    return WordErrors(alignment.hits + wrong, wrong + alignment.insertions)


def word_errors(
    references: Mapping[str, str], hypotheses: Mapping[str, str], language: str = "en"
) -> WordErrors:
    """The sums over the utterances that have a reference."""
    counts = [utterance_errors(text, hypotheses[key], language) for key, text in references.items()]
    return WordErrors(sum(each.words for each in counts), sum(each.errors for each in counts))


def write_word_errors(path: Path, sets: Mapping[str, WordErrors]) -> None:
    rows = (
        f"{name}\t{each.words}\t{each.errors}\t{'' if each.rate is None else f'{each.rate:.4f}'}"
        for name, each in sets.items()
    )
    write_lines(path, ["set\twords\terrors\twer", *rows])


def read_word_errors(path: Path) -> dict[str, WordErrors]:
    rows = (line.split("\t") for line in path.read_text("utf-8").splitlines()[1:])
    return {name: WordErrors(int(words), int(errors)) for name, words, errors, _ in rows}
