"""The one normaliser. It serves BERT's text, CTC targets, ASR output and WER.

It maps written English to what a letter-based recogniser prints, so that a text model is trained
on the same kind of text that the cascade feeds it.
"""

import re
import unicodedata

from num2words import num2words

# Only known events are dropped: anything else in brackets may be the very word that matters.
_EVENT = re.compile(
    r"[\[<](?:laugh(?:ter|s|ing)?|(?:vocalized-|spoken_)?noise|silence|garbage|breath(?:ing)?|sigh|cough"
    r"|lipsmack|mn|music|applause|inaudible|unk|[be]_aside)[\]>]"
)
_APOSTROPHES = str.maketrans("’‘`´ʼ", "'''''")
_TITLES = {"mr": "mister", "mrs": "missus", "dr": "doctor"}
_NUMBER = re.compile(r"(\$)?([0-9]{1,3}(?:,[0-9]{3})+(?![0-9])|[0-9]+)(?:\.([0-9]+)|(st|nd|rd|th)\b)?(%)?")
_WORD = re.compile(r"[^\W_]+(?:'[^\W_]+)*")
# Most transcripts are like this, and need little of the work.
_PLAIN = re.compile(r"[A-Za-z ,]*[.?!]*")
_LONGEST_CARDINAL = 12


def _digit_by_digit(digits: str) -> str:
    return " ".join(num2words(int(digit)) for digit in digits)


def _spell(match: re.Match[str]) -> str:
    dollars, written, decimals, ordinal, percent = match.groups()
    digits = written.replace(",", "")
    if len(digits) > _LONGEST_CARDINAL or digits.startswith("0"):
        words = _digit_by_digit(digits)
    elif ordinal:
        words = num2words(int(digits), to="ordinal")
    elif len(written) == 4 and 1100 <= int(digits) < 2100 and not (dollars or decimals):
        words = num2words(int(digits), to="year")
    else:
        words = num2words(int(digits))
    if decimals:
        words += f" point {_digit_by_digit(decimals)}"
    if dollars:
        words += " dollar" if words == "one" else " dollars"
    return f" {words}{' percent' if percent else ''} "


def normalise(text: str) -> str:
    """Lower-case words with single spaces: no punctuation, accents, digits or event tags."""
    if _PLAIN.fullmatch(text):
        words = text.lower().replace(",", " ").rstrip(".?!").split()
    else:
        text = unicodedata.normalize("NFKD", text.translate(_APOSTROPHES)).casefold()
        if not text.isascii():
            text = "".join(character for character in text if not unicodedata.combining(character))
        words = _WORD.findall(_NUMBER.sub(_spell, _EVENT.sub(" ", text)).replace("&", " and "))
    return " ".join(map(_TITLES.get, words, words))
