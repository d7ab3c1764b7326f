"""Stage 1: speak the teacher's sentences, as synthesise.py speaks the labelled rows."""

from collections.abc import Iterator

from detoxy.cli.script import script
from detoxy.config.schema import Resources
from detoxy.recipe.context import Context
from detoxy.recipe.step import Step
from detoxy.workdir import TAUGHT
from local.shared.amounts import voiced_hours
from local.shared.lessons import teacher_voices
from local.shared.speeds import SYNTHESIS_SPEED
from local.synthesise import CLIP_GB, main

REVISION = 1


def declare(context: Context) -> Iterator[Step]:
    if not context.profile.teacher.has_text:
        return
    layout = context.layout
    folder, checks, parts = layout.lessons_to_voice, layout.lesson_checks, layout.lesson_check_parts
    yield Step(
        f"synthesise_{TAUGHT}",
        [layout.voices, context.profile.labels.seed, parts, folder, *context.language],
        inputs=[folder, *(path for files in teacher_voices(context).values() for path in files)],
        outputs=[checks, parts],
        gather={checks: parts},
        on_demand=True,
        resources=Resources(memory_gb=2),
        cpu_seconds=3600 * voiced_hours(context) / SYNTHESIS_SPEED,
        disk_gb=CLIP_GB * sum(context.profile.teacher.text.values()),
    )


if __name__ == "__main__":
    script(main)
