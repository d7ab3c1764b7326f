"""From passages of sound to judged segments: the one path of files, streams and the scheduler."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import torch

from detoxy.audio import SAMPLE_RATE
from detoxy.detection.judges import CascadeJudge, Doubt, Judgement
from detoxy.detection.listening import End, Item, Stream, StreamPassage
from detoxy.detection.moderation.moderator import Moderator, Ruling
from detoxy.detection.neighbours import Neighbours, Phrase
from detoxy.detection.results import Failure, Moment, Result, Segment, Span, Unchecked, Word
from detoxy.detection.systems import System
from detoxy.detection.verdicts import Findings, stream_of
from detoxy.models.device import Device
from detoxy.models.hypothesis import TimedWord
from detoxy.parallel import ahead

Progress = Callable[[float], None]

# A batch ends at either. Larger ones gain little, and each worker holds one in memory.
_BATCH_ITEMS, _BATCH_SECONDS = 60, 120
# The first are this share of that, so that results soon begin and a small job has work for every thread.
_FIRST_SHARE, _GROWTH = 0.35, 1.12
# On a GPU, a second worker only keeps it busy while the first is in Python.
_MOST_WORKERS = {"cpu": 6, "cuda": 2}


@dataclass
class Judged:
    item: Item
    # Each with the phrases that end in it.
    spans: list[tuple[Span, list[Phrase]]] = field(default_factory=list)


# With the ruling on each of its phrases.
RuledBatch = tuple[list[Judged], dict[str, Ruling]]


def count_workers(device: Device) -> int:
    """A batch for each thread is faster than all threads on each batch."""
    return min(torch.get_num_threads(), _MOST_WORKERS[device.where.type])


def _batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    batch: list[Item] = []
    samples, share = 0, _FIRST_SHARE
    for item in items:
        batch.append(item)
        samples += len(item.passage.samples) if isinstance(item, StreamPassage) else 0
        if max(len(batch) / _BATCH_ITEMS, samples / SAMPLE_RATE / _BATCH_SECONDS) >= share:
            yield batch
            batch, samples, share = [], 0, min(share * _GROWTH, 1)
    if batch:
        yield batch


def find_phrases(batch: list[Judged], neighbours: defaultdict[Stream, Neighbours]) -> list[Judged]:
    """`neighbours` has what came before the batch, and is brought up to its end."""
    for judged in batch:
        if not isinstance(judged.item, StreamPassage):
            neighbours.clear()
            continue
        for span, phrases in judged.spans:
            if isinstance(span, Segment):
                phrases += neighbours[judged.item.stream].push(span)
    return batch


@dataclass(frozen=True)
class Pipeline:
    """It keeps no state, and may be used from several threads at once."""

    system: System
    moderator: Moderator
    # None where a scheduler has the workers, so that a recording needs no threads of its own.
    device: Device | None

    def _span(self, item: StreamPassage, found: Judgement | Doubt) -> Span:
        def times(part: Judgement | Doubt | TimedWord | Moment) -> tuple[float, float]:
            return round(item.offset + part.start, 3), round(item.offset + part.end, 3)

        channel, track = item.stream.channel, item.stream.track
        if isinstance(found, Doubt):
            return Unchecked(*times(found), found.reason, channel, track)
        ruling = self.moderator.rule(found.text or "", found.probabilities)
        words = ruling.marked([Word(*times(each), each.word) for each in found.words or ()]) or None
        moments = [Moment(*times(each)) for each in found.moments] or None
        return Segment(
            *times(found),
            text=found.text,
            channel=channel,
            track=track,
            banned=ruling.banned,
            words=words,
            moments=moments if ruling.decided["toxic"] and not ruling.banned else None,
            **ruling.decided,
        )

    def judge(self, batch: Sequence[Item]) -> list[Judged]:
        passages = [each.passage for each in batch if isinstance(each, StreamPassage)]
        found = iter(self.system.judge(passages) if passages else [])
        return [
            Judged(each, [(self._span(each, one), []) for one in next(found)])
            if isinstance(each, StreamPassage)
            else Judged(each)
            for each in batch
        ]

    def _drop_overruled(self, batch: list[Judged], cascade: CascadeJudge) -> None:
        """Text alone judges a phrase. It must not flag again the words that a fusion has let pass."""
        listed = [phrases for judged in batch for _, phrases in judged.spans if phrases]
        texts = list({part.text or "" for phrases in listed for each in phrases for part in each.segments})
        rows = zip(texts, cascade.score_texts(texts), strict=True) if texts else ()
        overruled = {text for text, row in rows if self.moderator.thresholds.decide(row)["toxic"]}
        for phrases in listed:
            phrases[:] = [
                each for each in phrases if overruled.isdisjoint(part.text for part in each.segments)
            ]

    def rule_phrases(self, batch: list[Judged]) -> RuledBatch:
        if self.system.fused and self.system.cascade:
            self._drop_overruled(batch, self.system.cascade)
        texts = [each.words for judged in batch for _, phrases in judged.spans for each in phrases]
        rows = list(self.system.cascade.score_texts(texts)) if self.system.cascade and texts else []
        return batch, {text: self.moderator.rule(text, row) for text, row in zip(texts, rows, strict=True)}

    def ruled(self, items: Iterable[Item]) -> Iterator[RuledBatch]:
        """Batches in order."""
        neighbours: defaultdict[Stream, Neighbours] = defaultdict(Neighbours)
        if not self.device:
            for batch in _batches(items):
                yield self.rule_phrases(find_phrases(self.judge(batch), neighbours))
            return
        threads, workers = torch.get_num_threads(), count_workers(self.device)

        def judge(batch: list[Item]) -> list[Judged]:
            torch.set_num_threads(threads // workers)
            return self.judge(batch)

        def rule_phrases(batch: list[Judged]) -> RuledBatch:
            torch.set_num_threads(threads // workers)
            return self.rule_phrases(batch)

        try:
            judged = ahead(judge, _batches(items), workers, depth=2 * workers)
            phrased = (find_phrases(batch, neighbours) for batch in judged)
            yield from ahead(rule_phrases, phrased, workers, depth=workers)
        finally:
            torch.set_num_threads(threads)

    def new_findings(self) -> Findings:
        return Findings(self.moderator.thresholds, self.system.power, self.moderator)

    def results(self, items: Iterable[Item], once: bool, on_progress: Progress) -> Iterator[Result | Failure]:
        """With `once`, a flag that several streams of a recording share is listed for only one."""
        findings, done, share = self.new_findings(), 0, 0.0
        for batch, rulings in self.ruled(items):
            for judged in batch:
                if isinstance(item := judged.item, StreamPassage):
                    record(judged, rulings, findings)
                    on_progress(done + (share := max(share, item.share)))
                else:
                    on_progress(done := done + 1)
                    yield findings.result(item, once) if isinstance(item, End) else item
                    findings, share = self.new_findings(), 0.0


def record(judged: Judged, rulings: dict[str, Ruling], findings: Findings) -> list[Span]:
    """Add its spans to `findings` and give them, with a flag in the place of the segment that ends it."""
    spans = []
    for span, phrases in judged.spans:
        findings.add(span, judged.item.level if isinstance(judged.item, StreamPassage) else 0)
        joined = [findings.join(phrase, rulings[phrase.words]) for phrase in phrases]
        if isinstance(span, Segment):
            joined.append(findings.join_listed(stream_of(span)))
        spans.append(next(filter(None, reversed(joined)), span))
    return spans
