"""Write the labelled rows that have audio as data directories, and count the others."""

from collections.abc import Iterator
from pathlib import Path

from detoxy.cli.script import script
from detoxy.datadir.directory import FILES, label_tables
from detoxy.preparation.coverage import MISSING, prepare_audio
from detoxy.recipe.context import Context
from detoxy.recipe.step import Step
from local.shared.labelled import candidate_folders, labelled_sets
from local.shared.speeds import table_seconds

REVISION = 1


def declare(context: Context) -> Iterator[Step]:
    layout, candidates = context.layout, candidate_folders(context)
    folders = [layout.data(name) for name in labelled_sets(context)]
    accounts = [layout.coverage, layout.coverage.with_name(MISSING)]
    # A user's own data may have no transcripts.
    made = [
        "wav.scp",
        "utt2spk",
        "utt2label",
        "utt2dur",
        *(["text"] if context.profile.labels.from_tables else []),
    ]
    yield Step(
        "prepare_audio",
        [layout.checks, layout.coverage, *candidates],
        inputs=[layout.checks, *candidates],
        outputs=[*accounts, *(folder / table for folder in folders for table in made)],
        # The tables and not their folder, where stage 2 adds feats.scp.
        owns=[
            *accounts,
            *(folder / table for folder in folders for table in FILES),
            *(table for folder in folders for table in label_tables(folder)),
        ],
        on_demand=True,
        cpu_seconds=table_seconds(context),
        summaries=[layout.coverage],
    )


def main(checks: Path, coverage: Path, candidates: list[Path]) -> None:
    prepare_audio(candidates, checks, coverage)


if __name__ == "__main__":
    script(main)
