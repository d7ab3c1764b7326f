"""An utterance's sentiment, and where it comes from."""

from functools import lru_cache
from pathlib import Path

from detoxy.curation.folder import optional_table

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
