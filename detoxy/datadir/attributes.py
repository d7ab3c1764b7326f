"""What is known of utterances and speakers, such as `utt2accent` and `spk2gender`, for metrics by group."""

import sys
from pathlib import Path

from detoxy.datadir.tables import read_optional, read_parsed

# Tables that say nothing of who speaks or how: Kaldi's, the recipe's, and those of curation.
_NOT_ATTRIBUTES = {
    *("spk", "utt", "dur", "num_frames", "num_samples", "uniq", "warp"),
    *("label", "categories", "reason"),
    *("flagged", "sentiment", "voted_sentiment", "sentiment_source"),
}


def is_attribute(name: str) -> bool:
    """Whether `utt2<name>` and `spk2<name>` are attributes. A copy such as utt2accent.bak is not."""
    return bool(name) and name not in _NOT_ATTRIBUTES and f"_{name}".isidentifier()


def attribute_tables(folder: Path) -> list[Path]:
    """The speakers' tables, then the utterances'."""
    paths = (*sorted(folder.glob("spk2*")), *sorted(folder.glob("utt2*")))
    return [path for path in paths if is_attribute(path.name[4:]) and path.is_file()]


def read_attributes(folder: Path) -> dict[str, dict[str, str]]:
    """For each attribute, the value of each utterance that has one. Its own comes before its speaker's."""
    attributes: dict[str, dict[str, str]] = {}
    for path in attribute_tables(folder):
        values = read_parsed(path, sys.intern)
        if path.name.startswith("spk2"):
            speakers = read_optional(folder / "utt2spk", str)
            values = {key: values[speaker] for key, speaker in speakers.items() if speaker in values}
        known = attributes.setdefault(path.name[4:], {})
        known.update({key: value for key, value in values.items() if value})
    return attributes
