"""Finding listed phrases among words, whatever their letter case and punctuation."""

from collections.abc import Iterable, Iterator, Sequence

from detoxy.text.normalise import normalise, tokens


def spell(text: str, language: str = "en") -> list[str]:
    """The normalised words that are compared. A possessive is the word itself."""
    return [each.removesuffix("'s") for each in tokens(normalise(text, language))]


class PhraseList:
    """A phrase matches whole words. One that ends in `*` matches any ending of its last word."""

    def __init__(self, phrases: Iterable[str], language: str = "en") -> None:
        self.whole: set[str] = set()
        self.open: set[str] = set()
        self.longest = 0
        for phrase in phrases:
            words = spell(phrase, language)
            (self.open if phrase.endswith("*") else self.whole).add(" ".join(words))
            self.longest = max(self.longest, len(words))
        self.open_lengths = {len(each) for each in self.open}

    def find(self, spelt: Sequence[Sequence[str]]) -> Iterator[range]:
        """The places of each match, among words of which each has been through `spell`."""
        flat = [(at, each) for at, own in enumerate(spelt) for each in own]
        for first, (start, _) in enumerate(flat):
            before = ""
            for end, word in flat[first : first + self.longest]:
                text = before + word
                stems = (text[:length] for length in self.open_lengths if length > len(before))
                if text in self.whole or not self.open.isdisjoint(stems):
                    yield range(start, end + 1)
                before = f"{text} "
