"""The steps of stages 7 and 8, which depend on what a work folder holds as well as on the profile."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from detoxy.config.schema import Resources
from detoxy.datadir.directory import read_labels
from detoxy.evaluation.metrics import auc, macro_f1
from detoxy.evaluation.scores import read_scores
from detoxy.recipe.classifier_steps import SpeechSystem
from detoxy.recipe.context import Context
from detoxy.recipe.records import Records
from detoxy.recipe.step import Step
from detoxy.report.contents import CLIPS, FIGURES, Contents
from detoxy.workdir import Layout

REPORT, EXPORT = 7, 8


def report_step(contents: Contents, layout: Layout, records: Records) -> Step:
    out = layout.report
    outputs = [out / name for name in ("results.json", "RESULTS.md", "results.tex", "report.html")]
    inputs = list(contents.files(layout))
    # If the scores behind the last report have changed, it is all that is left of them, and is kept.
    outdated = "report" not in records.current()
    return Step(
        "report",
        REPORT,
        "report",
        [layout.root, out],
        inputs,
        outputs,
        [out] if outdated else [*outputs, out / CLIPS, out / FIGURES],
        contents,
        # The audit compares the checksums of the clips.
        watch=" ".join(records.digest(layout.dump(name) / "index") for name in ("train", *contents.sets)),
        resources=Resources(memory_gb=2),
        precious=outdated,
    )


def best_on_dev(systems: Sequence[SpeechSystem], layout: Layout) -> SpeechSystem:
    """By macro-F1, and among equals by AUC. The systems must have been scored."""
    labels = read_labels(layout.text("dev"))

    def merit(system: SpeechSystem) -> tuple[float, float]:
        scores = read_scores(layout.root / "exp" / system.row.name / "dev" / "scores")
        truth, values = [labels[key] for key in scores], list(scores.values())
        return macro_f1(truth, [value > 0.5 for value in values]), auc(truth, values) or 0.0

    return max(systems, key=merit)


def export_step(system: SpeechSystem, contents: Contents, context: Context) -> Step:
    layout = context.layout
    out = layout.root / (f"export_{layout.tag}" if layout.tag else "export")
    contents = replace(
        contents,
        rows=[replace(system.row, repeats=None)],
        probes=[],
        clips=False,
        stressed=[],
        embed_audio=False,
    )
    arguments: list[str | Path] = [layout.root, out]
    inputs = [*system.folders.values(), *contents.table_files(layout)]
    for role, folder in system.folders.items():
        arguments += [f"--{role}", folder]
    if system.origins:
        # The card is passed on, so it names a folder of weights without saying where it lies.
        names = (Path(name).name if Path(name).is_absolute() else name for name in system.origins.values())
        arguments += ["--origins", *names]
    else:
        inputs.append(context.conf / "fbank.conf")
    if context.profile.export.onnx:
        arguments.append("--onnx")
    return Step(
        out.name,
        EXPORT,
        "export",
        arguments,
        inputs,
        outputs=[out / "export.json"],
        owns=[out],
        settings=contents,
        resources=Resources(threads=4, memory_gb=8),
        precious=True,
        disk_gb=1.0,
        summaries=[layout.root / "exp" / f"{out.name}.txt"],
    )
