"""Training a classifier of text, and running one on reference or recognised words."""

from collections.abc import Sequence
from pathlib import Path

import torch

from detoxy.config.schema import TextModel
from detoxy.datadir.directory import read_labels, read_table
from detoxy.errors import UserError
from detoxy.evaluation.scores import write_scores
from detoxy.models.device import Device
from detoxy.models.text import TextClassifier, load_text_classifier
from detoxy.text.normalise import normalise
from detoxy.training.examples import Examples
from detoxy.training.inference import infer
from detoxy.training.trainer import Labelled, Trainer, is_trained

# The tokeniser's working memory is far larger than its output, so a big set goes through it in runs.
_TEXTS_AT_ONCE = 4096


def _read_texts(folder: Path) -> dict[str, str]:
    if not (folder / "text").exists():
        raise UserError(f"{folder} has no transcripts, which this system needs; leave it out with --systems")
    return {key: normalise(text) for key, text in read_table(folder / "text").items()}


def read_labelled(folder: Path, model: TextClassifier, distinct: bool = False) -> Labelled:
    """A set for the trainer. A text that is too long for the model is trained on by its start."""
    labels = read_labels(folder)
    rows = [(text, labels[key]) for key, text in _read_texts(folder).items()]
    if distinct:
        rows = list(dict.fromkeys(rows))
    runs = (rows[start : start + _TEXTS_AT_ONCE] for start in range(0, len(rows), _TEXTS_AT_ONCE))
    tokens = [windows[0] for run in runs for windows in model.tokenise([text for text, _ in run])]
    return Labelled(Examples.held(tokens, padded=True), torch.tensor([label for _, label in rows]))


def train_text(
    config: TextModel, train: Path, dev: Path, init: Path, out: Path, seed: int, device: Device
) -> None:
    if is_trained(out):
        return
    # For any weights that the checkpoint lacks.
    torch.manual_seed(seed)
    model = TextClassifier(init, config.training.dropout)
    trainer = Trainer(model, config.training, device, out, seed)
    trainer.fit(read_labelled(train, model, config.distinct), read_labelled(dev, model))
    trainer.save_model()


def score_texts(model: TextClassifier, texts: Sequence[str], device: Device, title: str) -> list[float]:
    """The toxicity of normalised texts. A long text is as toxic as its most toxic window."""
    distinct = list(dict.fromkeys(texts))
    windows = model.tokenise(distinct)
    examples = Examples.held([window for each in windows for window in each], padded=True)
    scores = infer(model.toxicity, examples, device, title).split([len(each) for each in windows])
    by_text = {text: each.max().item() for text, each in zip(distinct, scores, strict=True)}
    return [by_text[text] for text in texts]


def score_cascade(folder: Path, texts: Path, names: list[str], out: Path, device: Device) -> None:
    model = load_text_classifier(folder).to(device.where).eval()
    for name in names:
        if not (out / name / "scores").exists():
            table = _read_texts(texts / name)
            write_scores(out / name / "scores", table, score_texts(model, list(table.values()), device, name))
