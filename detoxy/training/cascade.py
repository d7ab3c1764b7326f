"""Training a classifier of text, and running one on reference or recognised words."""

from collections.abc import Sequence
from pathlib import Path

import torch

from detoxy.config.schema import TextModel
from detoxy.evaluation.scores import write_scores
from detoxy.models.device import Device
from detoxy.models.examples import Examples
from detoxy.models.inference import infer
from detoxy.models.text import TextClassifier, load_text_classifier
from detoxy.training.sentences import TextRow, dev_rows, read_texts, training_rows
from detoxy.training.trainer import Labelled, Trainer, is_trained

# The tokeniser's working memory is far larger than its output, so a big set goes through it in runs.
_TEXTS_AT_ONCE = 4096


def read_labelled(rows: Sequence[TextRow], model: TextClassifier) -> Labelled:
    """A set for the trainer. A text that is too long for the model is trained on by its start."""
    runs = (rows[start : start + _TEXTS_AT_ONCE] for start in range(0, len(rows), _TEXTS_AT_ONCE))
    tokens = [windows[0] for run in runs for windows in model.tokenise([row.text for row in run])]
    labels, weights = torch.tensor([row.label for row in rows]), torch.tensor([row.weight for row in rows])
    return Labelled(Examples.held(tokens, padded=True), labels[:, None].float(), weights / weights.mean())


def train_text(
    config: TextModel,
    train: Path,
    dev: Path,
    init: Path,
    out: Path,
    seed: int,
    device: Device,
    heard: Sequence[Path] = (),
    language: str = "en",
) -> None:
    """`heard` has the folders of the recognisers in `config.heard_by`."""
    if is_trained(out):
        return
    # For any weights that the checkpoint lacks.
    torch.manual_seed(seed)
    model = TextClassifier(init, config.training.dropout)
    trainer = Trainer(model, config.training, device, out, seed)
    trainer.fit(
        read_labelled(training_rows(config, train, heard, language), model),
        read_labelled(dev_rows(dev, heard, language), model),
    )
    trainer.save_model()


def score_texts(model: TextClassifier, texts: Sequence[str], device: Device, title: str) -> list[float]:
    """The toxicity of normalised texts. A long text is as toxic as its most toxic window."""
    distinct = list(dict.fromkeys(texts))
    windows = model.tokenise(distinct)
    examples = Examples.held([window for each in windows for window in each], padded=True)
    scores = infer(model.toxicity, examples, device, title).split([len(each) for each in windows])
    by_text = {text: each.max().item() for text, each in zip(distinct, scores, strict=True)}
    return [by_text[text] for text in texts]


def score_cascade(
    folder: Path, texts: Path, names: list[str], out: Path, device: Device, language: str = "en"
) -> None:
    model = load_text_classifier(folder).to(device.where).eval()
    for name in names:
        if not (out / name / "scores").exists():
            table = read_texts(texts / name, language)
            write_scores(out / name / "scores", table, score_texts(model, list(table.values()), device, name))
