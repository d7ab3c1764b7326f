"""The one normaliser. It serves BERT's text, CTC targets, ASR output and WER.

It maps written text to what a letter-based recogniser prints, so that a text model is trained
on the same kind of text that the cascade feeds it.
"""

import re
import unicodedata

import regex

from detoxy.text.numbers import spell_numbers

# Only known events are dropped: anything else in brackets may be the very word that matters.
_EVENT = re.compile(
    r"[\[<](?:laugh(?:ter|s|ing)?|(?:vocalized-|spoken_)?noise|silence|garbage|breath(?:ing)?|sigh|cough"
    r"|lipsmack|mn|music|applause|inaudible|unk|[be]_aside)[\]>]"
)
# Armenian writes its question and exclamation marks inside a word.
_APOSTROPHES = str.maketrans("’‘`´ʼ", "'''''", "՛՜՞")
_TITLES = {"mr": "mister", "mrs": "missus", "dr": "doctor"}
# Most transcripts are like this, and need little of the work.
_PLAIN = re.compile(r"[A-Za-z ,]*[.?!]*")
_ASCII_WORD = re.compile(r"[^\W_]+(?:'[^\W_]+)*")

# Vowel signs and other marks, the joiners of Persian, Indic and Mongolian spelling, and Hebrew's geresh.
_MARK = r"[[\p{Mn}\p{Mc}\u200c\u200d\u180e׳]--[\ufe00-\ufe0f]]"
_NON_LATIN = r"[\p{L}--[\p{Latin}\p{Common}]]"
_PART = rf"[\p{{L}}\p{{N}}][\p{{L}}\p{{N}}{_MARK}]*"
_WORD = regex.compile(rf"{_PART}(?:['·״]{_PART})*", regex.V1)
_NOT_ENGLISH = regex.compile(rf"[{_MARK}·״]", regex.V1)
_LATIN_LETTER = regex.compile(r"\p{Latin}")
_OTHER_LETTER = regex.compile(rf"[{_NON_LATIN}{_MARK}]", regex.V1)
# From one letter of another script to the last before a Latin one. A lone Greek letter is a symbol.
_OTHER_SCRIPT = regex.compile(rf"({_NON_LATIN}(?:\P{{Latin}}*{_NON_LATIN})?{_MARK}*)", regex.V1)
_SYMBOL = regex.compile(r"\p{Greek}")
# NFKC would take apart a vowel of Thai and of Lao, Lao's and Armenian's ligatures, and Hangul's letters.
_COMPATIBLE = re.compile(r"[^\u0e33\u0eb3\u0edc\u0edd\u0587\u3131-\u318e]+")
# With this share of its letters in another script, a text is not English with a quotation in it.
_LEAST_OTHER = 0.2
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー]"
_TOKEN = regex.compile(rf"{_UNSPACED}{_MARK}*|[^ {_UNSPACED}]+", regex.V1)


def normalise(text: str, language: str = "en") -> str:
    """Lower-case words with single spaces, and no punctuation or event tags.

    `language` is a code as Whisper has them. Numbers become its words, if num2words has it.
    English loses the accents on Latin letters. Every other script is kept whole under any language.
    """
    if language != "en":
        if language in ("tr", "az"):
            text = unicodedata.normalize("NFC", text).replace("I", "ı")
        text = _composed(text).replace("i\u0307", "i").replace("\xad", "")
        return " ".join(_WORD.findall(_composed(spell_numbers(_EVENT.sub(" ", text), language))))
    if _PLAIN.fullmatch(text):
        words = text.lower().replace(",", " ").rstrip(".?!").split()
    elif text.isascii():
        words = _ASCII_WORD.findall(_spoken(_EVENT.sub(" ", text.lower().replace("`", "'"))))
    else:
        parts = _OTHER_SCRIPT.split(_composed(text))
        parts[::2] = [_EVENT.sub(" ", _unaccented(part)) for part in parts[::2]]
        if not _is_english(parts[::2], parts[1::2]):
            return " ".join(_WORD.findall("".join(parts)))
        parts[::2] = map(_spoken, parts[::2])
        words = _WORD.findall("".join(parts))
    return " ".join(map(_TITLES.get, words, words))


def tokens(normalised: str) -> list[str]:
    """The words, but in a script that is written without spaces, each letter with its marks."""
    return normalised.split() if normalised.isascii() else list(_TOKEN.findall(normalised))


def _composed(text: str) -> str:
    text = _COMPATIBLE.sub(lambda run: unicodedata.normalize("NFKC", run[0]), text.translate(_APOSTROPHES))
    return unicodedata.normalize("NFC", text.lower())


def _unaccented(text: str) -> str:
    text = unicodedata.normalize("NFKD", text).casefold()
    return str(_NOT_ENGLISH.sub(" ", "".join(each for each in text if not unicodedata.combining(each))))


def _spoken(english: str) -> str:
    return spell_numbers(english, "en").replace("&", " and ")


def _is_english(latin: list[str], others: list[str]) -> bool:
    other = sum(len(_OTHER_LETTER.findall(part)) for part in others if not _SYMBOL.fullmatch(part))
    return not other or other < _LEAST_OTHER * (other + len(_LATIN_LETTER.findall("".join(latin))))
