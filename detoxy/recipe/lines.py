"""The lines of run.sh's stages, read without running them, so that a whole run can be planned ahead."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from detoxy.errors import UserError

_COMMAND = r"(?:^|[;&|{]|\b(?:if|elif|then|else|do)\s)\s*"
# Ours, and Kaldi's `[ $stage -le 9 ]`.
_STAGE = re.compile(rf"""(?:{_COMMAND}stage|\$\{{?stage\}}?"?\s+-le)\s+["']?(-?[0-9]+)\b""")
_STEPS = re.compile(rf"{_COMMAND}(?:\w+=\S*\s+)*steps\s+(.*)")
_DOES_NOTHING = re.compile(r"fi|then|else|do|done|esac|[{}]|(export\s+)?\w+=\S*|if .*;\s*then")
# A recipe's lines that run at the end of one of the checkout's stages: see utils/steps.sh.
_AFTER_STAGE = "after_stage_{}.sh"
_OWN_FOLDER = re.compile(r"^\$\{?(here|recipe|root)\}?/")


@dataclass(frozen=True)
class Line:
    stage: int = 0
    # What it gives to `steps`. Any other line, such as a plain Kaldi one, is the shell's alone.
    script: Path | None = None
    # None until the shell has come to the line, if only the shell can tell them.
    arguments: tuple[str, ...] | None = ()
    # The folder of the run.sh that has the line, in which its jobs run.
    folder: Path = Path()
    text: str = ""
    number: int = 0
    file: Path | None = None


def locate(script: str, folders: Sequence[Path]) -> tuple[Path, Path]:
    """A script, and the first of `folders` from which its name leads to a file."""
    folder = next((each for each in folders if (each / script).is_file()), folders[0])
    return (folder / script).resolve(), folder


def _call(text: str) -> tuple[str, tuple[str, ...] | None] | None:
    """The script of a `steps` line and its arguments. Either is None if only the shell can tell it."""
    if not (found := _STEPS.search(text)):
        return None
    words = shlex.shlex(found[1], posix=True, punctuation_chars=True)
    words.whitespace_split, words.commenters = True, ""
    try:
        _launcher, script = next(words), _OWN_FOLDER.sub("", next(words))
    except (StopIteration, ValueError):
        return None
    if re.search(r"[$`*?~;]", script):
        return None
    try:
        arguments = tuple(takewhile(lambda word: word not in (";", "&&", "||"), words))
    except ValueError:
        return script, None
    return script, None if re.search(r"[$`*?~{[<>#]", "".join(arguments)) else arguments


def _lines(file: Path, folders: Sequence[Path], recipe: Path, stage: int | None = None) -> Iterator[Line]:
    try:
        source = file.read_text("utf-8", "surrogateescape")
    except OSError as error:
        raise UserError(f"cannot read {file}: {error.strerror}") from error
    for number, written in enumerate(source.replace("\\\n", " ").splitlines()):
        text = re.sub(r"(^|\s)#(\s.*|[^\"']*)$", "", written).strip()
        if text.startswith("#"):
            continue
        if begins := _STAGE.search(text):
            stage = int(begins[1])
        if stage is None or not text:
            continue
        if text == "own_lines":
            if (own := recipe / _AFTER_STAGE.format(stage)).is_file() and own != file:
                yield from _lines(own, [recipe, *folders], recipe, stage)
        elif call := _call(text):
            path, folder = locate(call[0], folders)
            yield Line(stage, path, call[1], folder, text, number, file)
        elif not _DOES_NOTHING.fullmatch(text):
            yield Line(stage, None, (), file.parent, text, number, file)


def read_lines(files: Sequence[Path], recipe: Path | None = None) -> list[Line]:
    """`files` are the checkout's run.sh and then that of the recipe which sources it, if one does."""
    folders = [file.parent for file in files]
    recipe = recipe or folders[-1]
    return [line for file in files for line in _lines(file, [file.parent, *folders], recipe)]


def misplaced(lines: Sequence[Line], files: Sequence[Path], recipe: Path) -> Iterator[str]:
    """What a recipe has that would not run in its stage's place, and where to put it."""
    stages = {line.stage for line in lines if line.file == files[0]}
    for line in lines:
        if line.file in files[1:] and line.stage < max(stages):
            yield (
                f"stage {line.stage} of {line.file} would run after stage {max(stages)}. Move its lines, "
                f"without their `if` and `fi`, to {recipe / _AFTER_STAGE.format(max(line.stage, 0))}"
            )
    known = {_AFTER_STAGE.format(stage) for stage in stages}
    for file in sorted(recipe.glob(_AFTER_STAGE.format("*"))):
        if file.name not in known:
            yield (
                f"{file} would never run: such files are for stages {min(stages)} to {max(stages)}. "
                "A later stage goes at the end of the recipe's run.sh"
            )
