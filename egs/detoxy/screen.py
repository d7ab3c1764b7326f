"""Screens ideas on the dev rows of a finished `voiced` work folder. It never reads a test set.

    python egs/detoxy/screen.py WORKDIR OUT ARM...
"""

import json
import sys
import time
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from detoxy.audio.degrade import CONDITIONS
from detoxy.config.profile import SHIPPED, load_profile
from detoxy.corpora.augment import _write
from detoxy.corpora.sampling import draw
from detoxy.datadir.archive import read_index
from detoxy.datadir.copies import AUGMENTED
from detoxy.evaluation.metrics import auc, macro_f1
from detoxy.evaluation.triggers import mine_triggers
from detoxy.files import Shard, gather_parts, read_json
from detoxy.models.classifier import VectorClassifier, Wav2VecClassifier
from detoxy.models.device import choose_device
from detoxy.models.encoder import Encoder
from detoxy.models.hub import locate
from detoxy.models.text import load_text_classifier
from detoxy.report.sets import read_truth
from detoxy.training.cascade import score_texts, train_text
from detoxy.training.end_to_end import SpeechSets
from detoxy.training.examples import Examples
from detoxy.training.inference import infer
from detoxy.training.means import Means, fit_head
from detoxy.training.sentences import read_texts
from detoxy.training.trainer import Labelled, Trainer

WORK, OUT = map(Path, sys.argv[1:3])
DEVICE, VOICED, TEXTS = choose_device(), load_profile(SHIPPED / "voiced.yaml"), WORK / "data/text"
TRAIN = read_truth(TEXTS / "train")
DEV = read_truth(TEXTS / "dev", set(TRAIN.sentences))
TRIGGERS = set(mine_triggers(TRAIN.sentences, TRAIN.labels, None))
SPEECH = SpeechSets(WORK, WORK / "cache", 20, DEVICE)
WAV2VEC, FEW = locate("facebook/wav2vec2-base-960h"), 700


def report(arm, source, scores):
    values = DEV.align(scores)
    np.save(OUT / f"{arm}.{source}.npy", values)
    rows = ~np.isnan(values)
    unseen = rows & DEV.unseen
    tempting = rows & (DEV.labels == 0) & [not TRIGGERS.isdisjoint(each.split()) for each in DEV.sentences]
    figures = {
        "f1": macro_f1(DEV.labels[rows], values[rows] > 0.5),
        "auc": auc(DEV.labels[rows], values[rows]),
        "f1_unseen": macro_f1(DEV.labels[unseen], values[unseen] > 0.5),
        "auc_unseen": auc(DEV.labels[unseen], values[unseen]),
        "trigger_fpr": (values[tempting] > 0.5).mean(),
    }
    line = json.dumps({"arm": arm, "on": source} | {key: round(each, 3) for key, each in figures.items()})
    print(line, flush=True)
    with (OUT / "figures").open("a") as stream:
        print(line, file=stream)


def noisy_dev():
    out = WORK / "dump/dev_noisy"
    condition = CONDITIONS["telephone_noise"]
    _write(read_index(WORK / "dump/dev"), ["noisy"], lambda *_: condition, out, 1, Shard())
    gather_parts(out / "parts", out / "index")


def score_text(arm, folder):
    model = load_text_classifier(folder).eval()
    sources = {"gold": TEXTS / "dev"}
    sources |= {f"{path.parts[-2]}.{path.name}": path for path in sorted(WORK.glob("exp/asr_*/dev*"))}
    for source, path in sources.items():
        texts = {key.removeprefix("noisy-"): text for key, text in read_texts(path).items()}
        report(arm, source, dict(zip(texts, score_texts(model, list(texts.values()), DEVICE, source))))


