"""Frames put where a player has them.

Counting samples is exact but knows no gaps, and timestamps know gaps but are rounded and now and then
false. So samples are counted, and the timestamps are obeyed once they disagree for several frames.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from detoxy.audio.damage import GLITCH_SECONDS, Damage
from detoxy.audio.packets import Frame

# A longer gap is a clock that was reset or is corrupt, and is closed up.
LONGEST_GAP_SECONDS = 3600
# All gaps together may be longer by this many times the sound. A muted microphone sends a frame in twenty.
_GAPS_PER_SECOND = 25
# Timestamps that fall back by less belong to a sound card that runs fast. By more, they start anew.
_LONGEST_OVERLAP_SECONDS = 1
_WITNESSES = 32
# Ogg's timestamps show a lost page only on the page after the next.
_SUSPICION_SECONDS = 3
# Sound files in good order have a few glitches, such as where a broadcast was spliced.
_FORGIVEN_GLITCHES = 5


@dataclass(frozen=True)
class Shift:
    """Seconds of silence to put in, or if negative, seconds to make up by playing faster."""

    seconds: float


class Clock:
    """`origin` is the timestamp that a player shows as 0, and none after `end` is believed.

    An `exact` clock is that of a lossless file, where the smallest gap is damage.
    """

    def __init__(self, origin: float, position: float, end: float | None, exact: bool = False) -> None:
        self.origin, self.position, self.end, self.exact = origin, position, end, exact
        self.tolerance = 1e-4 if exact else GLITCH_SECONDS
        self.glitches = 0 if exact else _FORGIVEN_GLITCHES
        self.allowance = float(LONGEST_GAP_SECONDS)
        self.suspect_since: float | None = None
        # Whether a jump was closed up, so that timestamps no longer say where a frame is.
        self.jumped = False

    def place(self, frames: Iterable[Frame]) -> Iterator[Frame | Shift | Damage]:
        source = iter(frames)
        ahead: deque[Frame] = deque()
        while frame := ahead.popleft() if ahead else next(source, None):
            if frame.suspect and self._suspected() is None:
                self.suspect_since = self.position
            lag = 0.0 if frame.time is None else frame.time - self.origin - self.position
            if frame.lost or abs(lag) > self.tolerance:
                ahead.extend(islice(source, _WITNESSES - len(ahead)))
                # ASF shows the gap a few frames before the bytes that it skipped.
                if self._suspected() is None and any(each.suspect for each in ahead):
                    self.suspect_since = self.position
                yield from self._mend(frame, self._agreed(lag, frame, ahead))
            self.position += frame.seconds
            self.allowance += _GAPS_PER_SECOND * frame.seconds
            yield frame

    def forgives(self, lost: float) -> bool:
        self.glitches -= 1
        return lost < GLITCH_SECONDS and self.glitches >= 0

    def _suspected(self) -> float | None:
        """Where the loss began, if a gap now would be one."""
        if self.suspect_since is not None and self.position - self.suspect_since <= _SUSPICION_SECONDS:
            return self.suspect_since
        return self.position if self.exact else None

    def _agreed(self, lag: float, frame: Frame, ahead: Iterable[Frame]) -> float:
        """As much of a frame's lag as the frames after it share."""
        lags, position = [lag], self.position + frame.seconds
        for each in ahead:
            if each.time is not None:
                lags.append(each.time - self.origin - position)
            position += each.seconds
        return max(min(lags), 0.0) if lag > 0 else min(max(lags), 0.0)

    def _mend(self, frame: Frame, lag: float) -> Iterator[Shift | Damage]:
        past_end = self.end is not None and (frame.time or 0) > self.end + 1 and lag > self.tolerance
        if past_end or not -_LONGEST_OVERLAP_SECONDS <= lag <= min(self.allowance, LONGEST_GAP_SECONDS):
            self.origin, self.jumped, lag = self.origin + lag, True, 0.0
        start = self._suspected() if lag > self.tolerance else None
        if frame.lost and not self.forgives(frame.lost):
            yield Damage(self.position, self.position + (lag if lag > 0.001 else frame.seconds))
        elif start is not None and not (frame.lost and lag < frame.lost + self.tolerance):
            yield Damage(start, self.position + lag)
        elif abs(lag) <= self.tolerance:
            return
        self.position += lag
        self.allowance -= max(lag, 0.0)
        yield Shift(lag)
