"""Keeping the sentences of dev and test away from a text teacher and its pupils."""

import re
from collections import defaultdict
from collections.abc import Iterable

from detoxy.corpora.tables import read_tables
from detoxy.curation.lesson_settings import HeldOutSets
from detoxy.datadir.directory import read_table
from detoxy.models.text_scorer import sentences
from detoxy.text.normalise import normalise

# A held-out sentence of so many words bars any text that has it inside. A shorter one is common property.
_QUOTED_WORDS = 5
# Also after a closing quote or an ellipsis, where a text model would read on.
_SENTENCE_END = re.compile(r"""(?<!Mr)(?<!Mrs)(?<!Dr)[.!?…]["'”’)]*\s""")


class HeldOutText:
    """Answers whether a text is a held-out one, shares a sentence with one, or quotes one."""

    def __init__(self, texts: Iterable[str], language: str = "en") -> None:
        self.language = language
        self._sentences = {form for text in set(texts) for form in self._forms(text)}
        self._by_opening: dict[tuple[str, ...], list[list[str]]] = defaultdict(list)
        for words in map(str.split, self._sentences):
            if len(words) >= _QUOTED_WORDS:
                self._by_opening[tuple(words[:_QUOTED_WORDS])].append(words)

    def _forms(self, text: str) -> set[str]:
        parts = {text, *sentences(text), *_SENTENCE_END.split(text)}
        return {normalise(each, self.language) for each in parts} - {""}

    def is_quoted_in(self, text: str) -> bool:
        """Whether the words of `text`, however they are punctuated, are a held-out text or quote one."""
        words = normalise(text, self.language).split()
        return " ".join(words) in self._sentences or any(
            words[at : at + len(quoted)] == quoted
            for at in range(len(words))
            for quoted in self._by_opening.get(tuple(words[at : at + _QUOTED_WORDS]), ())
        )

    def __contains__(self, text: str) -> bool:
        return not self._sentences.isdisjoint(self._forms(text)) or self.is_quoted_in(text)


def read_held_out(sets: HeldOutSets) -> HeldOutText:
    paths = (folder / "text" for folder in sets.folders)
    texts = [text for path in paths if path.exists() for text in read_table(path).values()]
    texts += (row.text for path in sets.tables if path.exists() for row in read_tables([path], sets.columns))
    return HeldOutText(texts, sets.language)
