"""Piper's voices: their names, and where they are kept."""

import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from detoxy.corpora.corpus import speaker_id
from detoxy.errors import UserError
from detoxy.files import atomic

VOICE_FILES = ("voice.onnx", "voice.onnx.json")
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
    heard = {voice.rpartition("-")[0] for voice in voices["train"]}
    for voice in voices["test"]:
        if voice.rpartition("-")[0] in heard:
            return f"labels.voices: the test voice {voice} is also a training voice; choose another"
    return None


def voice_folder(voices: Path, voice: str) -> Path:
    return voices / speaker_id(voice)


def fetch_voice(voice: str, folder: Path) -> None:
    # Here, since every plan imports this module.
    from huggingface_hub import hf_hub_download

    match = _VOICE.fullmatch(voice)
    assert match, "voices_fault comes first"
    locale, language, name, quality = match.groups()
    for file in VOICE_FILES:
        wanted = f"{language}/{locale}/{name}/{quality}/{voice}{file.removeprefix('voice')}"
        try:
            cached = hf_hub_download("rhasspy/piper-voices", wanted)
        # The hub's client lets through the errors of whichever HTTP library it uses.
        except Exception as error:
            raise UserError(
                f"could not download the voice {voice}: {' '.join(str(error).split())}"
            ) from error
        # A copy, since compute nodes may not see the hub's cache.
        with atomic(folder / file) as scratch:
            shutil.copyfile(cached, scratch)
