"""Convert a fairseq wav2vec 2.0 checkpoint, pre-trained or CTC, to the transformers folder OUT."""

from collections.abc import Iterator
from pathlib import Path

from detoxy.cli.script import script
from detoxy.config.schema import Resources
from detoxy.recipe.context import Context
from detoxy.recipe.step import Step
from local.shared.speeds import BRIEF_SECONDS
from local.shared.weights import named_weights, weights_gb

REVISION = 1


def declare(context: Context) -> Iterator[Step]:
    for name, folder in named_weights(context).items():
        if (source := Path(name)).is_absolute():
            yield Step(
                f"model_{folder.name}",
                [name, folder],
                inputs=[source],
                outputs=[folder, folder / "config.json"],
                owns=[folder],
                precious=True,
                on_demand=name != context.profile.export.recogniser,
                obstacle=None if source.exists() else f"the weights {source} do not exist",
                resources=Resources(memory_gb=12),
                cpu_seconds=BRIEF_SECONDS,
                disk_gb=weights_gb(context, name),
            )


def main(checkpoint: Path, out: Path) -> None:
    from detoxy.wav2vec.to_transformers import convert_checkpoint

    convert_checkpoint(checkpoint, out)


if __name__ == "__main__":
    script(main)
