"""What the systems get wrong: harmless uses of trigger words, and the rows that they miss by most."""

import base64
import io
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path

import numpy as np
import soundfile

from detoxy.audio import SAMPLE_RATE
from detoxy.datadir.archive import Clip, stream_index
from detoxy.evaluation.measure import Truth, measure
from detoxy.evaluation.metrics import THRESHOLD, Floats, Mask
from detoxy.evaluation.triggers import mine_triggers
from detoxy.files import atomic
from detoxy.report.benchmark import Benchmark, Scores
from detoxy.report.contents import CLIPS
from detoxy.report.sets import corpus_title, optional_table
from detoxy.report.tables import metric_cell
from detoxy.report.tabular import Cell, Table, TableLine

# These bound the size of the page.
MOST_WORDS = 30
MOST_ERRORS = 15
CLIP_SECONDS = 30
# Test-T gathers the harmless uses of its terms, so most of a term's harmless sentences are in it.
_TEST_T_SHARE = 0.6


def _harmless(benchmark: Benchmark, systems: Mapping[str, Scores]) -> tuple[Truth, dict[str, Floats]]:
    """The harmless rows of Test and Test-T as one set. A sentence of both is taken from Test-T alone."""
    names, taken = [name for name in ("test_trigger", benchmark.test) if name in benchmark.sets], set[str]()
    sentences: list[str] = []
    kept: dict[str, list[int]] = {}
    for name in names:
        truth = benchmark.sets[name]
        own = truth.sentences or []
        kept[name] = [at for at, each in enumerate(own) if not truth.labels[at] and each not in taken]
        sentences += (own[at] for at in kept[name])
        taken.update(own)
    scores = {
        system: np.concatenate([each[name][kept[name]] for name in names]) for system, each in systems.items()
    }
    trained_on = benchmark.sets[benchmark.test].trained_on
    return Truth(sentences, np.zeros(len(sentences), np.int64), sentences, None, trained_on), scores


def _trigger_words(benchmark: Benchmark) -> set[str]:
    sentences, labels = benchmark.train.sentences or [], benchmark.train.labels.tolist()
    words = mine_triggers(sentences, labels, normalised=True)
    # The terms that Test-T was built on are not in the release, and many are mostly harmless in train.
    if (trigger := benchmark.sets.get("test_trigger")) and trigger.sentences:
        chosen = set(trigger.sentences)
        rest = {each for each, label in zip(sentences, labels, strict=True) if not label} - chosen
        in_trigger = [1] * len(chosen) + [0] * len(rest)
        words += mine_triggers([*chosen, *rest], in_trigger, normalised=True, min_share=_TEST_T_SHARE)
    return set(words)


def trigger_tables(benchmark: Benchmark, systems: Mapping[str, Scores]) -> tuple[Table, Table] | None:
    """False-positive rates with and without a trigger word, and for each of the commonest words."""
    if benchmark.sets[benchmark.test].unseen is None:
        return None
    truth, scores = _harmless(benchmark, systems)
    triggers, rows = _trigger_words(benchmark), dict[str, list[int]]()
    for at, sentence in enumerate(truth.sentences or []):
        for word in triggers.intersection(sentence.split()):
            rows.setdefault(word, []).append(at)
    if not rows or truth.unseen is None:
        return None
    marked = np.zeros(len(truth.ids), bool)
    marked[np.concatenate(list(rows.values()))] = True
    parts = {"With no trigger word": ~marked, "With one": marked}
    if not truth.unseen[marked].all():
        parts["With one, unseen"] = marked & truth.unseen

    def rate(values: Floats, part: Mask) -> Cell:
        cell = metric_cell(measure(truth, values, part & ~np.isnan(values)), "false_positive_rate")
        return replace(cell, short=bool(cell.text and np.isnan(values[part]).any()))

    def share(values: Floats) -> Cell:
        flags = values[~np.isnan(values)] > THRESHOLD
        if not len(flags):
            return Cell()
        return Cell(
            f"{100 * flags.mean():.0f}", tint=-float(flags.mean()), hint=f"{flags.sum()} of {len(flags)} rows"
        )

    summary = [TableLine("rows", [Cell(f"{part.sum():,}") for part in parts.values()], "counts")]
    summary += [
        TableLine(name, [rate(each, part) for part in parts.values()]) for name, each in scores.items()
    ]
    distinct = {word: len(set(truth.units[members])) for word, members in rows.items()}
    lines = [
        TableLine(
            word,
            [
                Cell(str(len(rows[word]))),
                Cell(str(distinct[word])),
                *(share(each[rows[word]]) for each in scores.values()),
            ],
        )
        for word in sorted(rows, key=lambda word: (-distinct[word], word))[:MOST_WORDS]
    ]
    return Table("System", list(parts), summary), Table("Word", ["rows", "sentences", *scores], lines)


