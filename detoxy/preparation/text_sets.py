"""Stage 1 for a corpus of labelled text: its sets for text models."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from detoxy.corpora.corpus import TextCorpus
from detoxy.corpora.registry import TEXT_CORPORA
from detoxy.datadir.categories import write_categories
from detoxy.datadir.directory import Utterance, write_directory
from detoxy.errors import UserError
from detoxy.files import write_lines
from detoxy.preparation.sampling import cap

# A line is `utt 3:insult=0.67`: that share of raters marked word 3 of its text, counted from 0, as an insult.
SPANS = "spans"


@dataclass(frozen=True)
class TextSetSettings:
    corpus: str
    root: Path
    seed: int = 1
    # By split.
    max_utts: dict[str, int] = field(default_factory=dict)


def _splits(corpus: TextCorpus, root: Path, seed: int) -> dict[str, list[Utterance]]:
    """The corpus's own splits. One that it lacks is cut off train, with all rows of the same sentence."""
    sets = corpus.read(root)
    count = len(sets["train"])
    if lacking := [split for split in corpus.held_out if not sets.get(split)]:
        sentences = {row.id: corpus.sentence(row.text or "") for row in sets["train"]}
    for split in lacking:
        drawn = cap(sets["train"], max(round(count * corpus.held_out[split]), 2), seed)
        chosen = {sentences[row.id] for row in drawn}
        sets[split] = [row for row in sets["train"] if sentences[row.id] in chosen]
        sets["train"] = [row for row in sets["train"] if sentences[row.id] not in chosen]
    if not sets["train"]:
        raise UserError(f"{root} has too few comments for the sets {', '.join(corpus.splits)}")
    return sets


def prepare_text_sets(settings: TextSetSettings, folders: Mapping[str, Path], summary: Path) -> None:
    """Write the data directory of each split, and in `summary` their sizes."""
    corpus = TEXT_CORPORA[settings.corpus]
    sets = _splits(corpus, settings.root, settings.seed)
    spans = corpus.spans(settings.root) if corpus.spans else None
    counts = ["set\trows\tkept\ttoxic"]
    for split, folder in folders.items():
        kept = cap(sets[split], settings.max_utts.get(split), settings.seed)
        write_directory(folder, kept)
        if spans:
            write_categories(folder / SPANS, {row.id: spans[row.id] for row in kept})
        counts.append(f"{split}\t{len(sets[split])}\t{len(kept)}\t{sum(row.label == 1 for row in kept)}")
    write_lines(summary, counts)
