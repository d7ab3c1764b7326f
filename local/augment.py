"""Stage 2: randomly degraded copies of the clips in DUMP, into OUT. One task of an array job."""

from collections.abc import Iterator
from pathlib import Path

from detoxy.cli.script import script
from detoxy.config.schema import Augment, Resources
from detoxy.config.typed import load
from detoxy.datadir.copies import AUGMENTED
from detoxy.files import Shard
from detoxy.recipe.context import Context
from detoxy.recipe.step import Step
from local.shared.amounts import WAV_GB, set_hours
from local.shared.speeds import DEGRADING_SPEED, audio_seconds

REVISION = 1


def declare(context: Context) -> Iterator[Step]:
    config, dump, out = context.profile.augment, context.layout.dump("train"), context.layout.dump(AUGMENTED)
    yield Step(
        f"dump_{AUGMENTED}",
        [dump, out, "--seed", context.profile.labels.seed],
        inputs=[dump / "index"],
        outputs=[out / "index"],
        owns=[out],
        gather={out / "index": out / "parts"},
        settings=config,
        on_demand=True,
        obstacle=None
        if config.effects
        else "augment.effects is empty; name an effect, or turn `augment` off",
        resources=Resources(memory_gb=2),
        cpu_seconds=audio_seconds(context, [AUGMENTED]) / DEGRADING_SPEED,
        disk_gb=set_hours(context, AUGMENTED) * WAV_GB,
    )


def main(settings: Path, dump: Path, out: Path, *, seed: int = 1, shard: Shard = Shard()) -> None:
    from detoxy.preparation.augment import augment

    augment(load(Augment, settings), dump, out, seed, shard)


if __name__ == "__main__":
    script(main)
