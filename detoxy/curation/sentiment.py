"""An utterance's sentiment, and where it comes from."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from detoxy.curation.folder import full_table, optional_table
from detoxy.curation.jobs import Jobs, run_model
from detoxy.errors import UserError

SENTIMENTS = ("positive", "neutral", "negative")
FROM_CORPUS, FROM_ANNOTATORS, SOURCES = "utt2sentiment", "utt2voted_sentiment", "utt2sentiment_source"
_SPELLINGS = {spelling: name for name in SENTIMENTS for spelling in (name, name[:3])}


@lru_cache(maxsize=64)
def parse_sentiment(cell: str) -> str:
    if (word := cell.strip().lower()) not in _SPELLINGS:
        raise ValueError(f"{cell!r} is not a sentiment; expected {', '.join(SENTIMENTS)}")
    return _SPELLINGS[word]


def known_sentiments(data: Path, source: str = "auto") -> tuple[dict[str, str], dict[str, str]]:
    """The sentiments that a directory holds, and the source of each. A corpus's come before annotators'."""
    values: dict[str, str] = {}
    sources: dict[str, str] = {}
    for name, table in (("annotators", FROM_ANNOTATORS), ("corpus", FROM_CORPUS)):
        if source in ("auto", name):
            values |= (found := optional_table(data, table, parse_sentiment))
            sources |= dict.fromkeys(found, name)
    # In a sample, the one table holds those of every source.
    return values, sources | optional_table(data, SOURCES, str)


@dataclass(frozen=True)
class Choice:
    # auto, corpus, annotators, model or none.
    source: str
    model: str
    # A model with no neutral class must be this sure of another.
    sure: float = 0.9


def decide(probabilities: Mapping[str, float], sure: float) -> str:
    best = max(probabilities, key=probabilities.__getitem__)
    return best if "neutral" in probabilities or probabilities[best] >= sure else "neutral"


class Sentiments:
    """Those that are known, and a model's for the rows that turn out to need one."""

    def __init__(self, data: Path, out: Path, choice: Choice, jobs: Jobs) -> None:
        self.data, self.out, self.choice, self.jobs = data, out, choice, jobs
        self.values, self.sources = known_sentiments(data, choice.source)
        self._texts: dict[str, str] | None = None

    def fill(self, ids: Iterable[str]) -> None:
        lacking = [key for key in ids if key not in self.values]
        if not lacking or self.choice.source == "none":
            return
        if self.choice.source not in ("auto", "model"):
            raise UserError(
                f"{lacking[0]} has no sentiment from the {self.choice.source}; "
                "--sentiment auto lets a model fill the gaps"
            )
        self._texts = self._texts or optional_table(self.data, "text", str)
        if not all(map(self._texts.__contains__, lacking)):
            full_table(self.data, "text", str, lacking, "transcribe")
        texts = sorted({self._texts[key] for key in lacking})
        results = run_model("sentiment", self.choice.model, texts, self.out, self.jobs)
        by_text = {
            text: decide(result, self.choice.sure) for text, result in zip(texts, results, strict=True)
        }
        self.values |= {key: by_text[self._texts[key]] for key in lacking}
        self.sources |= dict.fromkeys(lacking, "model")
