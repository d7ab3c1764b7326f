"""What the pipeline knows about one step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from detoxy.config.schema import Resources
from detoxy.report.contents import SystemRow


@dataclass(frozen=True)
class Step:
    """One run of `local/<script>.py [SETTINGS] ARGUMENTS... OPTIONS... [--shard N/COUNT]`.

    A step is fresh while its script's name, settings, arguments, `signature` and the contents of its
    inputs are what they were when it ran, and its outputs exist. It depends on the steps whose outputs
    are among its inputs.
    """

    name: str
    stage: int
    script: str
    arguments: Sequence[str | int | Path]
    # Files, or folders that stand for the files directly in them.
    inputs: Sequence[Path]
    outputs: Sequence[Path]
    # What is cleared when the step is stale. While it is only unfinished, the script resumes from it.
    owns: Sequence[Path]
    # A dataclass, which the script gets as a YAML file and reads with `config.typed.load`.
    settings: Any = None
    # Whatever else the result depends on.
    signature: Any = None
    # The same, but a record that has none is taken to agree. So it can be added to a released step.
    watch: str | None = None
    # Arguments that do not change the result.
    options: Sequence[str | int | Path] = ()
    # For an array job: each output, and the folder of parts that is joined into it afterwards.
    gather: Mapping[Path, Path] = field(default_factory=dict)
    # For a joined output that must not be empty, what to say if it is.
    if_empty: Mapping[Path, str] = field(default_factory=dict)
    resources: Resources = field(default_factory=Resources)
    # A script whose resources have `gpu` is given --ngpu: at most 1 unless it is distributed.
    distributed: bool = False
    # What cannot be made again, such as trained weights, is moved aside instead of cleared.
    precious: bool = False
    # Whether it goes on where it was stopped, as array jobs do in any case.
    resumes: bool = False
    # The folder under exp/ that the step belongs to, without any tag.
    experiment: str | None = None
    # A rough size of what it writes, for --dry-run.
    disk_gb: float = 0.0
    # Why it cannot run, such as a corpus that is not set. This stops only a run that needs the step.
    obstacle: str | None = None
    # Printed at the start of every run that needs the step.
    warnings: Sequence[str] = ()
    # Outputs that are printed when it has run, such as counts of rows.
    summaries: Sequence[Path] = ()
    # The row that its outputs are the scores of.
    row: SystemRow | None = None
