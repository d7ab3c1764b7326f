"""From what was found in a recording or a stream to the stretches of sound that are covered."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from detoxy.audio.cover import Cover, covered
from detoxy.detection.inputs import Array
from detoxy.detection.moderation import TOXIC, Moderator
from detoxy.detection.results import Result, Segment, Unchecked
from detoxy.detection.swearing import PROFANITY

# Seconds. A word's first sound comes before its time, and its last may be drawn out until the next word.
# They were chosen on other speech than benchmarks/words.py reports on.
_BEFORE, _AFTER, _BEFORE_NEXT = 0.04, 0.4, 0.06


@dataclass(frozen=True)
class RedactOptions:
    # Silence in the place of a bleep.
    mute: bool = False
    # Whether swearing stays, where it is not toxic.
    keep_swearing: bool = False
    # Whether speech that could not be checked stays. Otherwise it is muted.
    keep_unchecked: bool = False
    # Whether all of a toxic segment is covered, and not only the words to blame.
    whole_segments: bool = False


@dataclass(frozen=True)
class Redaction:
    # Of the original.
    result: Result
    covers: list[Cover]
    notes: list[str] = field(default_factory=list)


def _covers(segment: Segment, options: RedactOptions) -> Iterator[Cover]:
    words, place = segment.words or [], (options.mute, segment.channel, segment.track)
    chosen = [bool(each.categories) and (segment.toxic or not options.keep_swearing) for each in words]
    if segment.toxic and (options.whole_segments or not any(chosen)):
        yield Cover(segment.start, segment.end, *place, segment.text, segment.detected or [TOXIC])
        return
    if not words and PROFANITY in (segment.detected or ()) and not options.keep_swearing:
        yield Cover(segment.start, segment.end, *place, None, [PROFANITY])
    for is_chosen, places in groupby(range(len(words)), chosen.__getitem__):
        run = list(places)
        if is_chosen:
            own, rest = words[run[0] : run[-1] + 1], words[run[-1] + 1 :]
            limit = rest[0].start - _BEFORE_NEXT if rest else segment.end
            end = max(own[-1].end, min(own[-1].end + _AFTER, limit))
            reasons = list(dict.fromkeys(name for each in own for name in each.categories or ()))
            text = " ".join(each.word for each in own)
            yield Cover(round(max(own[0].start - _BEFORE, 0), 3), round(end, 3), *place, text, reasons)


def find_covers(
    segments: Iterable[Segment], unchecked: Iterable[Unchecked], options: RedactOptions
) -> list[Cover]:
    """In order of their start. Those of a segment depend on no other, so a stream can ask as each ends."""
    covers = [cover for each in segments for cover in _covers(each, options)]
    if not options.keep_unchecked:
        covers += [
            Cover(each.start, each.end, True, each.channel, each.track, None, [each.reason])
            for each in unchecked
        ]
    return sorted(covers, key=lambda each: each.start)


def limits_of(moderator: Moderator) -> Iterator[str]:
    """What a user would expect to be covered, and this model cannot find."""
    if not moderator.score_texts:
        yield "An end-to-end model has no words, so its flagged segments are covered whole."
    if not moderator.knows_swearing and PROFANITY not in moderator.own.categories:
        yield f"Swearing is not found: that takes English words, or a model with the category {PROFANITY}."


def covered_array(array: Array, shape: tuple[int, ...], covers: Sequence[Cover]) -> NDArray[Any]:
    """In the type and scale of the user's array, and in its `shape`."""
    copy, scale = array.samples.copy(), np.float64(array.full_scale)
    for cover in covers:
        # With room for its fades.
        first, last = (
            max(int((cover.start - _BEFORE) * array.rate), 0),
            int((cover.end + _BEFORE) * array.rate),
        )
        sound = scale * covered(copy[first:last] / scale, first, array.rate, [cover])
        copy[first:last] = np.rint(sound) if copy.dtype.kind == "i" else sound
    return (copy if len(copy) == shape[0] else copy.T).reshape(shape)
