"""Dividing utterances among sets so that no speaker is in two."""

import random
from collections import defaultdict
from collections.abc import Mapping, Sequence

from detoxy.datadir.directory import Utterance
from detoxy.errors import UserError

# With few speakers the shares depend on luck, so the best of several draws is kept. With many, one will do.
_MOST_DRAWS, _SPEAKERS_DRAWN = 200, 20000

Counts = list[int]


def split_by_speaker(
    utterances: Sequence[Utterance], shares: Mapping[str, float], seed: int
) -> dict[str, list[Utterance]]:
    """Give each set about its share of each label. The order of `utterances` makes no difference."""
    speakers: dict[str, Counts] = defaultdict(lambda: [0, 0])
    for utterance in utterances:
        speakers[utterance.speaker][utterance.label or 0] += 1
    if len(speakers) < len(shares):
        raise UserError(
            f"splitting by speaker into {', '.join(shares)} takes at least {len(shares)} speakers, and there "
            f"are {len(speakers)}; make a directory for each of train, dev and test instead"
        )
    totals = [sum(counts[label] for counts in speakers.values()) for label in (0, 1)]
    targets = {
        name: [max(total, 1) * share / sum(shares.values()) for total in totals]
        for name, share in shares.items()
    }
    order, chance = sorted(speakers), random.Random(seed)
    draws = []
    for _ in range(max(min(_SPEAKERS_DRAWN // len(order), _MOST_DRAWS), 1)):
        chance.shuffle(order)
        draws.append(_deal({speaker: speakers[speaker] for speaker in order}, targets))
    homes = min(draws, key=lambda draw: draw[0])[1]
    return {name: [each for each in utterances if homes[each.speaker] == name] for name in shares}


def _deal(
    speakers: Mapping[str, Counts], targets: Mapping[str, list[float]]
) -> tuple[tuple[int, float], dict[str, str]]:
    """Give each speaker in turn to the set that most lacks their labels. The result comes with its cost."""
    held = {name: [0, 0] for name in targets}
    homes, empty = {}, list(targets)
    for speaker, counts in speakers.items():
        fullness = {
            name: sum(counts[label] * held[name][label] / targets[name][label] for label in (0, 1))
            for name in targets
        }
        home = homes[speaker] = empty.pop() if empty else min(fullness, key=fullness.__getitem__)
        held[home] = [before + more for before, more in zip(held[home], counts, strict=True)]
    cells = [(held[name][label], targets[name][label]) for name in targets for label in (0, 1)]
    absent_labels = sum(not count for count, _ in cells)
    return (absent_labels, sum((count - target) ** 2 / target for count, target in cells)), homes
