"""What the profile's text teacher labels, and what it must never see."""

from pathlib import Path

from detoxy.config.schema import ENGLISH
from detoxy.config.typed import nearest
from detoxy.corpora.registry import TEXT_CORPORA
from detoxy.corpora.release import TABLES
from detoxy.curation.lesson_settings import HeldOutSets
from detoxy.datadir.columns import LabelColumns
from detoxy.models import default
from detoxy.preparation.voices import VOICE_FILES, teacher_voices_fault, voice_folder
from detoxy.recipe.context import Context
from local.shared.labelled import candidate_folders, table_folders


def held_out_sets(context: Context) -> HeldOutSets:
    profile = context.profile
    folders = [context.layout.text(each.name) for each in candidate_folders(context) if each.name != "train"]
    # A disjoint split deals the tables' rows anew.
    is_given = profile.labels.from_tables and profile.labels.split == "given"
    tables = [
        folder / table
        for folder in (table_folders(context) if is_given else [])
        for name, table in TABLES.items()
        if name != "train"
    ]
    return HeldOutSets(folders, tables, LabelColumns.of(profile.labels), profile.language)


def held_out_files(sets: HeldOutSets) -> list[Path]:
    return [*(folder / "text" for folder in sets.folders), *sets.tables]


def teacher_voices(context: Context) -> dict[str, list[Path]]:
    """The files of each voice that speaks the teacher's text."""
    teacher = context.profile.teacher
    if not teacher.has_text or teacher_voices_fault(teacher.voices, context.profile.labels.voices):
        return {}
    return {
        voice: [voice_folder(context.layout.voices, voice) / name for name in VOICE_FILES]
        for voice in sorted(teacher.voices)
    }


def teacher_obstacle(context: Context) -> str | None:
    profile, teacher = context.profile, context.profile.teacher
    for key, names, known in (
        ("speech", teacher.speech, profile.speech),
        ("text", teacher.text, TEXT_CORPORA),
    ):
        if unknown := [name for name in names if name not in known]:
            return f"teacher.{key} has '{unknown[0]}'; {nearest(unknown[0], known)}"
    for folder in teacher.data:
        if not (folder / "utt2spk").is_file():
            return f"teacher.data has {folder}; expected a data directory, with wav.scp, text and utt2spk"
    if absent := [path for path in teacher.files if not path.is_file()]:
        return f"teacher.files has {absent[0]}, which is not a file"
    if teacher.model == default.NAME and profile.language != ENGLISH:
        return "the default teacher reads only English; name a classifier of your language in teacher.model"
    return teacher_voices_fault(teacher.voices, profile.labels.voices) if teacher.has_text else None
