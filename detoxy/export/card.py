"""The model card of an export."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import jinja2

from detoxy.datadir.directory import read_labels, read_table
from detoxy.detection.exported import Export
from detoxy.evaluation.metrics import macro_f1
from detoxy.export.writing import ONNX_INT8, Scored
from detoxy.files import write_lines


def _data(folder: Path, ids: Iterable[str] | None) -> dict[str, Any]:
    labels, speakers = read_labels(folder), read_table(folder / "utt2spk")
    corpora = read_table(folder / "utt2corpus") if (folder / "utt2corpus").exists() else {}
    used = list(labels if ids is None else ids)
    names = sorted({corpora[key] for key in used if key in corpora})
    return {
        "clips": len(used),
        "toxic": sum(labels[key] for key in used),
        "speakers": len({speakers[key] for key in used}),
        "corpora": re.sub(r"[^\w, .-]", lambda match: f"\\{match[0]}", ", ".join(names)),
    }


def decisions(export: Export, scored: Scored) -> dict[str, float | None]:
    """The figures of a set at the export's own threshold."""
    flagged = export.calibration(scored.scores) > export.threshold
    toxic, harmless = (flagged[[label == kind for label in scored.labels]] for kind in (1, 0))
    return {
        "macro_f1": macro_f1(scored.labels, flagged) if len(toxic) and len(harmless) else None,
        "recall": float(toxic.mean()) if len(toxic) else None,
        "false_positive_rate": float(harmless.mean()) if len(harmless) else None,
    }


def write_card(
    export: Export,
    workdir: Path,
    sets: Mapping[str, Scored],
    origins: list[str],
    table: Iterable[str],
    int8_cost: float | None,
) -> None:
    # A cascade learns from every transcript, and an end-to-end system from the rows that have audio.
    train = workdir / "data" / ("text/train" if export.kind == "cascade" else "train")
    data = {name: _data(workdir / "data" / "text" / name, scored.ids) for name, scored in sets.items()}
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("detoxy.export"), undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.filters["figure"] = lambda value: "" if value is None else f"{value:.3f}"
    card = environment.get_template("card.md.j2").render(
        export=export,
        in_transformers=(export.folder / "config.json").exists(),
        origins=origins,
        data={"train": _data(train, None)} | data,
        figures={name: decisions(export, scored) for name, scored in sets.items()},
        table=table,
        int8_cost=int8_cost,
        has_int8=(export.folder / ONNX_INT8).exists(),
    )
    write_lines(export.folder / "README.md", [card])
