"""How far the sets of a benchmark share rows, audio, sentences and speakers."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Item:
    """A labelled row. `identity` is the same wherever the row occurs, and None stands for unknown."""

    identity: Hashable
    label: int
    sentence: str | None
    speaker: str | None
    corpus: str | None = None
    # A checksum of its samples.
    audio: str | None = None


_SHARED = {
    "same_row": "identity",
    "same_audio": "audio",
    "same_sentence": "sentence",
    "same_speaker": "speaker",
}


def audit(sets: Mapping[str, Sequence[Item]]) -> dict[str, dict[str, Any]]:
    """Counts for each set, of which one is `train`. What cannot be known is None, and never 0."""
    values = {
        name: {key: {getattr(row, field) for row in rows} - {None} for key, field in _SHARED.items()}
        for name, rows in sets.items()
    }

    def shared(name: str, other: str, key: str, rows: Sequence[Item]) -> int | None:
        if not (values[name][key] and values[other][key]):
            return None
        return sum(getattr(row, _SHARED[key]) in values[other][key] for row in rows)

    report = {}
    for name, rows in sets.items():
        toxic = [row for row in rows if row.label]
        sentences, speakers = values[name]["same_sentence"], values[name]["same_speaker"]
        disputed = {row.sentence for row in toxic} & {row.sentence for row in rows if not row.label}
        unknown = Counter(row.corpus or "" for row in rows if row.speaker is None)
        overlap = {
            other: {key: shared(name, other, key, rows) for key in _SHARED} for other in sets if other != name
        }
        counts: dict[str, Any] = {
            "rows": len(rows),
            "toxic": len(toxic),
            "sentences": len(sentences) or None,
            "sentences_with_both_labels": len(disputed) if sentences else None,
            "speakers": len(speakers) or None,
            "speaker_unknown": unknown.total(),
            "speaker_unknown_by_corpus": dict(unknown.most_common()),
        }
        if name != "train":
            in_train = overlap["train"]["same_speaker"]
            counts |= {
                "seen": overlap["train"]["same_sentence"],
                "audio_seen": overlap["train"]["same_audio"],
                "toxic_seen": shared(name, "train", "same_sentence", toxic),
                "speaker_seen": in_train,
                "speakers_in_train": in_train and len(speakers & values["train"]["same_speaker"]),
                **{f"in_{other}": each["same_row"] for other, each in overlap.items()},
            }
        report[name] = counts | {"overlap": overlap}
    return report
