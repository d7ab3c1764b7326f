"""English swear words, also as they are written when masked. It holds no slurs, which are the model's job."""

import re
from collections.abc import Sequence

from detoxy.detection.phrases import PhraseList

PROFANITY = "profanity"

# A masked word is taken for the first that fits, so the commonest come first.
_WORDS = """
    fuck shit bitch ass asshole damn cunt dick cock piss crap bastard bullshit motherfucker goddamn pussy
    fucking fucked fucker fuckers fucks fuckin motherfuckers motherfucking shitty shits shitting shithead
    bitches bitching bitchy asses assholes asshat asswipe badass dumbass dumbasses jackass smartass arse arses
    arsehole arseholes damned dammit damnit goddam goddamned goddammit goddamnit cunts dicks dickhead
    dickheads cocks cocksucker cocksuckers pissed pisses pissing crappy bastards pussies prick pricks
    tits titties twat twats wank wanker wankers wanking bollocks bugger douche douchebag douchebags
    effing fck fcking fuk fukin fuking fkn stfu gtfo wtf
""".split()  # noqa: SIM905
_KNOWN = frozenset(_WORDS)
# Inside any word, as in "clusterfuck" and "dipshit".
_STEMS = re.compile(r"fuck|bitch|shit(?!ake|su|zu|[ao]$)")
# Swearing only in these phrases, and no swearing in those.
_OATHS = PhraseList(
    (
        *("the hell", "to hell", "as hell", "like hell", "oh hell", "bloody hell", "holy hell"),
        *("fucking hell", "hell no", "hell yes", "hell yeah", "hell of a", "hell out", "hell with"),
        # What Whisper writes where it may not write stars.
        *("what the f", "the f up", "f you", "f off", "f ing", "f cking", "f ck", "f cked"),
    )
)
_OATH_WORDS = frozenset(("hell", "f", "ing", "cking", "ck", "cked"))
# Dick with a capital is a name, except after these.
_BEFORE_NOUNS = {"a", "the", "my", "your", "his", "you", "some", "little", "big", "total", "fucking", "suck"}
_HARMLESS = PhraseList(
    ("moby dick", "pussy cat*", "pussy willow*", "cock a doodle", "pin prick*", "prick up")
)
_MASKED = re.compile(
    r"(?<![\w*])[a-z]+(?:[*#@$%!]+[a-z]+)*[*#@$%]*|(?<![\w*])\*+[a-z]+(?![\w*])", re.IGNORECASE
)
_MASK = re.compile(r"[*#@$%!]+")
_DASHED = re.compile(r"\bf[-_'’–—]+(?:c?k)?(ing|in|ed|(?<=k))\b", re.IGNORECASE)
# A masked word is shorter than this.
_LONGEST = 20


def _filled(found: re.Match[str]) -> str:
    if len(word := found[0].lower()) > _LONGEST or not _MASK.search(word):
        return found[0]
    # A sign stands for a letter, but people miscount a run of them.
    exact = _MASK.sub(lambda run: "." * len(run[0]), word)
    loose = _MASK.sub(lambda run: ".{2,5}" if len(run[0]) > 2 else "." * len(run[0]), word)
    return next((each for shape in (exact, loose) for each in _WORDS if re.fullmatch(shape, each)), found[0])


def unmasked(word: str) -> str:
    """`f***ing` as the word that it stands for, which a text model knows. Any other word is unchanged."""
    return _MASKED.sub(_filled, _DASHED.sub(r"fuck\1", word))


def swear_words(words: Sequence[str], spelt: Sequence[Sequence[str]]) -> set[int]:
    """The places of the swear words among `words`, given what `phrases.spell` makes of them."""
    found = {
        at
        for at, own in enumerate(spelt)
        if any(each in _KNOWN or _STEMS.search(each) for each in own)
        and not (own == ["dick"] and "Dick" in words[at] and not (at and _BEFORE_NOUNS & {*spelt[at - 1]}))
    }
    found |= {at for span in _OATHS.find(spelt) for at in span if not _OATH_WORDS.isdisjoint(spelt[at])}
    return found - {at for span in _HARMLESS.find(spelt) for at in span}
