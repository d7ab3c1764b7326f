"""Speak the labelled rows with Piper, and note the length of each clip."""

from collections.abc import Iterator
from pathlib import Path

from detoxy.cli.script import script
from detoxy.config.schema import Resources
from detoxy.files import Shard
from detoxy.preparation.synthesis import synthesise
from detoxy.preparation.voices import voices_fault
from detoxy.recipe.context import Context
from detoxy.recipe.step import Step
from local.shared.amounts import labelled_rows
from local.shared.labelled import candidate_folders, is_synthetic, labelled_sets, voice_files
from local.shared.speeds import SYNTHESIS_SPEED, audio_seconds

REVISION = 1

CLIP_GB = 0.0002


def declare(context: Context) -> Iterator[Step]:
    labels, layout = context.profile.labels, context.layout
    if not is_synthetic(context):
        return
    folders, parts = candidate_folders(context), layout.synthetic_checks
    yield Step(
        "synthesise",
        [layout.voices, labels.seed, parts, *folders, *context.language],
        inputs=[*folders, *(path for files in voice_files(context).values() for path in files)],
        # It leaves what check_audio leaves. It does not own the clips, which outlive a change of rows.
        outputs=[layout.checks, parts],
        owns=[layout.checks, parts],
        gather={layout.checks: parts},
        on_demand=True,
        obstacle=voices_fault(labels.voices),
        resources=Resources(memory_gb=2),
        cpu_seconds=audio_seconds(context, labelled_sets(context)) / SYNTHESIS_SPEED,
        disk_gb=CLIP_GB * sum(labelled_rows(context, name) for name in labelled_sets(context)),
    )


def main(
    voices: Path, seed: int, parts: Path, candidates: list[Path], *, shard: Shard, language: str = "en"
) -> None:
    synthesise(candidates, voices, parts, seed, shard, language)


if __name__ == "__main__":
    script(main)
