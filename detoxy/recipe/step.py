"""What a script declares about each job that it can do."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any

from detoxy.config.schema import Resources
from detoxy.recipe.lines import Line


@dataclass(frozen=True)
class Step:
    """One run of `SCRIPT [SETTINGS] ARGUMENTS... OPTIONS... [--ngpu N] [--shard N/COUNT]`.

    A step is fresh while its outputs exist and its fingerprint is what it was when it ran: the script's
    name and revision, the settings, arguments and signature, and the contents of the files that it reads.
    """

    name: str
    arguments: Sequence[str | int | Path] = ()
    _: KW_ONLY

    # What it reads and writes.

    # Files, or folders that stand for the files directly in them. It needs the steps that write them.
    inputs: Sequence[Path] = ()
    # Inputs that count only if they exist. Giving a step a further one leaves its finished runs fresh.
    optional: Sequence[Path] = ()
    # The user's own code that it runs, such as a model's file.
    sources: Sequence[Path] = ()
    outputs: Sequence[Path] = ()
    # What is cleared when the step is stale; by default its outputs. While it is only unfinished, the
    # script resumes from this.
    owns: Sequence[Path] | None = None
    # What cannot be made again, such as trained weights, is moved aside instead of cleared.
    precious: bool = False
    # For an array job: each output, and the folder of parts that is joined into it afterwards.
    gather: Mapping[Path, Path] = field(default_factory=dict)
    # For a joined output that must not be empty, what to say if it is.
    if_empty: Mapping[Path, str] = field(default_factory=dict)

    # What else decides its result.

    # A dataclass, which the script gets as a YAML file and reads with `config.typed.load`.
    settings: Any = None
    signature: Any = None
    # Like the signature, but it counts only if both the step and its record have one. So a released step
    # can gain one.
    watch: str | None = None
    # For the checkout's scripts, and by default their REVISION. Any other script is among the sources.
    revision: int | None = None
    # Arguments that do not change the result.
    options: Sequence[str | int | Path] = ()

    # When it runs.

    # The names in --systems that ask for it. With none, it runs whichever systems are chosen.
    systems: Sequence[str] = ()
    # Whether it runs only for the sake of a step that needs it.
    on_demand: bool = False
    # Whether it is never fresh.
    every_time: bool = False
    # The steps that it needs, in place of those that write its inputs.
    needs: Sequence[str] | None = None
    # Why it cannot run, such as a corpus that is not set. This stops only a run that needs the step.
    obstacle: str | None = None
    # The folder under exp/ that the step belongs to, without any tag.
    experiment: str | None = None

    # What it takes.

    resources: Resources = field(default_factory=Resources)
    # How many GPUs or nodes it has work for. A script whose resources have `gpu` is given --ngpu.
    ranks: int = 1
    # Whether it goes on where it was stopped, as array jobs do in any case.
    resumes: bool = False
    # For --dry-run, roughly: the size of what it writes, and its time on one CPU thread. None is unknown.
    disk_gb: float | None = 0.0
    cpu_seconds: float | None = None

    # What it tells.

    # Printed at the start of every run that needs the step.
    warnings: Sequence[str] = ()
    # Files that are printed when it has run, such as counts of rows.
    summaries: Sequence[Path] = ()
    # A dataclass that says what its outputs are. It is kept in the record, for the steps that sum up a run.
    about: Any = None

    # The line of run.sh that names its script, which the engine fills in.
    line: Line = field(default_factory=Line)

    @property
    def stage(self) -> int:
        return self.line.stage

    @property
    def script(self) -> str:
        return self.line.script.stem if self.line.script else ""

    @property
    def owned(self) -> Sequence[Path]:
        return self.outputs if self.owns is None else self.owns
