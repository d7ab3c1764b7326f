"""Numbers as they are spoken."""

import re
from functools import cache, partial

_LONGEST_CARDINAL = 12
_ENGLISH = re.compile(r"(\$)?([0-9]{1,3}(?:,[0-9]{3})+(?![0-9])|[0-9]+)(?:\.([0-9]+)|(st|nd|rd|th)\b)?(%)?")
# A number and its decimals, where a thousand is written 1,000, and where it is 1.000 or 1 000.
_WITH_POINT = re.compile(r"([1-9]\d{0,2}(?:,\d{2,3}){0,3},\d{3}(?!\d)|\d+)(?:[.,٫](\d+))?")
_WITH_COMMA = re.compile(r"([1-9]\d{0,2}(?:[. ]\d{3})+(?!\d)|\d+)(?:[.,](\d+))?")
_POINT_LANGUAGES = {"ar", "bn", "cy", "fa", "he", "ja", "kn", "ko", "te", "th"}
_YEARS_IN_HUNDREDS = {"de", "en", "nl"}
_JOINED_TO_NEIGHBOURS = {"ja", "ko", "th"}


@cache
def _codes() -> dict[str, str]:
    """Whisper's codes for languages, and num2words', whose Amharic fails or never returns from 1,100 up."""
    from num2words import CONVERTER_CLASSES

    return {code: code for code in CONVERTER_CLASSES if code != "am"} | {"kk": "kz"}


def _words(number: float, language: str, kind: str = "cardinal") -> str:
    # Here, since it loads all its languages, and most jobs never meet a digit.
    from num2words import num2words

    return str(num2words(number, lang=language, to=kind))


def spell_numbers(text: str, language: str) -> str:
    """Digits become words, unless num2words lacks the language."""
    if language == "en":
        return _ENGLISH.sub(_english, text)
    if language not in _codes():
        return text
    number = _WITH_POINT if language in _POINT_LANGUAGES else _WITH_COMMA
    return number.sub(partial(_other, language=_codes()[language]), text)


def _digit_by_digit(digits: str, language: str) -> str:
    return " ".join(_words(int(digit), language) for digit in digits)


def _whole(written: str, language: str, kind: str | None) -> str:
    """With no `kind`, a number that looks like a year is read as one."""
    digits = re.sub(r"\D", "", written)
    if len(digits) > _LONGEST_CARDINAL or int(digits[0]) == 0:
        return _digit_by_digit(digits, language)
    year = len(written) == 4 and 1100 <= int(digits) < 2100 and language in _YEARS_IN_HUNDREDS
    return _words(int(digits), language, kind or ("year" if year else "cardinal"))


def _english(match: re.Match[str]) -> str:
    dollars, written, decimals, ordinal, percent = match.groups()
    words = _whole(written, "en", "ordinal" if ordinal else "cardinal" if dollars or decimals else None)
    if decimals:
        words += f" point {_digit_by_digit(decimals, 'en')}"
    if dollars:
        words += " dollar" if words == "one" else " dollars"
    return f" {words}{' percent' if percent else ''} "


def _other(match: re.Match[str], language: str) -> str:
    written, decimals = match.groups()
    try:
        if decimals and len(match[0]) <= _LONGEST_CARDINAL:
            words = _words(float(re.sub(r"\D", "", written) + f".{decimals}"), language)
        else:
            words = f"{_whole(written, language, None)} {_digit_by_digit(decimals or '', language)}".strip()
    except (ArithmeticError, LookupError, NotImplementedError, TypeError, ValueError):
        # Several languages of num2words have no words for fractions or for large numbers.
        words = _digit_by_digit(re.sub(r"\D", "", match[0]), language)
    return words if language in _JOINED_TO_NEIGHBOURS else f" {words} "
