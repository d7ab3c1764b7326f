"""What the user asked run.sh for."""

import re
import shlex
from dataclasses import dataclass, field, fields
from pathlib import Path

from detoxy.errors import UserError

LAST_STAGE = 8
DEFAULT_SEED = 1
MOST_SEEDS = 100
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")


@dataclass(frozen=True)
class Request:
    # How run.sh was called, and from where.
    program: str
    start: Path
    recipe: Path
    profile: str
    workdir: Path
    stage: int = 0
    stop_stage: int = LAST_STAGE
    labels: Path | None = None
    systems: str = ""
    overrides: str = ""
    tag: str = ""
    max_utts: int | None = None
    # One, or several with commas between them.
    seed: str = str(DEFAULT_SEED)
    nj: int | None = None
    ngpu: int | None = None
    nodes: int | None = None
    cmd: str = ""
    corpora: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not 0 <= self.stage <= LAST_STAGE:
            raise UserError(f"--stage is {self.stage}; expected 0 to {LAST_STAGE}")
        if self.stage > self.stop_stage:
            raise UserError(f"--stage {self.stage} --stop-stage {self.stop_stage} is no range of stages")
        for option, least in (("max_utts", 2), ("nj", 1), ("ngpu", 0), ("nodes", 1)):
            if (value := getattr(self, option)) is not None and not least <= value < 2**31:
                raise UserError(f"--{option.replace('_', '-')} is {value}; expected {least} to {2**31 - 1}")
        if self.tag and not NAME.fullmatch(self.tag):
            raise UserError(f"--tag is '{self.tag}'; expected up to 64 letters, digits, '_', '.' or '-'")

    @property
    def seeds(self) -> list[int]:
        words = self.seed.replace(",", " ").split()
        if not (0 < len(words) <= MOST_SEEDS and all(re.fullmatch("[0-9]{1,9}", word) for word in words)):
            raise UserError(f"--seed is '{self.seed}'; expected 1 to {MOST_SEEDS} numbers, such as 1,2,3")
        return list(dict.fromkeys(map(int, words)))

    def command(self, stage: int, stop_stage: int) -> str:
        """The same call for other stages, ready to paste."""
        words = [self.program, "--stage", str(stage), "--stop-stage", str(stop_stage)]
        for option in fields(self):
            value = getattr(self, option.name)
            if option.name not in ("program", "start", "recipe", "stage", "stop_stage", "corpora") and (
                value != option.default
            ):
                words += [f"--{option.name.replace('_', '-')}", str(value)]
        return shlex.join(words)
