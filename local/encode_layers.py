"""Stage 5: the mean over time of each layer of MODEL, for sets of WORKDIR, into parts of OUT/<set>/means."""

from collections.abc import Iterator
from pathlib import Path

from detoxy.cli.script import script
from detoxy.config.schema import Resources
from detoxy.files import Shard
from detoxy.recipe.context import Context
from detoxy.recipe.step import Step
from detoxy.workdir import Layout
from local.shared.features import cache_options, means_experiment, means_folder
from local.shared.labelled import other_sets, usual_sets
from local.shared.speeds import audio_seconds, forward_seconds
from local.shared.systems import end_to_end_systems
from local.shared.training import indexes
from local.shared.weights import weights, weights_gb

REVISION = 1


def declare(context: Context) -> Iterator[Step]:
    """One pass of each frozen encoder, which all the systems and probes that read it share."""
    profile, layout = context.profile, context.layout
    configs = (system.config for system in end_to_end_systems(context))
    frozen = [config.model for config in configs if config.model and means_folder(context, config)]
    groups = {"encode": ["train", *usual_sets(context)]} | {
        f"encode_{name}": [name] for name in other_sets(context)
    }
    for name in dict.fromkeys([*frozen, *(config.model for config in profile.probe.values())]):
        model, experiment = weights(context, name), means_experiment(context, name)
        out = layout.exp(experiment)
        for prefix, sets in groups.items():
            yield Step(
                f"{prefix}_{out.name}",
                [model, layout.root, out, *sets, *context.precision],
                options=cache_options(context),
                inputs=[model, *indexes(context, sets)],
                outputs=[out / each / "means" for each in sets],
                owns=[out / each for each in sets],
                gather={out / each / "means": out / each / "parts" for each in sets},
                on_demand=True,
                experiment=experiment,
                cpu_seconds=forward_seconds(weights_gb(context, name), audio_seconds(context, sets)),
                resources=Resources(memory_gb=4, gpu=True),
            )


def main(
    model: Path,
    workdir: Path,
    out: Path,
    sets: list[str],
    *,
    cache_gb: float,
    precision: str = "auto",
    ngpu: int = 0,
    shard: Shard = Shard(),
) -> None:
    from detoxy.models.device import choose_device
    from detoxy.models.encoder import load_encoder
    from detoxy.training.end_to_end import SpeechSets
    from detoxy.training.means import write_means

    device = choose_device(precision, ngpu)
    encoder, speech = load_encoder(model, device), SpeechSets(Layout(workdir), cache_gb, device)
    for name in sets:
        write_means(encoder, speech.features(name, encoder)[1], device, out / name / "parts", shard)


if __name__ == "__main__":
    script(main)
