"""Stage 0: download a published model to the Hugging Face cache, and link to its files from OUT."""

from collections.abc import Iterator
from pathlib import Path

from detoxy.cli.script import script
from detoxy.recipe.context import Context
from detoxy.recipe.step import Step
from local.shared.speeds import DOWNLOAD_SECONDS_A_GB
from local.shared.weights import known_gb, named_weights, weights_gb

REVISION = 1


def declare(context: Context) -> Iterator[Step]:
    for name, folder in named_weights(context).items():
        if not Path(name).is_absolute():
            yield Step(
                f"model_{folder.name}",
                [name, folder],
                # Its config stands for the links, which dangle once the hub's cache is cleared.
                outputs=[folder, folder / "config.json"],
                owns=[folder],
                on_demand=True,
                cpu_seconds=DOWNLOAD_SECONDS_A_GB * weights_gb(context, name),
                disk_gb=known_gb(context, name),
            )


def main(name: str, out: Path) -> None:
    from detoxy.models.hub import link_model

    link_model(name, out)


if __name__ == "__main__":
    script(main)
