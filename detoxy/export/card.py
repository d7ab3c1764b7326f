"""The model card of an export."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2

from detoxy.datadir.directory import read_labels, read_table
from detoxy.detection.exported import Decision, Export
from detoxy.export.decisions import Scored
from detoxy.export.writing import ONNX_INT8, read_design
from detoxy.files import write_lines
from detoxy.workdir import TAUGHT, Layout


def _escape(text: str) -> str:
    return re.sub(r"[^\w, .:-]", lambda match: f"\\{match[0]}", text)


def _data(folder: Path, ids: Iterable[str] | None) -> dict[str, Any]:
    labels, speakers = read_labels(folder), read_table(folder / "utt2spk")
    corpora = read_table(folder / "utt2corpus") if (folder / "utt2corpus").exists() else {}
    used = list(labels if ids is None else ids)
    names = sorted({corpora[key] for key in used if key in corpora})
    return {
        "clips": len(used),
        "toxic": sum(labels[key] for key in used),
        "speakers": len({speakers[key] for key in used}),
        "corpora": _escape(", ".join(names)),
    }


def write_card(
    export: Export,
    layout: Layout,
    sets: Mapping[str, Scored],
    origins: Sequence[str],
    table: Iterable[str],
    remarks: Sequence[str],
    int8_cost: float | None,
    teacher: str | None = None,
) -> None:
    # A cascade learns from every transcript, and an end-to-end system from the rows that have audio.
    train = layout.text("train") if export.kind == "cascade" else layout.data("train")
    data = {name: _data(layout.text(name), scored.ids) for name, scored in sets.items()}
    if teacher:
        data = {
            f"{TAUGHT}, labelled by the model {_escape(teacher)}": _data(layout.data(TAUGHT), None)
        } | data
    toxicity = Decision(export.calibration, export.threshold)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("detoxy.export"), undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.filters["figure"] = lambda value: "" if value is None else f"{value:.3f}"
    environment.filters["plain"] = _escape
    card = environment.get_template("card.md.j2").render(
        export=export,
        in_transformers=(export.folder / "config.json").exists(),
        calibrated=toxicity != Decision(),
        origins=origins,
        data={"train": _data(train, None)} | data,
        design=read_design(export.speech) if export.speech.exists() else None,
        metrics={name: scored.metrics(0, toxicity) for name, scored in sets.items()},
        categories={
            category: {name: scored.metrics(column, decision) for name, scored in sets.items()}
            for column, (category, decision) in enumerate(export.categories.items(), 1)
        },
        remarks=remarks,
        table=table,
        int8_cost=int8_cost,
        has_int8=(export.folder / ONNX_INT8).exists(),
    )
    write_lines(export.folder / "README.md", [card])
