"""Stage 5: run a classifier of speech on sets of WORKDIR, into OUT/<set>/scores."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from detoxy.cli.script import script
from detoxy.recipe.context import Context
from detoxy.recipe.step import Step
from detoxy.workdir import Layout
from local.shared.features import feature_files, feature_options
from local.shared.systems import end_to_end_systems, scoring_steps

REVISION = 1


def declare(context: Context) -> Iterator[Step]:
    for system in end_to_end_systems(context):
        for step, sets in scoring_steps(context, system, context.layout.root):
            inputs = [*step.inputs, *feature_files(context, system.config, sets)]
            # The model's folder has a copy of the file that the profile names.
            options = [*feature_options(context, system.config), *["--trust-code"] * bool(system.config.file)]
            yield replace(step, inputs=inputs, options=options)


def main(
    model: Path,
    workdir: Path,
    out: Path,
    sets: list[str],
    *,
    cache_gb: float,
    means: Path | None = None,
    spare: list[int] = [],  # noqa: B006
    trust_code: bool = False,
    precision: str = "auto",
    ngpu: int = 0,
) -> None:
    from detoxy.models.device import choose_device
    from detoxy.training.end_to_end import SpeechSets, score_end_to_end

    speech = SpeechSets(Layout(workdir), cache_gb, choose_device(precision, ngpu), means, spare)
    score_end_to_end(model, speech, sets, out, trust_code)


if __name__ == "__main__":
    script(main)
