"""How the words of a launcher's command become a line of bash."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Mapping

_BARE = re.compile(r"\S+", re.ASCII)
_SPECIAL = re.compile(r"(?![\w@%+=:,./-])[\x00-\x7f]")


def join(words: Iterable[str]) -> str:
    """Join words for bash. Those without white space go in bare, so that `|` or `>` acts as syntax."""
    return " ".join(word if _BARE.fullmatch(word) else shlex.quote(word) for word in words)


def protect(word: str) -> str:
    """Spell a word of COMMAND so that the program receives it unchanged, from our launchers or Kaldi's.

    The result has no white space, because Kaldi wraps such words in quotes that still expand `$`.
    The name of the range (`JOB`) is left alone and becomes the task number as usual.
    LOG is a file name and not a word of the command: pass it as it is.
    """
    if "\0" in word:
        raise ValueError(f"a command cannot hold a NUL character: {word!r}")
    return _SPECIAL.sub(_escape, word) or "''"


def _escape(match: re.Match[str]) -> str:
    # One character at a time: Kaldi's cluster launchers put a variable in place of the range's name,
    # which quotes around the whole word would keep from expanding.
    character = match.group()
    return f"\\{character}" if "!" <= character <= "~" else f"$'\\{ord(character):03o}'"


def exports(variables: Mapping[str, str]) -> str:
    """Bash that exports the variables."""
    return "; ".join(f"export {name}={shlex.quote(value)}" for name, value in variables.items())
