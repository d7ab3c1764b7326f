"""Stage 5: train a linear layer on each layer of MODEL, whose means are in MEANS, and score sets into OUT."""

from collections.abc import Iterator
from pathlib import Path

from detoxy.cli.script import script
from detoxy.config.schema import Probe
from detoxy.config.typed import load
from detoxy.recipe.context import Context
from detoxy.recipe.step import Step
from detoxy.report.contents import probed
from detoxy.workdir import Layout
from local.shared.features import category_files, label_files, means_experiment
from local.shared.labelled import scored_sets
from local.shared.speeds import head_seconds
from local.shared.systems import FOR_A_HEAD
from local.shared.weights import weights

REVISION = 1


def declare(context: Context) -> Iterator[Step]:
    layout, sets = context.layout, probed(scored_sets(context))
    for name, config in context.profile.probe.items():
        out, means = layout.exp(name), layout.exp(means_experiment(context, config.model))
        yield Step(
            f"probe_{out.name}",
            [weights(context, config.model), layout.root, means, out, *sets, "--seed", context.seed],
            inputs=[*(means / each / "means" for each in ("train", *sets)), *label_files(context)],
            optional=category_files(context),
            outputs=[layout.probed_layers(name), *(out / each for each in sets)],
            owns=[out],
            precious=True,
            settings=config,
            systems=[name],
            experiment=name,
            cpu_seconds=12 * head_seconds(context, config.training),
            resources=FOR_A_HEAD,
        )


def main(
    settings: Path, model: Path, workdir: Path, means: Path, out: Path, sets: list[str], *, seed: int = 1
) -> None:
    from detoxy.training.means import Means
    from detoxy.training.probe import probe_layers

    probe_layers(load(Probe, settings), model, Means(Layout(workdir), means), sets, out, seed)


if __name__ == "__main__":
    script(main)
