"""Synthetic speech for labelled rows. A clip is named by all that decides its sound, and made once."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from detoxy.audio.source import Source
from detoxy.datadir.directory import Utterance
from detoxy.errors import UserError
from detoxy.files import Shard, atomic
from detoxy.preparation.coverage import check_audio
from detoxy.preparation.sampling import draw
from detoxy.preparation.voices import VOICE_FILES, voice_folder
from detoxy.text.normalise import normalise

MOST_WORDS = 1000


def _script(row: Utterance, seed: int, language: str) -> tuple[str, float]:
    """The words to say and how far to stretch them.

    They are the normaliser's, so that the sound matches the transcript: no tag is read out, no
    word in capitals is spelled, and nothing is taken for Piper's own markup.
    """
    return normalise(row.text or "", language), round(0.9 + 0.2 * draw(seed, "pace", row.id), 3)


def voiced(row: Utterance, seed: int, clips: Path, language: str) -> tuple[Utterance, str | None]:
    """The row with the file that its speaker will be recorded in, or with the reason why not."""
    words, pace = _script(row, seed, language)
    if not words:
        return row, "it has no words to say"
    if len(words.split()) > MOST_WORDS:
        return row, f"it has more than {MOST_WORDS} words to say"
    digest = hashlib.sha256(f"{pace} {words}".encode()).hexdigest()[:24]
    return replace(row, source=Source(str(clips / row.speaker / f"{digest}.wav"))), None


def synthesise(
    candidates: Sequence[Path], voices: Path, parts: Path, seed: int, shard: Shard, language: str
) -> None:
    """Record the candidates that `voiced` gave a file, and leave what `check_audio` leaves."""
    # Here, since rows are given their files by runs that never speak.
    import soundfile

    from detoxy.preparation.piper import Voice

    # A set's rows are sorted by voice, and a voice keeps the memory that its longest sentence took.
    load = lru_cache(maxsize=1)(Voice)

    def record(row: Utterance, source: Source) -> float:
        if not (clip := Path(source.location)).exists():
            voice = load(voice_folder(voices, row.speaker) / VOICE_FILES[0])
            if not len(samples := voice.say(*_script(row, seed, language))):
                raise UserError(f"{row.speaker} cannot say its words")
            with atomic(clip) as scratch:
                soundfile.write(scratch, samples, voice.rate, "PCM_16", format="WAV")
        return float(soundfile.info(clip).duration)

    check_audio(candidates, parts, shard, record)
