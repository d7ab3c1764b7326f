"""Classifiers of text: our own, and published ones as they are."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from detoxy.errors import UserError
from detoxy.models.checkpoint import read_settings
from detoxy.models.classifier import DESCRIPTION, Classifier, read_head
from detoxy.models.layers.dropout import use_cheap_dropout
from detoxy.models.precision import is_autocast

MAX_TOKENS = 512
_TOXIC_LABELS = ("toxic", "toxicity", "label_1")
_DROPOUTS = ("hidden_dropout_prob", "dropout")

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


class TextClassifier(Classifier):
    """The state of the first token, `[CLS]`, into the head. Examples are token ids."""

    kind = "text"

    def __init__(
        self, folder: Path, dropout: float = 0.0, architecture: Any = transformers.AutoModel
    ) -> None:
        # Dropout of attention would select a slow kernel on a CPU.
        changes = dict.fromkeys(_DROPOUTS, dropout) | {
            "attention_probs_dropout_prob": 0.0,
            "attention_dropout": 0.0,
        }
        known = read_settings(folder, "config.json")
        body, loading = architecture.from_pretrained(
            folder,
            dtype=torch.float32,
            output_loading_info=True,
            # Or on a GPU it would download code from the hub, at no fixed commit, in the middle of a job.
            use_kernels=False,
            **{key: value for key, value in changes.items() if key in known},
        )
        super().__init__(body.config.hidden_size)
        self.body, self.untrained = body, sorted(loading["missing_keys"])
        use_cheap_dropout(body)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        # With no files to read, transformers makes a tokeniser that knows no word.
        if len(self.tokenizer) <= len(self.tokenizer.all_special_ids):
            raise UserError(f"{folder} has no tokeniser; expected tokenizer.json or vocab.txt")

    def tokenise(self, texts: Sequence[str]) -> list[list[Tensor]]:
        """For each normalised text its token ids, in more than one window if it is too long for the model."""
        encoded = self.tokenizer(
            list(texts), truncation=True, max_length=MAX_TOKENS, stride=32, return_overflowing_tokens=True
        )
        windows: list[list[Tensor]] = [[] for _ in texts]
        for index, ids in zip(encoded["overflow_to_sample_mapping"], encoded["input_ids"], strict=True):
            windows[index].append(torch.tensor(ids))
        return windows

    def _run(self, examples: list[Tensor]) -> Any:
        ids = pad_sequence(examples, batch_first=True, padding_value=self.tokenizer.pad_token_id)
        if is_autocast(ids.device):
            # bf16 kernels are compiled and kept for each shape, so there must be few shapes.
            ids = functional.pad(ids, (0, -ids.shape[1] % 4), value=self.tokenizer.pad_token_id)
        return self.body(input_ids=ids, attention_mask=ids != self.tokenizer.pad_token_id)

    def embed(self, examples: list[Tensor]) -> Tensor:
        states: Tensor = self._run(examples).last_hidden_state
        return states[:, 0]

    def save(self, folder: Path) -> None:
        super().save(folder)
        self.body.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)


class PublishedClassifier(TextClassifier):
    """A model that has its own head, with an output for toxicity."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder, architecture=transformers.AutoModelForSequenceClassification)
        config = self.body.config
        if self.untrained:
            raise UserError(
                f"{folder} is no trained classifier (it lacks {self.untrained[0]}); set `train` for it"
            )
        outputs = {label.lower(): index for index, label in config.id2label.items()}
        # Configs older than `problem_type` give a multi-label model away by Jigsaw's kinds of toxicity.
        multi_label = {None: "insult" in outputs, "multi_label_classification": True}.get(config.problem_type)
        self.independent = multi_label or len(outputs) == 1
        found = [
            outputs[label] for label in _TOXIC_LABELS[: 3 if len(outputs) == 2 else 2] if label in outputs
        ]
        if not found and len(outputs) > 1:
            raise UserError(f"{folder} has no output called toxic; it has {', '.join(outputs)}")
        self.output = found[0] if found else 0

    def toxicity(self, examples: list[Tensor]) -> Tensor:
        logits: Tensor = self._run(examples).logits.float()
        # A multi-label model's outputs do not compete: a text can be toxic and an insult at once.
        return (logits.sigmoid() if self.independent else logits.softmax(1))[:, self.output]


def load_text_classifier(folder: Path) -> TextClassifier:
    if not (folder / DESCRIPTION).exists():
        return PublishedClassifier(folder)
    model = TextClassifier(folder)
    model.head.load_state_dict(read_head(folder)[1])
    return model
