"""What the user asked run.sh for."""

import re
import shlex
from dataclasses import dataclass, field, fields
from pathlib import Path

from detoxy.config.profile import ROOT
from detoxy.errors import UserError

# The default of --stop-stage, as in run.sh.
EVERY_STAGE = 999999
# In db.sh, in place of a corpus's folder.
DOWNLOAD = "download"
DEFAULT_SEED = 1
MOST_SEEDS = 100
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")
_NOT_REPEATED = ("program", "start", "recipe", "stage", "stop_stage", "corpora", "shell_files")


def listed(option: str) -> list[str]:
    """The names in an option such as --systems."""
    return [name.strip() for name in option.split(",") if name.strip()]


@dataclass(frozen=True)
class Request:
    # How run.sh was called, and from where.
    program: str
    start: Path
    recipe: Path
    profile: str
    workdir: Path
    stage: int = 0
    stop_stage: int = EVERY_STAGE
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
    sweep: str = ""
    redo: str = ""
    corpora: dict[str, str] = field(default_factory=dict)
    # The checkout's run.sh, and that of the recipe which sources it.
    shell_files: list[Path] = field(default_factory=lambda: [ROOT / "run.sh"])

    def __post_init__(self) -> None:
        if self.stage > self.stop_stage:
            raise UserError(f"--stage {self.stage} --stop-stage {self.stop_stage} is no range of stages")
        for option, least in (("max_utts", 2), ("nj", 1), ("ngpu", 0), ("nodes", 1)):
            if (value := getattr(self, option)) is not None and not least <= value < 2**31:
                raise UserError(f"--{option.replace('_', '-')} is {value}; expected {least} to {2**31 - 1}")
        if self.tag and self.sweep:
            raise UserError("--sweep gives each value a tag of its own, so leave out --tag")
        if self.tag and not NAME.fullmatch(self.tag):
            raise UserError(f"--tag is '{self.tag}'; expected up to 64 letters, digits, '_', '.' or '-'")

    @property
    def seeds(self) -> list[int]:
        words = self.seed.replace(",", " ").split()
        if not (0 < len(words) <= MOST_SEEDS and all(re.fullmatch("[0-9]{1,9}", word) for word in words)):
            raise UserError(f"--seed is '{self.seed}'; expected 1 to {MOST_SEEDS} numbers, such as 1,2,3")
        return list(dict.fromkeys(map(int, words)))

    def covers(self, stage: int) -> bool:
        return self.stage <= stage <= self.stop_stage

    def command(self, stage: int, stop_stage: int) -> str:
        """The same call for other stages, ready to paste."""
        words = [self.program, "--stage", str(stage)]
        words += ["--stop-stage", str(stop_stage)] if stop_stage != EVERY_STAGE else []
        for option in fields(self):
            if option.name not in _NOT_REPEATED and (value := getattr(self, option.name)) != option.default:
                words += [f"--{option.name.replace('_', '-')}", str(value)]
        return shlex.join(words)
