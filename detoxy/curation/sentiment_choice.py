"""Where a sample's sentiments come from: the directory's tables, or a model for the rows that need one."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from detoxy.curation.folder import full_table, optional_table
from detoxy.curation.model_runs import ModelOptions, run_model
from detoxy.curation.sentiment import known_sentiments
from detoxy.errors import UserError


@dataclass(frozen=True)
class SentimentChoice:
    # auto, corpus, annotators, model or none.
    source: str
    model: str
    # A model with no neutral class must be this sure of another.
    sure: float = 0.9


def decide(probabilities: Mapping[str, float], sure: float) -> str:
    best = max(probabilities, key=probabilities.__getitem__)
    return best if "neutral" in probabilities or probabilities[best] >= sure else "neutral"


class Sentiments:
    """Those that are known, and a model's for the rows that turn out to need one."""

    def __init__(self, data: Path, out: Path, choice: SentimentChoice, options: ModelOptions) -> None:
        self.data, self.out, self.choice, self.options = data, out, choice, options
        self.values, self.sources = known_sentiments(data, choice.source)
        self._texts: dict[str, str] | None = None

    def fill(self, ids: Iterable[str]) -> None:
        lacking = [key for key in ids if key not in self.values]
        if not lacking or self.choice.source == "none":
            return
        if self.choice.source not in ("auto", "model"):
            raise UserError(
                f"{lacking[0]} has no sentiment from the {self.choice.source}; "
                "--sentiment auto lets a model fill the gaps"
            )
        self._texts = self._texts or optional_table(self.data, "text", str)
        if not all(map(self._texts.__contains__, lacking)):
            full_table(self.data, "text", str, lacking, "transcribe")
        texts = sorted({self._texts[key] for key in lacking})
        results = run_model("sentiment", self.choice.model, texts, self.out, self.options)
        by_text = {
            text: decide(result, self.choice.sure) for text, result in zip(texts, results, strict=True)
        }
        self.values |= {key: by_text[self._texts[key]] for key in lacking}
        self.sources |= dict.fromkeys(lacking, "model")
