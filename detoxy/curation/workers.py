"""What a task of `run_model` does. Each worker loads a model and gives a function of a part's items."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from torch import Tensor

from detoxy.audio import MissingProgram
from detoxy.audio.decode import blocks
from detoxy.audio.source import Source
from detoxy.curation.folder import ITEMS
from detoxy.curation.sentiment import SENTIMENTS
from detoxy.datadir.parts import pending_rows
from detoxy.errors import UserError
from detoxy.files import Shard, write_lines
from detoxy.models.device import Device, choose_device
from detoxy.progress import progress
from detoxy.text.normalise import normalise

Worker = Callable[[list[Any], str], list[Any]]


def _transcribe(folder: Path, device: Device, language: str) -> Worker:
    from detoxy.models.asr import load_recogniser

    recogniser = load_recogniser(folder, device, language)

    def words(source: list[Any]) -> dict[str, str]:
        try:
            return {"text": recogniser.transcribe(blocks(Source(*source[:-1])))}
        except MissingProgram:
            raise
        except UserError as error:
            return {"error": str(error)}

    return lambda sources, title: [words(source) for source in progress(sources, title)]


def _toxicity(folder: Path, device: Device, language: str) -> Worker:
    from detoxy.models.text import load_text_classifier
    from detoxy.models.text_scorer import TextScorer

    scorer = TextScorer(load_text_classifier(folder), device, language)
    return lambda texts, title: scorer(texts, title)[:, 0].tolist()


def _sentiment(folder: Path, device: Device, language: str) -> Worker:
    import transformers

    from detoxy.models.examples import Examples
    from detoxy.models.inference import infer
    from detoxy.models.text import TextClassifier

    class SentimentClassifier(TextClassifier):
        def probabilities(self, examples: list[Tensor]) -> Tensor:
            logits: Tensor = self._run(examples).logits
            return logits.float().softmax(1)

    model = SentimentClassifier(folder, architecture=transformers.AutoModelForSequenceClassification)
    outputs = [label for _, label in sorted(model.body.config.id2label.items())]
    names = [
        next((each for each in SENTIMENTS if label.lower() in (each, each[:3])), "") for label in outputs
    ]
    if model.untrained or sorted(names) not in (["negative", "positive"], sorted(SENTIMENTS)):
        raise UserError(
            f"{folder} is no sentiment model: its outputs are {', '.join(outputs)}; "
            "expected negative, positive and perhaps neutral"
        )
    model.to(device.where).eval()

    def classify(texts: list[str], title: str) -> list[dict[str, float]]:
        tokens = [windows[0] for windows in model.tokenise([normalise(text, language) for text in texts])]
        rows = infer(model.probabilities, Examples.held(tokens, padded=True), device, title).tolist()
        return [dict(zip(names, row, strict=True)) for row in rows]

    return classify


_WORKERS = {"transcribe": _transcribe, "toxicity": _toxicity, "sentiment": _sentiment}


def work(
    kind: str, model: Path, folder: Path, precision: str, ngpu: int | None, language: str, shard: Shard
) -> None:
    def lines() -> Iterator[bytes]:
        with (folder / ITEMS).open("rb") as stream:
            yield from stream

    worker = _WORKERS[kind](model, choose_device(precision, ngpu), language)
    for part, rows in pending_rows(lines, folder, shard):
        items = dict(map(json.loads, rows))
        results = worker(list(items.values()), f"{kind} {part.stem}")
        write_lines(part, map(json.dumps, zip(items, results, strict=True)))
