"""What can be wrong with a recording."""

from dataclasses import dataclass, field

# No word fits in less. Healthy files lose that much at a splice, and their clocks are that far out.
GLITCH_SECONDS = 0.1
CUT_OFF = "is damaged (cut off)"


class Unreadable(Exception):
    """Why a recording cannot be read, without its name."""


@dataclass(frozen=True)
class Damage:
    """A stretch that is lost, in seconds on the player's clock."""

    start: float
    end: float
    # What a message says of the recording.
    fault: str = field(default="is damaged", compare=False)
