"""Stage 7: write results.json, RESULTS.md, results.tex, report.html and figures/ for the rows in SETTINGS."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from detoxy.cli.script import script
from detoxy.config.schema import Profile, Resources
from detoxy.config.typed import load, nearest
from detoxy.errors import UserError
from detoxy.recipe.run import Progress
from detoxy.recipe.step import Step
from detoxy.report.contents import CLIPS, FIGURES, REFERENCES, Contents
from local.shared.results import scoring_needs, table_contents
from local.shared.speeds import BRIEF_SECONDS

REVISION = 2


def conclude(progress: Progress) -> Iterator[Step]:
    layout, profile = progress.context.layout, progress.context.profile
    contents = replace(table_contents(progress), plotted=profile.report.plotted)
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
        warnings=list(_unplotted(contents, profile)),
    )


def _unplotted(contents: Contents, profile: Profile) -> Iterator[str]:
    """A warning for each system of report.plotted that has no scores yet."""
    shown = {
        *REFERENCES,
        *(name for row in contents.rows if not row.repeats for name in (row.name, row.system)),
    }
    known = {
        *shown,
        *profile.e2e,
        *profile.fusion,
        *(f"{asr}_{text}" for asr in ("gold", *profile.asr) for text in profile.text),
    }
    for name in contents.plotted:
        if name not in known:
            raise UserError(f"report.plotted has '{name}', which is no system; {nearest(name, known)}")
        if name not in shown:
            yield f"report.plotted has {name}, which has not been run, so it is left out of the plots"


def main(settings: Path, workdir: Path, out: Path) -> None:
    from detoxy.report.writing import write_report

    write_report(load(Contents, settings), workdir, out)


if __name__ == "__main__":
    script(main)
