"""Fit the layer of the default detector on DeToxy-B's training set, and its threshold on the dev set.

LABELS is the folder of the release's tables. The test sets are not read.
"""

import csv
from collections import Counter
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from detoxy.cli.script import script
from detoxy.config.profile import ROOT
from detoxy.corpora.release import TABLES
from detoxy.corpora.tables import read_tables
from detoxy.detection.calibration import best_threshold, log_odds
from detoxy.detection.default import ATTACK_WEIGHT, LAYER, DefaultText
from detoxy.detection.systems import TEXT
from detoxy.evaluation.metrics import macro_f1
from detoxy.models.device import choose_device
from detoxy.models.examples import Examples
from detoxy.models.hub import locate
from detoxy.models.inference import infer
from detoxy.text.normalise import normalise

# DeToxy-B has few plain threats, and few harmless sentences with "kill" or "hate". These fill the gap.
WRITTEN, WRITTEN_WEIGHT = ROOT / "benchmarks" / "score_sentences" / "fit.tsv", 8
INVERSE_PENALTY = 0.01


def features(model: DefaultText, texts: list[str]) -> NDArray[np.float32]:
    device = choose_device("fp32")
    model.to(device.where).eval()
    distinct = {text: index for index, text in enumerate(dict.fromkeys(texts))}
    examples = Examples.held([windows[0] for windows in model.tokenise(list(distinct))], padded=True)
    return infer(model.embed, examples, device, "sentences")[
        torch.tensor([distinct[text] for text in texts])
    ].numpy()


def main(labels: Path, *, out: Path = LAYER) -> None:
    train, dev = (
        [(normalise(row.text), row.label) for row in read_tables([labels / TABLES[name]])]
        for name in ("train", "dev")
    )
    # A sentence that many speakers read counts for more than one, but not for all of them.
    weights = {row: count**0.5 for row, count in Counter(train).items()}
    with WRITTEN.open(encoding="utf-8") as stream:
        weights |= {
            (normalise(row["text"]), int(row["label"])): WRITTEN_WEIGHT
            for row in csv.DictReader(stream, delimiter="\t")
        }
    model = DefaultText(locate(TEXT))
    vectors = features(model, [text for text, _ in [*weights, *dev]])
    fitting, held_out = np.split(vectors.astype(float), [len(weights)])

    scaler = StandardScaler().fit(fitting[:, :-1])
    layer = LogisticRegression(C=INVERSE_PENALTY, solver="newton-cholesky")
    layer.fit(scaler.transform(fitting[:, :-1]), [label for _, label in weights], list(weights.values()))
    weight = layer.coef_[0] / scaler.scale_
    bias = layer.intercept_[0] - weight @ scaler.mean_

    scores = expit(held_out[:, :-1] @ weight + bias + ATTACK_WEIGHT * held_out[:, -1])
    truth = [label for _, label in dev]
    threshold = best_threshold(truth, scores)
    # The threshold goes into the bias, so that users see the decision fall at 0.5.
    model.save_layer(out, weight, bias - log_odds(threshold))
    print(f"Wrote {out}. Its macro-F1 on dev's transcripts is {macro_f1(truth, scores > threshold):.3f}.")


if __name__ == "__main__":
    script(main)