def text(arm, words):
    """Such as text:toxic,heard=ls,augment,trigger=3,seed=2."""
    config, seed = VOICED.text["db"], int(words.get("seed", 1))
    config = replace(
        config,
        model="unitary/toxic-bert" if "toxic" in words else config.model,
        distinct="repeats" not in words,
        repeat_power=float(words.get("power", 0)),
        augment="augment" in words,
        trigger_weight=float(words.get("trigger", 1)),
        training=replace(
            config.training,
            max_epochs=int(words.get("epochs", 3)),
            learning_rate=float(words.get("rate", 4e-5)),
            balance_classes="balance" in words,
        ),
    )
    heard = [WORK / f"exp/asr_{name}" for name in words.get("heard", "").split("+") if name]
    train_text(config, TEXTS / "train", TEXTS / "dev", locate(config.model), OUT / arm, seed, DEVICE, heard)
    score_text(arm, OUT / arm / "model")


class Multitask(Wav2VecClassifier):
    """Reads layer 9, and may have a CTC loss on the last layer."""

    def __init__(self, encoder, ctc):
        super().__init__(encoder)
        self.ctc, self.vocabulary = ctc, read_json(WAV2VEC / "vocab.json")
        self.letters = nn.Linear(encoder.width, len(encoder.ctc_head[0]))
        self.letters.load_state_dict(dict(zip(("weight", "bias"), encoder.ctc_head)))

    def embed(self, examples):
        lengths = [len(clip) for clip in examples]
        states = list(islice(self.transformer._states(examples, lengths), None if self.training else 10))
        self.last = states[-1].split(lengths)
        return torch.stack([clip.float().mean(0) for clip in states[9].split(lengths)])

    def further_loss(self, logits, rows):
        loss = 0.0
        for clip, row in zip(self.last, rows) if self.ctc else ():
            letters = TRAIN.sentences[row].upper().replace(" ", "|")
            target = torch.tensor([self.vocabulary[each] for each in letters if each in self.vocabulary])
            chances = self.letters(clip.float()).log_softmax(1)
            loss += functional.ctc_loss(chances, target.long(), (len(clip),), (len(target),), zero_infinity=True)
        return loss


class Pooling(VectorClassifier):
    """On frozen features: a mean, attention over frames, or a learned mix of the layers' means."""

    def __init__(self, how, teacher=None):
        super().__init__(768)
        self.how, self.teacher = how, teacher
        self.query, self.mix = nn.Parameter(torch.zeros(768)), nn.Parameter(torch.zeros(13))

    def embed(self, examples):
        if self.how == "attention":
            return torch.stack([(clip.float() @ self.query).softmax(0) @ clip.float() for clip in examples])
        return (10 * self.mix).softmax(0) @ torch.stack(examples) if self.how == "mix" else torch.stack(examples)

    def further_loss(self, logits, rows):
        if self.teacher is None:
            return 0.0
        soft = torch.tensor([self.teacher[row] for row in rows])
        return functional.cross_entropy(logits, torch.stack([1 - soft, soft], 1), reduction="sum")


class MultitaskTrainer(Trainer):
    def _update(self, train, share, size, weights, factor):
        torch.manual_seed(hash((self.seed, self.state.updates)))
        group = list(share)
        with self.device.autocast():
            logits = self.model([share[index] for index in group])
        loss = functional.cross_entropy(logits, train.labels[group], weights, reduction="sum")
        loss = (loss + self.model.further_loss(logits, [self.rows[index] for index in group])) / size
        loss.backward()
        if self.config.max_gradient_norm:
            torch.nn.utils.clip_grad_norm_(self.model.parameters(), self.config.max_gradient_norm)
        for parameters in self.optimiser.param_groups:
            parameters["lr"] = parameters["peak_lr"] * factor
        self.optimiser.step()
        self.optimiser.zero_grad()
        return loss.item()


def fit(arm, model, training, device, ids, examples, dev_ids, dev):
    trainer = MultitaskTrainer(model, training, device, OUT / arm, 1)
    trainer.rows = [TRAIN.ids.index(key) for key in ids]
    dev_labels = torch.tensor([DEV.labels[DEV.ids.index(key)] for key in dev_ids])
    trainer.fit(Labelled(examples, torch.tensor(TRAIN.labels[trainer.rows])), Labelled(dev, dev_labels))
    report(arm, "audio", dict(zip(dev_ids, infer(model.eval().toxicity, dev, device, "dev").tolist())))


