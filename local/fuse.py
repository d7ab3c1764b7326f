"""Stage 6: fuse the scores of the systems in LISTENER, which has WEIGHT, and CASCADE, into OUT/<set>."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from detoxy.cli.script import script
from detoxy.config.schema import Resources
from detoxy.datadir.categories import SCORES
from detoxy.detection.calibration import fused
from detoxy.evaluation.scores import read_scores, write_scores
from detoxy.recipe.context import Context
from detoxy.recipe.step import Step
from local.shared.speeds import table_seconds
from local.shared.systems import fusions, scoring_steps

REVISION = 1


def declare(context: Context) -> Iterator[Step]:
    layout = context.layout
    for system in fusions(context):
        folders = list(map(layout.exp, (*system.parts, system.experiment)))
        for step, sets in scoring_steps(context, system, layout.root):
            yield replace(
                step,
                arguments=[str(system.weight), *folders, *sets],
                inputs=[layout.scores(part, name) for part in system.parts for name in sets],
                optional=[layout.scores(system.parts[1], name).with_name(SCORES) for name in sets],
                resources=Resources(memory_gb=1),
                cpu_seconds=table_seconds(context),
            )


def main(weight: float, listener: Path, cascade: Path, out: Path, sets: list[str]) -> None:
    for name in sets:
        heard, read = (read_scores(folder / name / "scores") for folder in (listener, cascade))
        (out / name).mkdir(parents=True, exist_ok=True)
        if (cascade / name / SCORES).exists():
            shutil.copyfile(cascade / name / SCORES, out / name / SCORES)
        scores = fused(list(heard.values()), [read[key] for key in heard], weight)
        write_scores(out / name / "scores", list(heard), scores.tolist())


if __name__ == "__main__":
    script(main)
