"""The lines of run.sh's stages, read without running them, so that a whole run can be planned ahead."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from detoxy.errors import UserError

_COMMAND = r"(?:^|[;&|{]|\b(?:if|elif|then|else|do)\s)\s*"
# Ours, and Kaldi's `[ $stage -le 9 ]`.
_STAGE = re.compile(rf"""(?:{_COMMAND}stage|\$\{{?stage\}}?"?\s+-le)\s+["']?(-?[0-9]+)\b""")
_STEPS = re.compile(rf"{_COMMAND}(?:\w+=\S*\s+)*steps\s+(.*)")
_DOES_NOTHING = re.compile(r"fi|then|else|do|done|esac|[{}]|(export\s+)?\w+=\S*|if .*;\s*then")
_OWN_FOLDER = re.compile(r"^\$\{?(here|recipe|root)\}?/")


@dataclass(frozen=True)
class Line:
    stage: int = 0
    # What it gives to `steps`. Any other line, such as a plain Kaldi one, is the shell's alone.
    script: Path | None = None
    arguments: tuple[str, ...] = ()
    # The folder of the run.sh that has the line, in which its jobs run.
    folder: Path = Path()
    text: str = ""
    number: int = 0


def locate(script: str, folders: Sequence[Path]) -> tuple[Path, Path]:
    """A script, and the first of `folders` from which its name leads to a file."""
    folder = next((each for each in folders if (each / script).is_file()), folders[0])
    return (folder / script).resolve(), folder


def _script(text: str) -> str | None:
    """The script of a `steps` line, unless only the shell can tell which it is."""
    if not (found := _STEPS.search(text)):
        return None
    words = shlex.shlex(found[1], posix=True, punctuation_chars=True)
    words.whitespace_split = True
    try:
        _launcher, script = next(words), _OWN_FOLDER.sub("", next(words))
    except (StopIteration, ValueError):
        return None
    return None if re.search(r"[$`*?~;]", script) else script


def _lines(file: Path, folders: Sequence[Path]) -> Iterator[Line]:
    try:
        source = file.read_text("utf-8", "surrogateescape")
    except OSError as error:
        raise UserError(f"cannot read {file}: {error.strerror}") from error
    stage = None
    for number, written in enumerate(source.replace("\\\n", " ").splitlines()):
        text = re.sub(r"(^|\s)#(\s.*|[^\"']*)$", "", written).strip()
        if text.startswith("#"):
            continue
        if begins := _STAGE.search(text):
            stage = int(begins[1])
        if stage is None or not text:
            continue
        if script := _script(text):
            path, folder = locate(script, folders)
            yield Line(stage, path, (), folder, text, number)
        elif not _DOES_NOTHING.fullmatch(text):
            yield Line(stage, None, (), file.parent, text, number)


def read_lines(files: Sequence[Path]) -> list[Line]:
    """`files` are the checkout's run.sh and then that of the recipe which sources it, if one does."""
    folders = [file.parent for file in files]
    return [line for file in files for line in _lines(file, [file.parent, *folders])]
