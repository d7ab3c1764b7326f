"""Stage 7: write results.json, RESULTS.md, results.tex and report.html for the rows that SETTINGS lists."""

from collections.abc import Iterator
from pathlib import Path

from detoxy.cli.script import script
from detoxy.config.schema import Resources
from detoxy.config.typed import load
from detoxy.recipe.run import Progress
from detoxy.recipe.step import Step
from detoxy.report.contents import CLIPS, FIGURES, Contents
from local.shared.results import scoring_needs, table_contents
from local.shared.speeds import BRIEF_SECONDS

REVISION = 1


def conclude(progress: Progress) -> Iterator[Step]:
    layout, contents = progress.context.layout, table_contents(progress)
    if not (contents.rows or contents.probes):
        return
    out = layout.report
    outputs = [out / name for name in ("results.json", "RESULTS.md", "results.tex", "report.html")]
    # If the scores behind the last report have changed, it is all that is left of them, and is kept.
    outdated = "report" not in progress.records.current()
    yield Step(
        "report",
        [layout.root, out],
        inputs=list(contents.files(layout)),
        outputs=outputs,
        owns=[out] if outdated else [*outputs, out / CLIPS, out / FIGURES],
        precious=outdated,
        settings=contents,
        # The audit compares the checksums of the clips.
        watch=" ".join(
            progress.records.digest(layout.dump(name) / "index") for name in ("train", *contents.sets)
        ),
        needs=scoring_needs(progress),
        cpu_seconds=BRIEF_SECONDS,
        resources=Resources(memory_gb=2),
    )


def main(settings: Path, workdir: Path, out: Path) -> None:
    from detoxy.report.writing import write_report

    write_report(load(Contents, settings), workdir, out)


if __name__ == "__main__":
    script(main)
