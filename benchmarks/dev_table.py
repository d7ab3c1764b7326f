"""How the systems of WORKDIR do on dev, for choosing among them. No test score is read.

A row is the mean over a system's seeds. With --against, the last column is its paired test against that
system on the unseen rows.
"""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from detoxy.cli.script import script
from detoxy.config.typed import nearest
from detoxy.errors import UserError
from detoxy.evaluation.measure import compare, describe
from detoxy.evaluation.metrics import Floats
from detoxy.evaluation.scores import read_scores
from detoxy.report.findings import evidence
from detoxy.report.sets import read_sentences, read_truth
from detoxy.workdir import Layout


def main(workdir: Path, *, against: str | None = None, language: str = "en") -> None:
    layout = Layout(workdir)
    dev = read_truth(layout.text("dev"), read_sentences(layout.text("train"), language), language)
    runs: dict[str, list[Floats]] = defaultdict(list)
    for folder in sorted(layout.exp_root.iterdir()):
        if (path := layout.scores(folder.name, "dev")).exists() and ".old" not in folder.name:
            runs[re.sub(r"_seed\d+", "", folder.name)].append(dev.align(read_scores(path)))
    if against and against not in runs:
        raise UserError(f"--against is '{against}'; {nearest(against, runs)}")
    print("| System | Seeds | Dev | Unseen | AUC, unseen | Difference, unseen |\n|---|--:|--:|--:|--:|---|")
    for name, seeds in runs.items():
        metrics = [describe(dev, scores, "none") for scores in seeds]
        means = np.array(
            [(each["macro_f1"], each["unseen"]["macro_f1"], each["unseen"]["auc"]) for each in metrics], float
        ).mean(0)
        test = None
        if against and against != name:
            # A system with one run stands against every seed of the other.
            count = None if 1 in (len(seeds), len(runs[against])) else min(len(seeds), len(runs[against]))
            test = compare(dev, np.stack(seeds[:count]), np.stack(runs[against][:count]))["unseen"]
        cells = [name, str(len(seeds)), *(f"{mean:.3f}" for mean in means), evidence(test) if test else ""]
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    script(main)
