"""Stage 2: ROWS clips of a labelled set under each test condition, into OUT. One task of an array job."""

from collections.abc import Iterator
from pathlib import Path

from detoxy.cli.script import script
from detoxy.config.schema import Resources
from detoxy.datadir.copies import CONDITIONS
from detoxy.datadir.split import main_test
from detoxy.files import Shard
from detoxy.recipe.context import Context
from detoxy.recipe.step import Step
from local.shared.amounts import WAV_GB, set_hours
from local.shared.labelled import labelled_sets
from local.shared.speeds import DEGRADING_SPEED, audio_seconds
from local.shared.systems import check_robustness

REVISION = 1


def declare(context: Context) -> Iterator[Step]:
    check_robustness(context)
    profile, layout, test = context.profile, context.layout, main_test(labelled_sets(context))
    data, dump, out = layout.data(test), layout.dump(test), layout.dump(CONDITIONS)
    yield Step(
        f"dump_{CONDITIONS}",
        [data, profile.robustness.rows, dump, out, "--seed", profile.labels.seed],
        inputs=[dump / "index", data / "utt2label"],
        outputs=[out / "index"],
        owns=[out],
        gather={out / "index": out / "parts"},
        on_demand=True,
        resources=Resources(memory_gb=2),
        cpu_seconds=audio_seconds(context, [CONDITIONS]) / DEGRADING_SPEED,
        disk_gb=set_hours(context, CONDITIONS) * WAV_GB,
    )


def main(data: Path, rows: int, dump: Path, out: Path, *, seed: int = 1, shard: Shard = Shard()) -> None:
    from detoxy.preparation.augment import under_conditions

    under_conditions(data, dump, out, rows, seed, shard)


if __name__ == "__main__":
    script(main)