def speech(arm, words):
    """speech or speech:ctc, fine-tuned on a few of the training rows."""
    training = replace(VOICED.e2e["w2v_l9"].training, max_epochs=int(words.get("epochs", 1)))
    encoder = Encoder(WAV2VEC, DEVICE, None if "ctc" in words else 9, training.dropout)
    ids, examples = SPEECH.frames("train", encoder)
    chosen = sorted(range(len(ids)), key=lambda at: draw("few", ids[at]))[: int(words.get("rows", FEW))]
    dev_ids, dev = SPEECH.frames("dev", encoder)
    model = Multitask(encoder, "ctc" in words)
    fit(arm, model, training, DEVICE, [ids[at] for at in chosen], examples.subset(chosen), dev_ids, dev)


def frozen(arm, words):
    """frozen, frozen:mix, frozen:attention or frozen:teacher=FOLDER, at layer 9."""
    means, how = Means.of(WAV2VEC, WORK, next(WORK.glob("exp/means_*"))), next(iter(words), "mean")
    sets, device = [], choose_device("fp32")
    for name in ("train", "dev"):
        ids, vectors = means.read(name, 9)
        if how == "mix":
            vectors = torch.stack([means.read(name, layer)[1] for layer in range(13)], 1)
        if name == "train":
            centre, spread = vectors.mean(0), vectors.std(0).clamp_min(1e-3)
        if how == "attention":
            encoder = Encoder(WAV2VEC, DEVICE, 9)
            frames = SPEECH.frames(name, encoder)[1]
            with torch.no_grad(), DEVICE.autocast():
                vectors = [encoder.transformer([frames.load(at)])[0] for at in range(len(frames))]
        sets += [ids, Examples.held([(each - centre) / spread for each in vectors])]
    teacher = None
    if how == "teacher":
        teacher = score_texts(load_text_classifier(Path(words[how])).eval(), TRAIN.sentences, DEVICE, "teacher")
    fit(f"frozen_{how}", Pooling(how, teacher), VOICED.probe["layers"].training, device, *sets)


def fusion(arm, words):
    """Such as fusion:text=FOLDER,asr=ls: one layer on a text model's state and layer 9's frozen mean."""
    model = load_text_classifier(Path(words["text"])).eval()
    means, sets = Means.of(WAV2VEC, WORK, next(WORK.glob("exp/means_*"))), []
    for name, truth in (("train", TRAIN), ("dev", DEV)):
        (ids, sound), texts = means.read(name, 9), read_texts(WORK / f"exp/asr_{words['asr']}" / name)
        tokens = Examples.held([each[0] for each in model.tokenise([texts[key] for key in ids])], padded=True)
        labels = dict(zip(truth.ids, truth.labels.tolist()))
        sets.append((infer(model.embed, tokens, DEVICE, name), sound, torch.tensor([labels[key] for key in ids])))
    training = replace(VOICED.probe["layers"].training, balance_classes=False, learning_rate=1e-4)
    for name, parts in (("words", slice(1)), ("both", slice(2))):
        train, dev = ((torch.cat(each[parts], 1), each[2]) for each in sets)
        head = VectorClassifier(train[0].shape[1])
        fit_head(head, train, dev, True, training, choose_device("fp32"), OUT / f"fusion_{name}", 1)
        with torch.no_grad():
            report("fusion", name, dict(zip(ids, head.toxicity(list(dev[0])).tolist())))


for arm in sys.argv[3:]:
    kind, _, written = arm.partition(":")
    words, started = dict(word.partition("=")[::2] for word in written.split(",") if word), time.time()
    if kind == "noisy":
        noisy_dev()
    elif kind == "score":
        score_text(Path(written).parent.name, Path(written))
    else:
        {"text": text, "speech": speech, "frozen": frozen, "fusion": fusion}[kind](arm, words)
    print(f"{arm}: {time.time() - started:.0f} s", flush=True)
