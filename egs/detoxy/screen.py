"""Screens ideas on dev. It never reads a test set.

    python screen.py TRAINED WIDE OUT ARM...

TRAINED is a finished `voiced` work folder, and WIDE one whose recognisers have decoded the whole of dev.
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from detoxy.config.profile import SHIPPED, load_profile
from detoxy.evaluation.metrics import auc, macro_f1
from detoxy.evaluation.triggers import mine_triggers
from detoxy.models.device import choose_device
from detoxy.models.hub import locate
from detoxy.models.text import TextClassifier, load_text_classifier
from detoxy.report.sets import read_truth
from detoxy.training.cascade import read_labelled, score_texts
from detoxy.training.sentences import dev_rows, read_texts, training_rows
from detoxy.training.trainer import Trainer

WORK, WIDE, OUT = map(Path, sys.argv[1:4])
DEVICE, VOICED, TEXTS = choose_device(), load_profile(SHIPPED / "voiced.yaml"), WORK / "data/text"
TRAIN = read_truth(TEXTS / "train")
DEV = read_truth(WIDE / "data/text/dev", set(TRAIN.sentences))
MODELS = {
    "toxic": "unitary/toxic-bert",
    "bert": "google-bert/bert-base-uncased",
    "roberta": "FacebookAI/roberta-base",
    "modern": "answerdotai/ModernBERT-base",
}


def score(arm, model, sources=("whisper",)):
    for source in sources:
        texts = read_texts(WIDE / ("data/text" if source == "gold" else f"exp/asr_{source}") / "dev")
        scores = score_texts(model.eval(), list(texts.values()), DEVICE, source)
        np.save(OUT / f"{arm}.{source}.npy", DEV.align(dict(zip(texts, scores))))


@torch.no_grad()
def blend(model, other, share):
    for ours, theirs in zip(model.parameters(), other.parameters(), strict=True):
        ours.lerp_(theirs, share)


def text(arm, words):
    """Such as text:from=toxic,blend=0.5,epochs=3,distinct,trigger=3,seed=2."""
    config, seed = VOICED.text["db"], int(words.get("seed", 1))
    training = replace(
        config.training, max_epochs=int(words.get("epochs", 2)), learning_rate=float(words.get("rate", 4e-5))
    )
    torch.manual_seed(seed)
    model = TextClassifier(locate(MODELS[words.get("from", "toxic")]), training.dropout)
    if "blend" in words:
        blend(model, TextClassifier(locate(MODELS["bert"])), float(words["blend"]))
    rows = training_rows(replace(config, distinct="distinct" in words), TEXTS / "train", [])
    triggers = set(mine_triggers(TRAIN.sentences, TRAIN.labels, None))
    rows = [
        row._replace(weight=float(words.get("trigger", 1))) if not row.label and triggers & set(row.text.split()) else row
        for row in rows
    ]
    trainer = Trainer(model, training, DEVICE, OUT / arm, seed)
    trainer.fit(read_labelled(rows, model), read_labelled(dev_rows(TEXTS / "dev", []), model))
    trainer.save_model()
    score(arm, model, [words.get("on", "whisper")])


def soup(arm, folders):
    model = load_text_classifier(Path(folders[0]))
    for count, folder in enumerate(folders[1:], 2):
        blend(model, load_text_classifier(Path(folder)), 1 / count)
    score(arm, model, ("whisper", "ls") if arm == "db" else ("whisper",))


def figures():
    """Of every arm so far. The baseline is the arm `db`, on the recogniser `ls`."""
    base, labels = np.load(OUT / "db.ls.npy"), DEV.labels
    rows, triggers = ~np.isnan(base), set(mine_triggers(TRAIN.sentences, TRAIN.labels, None))
    toxic, unseen = rows & (labels == 1), rows & DEV.unseen
    tempting = unseen & (labels == 0) & [not triggers.isdisjoint(each.split()) for each in DEV.sentences]
    for path in sorted(OUT.glob("*.npy")):
        if len(scores := np.load(path)) == len(base):
            threshold = np.sort(scores[toxic])[-(base[toxic] > 0.5).sum()]
            values = [macro_f1(labels[each], scores[each] > 0.5) for each in (rows, unseen)]
            values.append(auc(labels[unseen], scores[unseen]))
            print(path.stem, *(f"{each:.3f}" for each in values), (scores[tempting] >= threshold).sum())


for arm in sys.argv[4:]:
    kind, _, written = arm.partition(":")
    started = time.time()
    if kind == "figures":
        figures()
    elif kind == "text":
        text(arm, dict(word.partition("=")[::2] for word in written.split(",") if word))
    else:
        # NAME:FOLDER+FOLDER scores the mean of trained models' weights.
        soup(kind, written.split("+"))
    print(f"{arm}: {time.time() - started:.0f} s", flush=True)