@dataclass(frozen=True)
class Mistake:
    # None where the page is for sharing, as an id names its speaker.
    id: str | None
    corpus: str | None
    unseen: bool | None
    text: str | None
    # By recogniser.
    hypotheses: dict[str, str]
    # Each system that scored the row: its score, and whether that is wrong.
    scores: dict[str, tuple[float, bool]]
    # A URL: relative to the page, or one that holds the audio itself.
    clip: str | None
    cut: bool

    @property
    def wrong(self) -> int:
        return sum(wrong for _, wrong in self.scores.values())


def _worst(truth: Truth, systems: Mapping[str, Floats], label: int) -> list[int]:
    """Each system's surest error in turn, then its next, with no sentence twice."""
    ranked = []
    for scores in systems.values():
        wrong = np.flatnonzero((truth.labels == label) & ~np.isnan(scores) & ((scores > THRESHOLD) != label))
        ranked.append(wrong[np.argsort(-abs(scores[wrong] - label), kind="stable")].tolist())
    chosen: dict[int, int] = {}
    for turn in zip_longest(*ranked):
        if len(chosen) >= MOST_ERRORS:
            break
        # The first turn is always finished, so that no system is left out.
        for at in turn:
            if at is not None:
                chosen.setdefault(truth.units[at], at)
    return list(chosen.values())[: max(MOST_ERRORS, len(systems))]


def _url(clip: Clip, out: Path, embed: bool) -> str:
    # Every browser plays MP3, which is an eighth the size of the archive's audio.
    encoded = io.BytesIO()
    soundfile.write(encoded, clip.read()[: CLIP_SECONDS * SAMPLE_RATE], SAMPLE_RATE, format="MP3")
    if embed:
        return f"data:audio/mpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"
    # Named by its sound, so that an older page never plays the wrong clip.
    name = f"{CLIPS}/{clip.checksum}.mp3"
    with atomic(out / name) as scratch:
        scratch.write_bytes(encoded.getvalue())
    return name


def worst_errors(benchmark: Benchmark, systems: Mapping[str, Scores], out: Path) -> dict[int, list[Mistake]]:
    """The rows of Test by their label, those that most systems get wrong first."""
    truth, scores = (
        benchmark.sets[benchmark.test],
        {name: each[benchmark.test] for name, each in systems.items()},
    )
    chosen = {label: _worst(truth, scores, label) for label in (1, 0)}
    wanted, dump = (
        {truth.ids[at] for rows in chosen.values() for at in rows},
        benchmark.layout.dump(benchmark.test),
    )
    private = benchmark.contents.clips
    index = stream_index(dump) if private and (dump / "index").exists() else ()
    # Archives are large, and may have been cleared away since the scores were made.
    clips = {clip.id: clip for clip in index if clip.id in wanted and clip.archive.exists()}
    texts = optional_table(benchmark.layout.text(benchmark.test) / "text")
    recognisers = dict.fromkeys(row.asr for row in benchmark.rows if row.asr)
    hypotheses = {
        name: optional_table(benchmark.layout.hypotheses(name, benchmark.test)) for name in recognisers
    }

    def mistake(at: int) -> Mistake:
        key, label = truth.ids[at], truth.labels[at]
        return Mistake(
            key if private else None,
            corpus_title(truth.corpora[at]) if truth.corpora else None,
            None if truth.unseen is None else bool(truth.unseen[at]),
            texts.get(key),
            {name: words[key] for name, words in hypotheses.items() if key in words},
            {
                name: (float(each[at]), bool((each[at] > THRESHOLD) != label))
                for name, each in scores.items()
                if not np.isnan(each[at])
            },
            _url(clips[key], out, benchmark.contents.embed_audio) if key in clips else None,
            key in clips and clips[key].samples > CLIP_SECONDS * SAMPLE_RATE,
        )

    return {label: sorted(map(mistake, rows), key=lambda each: -each.wrong) for label, rows in chosen.items()}
