"""A text model labels transcribed speech, and text that is then voiced, for a model that listens."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from detoxy.corpora.corpus import speaker_id
from detoxy.curation.held_out import read_held_out
from detoxy.curation.lesson_settings import LessonSettings, TextSource
from detoxy.datadir.directory import Utterance, if_split, majority, read_directory, write_directory
from detoxy.detection.moderation.swearing import unmasked
from detoxy.errors import UserError
from detoxy.files import write_lines
from detoxy.models.device import Device
from detoxy.models.text_scorer import Probabilities, TextScorer, load_for_scoring, sentences
from detoxy.preparation.sampling import draw
from detoxy.preparation.speech import HeldOut
from detoxy.preparation.synthesis import voiced
from detoxy.text.normalise import normalise
from detoxy.text.saved import read_saved
from detoxy.training.selection import most_telling
from detoxy.training.sentences import TextRow
from detoxy.workdir import TAUGHT, Layout

ScoreTexts = Callable[[Sequence[str]], Probabilities]
# Names, tags, links and words that are still masked, which nobody says.
_UNSPOKEN = ("@", "#", "http", "www.", "*")
_COUNTS = ("rows", "held_out", "unusable", "kept", "toxic")


def load_teacher(folder: Path, device: Device, language: str) -> TextScorer:
    """It reads as `detoxy score` does: a text is as toxic as its worst sentence."""
    return TextScorer(load_for_scoring(folder, device, device.int8), device, language, by_sentence=True)


class _Chooser:
    """The rows of one source after another, with a count of those that are left out."""

    def __init__(self, settings: LessonSettings, score: ScoreTexts, categories: Sequence[str]) -> None:
        self.settings, self.score, self.categories = settings, score, categories
        self.language, self.barred = settings.held_out.language, read_held_out(settings.held_out)
        self.counts: Counter[str] = Counter()
        self.voiced: set[str] = set()

    def _labelled(self, row: Utterance, scores: Probabilities) -> Utterance:
        share, *others = (round(float(each), 4) for each in scores)
        categories = dict(zip(self.categories, others, strict=True))
        return replace(row, label=majority(share), share=if_split(share), categories=categories)

    def _plain(self, text: str) -> str:
        """With masked swear words written out, as `detoxy score` reads them."""
        return " ".join(map(unmasked, text.split())) if self.language == "en" else text

    def _admits(self, is_held_out: bool, is_usable: bool) -> bool:
        self.counts.update(["rows", *(["held_out"] if is_held_out else [] if is_usable else ["unusable"])])
        return is_usable and not is_held_out

    def speech(self, folder: Path, prefix: str, audio: HeldOut) -> list[Utterance]:
        given = read_directory(folder, labels=False)
        if not any(row.text for row in given):
            raise UserError(f"{folder} has no transcripts, which the teacher needs; expected a `text` table")
        rows = [
            replace(
                row,
                id=prefix + row.id,
                speaker=prefix + row.speaker,
                recording=row.recording and prefix + row.recording,
            )
            for row in given
            if self._admits(
                (row.text or "") in self.barred or (row.source is not None and row.source in audio),
                bool(row.source and normalise(row.text or "", self.language)),
            )
        ]
        return list(map(self._labelled, rows, self.score([self._plain(row.text or "") for row in rows])))

    def _sentences(self, texts: Iterable[tuple[str, float]]) -> Iterator[TextRow]:
        for text, label in texts:
            # A held-out row may run over a full stop that it does not have itself.
            is_held_out = self.barred.is_quoted_in(text := self._plain(text))
            for sentence in filter(str.strip, sentences(text)):
                words = normalise(sentence, self.language)
                is_sayable = 0 < len(words.split()) <= self.settings.max_words
                is_sayable &= not any(each in sentence for each in _UNSPOKEN)
                if self._admits(
                    is_held_out or sentence in self.barred, is_sayable and words not in self.voiced
                ):
                    self.voiced.add(words)
                    yield TextRow(words, label, {})

    def _spoken(self, words: str, clips: Path) -> Utterance:
        seed = self.settings.seed
        # So a further voice takes its share of the sentences, and the others' clips stay as they are.
        speaker = speaker_id(max(self.settings.voices, key=lambda voice: draw(seed, "voice", words, voice)))
        name = f"{speaker}-{hashlib.sha256(words.encode()).hexdigest()[:16]}"
        return voiced(Utterance(name, speaker, words), seed, clips, self.language)[0]

    def text(self, source: TextSource, clips: Path) -> list[Utterance]:
        """Of a corpus, sentences of its toxic and its harmless texts in turn. A higher count adds to them."""
        if source.path.is_dir():
            texts = [(row.text or "", float(row.label or 0)) for row in read_directory(source.path)]
        else:
            texts = [(line, 0.0) for line in read_saved(source.path)]
        kept = [row.text for row in most_telling(list(self._sentences(texts)), source.sentences)]
        return list(map(self._labelled, (self._spoken(each, clips) for each in kept), self.score(kept)))

    def account(self, source: Path, kept: Sequence[Utterance]) -> str:
        counts, self.counts = self.counts, Counter()
        counts.update(kept=len(kept), toxic=sum(row.label or 0 for row in kept))
        if not kept:
            raise UserError(
                f"the teacher is left nothing of {source}: of {counts['rows']} rows, {counts['held_out']} "
                f"are held out, and {counts['unusable']} are too long, said already, or lack words or audio"
            )
        return "\t".join([source.name, *(str(counts[name]) for name in _COUNTS)])


def choose_lessons(
    settings: LessonSettings, score: ScoreTexts, categories: Sequence[str], layout: Layout
) -> None:
    """Write the taught set, and apart from it those of its rows that are yet to be said."""
    chooser, lines = _Chooser(settings, score, categories), ["\t".join(["source", *_COUNTS])]
    audio = HeldOut(
        row.source for each in settings.held_out_audio for row in read_directory(each) if row.source
    )
    recorded, written = list[Utterance](), list[Utterance]()
    for number, folder in enumerate(settings.speech, 1):
        recorded += (rows := chooser.speech(folder, f"speech{number}_", audio))
        lines.append(chooser.account(folder, rows))
    for source in settings.text:
        written += (rows := chooser.text(source, layout.synthetic))
        lines.append(chooser.account(source.path, rows))
    write_directory(layout.lessons_to_voice, written)
    write_directory(layout.data(TAUGHT), [*recorded, *written])
    write_lines(layout.lesson_counts, lines)
