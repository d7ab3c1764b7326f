"""Download a Piper voice."""

from collections.abc import Iterator
from pathlib import Path

from detoxy.cli.script import script
from detoxy.preparation.voices import fetch_voice
from detoxy.recipe.context import Context
from detoxy.recipe.step import Step
from local.shared.labelled import voice_files
from local.shared.lessons import teacher_voices

REVISION = 1


def declare(context: Context) -> Iterator[Step]:
    for voice, files in (voice_files(context) | teacher_voices(context)).items():
        folder = files[0].parent
        yield Step(
            f"fetch_{voice}",
            [voice, folder],
            outputs=files,
            owns=[folder],
            on_demand=True,
            disk_gb=0.1,
            cpu_seconds=5,
        )


def main(voice: str, folder: Path) -> None:
    fetch_voice(voice, folder)


if __name__ == "__main__":
    script(main)
