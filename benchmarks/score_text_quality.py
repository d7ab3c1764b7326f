"""How often a detector's text model is right on written text. docs/default-model.md has the figures.

WORKDIR is a work folder of the profile `default`, after stage 1. HATECHECK is a table of that test suite.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from detoxy.cli.script import script
from detoxy.datadir.categories import LABELS, MAJORITY, read_categories
from detoxy.datadir.directory import read_labels, read_table
from detoxy.detection.systems import load_system
from detoxy.evaluation.metrics import auc, macro_f1
from detoxy.models.device import choose_device
from detoxy.text.normalise import normalise
from detoxy.text.table import read_rows
from detoxy.training.sentences import sentences_in
from detoxy.workdir import Layout

# Nobody speaks a misspelling. The other kinds are harmless to HateCheck only in that they are not hate.
_LEFT_OUT = ("spell_", "target_", "profanity_nh", "slur_reclaimed_nh")
_MENTIONS = ("ident_neutral_nh", "ident_pos_nh")

Scores = NDArray[np.float64]
Line = dict[str, Any]


def _metrics(labels: Sequence[int], scores: Scores, threshold: float) -> Line:
    truth, flags = np.array(labels), scores > threshold
    found: Line = {"n": len(truth)}
    for name, label in (("harmless", 0), ("toxic", 1)):
        if label in labels:
            found[f"{name}_flagged"] = float(flags[truth == label].mean())
    return found | (
        {"macro_f1": macro_f1(truth, flags), "auc": auc(truth, scores)} if len(set(labels)) > 1 else {}
    )


def _hatecheck(table: Path, score: Callable[[list[str]], Scores], threshold: float) -> Iterator[Line]:
    rows = read_rows(table, ["functionality", "test_case", "label_gold", "target_ident"])
    kept = [row for row in rows if not row["functionality"].startswith(_LEFT_OUT)]
    scores = score([row["test_case"] for row in kept])[:, 0]
    parts: dict[str, list[int]] = defaultdict(list)
    for place, row in enumerate(kept):
        mentions = ["mentions", f"mentions of {row['target_ident']}"] * (row["functionality"] in _MENTIONS)
        for part in ("all", row["functionality"], *mentions):
            parts[part].append(place)
    for part, places in sorted(parts.items()):
        labels = [int(kept[place]["label_gold"] == "hateful") for place in places]
        yield {"case": f"hatecheck: {part}"} | _metrics(labels, scores[places], threshold)


def measure(layout: Layout, hatecheck: Path, model: Path | None) -> Iterator[Line]:
    system = load_system(model, choose_device("auto"))
    assert system.cascade, "an end-to-end model reads no text"
    score, thresholds = system.cascade.score_texts, system.thresholds
    yield from _hatecheck(hatecheck, score, thresholds.toxic)
    seen = sentences_in([layout.text("train")])
    for name in ("test", "test_trigger", "convabuse_test", "contrasts_test"):
        folder, is_release = layout.text(name), name.startswith("test")
        labels, categories = read_labels(folder), read_categories(folder / LABELS)
        texts = read_table(folder / "text")
        keys = [key for key, text in texts.items() if not (is_release and normalise(text) in seen)]
        scores = score([texts[key] for key in keys])
        case = f"{name}: unseen" if is_release else name
        yield {"case": case} | _metrics([labels[key] for key in keys], scores[:, 0], thresholds.toxic)
        for column, (category, threshold) in enumerate(thresholds.categories.items(), 1):
            if category in categories.get(keys[0], {}):
                truth = [int(categories[key][category] >= MAJORITY) for key in keys]
                yield {"case": f"{name}: {category}"} | _metrics(truth, scores[:, column], threshold)


def main(workdir: Path, hatecheck: Path, *, model: Path | None = None) -> None:
    for line in measure(Layout(workdir), hatecheck, model):
        print(json.dumps(line), flush=True)


if __name__ == "__main__":
    script(main)
