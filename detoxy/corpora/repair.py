"""Undoes the damage to the text of the DeToxy-B release.

It is UTF-8 that was read as code page 850 and saved as Windows-1252, which turned the characters
that Windows-1252 lacks into `?`. Some rows went through that twice, and Social-IQ's rows keep the
markup of their subtitles. Only these very marks are touched, so sound text passes unchanged.
"""

import re
from pathlib import Path

from detoxy.text.saved import encoding_of

# The corpora whose rows are damaged.
DAMAGED = ("cmumosei", "commonvoice", "meld", "socialiq")

# Punctuation and musical notes, whose three bytes all survived.
_INTACT = re.compile("ÔÇ[ÖÿöôØ£ª]|ÔÖ[½¬]")
# Every run in the release that lost a byte. The last two were emoticons.
_LOSSY = {
    "?óÔé¼Ôäó": "’",
    "?óÔé¼ÔÇØ": "—",
    "?óÔé¼?ª": "…",
    "?óÔé¼?£": "‘",
    "t?ós": "t’s",
    "t´?¢s": "t’s",
    "?ñ": "ä",
    "?ƒ": "ß",
    "?£b": "Üb",
    "v?í": "vá",
    "b?®": "bé",
    "t?¡n": "tín",
    "k?ì": "kō",
    "´?ø´¢ÇÒâÿ??": "\ufffd",
    "´?ú?à´?úõ?ò": "\ufffd",
}
_LOSSY_RUN = re.compile("|".join(map(re.escape, _LOSSY)))
_SUBTITLE_TAG = re.compile(r"<\d\d:\d\d:\d\d\.\d{3}>|</?c>")


def repair(text: str, corpus: str) -> str:
    """The text of a row from one of the DAMAGED corpora, as its source has it."""
    text = _LOSSY_RUN.sub(lambda run: _LOSSY[run[0]], text)
    text = _INTACT.sub(lambda run: run[0].encode("cp850").decode(), text)
    # The tags fall inside words, so no space may take their place.
    return _SUBTITLE_TAG.sub("", text).replace("&gt;", ">") if corpus == "socialiq" else text


def recode(path: Path, data: bytes) -> bytes:
    """The release's lines are Windows-1252, whatever the lines are that a user has appended."""
    lines = data.splitlines(keepends=True)
    if b"\0" in data or not (released := set(filter(_is_as_released, lines))):
        return data
    others = encoding_of(path, b"".join(line for line in lines if line not in released))
    return "".join(
        line.decode("cp1252" if line in released else others, "replace") for line in lines
    ).encode()


def _is_as_released(data: bytes) -> bool:
    text = data.decode("cp1252", errors="replace")
    return bool(_INTACT.search(text) or _LOSSY_RUN.search(text))
