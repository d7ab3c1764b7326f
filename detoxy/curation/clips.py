"""The clips that annotators hear, and their file names."""

import hashlib
import io
import json
import re
from pathlib import Path

import numpy as np
import soundfile

from detoxy.audio import SAMPLE_RATE, MissingProgram
from detoxy.audio.decode import read
from detoxy.curation.folder import digest, read_speakers, stamped
from detoxy.datadir.directory import Utterance, read_directory
from detoxy.errors import UserError
from detoxy.files import Shard, atomic, pending_parts, remove, write_lines
from detoxy.preparation.sampling import draw
from detoxy.progress import progress

CLIPS = "clips"
# audino keeps 100 characters of a name, and only these. A first letter or digit starts no formula.
_SAFE = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,95}")


def clip_name(utterance: str) -> str:
    """The id as a file name that no tool alters, with a hash of it where it had to be changed."""
    if _SAFE.fullmatch(utterance):
        return f"{utterance}.wav"
    hashed = hashlib.sha256(utterance.encode()).hexdigest()[:16]
    return f"{hashed}_{re.sub(r'[^A-Za-z0-9_.-]', '', utterance)[-60:]}.wav"


def _cut(row: Utterance, folder: Path) -> str | None:
    """Why there is no clip, if there is none."""
    try:
        if row.source is None:
            raise UserError("it is not in wav.scp or segments")
        samples = read(row.source)
    except MissingProgram:
        raise
    except UserError as error:
        return str(error)
    # Through memory, so that a full disk is an ordinary OSError.
    sound = io.BytesIO()
    soundfile.write(sound, np.clip(samples, -1, 1), SAMPLE_RATE, "PCM_16", format="WAV")
    with atomic(folder / clip_name(row.id)) as scratch:
        scratch.write_bytes(sound.getbuffer())
    return None


def cut_clips(data: Path, out: Path, seed: int) -> tuple[list[Utterance], dict[str, str]]:
    """Write the clips, resumably. Gives their rows, and the reasons of the rows that have none.

    The rows are shuffled, so that no speaker or corpus comes in a run.
    """
    read_speakers(data)
    rows = read_directory(data)
    parts = out / CLIPS / f".done_{digest([(row.id, row.source and stamped(row.source)) for row in rows])}"
    for other in (out / CLIPS).glob(".done_*"):
        if other != parts:
            remove(other)
    for part, members in progress(list(pending_parts(rows, parts, Shard())), "cutting", in_logs=False):
        faults = [(row.id, fault) for row in members if (fault := _cut(row, out / CLIPS))]
        write_lines(part, map(json.dumps, faults))
    left_out = dict(
        json.loads(line) for part in parts.glob("*.part") for line in part.read_bytes().splitlines()
    )
    if len(left_out) == len(rows):
        remove(parts)
        raise UserError(f"no utterance of {data} has usable audio: {next(iter(left_out.values()))}")
    rows = [row for row in rows if row.id not in left_out]
    return sorted(rows, key=lambda row: draw(seed, "annotate", row.id)), left_out
