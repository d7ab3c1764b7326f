"""Stage 8: export the one system in SETTINGS into OUT, from --speech, from --asr and --text, or from all."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from detoxy.cli.script import script
from detoxy.config.profile import CONF
from detoxy.config.schema import Resources
from detoxy.config.typed import load
from detoxy.datadir.categories import LABELS, SCORES
from detoxy.files import write_lines
from detoxy.recipe.run import Progress
from detoxy.recipe.step import Step
from detoxy.report.contents import Contents
from detoxy.workdir import Layout
from local.shared.results import scoring_needs, system_to_export, table_contents
from local.shared.speeds import BRIEF_SECONDS
from local.shared.systems import is_taught

REVISION = 1


def conclude(progress: Progress) -> Iterator[Step]:
    context, layout = progress.context, progress.context.layout
    if not (system := system_to_export(progress)):
        return
    row, out = replace(system.row, repeats=None, models=[]), layout.export
    contents = replace(
        table_contents(progress), rows=[row], probes=[], clips=False, stressed=[], embed_audio=False
    )
    arguments: list[str | Path] = [layout.root, out]
    inputs = [*system.folders.values(), *_described_by(contents, layout)]
    for role, folder in system.folders.items():
        arguments += [f"--{role}", folder]
    if system.origins:
        arguments += ["--origins", *map(_public_name, system.origins)]
    else:
        inputs.append(context.conf / "fbank.conf")
    if system.weight is not None:
        arguments += [
            "--weight",
            str(system.weight),
            "--cascade",
            cascade := layout.exp(system.parts[1]).name,
        ]
        inputs.append(layout.scores(cascade, "dev"))
    arguments += ["--teacher", _public_name(context.profile.teacher.model)] * is_taught(system)
    arguments += ["--uncalibrated"] * (not context.profile.export.calibrate)
    yield Step(
        out.name,
        [*arguments, *["--onnx"] * context.profile.export.onnx],
        # The export is checked in the precision, and on the kind of device, that its system was scored in.
        options=context.precision,
        inputs=inputs,
        optional=[
            *(layout.text(name) / LABELS for name in contents.sets),
            *(layout.scores(row.name, name).with_name(SCORES) for name in contents.sets),
        ],
        outputs=[out / "export.json"],
        owns=[out],
        precious=True,
        settings=contents,
        needs=scoring_needs(progress),
        cpu_seconds=BRIEF_SECONDS,
        resources=Resources(threads=4, memory_gb=8, gpu=system.config.resources.gpu),
        disk_gb=1.0,
        summaries=[layout.remarks(out)],
    )


def _public_name(weights: str) -> str:
    """The card is passed on, so it names a folder of weights without saying where it lies."""
    return Path(weights).name if Path(weights).is_absolute() else weights


def _described_by(contents: Contents, layout: Layout) -> list[Path]:
    """The system's data, scores and history. Their order is part of the fingerprint."""
    (row,), (rows, *files) = contents.rows, contents.table_files(layout)
    hypotheses = [layout.hypotheses(row.asr, contents.test)] if row.asr else []
    return [
        rows,
        layout.coverage,
        *files,
        *hypotheses,
        *([layout.history(row.trained)] if row.trained else []),
    ]


def main(
    settings: Path,
    workdir: Path,
    out: Path,
    *,
    speech: Path | None = None,
    asr: Path | None = None,
    text: Path | None = None,
    weight: float | None = None,
    cascade: str | None = None,
    teacher: str | None = None,
    origins: list[str] = [],  # noqa: B006
    onnx: bool = False,
    uncalibrated: bool = False,
    precision: str = "auto",
    ngpu: int = 0,
) -> None:
    from detoxy.export.system import Candidate, export_system
    from detoxy.models.device import choose_device
    from detoxy.report.summary import summarise
    from detoxy.report.tables import markdown

    contents, layout = load(Contents, settings), Layout(workdir)
    (row,), results = contents.rows, summarise(contents, workdir)
    system = Candidate(
        row.name,
        contents.sets,
        {role: folder for role, folder in {"speech": speech, "asr": asr, "text": text}.items() if folder},
        recogniser=row.asr,
        trained=row.trained,
        language=contents.language,
        calibrate=not uncalibrated,
        weight=weight,
        cascade=cascade,
        teacher=teacher,
        origins=origins,
        notes=results["notes"],
        table=list(markdown(results | {"notes": []})),
    )
    remarks = export_system(system, layout, out, choose_device(precision, ngpu), CONF / "fbank.conf", onnx)
    write_lines(layout.remarks(out), remarks)


if __name__ == "__main__":
    script(main)
