"""The parts of a result as people read them, for the commands, the formats and the page."""

from collections.abc import Sequence
from itertools import groupby

from detoxy.audio.cover import Cover
from detoxy.detection.results import (
    Channel,
    Failure,
    Reason,
    Result,
    Segment,
    TextResult,
    Unchecked,
    Word,
    independent,
)

REASONS: dict[Reason, str] = {
    "damaged": "the file is damaged",
    "language": "speech in another language",
    "unclear": "the words are unclear",
}


def printable(text: str) -> str:
    """With escapes for line breaks, a terminal's control codes and the stray bytes of a file's name."""
    # Emoji and Persian words hold these two joiners.
    return "".join(
        each if each.isprintable() or each in "\u200c\u200d" else each.encode("unicode_escape").decode()
        for each in text
    )


def clock(seconds: float, decimals: int = 1, hours: bool = False) -> str:
    minutes, rest = divmod(round(seconds * 10**decimals), 60 * 10**decimals)
    tail = f"{rest / 10**decimals:0{decimals + 3 if decimals else 2}.{decimals}f}"
    if hours or minutes >= 60:
        return f"{minutes // 60:0{2 if hours else 1}d}:{minutes % 60:02d}:{tail}"
    return f"{minutes}:{tail}"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def remark(result: Result) -> str:
    """What a reader needs beside the verdict."""
    if not result.segments and not result.unchecked:
        return "no speech"
    notes = []
    if len(result.segments) > 1 and (flagged := sum(segment.toxic for segment in result.segments)):
        doubt = "" if result.toxic else ", too little for its length"
        notes.append(f"{flagged} of {len(result.segments)} segments flagged{doubt}")
    if result.detected:
        notes.append(f"detected: {printable(', '.join(result.detected))}")
    if reasons := dict.fromkeys(each.reason for each in result.unchecked):
        notes.append(f"not all checked: {', '.join(reasons)}")
    return "; ".join(notes)


def failure_notice(failure: Failure) -> str:
    # The decoder names the file, but not the id that a wav.scp gives it.
    is_named = failure.file in failure.error or failure.file == "-"
    return failure.error if is_named else f"{failure.file}: {failure.error}"


def damage_notice(name: str, damaged: Sequence[Unchecked]) -> str:
    if not damaged:
        return ""
    more = f" and in {counted(len(damaged) - 1, 'more place')}" if damaged[1:] else ""
    return f"{name} is damaged at {clock(damaged[0].start)}{more}; only its intact parts were heard"


def place(part: Segment | Unchecked | Channel | Cover) -> str:
    """Its track and channel, where there is a choice."""
    numbers = {"track": part.track, "channel": part.channel}
    return " ".join(f"{name} {number}" for name, number in numbers.items() if number)


def placed(span: Segment | Unchecked | Cover, text: str) -> str:
    return ": ".join(filter(None, (place(span), text)))


def stretch(span: Segment | Unchecked | Cover) -> str:
    """Its times, as a column of a table."""
    return f"{clock(span.start)}-{clock(span.end)}".rjust(17)


def is_notable(segment: Segment) -> bool:
    """A category, such as swearing, may be detected in a segment that is not toxic."""
    return segment.toxic or bool(independent(segment.detected or []) or marked_words(segment))


def marked_words(part: Segment | TextResult) -> list[Word]:
    return [each for each in part.words or () if each.categories]


def marked_runs(part: Segment | TextResult) -> list[tuple[str, str]]:
    """Its text in runs of words that are marked alike, each with their categories or none."""
    if not part.words:
        return [(printable(part.text or ""), "")]
    groups = groupby(part.words, lambda each: ", ".join(each.categories or ()))
    return [(printable(" ".join(each.word for each in run)), printable(names)) for names, run in groups]


def cause(part: Segment | TextResult) -> str:
    """Why it is flagged, beyond its words: what the policy bans in it, or when a listener found it toxic."""
    if part.banned:
        return f"policy: {printable(', '.join(part.banned))}"
    if isinstance(part, Segment) and part.moments:
        return "heard at " + ", ".join(f"{clock(each.start)}-{clock(each.end)}" for each in part.moments)
    return ""


def marked_text(part: Segment | TextResult) -> str:
    text = " ".join(f"[{words}]({names})" if names else words for words, names in marked_runs(part))
    return f"{text}  ({why})".lstrip() if (why := cause(part)) else text


def ranked(span: Segment | Unchecked | TextResult) -> list[tuple[str, float, bool]]:
    """Each category's name and score, and whether it is detected. Those come first, and the highest first."""
    if isinstance(span, Unchecked) or not span.categories:
        return []
    rows = ((name, score, name in (span.detected or ())) for name, score in span.categories.items())
    return sorted(rows, key=lambda row: (not row[2], -row[1]))


def category_scores(span: Segment | Unchecked | TextResult) -> list[str]:
    return [f"{printable(name)} {score:.2f}{'*' * detected}" for name, score, detected in ranked(span)]


def spans(result: Result, everything: bool = True) -> list[Segment | Unchecked]:
    """In order of time: what is unchecked, the notable segments and, with `everything`, the others."""
    shown: list[Segment | Unchecked] = [each for each in result.segments if everything or is_notable(each)]
    return sorted([*shown, *result.unchecked], key=lambda each: each.start)
