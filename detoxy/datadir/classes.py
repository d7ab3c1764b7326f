"""The names of categories and of exclusive classes, and which classes are harmless."""

import re
import unicodedata
from collections.abc import Collection
from functools import lru_cache

_HARMLESS = re.compile(
    r"neither|none|nothing|normal|neutral|clean|harmless|benign|safe|ok|okay|acceptable|no|false"
)
_HARMFUL = re.compile(
    r"(severe|severely|very|mild|mildly)?_?"
    r"(toxic|toxicity|hate|hateful|offensive|abuse|abusive|insult|insulting|threat|threatening|profane"
    r"|profanity|obscene|harassment|bullying|racism|racist|sexism|sexist|sexual|identity_attack|yes|true)"
    r"_?(speech|language)?"
)
_NEGATION = re.compile(r"(non|not|no|in)_?")


@lru_cache(maxsize=4096)
def category_name(written: str) -> str:
    """One word in lower case, as utt2categories needs it: `Hate speech` is `hate_speech`, and 2.0 is 2."""
    name = unicodedata.normalize("NFKC", written).strip().removesuffix(".").casefold()
    return re.sub(r"(?<=.)[\s_\-\u2010-\u2015]+|[=:,+\s]+", "_", re.sub(r"(?<=\d)[.,]0+$", "", name))


def is_harmful(name: str) -> bool:
    return bool(_HARMFUL.fullmatch(name))


def is_harmless(name: str) -> bool:
    negation = _NEGATION.match(name)
    return bool(_HARMLESS.fullmatch(name) or (negation and is_harmful(name[negation.end() :])))


def harmless_classes(classes: Collection[str], named: Collection[str]) -> set[str]:
    """Those that the user named. Failing that, what the words say, if each is plain; or else none."""
    if chosen := set(classes).intersection(named):
        return chosen
    plain = all(is_harmless(name) or is_harmful(name) for name in classes)
    return set(filter(is_harmless, classes)) if plain else set()
