"""Stage 8: export the one system that SETTINGS lists into OUT, from --speech, or from --asr and --text."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from detoxy.cli.script import script
from detoxy.config.profile import CONF
from detoxy.config.schema import Resources
from detoxy.config.typed import load
from detoxy.files import atomic, move_aside, write_lines
from detoxy.recipe.run import Progress
from detoxy.recipe.step import Step
from detoxy.report.contents import Contents
from detoxy.workdir import Layout
from local.shared.results import scoring_needs, system_to_export, table_contents
from local.shared.speeds import BRIEF_SECONDS

REVISION = 1


def conclude(progress: Progress) -> Iterator[Step]:
    context, layout = progress.context, progress.context.layout
    if not (system := system_to_export(progress)):
        return
    row, out = replace(system.row, repeats=None), layout.export
    contents = replace(
        table_contents(progress), rows=[row], probes=[], clips=False, stressed=[], embed_audio=False
    )
    arguments: list[str | Path] = [layout.root, out]
    inputs = [*system.folders.values(), *_described_by(contents, layout)]
    for role, folder in system.folders.items():
        arguments += [f"--{role}", folder]
    if system.origins:
        # The card is passed on, so it names a folder of weights without saying where it lies.
        names = (Path(name).name if Path(name).is_absolute() else name for name in system.origins)
        arguments += ["--origins", *names]
    else:
        inputs.append(context.conf / "fbank.conf")
    yield Step(
        out.name,
        [*arguments, *["--onnx"] * context.profile.export.onnx],
        inputs=inputs,
        outputs=[out / "export.json"],
        owns=[out],
        precious=True,
        settings=contents,
        needs=scoring_needs(progress),
        resources=Resources(threads=4, memory_gb=8),
        cpu_seconds=BRIEF_SECONDS,
        disk_gb=1.0,
        summaries=[layout.exp_root / f"{out.name}.txt"],
    )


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
    origins: list[str] = [],  # noqa: B006
    onnx: bool = False,
) -> None:
    from detoxy.detection.exported import Export
    from detoxy.export.card import write_card
    from detoxy.export.writing import Scored, add_onnx, copy_model, fit_decision, write_end_to_end
    from detoxy.models.checkpoint import share_weights
    from detoxy.report.summary import summarise
    from detoxy.report.tables import markdown

    contents = load(Contents, settings)
    name, results, int8_cost = contents.rows[0].name, summarise(contents, workdir), None
    sets = {each: Scored.read(workdir, name, each) for each in contents.sets}
    with atomic(out) as folder:
        folder.mkdir()
        decision = fit_decision(sets["dev"])
        export = Export(
            folder,
            name,
            "end_to_end" if speech else "cascade",
            *decision,
            results["notes"],
            contents.language,
        )
        export.write()
        if asr and text:
            copy_model(asr, export.asr)
            copy_model(text, export.text)
        elif speech and (encoder := write_end_to_end(speech, export, CONF / "fbank.conf")) and onnx:
            int8_cost = add_onnx(export, encoder, Layout(workdir).dump("dev"), sets["dev"])
        share_weights(folder)
        write_card(export, workdir, sets, origins, markdown(results | {"notes": []}), int8_cost)
        # The recipe has moved a stale export already, but not one that is damaged or is written by hand.
        if out.exists():
            move_aside(out)
    write_lines(
        Layout(workdir).exp_root / f"{out.name}.txt",
        [f"{name} is in {out}: use it with detoxy score --model"],
    )


if __name__ == "__main__":
    script(main)
