"""Stage 5: when the words are said that TEACHER blames, in up to MOST of the clips that it found toxic.

SETTINGS names the held-out sets. One task of an array job.
"""

from collections.abc import Iterator
from pathlib import Path

from detoxy.cli.script import script
from detoxy.config.schema import Resources
from detoxy.config.typed import load
from detoxy.curation.lesson_settings import HeldOutSets
from detoxy.datadir.marks import TAUGHT
from detoxy.files import Shard
from detoxy.recipe.context import Context
from detoxy.recipe.step import Step
from detoxy.workdir import Layout
from local.shared.lessons import held_out_files, held_out_sets
from local.shared.speeds import teaching_seconds
from local.shared.training import indexes
from local.shared.weights import weights

REVISION = 1
# The texts that the teacher reads to mark one sentence.
_READINGS = 25


def declare(context: Context) -> Iterator[Step]:
    layout, teacher = context.layout, context.profile.teacher
    if not teacher.has_lessons:
        return
    models, held_out = (
        [weights(context, each) for each in (teacher.model, teacher.aligner)],
        held_out_sets(context),
    )
    tables = [layout.data(TAUGHT) / table for table in ("text", "utt2label")]
    yield Step(
        "mark_lessons",
        [*models, teacher.marked, layout.root, *context.precision],
        inputs=[*models, *tables, *indexes(context, [TAUGHT]), *held_out_files(held_out)],
        outputs=[layout.marks],
        owns=[layout.marks, layout.mark_parts],
        gather={layout.marks: layout.mark_parts},
        if_empty={layout.marks: "the teacher blames single words in none of its clips; turn `marks` off"},
        settings=held_out,
        on_demand=True,
        resources=Resources(gpu=True),
        cpu_seconds=teaching_seconds(context, _READINGS * teacher.marked),
    )


def main(
    settings: Path,
    teacher: Path,
    aligner: Path,
    most: int,
    workdir: Path,
    *,
    precision: str = "auto",
    ngpu: int = 0,
    shard: Shard = Shard(),
) -> None:
    from detoxy.curation.held_out import read_held_out
    from detoxy.curation.teacher import load_teacher
    from detoxy.curation.teacher_marks import ClipMarker, mark_clips
    from detoxy.models.asr import load_recogniser
    from detoxy.models.device import choose_device

    sets, device = load(HeldOutSets, settings), choose_device(precision, ngpu)
    scorer = load_teacher(teacher, device, sets.language)
    marker = ClipMarker(scorer, load_recogniser(aligner, device, sets.language), read_held_out(sets))
    mark_clips(marker, Layout(workdir), most, shard)


if __name__ == "__main__":
    script(main)
