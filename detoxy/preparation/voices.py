"""Piper's voices: their names, and where they are kept."""

import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from detoxy.corpora.corpus import speaker_id
from detoxy.errors import UserError
from detoxy.files import atomic
from detoxy.revisions import LATEST, fetch_pinned

VOICE_FILES = ("voice.onnx", "voice.onnx.json")
_REPOSITORY = "rhasspy/piper-voices"
_VOICE = re.compile(r"(([a-z]+)_[A-Z]+)-([A-Za-z0-9_]+)-([a-z_]+)")
_SETS = ("train", "dev", "test")
_EXAMPLE = "en_US-john-medium"


def voices_fault(voices: Mapping[str, Sequence[str]]) -> str | None:
    """What is wrong with a profile's `labels.voices`, if anything."""
    if sorted(voices) != sorted(_SETS) or not all(voices.values()):
        return f"labels.voices must list Piper voices, such as {_EXAMPLE}, for just {', '.join(_SETS)}"
    for voice in (voice for listed in voices.values() for voice in listed):
        if not _VOICE.fullmatch(voice):
            return f"labels.voices has '{voice}'; expected the name of a Piper voice, such as {_EXAMPLE}"
    # Another quality of a voice is still the same person.
    trained_on = {voice.rpartition("-")[0] for voice in voices["train"]}
    for voice in voices["test"]:
        if voice.rpartition("-")[0] in trained_on:
            return f"labels.voices: the test voice {voice} is also a training voice; choose another"
    return None


def teacher_voices_fault(voices: Sequence[str], labelled: Mapping[str, Sequence[str]]) -> str | None:
    """What is wrong with a profile's `teacher.voices`, if anything. `labelled` is its `labels.voices`."""
    if not (voices and all(map(_VOICE.fullmatch, voices))):
        return f"teacher.voices must list Piper voices, such as {_EXAMPLE}, to say the teacher's text"
    tested = {voice.rpartition("-")[0] for voice in labelled.get("test", ())}
    shared = [voice for voice in voices if voice.rpartition("-")[0] in tested]
    return f"teacher.voices has {shared[0]}, which is a test voice; choose another" if shared else None


def voice_folder(voices: Path, voice: str) -> Path:
    return voices / speaker_id(voice)


def _snapshot(files: Sequence[str]) -> Path:
    """A snapshot of the voices' repository that has these files."""
    # Here, since every plan imports this module.
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import RemoteEntryNotFoundError

    def root(paths: Sequence[str]) -> Path:
        return Path(paths[0].removesuffix(files[0]))

    def cached(repository: str, revision: str) -> Path | None:
        found = (try_to_load_from_cache(repository, file, revision=revision) for file in files)
        paths = [path for path in found if isinstance(path, str)]
        return root(paths) if len(paths) == len(files) else None

    def download(repository: str, revision: str) -> Path:
        return root([hf_hub_download(repository, file, revision=revision) for file in files])

    try:
        return fetch_pinned(_REPOSITORY, cached, download)
    except RemoteEntryNotFoundError:
        # A voice that was published after the pinned commit.
        return download(_REPOSITORY, LATEST)


def fetch_voice(voice: str, folder: Path) -> None:
    match = _VOICE.fullmatch(voice)
    assert match, "voices_fault comes first"
    locale, language, name, quality = match.groups()
    stem = f"{language}/{locale}/{name}/{quality}/{voice}"
    wanted = [stem + file.removeprefix("voice") for file in VOICE_FILES]
    try:
        snapshot = _snapshot(wanted)
    # The hub's client lets through the errors of whichever HTTP library it uses.
    except Exception as error:
        raise UserError(f"could not download the voice {voice}: {' '.join(str(error).split())}") from error
    for file, source in zip(VOICE_FILES, wanted, strict=True):
        # A copy, since compute nodes may not see the hub's cache.
        with atomic(folder / file) as scratch:
            shutil.copyfile(snapshot / source, scratch)
