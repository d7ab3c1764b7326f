"""Sets for pre-training and CTC, less the audio that is held out. No audio is decoded."""

import logging
import math
import os
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from detoxy.audio.source import Source
from detoxy.corpora.corpus import Corpus, CorpusClip, speaker_id
from detoxy.corpora.registry import CORPORA
from detoxy.corpora.search import Tree
from detoxy.datadir.directory import Utterance, read_directory, write_directory
from detoxy.datadir.lengths import header_length, recording_lengths
from detoxy.errors import UserError
from detoxy.files import write_lines
from detoxy.preparation.sampling import cap

log = logging.getLogger(__name__)

LABELLED = "labelled"
SUMMARY, LEFT_OUT = "summary.tsv", "left_out.tsv"
_REASONS = _HELD_OUT, _NO_AUDIO, _NO_WORDS, _NO_LENGTH = "held_out", "no_audio", "no_words", "no_length"
_TAG, _LETTER = re.compile(r"\[[^\[\]]*\]"), re.compile(r"[^\W_]")


@dataclass(frozen=True)
class SpeechSettings:
    corpus: str
    # A folder for each of the corpus's roots or, for `labelled`, the training set.
    roots: list[Path]
    parts: list[str]
    # Data directories.
    held_out: list[Path]
    seed: int = 1
    max_utts: int | None = None


class HeldOut:
    """Answers whether a clip shares any time with held-out audio.

    The channel does not count: each side of a call can be heard faintly on the other.
    """

    def __init__(self, sources: Iterable[Source]) -> None:
        self._real_folder = cache(os.path.realpath)
        self._spans: dict[tuple[str, str], list[Source]] = defaultdict(list)
        for source in sources:
            self._spans[self._file(source)].append(source)

    def _file(self, source: Source) -> tuple[str, str]:
        folder, _, name = source.location.rpartition("/")
        return self._real_folder(folder), name

    def __contains__(self, source: Source) -> bool:
        return any(
            source.start < (span.end or math.inf) and span.start < (source.end or math.inf)
            for span in self._spans.get(self._file(source), ())
        )


def _utterance(corpus: Corpus, clip: CorpusClip) -> Utterance:
    speaker = sys.intern(speaker_id(clip.speaker))
    name = clip.name if clip.name.startswith(f"{speaker}-") else f"{speaker}-{clip.name}"
    return Utterance(name, speaker, clip.text, None, corpus.name, clip.source, None, clip.recording)


def _utterances(settings: SpeechSettings) -> Iterator[Utterance]:
    if settings.corpus == LABELLED:
        # Copies of these would go out of date, since they are no input of this set.
        return (replace(row, categories={}, attributes={}) for row in read_directory(settings.roots[0]))
    corpus = CORPORA[settings.corpus]
    assert corpus.speech
    clips = corpus.speech([Tree(root) for root in settings.roots], settings.parts)
    return (_utterance(corpus, clip) for clip in clips)


def _reason(row: Utterance, held_out: HeldOut) -> str | None:
    if row.source is None:
        return _NO_AUDIO
    if row.source in held_out:
        return _HELD_OUT
    if row.source.end is not None and row.source.end <= row.source.start:
        return _NO_LENGTH
    if row.text is not None and not _LETTER.search(_TAG.sub("", row.text)):
        return _NO_WORDS
    return None


def _sources(folders: Sequence[Path]) -> Iterator[Source]:
    return (row.source for folder in folders for row in read_directory(folder) if row.source)


def _lengths(corpus: str, rows: Sequence[Utterance]) -> dict[str, float]:
    """Of a corpus, only the recordings that are cut into spans, since whole clips come in millions."""
    if corpus == LABELLED:
        return recording_lengths(rows)
    cut = {row.source.location for row in rows if row.source and row.source.end is not None}
    # Stage 2 lists the clips of a file that does not open.
    return {location: header_length(location) or 0.0 for location in sorted(cut)}


def prepare_speech(settings: SpeechSettings, folder: Path, account: Path) -> None:
    """Write the data directory `folder`, and in `account` what was left out of it and why."""
    held_out = HeldOut(_sources(settings.held_out))
    # By id, since parts can overlap, as Common Voice's `train` and `validated` do.
    usable: dict[str, Utterance] = {}
    left_out: dict[str, str] = {}
    for row in _utterances(settings):
        if reason := _reason(row, held_out):
            left_out[row.id] = reason
        else:
            usable.setdefault(row.id, row)
    kept = cap(list(usable.values()), settings.max_utts, settings.seed)
    reasons = Counter(left_out.values())
    counts = {
        "clips": len(usable) + len(left_out),
        **{name: reasons[name] for name in _REASONS},
        "kept": len(kept),
    }
    del usable
    write_lines(account / LEFT_OUT, ["id\treason", *(f"{key}\t{left_out[key]}" for key in sorted(left_out))])
    write_lines(account / SUMMARY, ["\t".join(counts), "\t".join(map(str, counts.values()))])
    told = ", ".join(f"{name} {count}" for name, count in counts.items())
    if not kept:
        raise UserError(f"{folder.name} would be empty ({told}); check {settings.roots[0]}")
    log.info("%s: left out %d clips that are dev or test audio (%s)", folder.name, reasons[_HELD_OUT], told)
    if settings.corpus != LABELLED and not CORPORA[settings.corpus].transcribed:
        # lhotse does not read segments without a text.
        kept = [replace(row, text="") for row in kept]
    write_directory(folder, kept, _lengths(settings.corpus, kept))
