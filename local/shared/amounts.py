"""Roughly how much speech a set will hold, for --dry-run before stage 1 has counted it.

A table that cannot be read counts as empty: its faults are for the steps to report.
"""

from contextlib import suppress
from pathlib import Path

from detoxy.config.schema import Speech
from detoxy.corpora.corpus import key
from detoxy.corpora.registry import CORPORA
from detoxy.corpora.release import TABLES
from detoxy.datadir.copies import AUGMENTED, CONDITIONS, KINDS
from detoxy.datadir.split import SHARES, main_test
from detoxy.datadir.tables import entries
from detoxy.errors import UserError
from detoxy.preparation.speech import LABELLED
from detoxy.recipe.context import Context
from detoxy.recipe.memo import once_a_run
from detoxy.workdir import TAUGHT
from local.shared.labelled import labelled_sets
from local.shared.own_inputs import OwnInputs

_RELEASED_ROWS = {"train": 11824, "dev": 2602, "test": 2550, "test_trigger": 807}
# A row of DeToxy-B, and a long clip of a speech set.
_ROW_SECONDS, _CLIP_SECONDS = 4.6, 15
# By part. A corpus with no parts is one, with no name.
_CORPUS_HOURS = {
    "commonvoice": {"train": 890, "validated": 1690, "other": 230, "invalidated": 260, "dev": 27, "test": 27},
    "librilight": {"small": 577, "medium": 5193, "large": 51934},
    "librispeech": {"train-clean-100": 100, "train-clean-360": 360, "train-other-500": 500},
    "switchboard": {"": 300},
    "fisher": {"": 2000},
    "ljspeech": {"": 24},
}
_OTHER_HOURS = 5
# Gigabytes for an hour of sound. FLAC keeps speech in a little over half the space.
WAV_GB, FLAC_GB, FBANK_GB = 0.1152, 0.065, 0.1152


def labelled_rows(context: Context, name: str) -> float:
    return _labelled(context, name)[0]


def labelled_hours(context: Context, name: str) -> float:
    rows, seconds = _labelled(context, name)
    return rows * seconds / 3600


def voiced_hours(context: Context) -> float:
    """Of the teacher's text."""
    teacher = context.profile.teacher
    return (sum(teacher.text.values()) + sum(map(_lines, teacher.files))) * _ROW_SECONDS / 3600


def set_hours(context: Context, name: str) -> float:
    """Of any set in dump/."""
    profile = context.profile
    if name == AUGMENTED:
        return labelled_hours(context, "train") * profile.augment.copies
    if name == TAUGHT:
        speech = [
            speech_hours(context, each)
            for name, each in profile.speech.items()
            if name in profile.teacher.speech
        ]
        return sum(speech) + sum(map(_seconds, profile.teacher.data)) / 3600 + voiced_hours(context)
    if name == CONDITIONS:
        test, rows = main_test(labelled_sets(context)), profile.robustness.rows
        return labelled_hours(context, test) * len(KINDS) * rows / max(labelled_rows(context, test), rows)
    return (
        speech_hours(context, profile.speech[name])
        if name in profile.speech
        else labelled_hours(context, name)
    )


def speech_hours(context: Context, speech: Speech) -> float:
    if (name := key(speech.corpus)) == LABELLED:
        return labelled_hours(context, "train")
    if name not in _CORPUS_HOURS:
        return 0.0
    parts = speech.parts or CORPORA[name].default_parts or [""]
    hours = sum(_CORPUS_HOURS[name].get(part, _OTHER_HOURS) for part in parts)
    return min(hours, context.max_utts * _CLIP_SECONDS / 3600) if context.max_utts else hours


def _labelled(context: Context, name: str) -> tuple[float, float]:
    """A labelled set's rows, and the seconds of each."""
    labels = context.profile.labels
    rows, seconds = _given(context, name)
    if labels.split == "disjoint" and name in SHARES:
        rows = sum(_given(context, each)[0] for each in SHARES) * SHARES[name] / sum(SHARES.values())
    return min(rows, context.most_rows([name]).get(name, rows)), seconds


def _given(context: Context, name: str) -> tuple[float, float]:
    if not (labels := context.profile.labels).from_tables:
        return _own(OwnInputs.of(context), name)
    folders = filter(None, (labels.tables, *labels.further))
    rows = sum(max(_lines(folder / TABLES[name]) - 1, 0) for folder in folders)
    return rows + (0 if labels.tables else _RELEASED_ROWS[name]), _ROW_SECONDS


def _own(given: OwnInputs, name: str) -> tuple[float, float]:
    shares, folder = given.shares, given.every.get(name, given.folders["train"])
    rows = len(given.clips) or _lines(folder / "utt2spk")
    seconds = _seconds(folder) / max(rows, 1) or _ROW_SECONDS
    return rows * (shares[name] / sum(shares.values()) if name in shares else 1), seconds


@once_a_run
def _seconds(folder: Path) -> float:
    with suppress(UserError, OSError, ValueError):
        return sum(float(value) for _, _, value in entries(folder / "utt2dur"))
    return 0.0


@once_a_run
def _lines(path: Path) -> int:
    with suppress(OSError), path.open("rb") as stream:
        return sum(not line.isspace() for line in stream)
    return 0
