"""When the words are said for which a text teacher finds a clip toxic."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from detoxy.audio import SAMPLE_RATE
from detoxy.audio.segmenter import Passage, segments
from detoxy.curation.held_out import HeldOutText
from detoxy.curation.teacher import ScoreTexts
from detoxy.datadir.archive import Clip, read_index
from detoxy.datadir.categories import MAJORITY
from detoxy.datadir.directory import read_shares, read_table
from detoxy.datadir.marks import TAUGHT, ClipMarks
from detoxy.detection.moderation.marking import Marker
from detoxy.files import Shard, pending_parts, write_lines
from detoxy.models.asr import Transcriber
from detoxy.models.hypothesis import TimedWord
from detoxy.models.word_times import words_of
from detoxy.preparation.sampling import cap
from detoxy.progress import progress
from detoxy.text.normalise import normalise
from detoxy.workdir import Layout

# Seconds on either side of a word, since its times are not exact and an encoder may place it a little late.
_MARGIN = 0.16


@dataclass(frozen=True)
class ClipMarker:
    score: ScoreTexts
    # It gives the times. The words are always the transcript's.
    aligner: Transcriber
    barred: HeldOutText

    def _timed(self, clip: Clip, text: str) -> list[TimedWord]:
        parts = list(segments([samples := clip.read()]))
        hypotheses = self.aligner.recognise([Passage(samples, parts)])[0] if parts else []
        timed = [
            replace(word, word=normalise(word.word, self.barred.language))
            for each in hypotheses
            for word in each.words
        ]
        return words_of(text, timed, 0.0, clip.samples / SAMPLE_RATE) if timed else []

    def __call__(self, clip: Clip, text: str, toxicity: float) -> Iterator[ClipMarks]:
        """Nothing, if no word stands out or none was recognised."""
        words = normalise(text, self.barred.language).split()
        places = sorted(Marker(self.score, {0: MAJORITY})(words))
        if not (0 < len(places) < len(words) and (timed := self._timed(clip, " ".join(words)))):
            return
        blamed, others = (
            " ".join(word for at, word in enumerate(words) if (at in places) == is_blamed)
            for is_blamed in (True, False)
        )
        times = ((timed[at].start - _MARGIN, timed[at].end + _MARGIN) for at in places)
        yield ClipMarks(
            clip.id,
            [[round(time * SAMPLE_RATE / clip.samples, 4) for time in span] for span in times],
            None if blamed in self.barred else toxicity,
            None if others in self.barred else round(float(self.score([others])[0, 0]), 4),
        )


def mark_clips(marker: ClipMarker, layout: Layout, most: int, shard: Shard) -> None:
    """Write the marks of up to `most` toxic clips of the taught set, in parts."""
    data, dump, parts = layout.data(TAUGHT), layout.dump(TAUGHT), layout.mark_parts
    texts, shares = read_table(data / "text"), read_shares(data)
    toxic = cap([clip for clip in read_index(dump) if shares[clip.id] > MAJORITY], most, seed=1)
    for part, clips in progress(list(pending_parts(toxic, parts, shard)), "parts"):
        found = (each for clip in clips for each in marker(clip, texts[clip.id], shares[clip.id]))
        write_lines(part, (each.line() for each in found))
