"""Stage 5: train a classifier of speech on the sets of WORKDIR, into OUT/model."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from detoxy.cli.script import script
from detoxy.config.schema import EndToEnd
from detoxy.config.typed import load
from detoxy.datadir.categories import LABELS
from detoxy.datadir.copies import AUGMENTED
from detoxy.errors import UserError
from detoxy.models.design import design_of
from detoxy.recipe.context import Context
from detoxy.recipe.step import Step
from detoxy.workdir import TAUGHT, Layout
from local.shared.features import category_files, feature_files, feature_options, label_files
from local.shared.speeds import has_linked_encoder
from local.shared.systems import end_to_end_systems
from local.shared.training import indexes, training_step
from local.shared.weights import weights

REVISION = 1
# A model that links to its encoder.
_HEAD_GB = 0.02


def _lesson_files(context: Context, config: EndToEnd, name: str) -> list[Path]:
    if not config.taught:
        return []
    if not context.profile.teacher.has_lessons:
        raise UserError(f"e2e.{name} is taught, but the profile's teacher has no speech, data, text or files")
    tables = [context.layout.data(TAUGHT) / table for table in ("utt2label", LABELS)]
    return [*indexes(context, [TAUGHT]), *tables]


def declare(context: Context) -> Iterator[Step]:
    for system in end_to_end_systems(context):
        config = system.config
        init = weights(context, config.model) if config.model else None
        sets = ["train", "dev", *[AUGMENTED] * config.augment]
        inputs = [*feature_files(context, config, sets), *label_files(context)]
        inputs += _lesson_files(context, config, system.row.system)
        step = training_step(
            context, system.experiment, config, [context.layout.root], init, inputs, system.seed
        )
        files = [config.file] if config.file else []
        yield replace(
            step,
            # A user's file counts by what it says, and not by where it lies.
            settings=replace(step.settings, file=None),
            optional=category_files(context),
            sources=files,
            options=[*feature_options(context, config), *["--file"] * len(files), *files],
            disk_gb=_HEAD_GB if has_linked_encoder(config) else step.disk_gb,
            ranks=1 if design_of(config).reads_means else config.training.batch_size,
        )


def _train(
    config: EndToEnd, sets: Callable[[Any], Any], init: Path | None, out: Path, seed: int, on: Any
) -> None:
    from detoxy.training.end_to_end import train_end_to_end

    train_end_to_end(config, sets(on), init, out, seed)


def main(
    settings: Path,
    workdir: Path,
    out: Path,
    *,
    cache_gb: float,
    means: Path | None = None,
    spare: list[int] = [],  # noqa: B006
    file: Path | None = None,
    init: Path | None = None,
    seed: int = 1,
    precision: str = "auto",
    ngpu: int = 0,
) -> None:
    from detoxy.training.end_to_end import SpeechSets
    from detoxy.training.ranks import run_on_devices

    config = replace(load(EndToEnd, settings), file=file)
    sets = partial(SpeechSets, Layout(workdir), cache_gb, means=means, spare=spare)
    run_on_devices(partial(_train, config, sets, init, out, seed), precision, ngpu)


if __name__ == "__main__":
    script(main)
