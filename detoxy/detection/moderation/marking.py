"""Finding the words that make a text model flag a text, by asking it about the text without them.

It needs nothing of the model but its scores, so it serves any.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from detoxy.detection.calibration import log_odds
from detoxy.models.text_scorer import Probabilities, sentences

# The cost of a sentence grows with the square of its length, so a longer one is read in parts.
_MOST_WORDS = 40
# Each round takes out the word whose loss helps most, and those that help at least this share as much.
_ROUNDS, _SHARE = 3, 0.5
# Rounds are dear, so only this many words of a text's flagged sentences get them.
_MOST_SEARCHED = 100


def _sentences(words: Sequence[str]) -> Iterator[list[int]]:
    """The places of the words of each. Empty words are no part of any."""
    places = [at for at, word in enumerate(words) if word]
    start = 0
    for sentence in sentences(" ".join(words[at] for at in places)):
        own = places[start : (start := start + len(sentence.split()))]
        yield from (part.tolist() for part in np.array_split(own, len(own) // (_MOST_WORDS + 1) + 1))


@dataclass(frozen=True)
class Marker:
    score_texts: Callable[[Sequence[str]], Probabilities]
    # For each column of the scores that is to be explained, its threshold.
    limits: Mapping[int, float]

    def _excess(self, words: Sequence[str], choices: Sequence[Sequence[int]]) -> NDArray[np.float64]:
        """For each choice of words and each column, the log-odds above the threshold."""
        rows = self.score_texts([" ".join(words[at] for at in each) for each in choices])
        return log_odds(rows[:, list(self.limits)]) - log_odds(list(self.limits.values()))

    def _causes(
        self, words: Sequence[str], places: list[int], whole: NDArray[np.float64], rounds: int
    ) -> dict[int, set[int]]:
        columns, is_over = np.array(list(self.limits)), whole > 0
        # Rude words first: among several, leaving out one changes nothing.
        alone = (self._excess(words, [[at] for at in places]) > 0) & is_over
        causes = {at: set(columns[own].tolist()) for at, own in zip(places, alone, strict=True) if own.any()}
        for number in range(rounds + 1):
            rest = [at for at in places if at not in causes]
            excess = self._excess(words, [rest])[0] if causes else whole
            if not rest or not (left := (excess > 0) & is_over).any():
                break
            if number < rounds:
                without = self._excess(words, [[each for each in rest if each != at] for at in rest])
                gains = (excess - without)[:, left].sum(1)
                # Where no word stands out, or many rounds did not help, it is the sentence as a whole.
                if gains.max() > 0:
                    rest = [at for at, gain in zip(rest, gains, strict=True) if gain >= _SHARE * gains.max()]
            causes |= {at: set(columns[left].tolist()) for at in rest}
        return causes

    def __call__(self, words: Sequence[str]) -> dict[int, set[int]]:
        """For a flagged text, the place of each word to blame, with the columns that it raises."""
        if not any(words):
            return {}
        parts = list(_sentences(words))
        excess, causes, searched = self._excess(words, parts), dict[int, set[int]](), 0
        for places, own in zip(parts, excess, strict=True):
            if (own > 0).any():
                searched += len(places)
                causes |= self._causes(words, places, own, _ROUNDS if searched <= _MOST_SEARCHED else 0)
        if causes:
            return causes
        # Either its sentences are flagged only together, or only a fusion's listener finds it toxic.
        # The text model cannot tell what the listener heard, so no word is cleared then.
        whole = list(chain(*parts))
        blamed = parts[excess.max(1).argmax()] if (self._excess(words, [whole]) > 0).any() else whole
        return {at: set(self.limits) for at in blamed}
