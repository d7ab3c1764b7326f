"""Compute the filterbank features of a set's dumped clips. One task of an array job."""

from collections.abc import Iterator
from pathlib import Path

from detoxy.cli.script import script
from detoxy.config.schema import Resources
from detoxy.datadir.copies import AUGMENTED, CONDITIONS
from detoxy.files import Shard
from detoxy.recipe.context import Context
from detoxy.recipe.step import Step
from local.shared.amounts import FBANK_GB, set_hours
from local.shared.labelled import labelled_sets
from local.shared.speeds import READING_SPEED, audio_seconds

REVISION = 1


def declare(context: Context) -> Iterator[Step]:
    conf = context.conf / "fbank.conf"
    for name in (*labelled_sets(context), AUGMENTED, CONDITIONS):
        data, dump = context.layout.data(name), context.layout.dump(name)
        yield Step(
            f"fbank_{name}",
            [dump, data],
            options=["--conf", conf],
            inputs=[dump / "index", conf],
            outputs=[data / "feats.scp"],
            owns=[data / "feats.scp", data / "fbank"],
            gather={data / "feats.scp": data / "fbank"},
            on_demand=True,
            resources=Resources(memory_gb=2),
            cpu_seconds=audio_seconds(context, [name]) / READING_SPEED,
            disk_gb=set_hours(context, name) * FBANK_GB,
        )


def main(dump: Path, data: Path, *, conf: Path, shard: Shard) -> None:
    from detoxy.datadir.fbank import compute_fbank

    compute_fbank(conf, dump, data, shard)


if __name__ == "__main__":
    script(main)
