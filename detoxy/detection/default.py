"""The text model of the default detector: published weights, frozen, under a layer that is kept here.

toxic-bert's own output flags nearly every sentence with a rude word in it. The layer, which
egs/detoxy/fit_default.py fits, reads its states instead.
"""

import hashlib
from pathlib import Path

import torch
import transformers
from numpy.typing import ArrayLike
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from detoxy.errors import UserError
from detoxy.files import atomic
from detoxy.models.precision import autocast
from detoxy.models.text import TextClassifier
from detoxy.versions import check_format

LAYER, FORMAT = Path(__file__).with_name("default_layer.safetensors"), 1
# The last layer's [CLS] state knows how toxic the words are, and the mean of this one how they are meant.
_MIDDLE = 8
# DeToxy-B's annotators let many an insult pass, and so would the layer alone. toxic-bert's own
# probability of an insult or a threat adds up to this much to the log-odds.
_ATTACKS, ATTACK_WEIGHT = ("insult", "threat"), 3.0


class DefaultText(TextClassifier):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder, architecture=transformers.AutoModelForSequenceClassification)
        self.head = nn.Linear(2 * self.body.config.hidden_size, 1)
        self.attacks = [self.body.config.label2id[name] for name in _ATTACKS]
        # The layer means nothing on other weights, and a hub model can be replaced under its name.
        self.fingerprint = hashlib.sha256(self.body.classifier.weight.detach().numpy().tobytes()).hexdigest()

    def save_layer(self, path: Path, weight: ArrayLike, bias: ArrayLike) -> None:
        tensors = {"weight": torch.tensor(weight).float()[None], "bias": torch.tensor(bias).float()[None]}
        with atomic(path) as scratch:
            scratch.write_bytes(save(tensors, {"format": str(FORMAT), "fitted_on": self.fingerprint}))

    def load_layer(self, path: Path = LAYER) -> "DefaultText":
        with safe_open(path, "pt") as stored:
            check_format(int(stored.metadata()["format"]), FORMAT, path)
            if stored.metadata()["fitted_on"] != self.fingerprint:
                raise UserError(f"{path} was fitted on other weights than the hub now has; update DeToxy")
            self.head.load_state_dict({name: stored.get_tensor(name) for name in ("weight", "bias")})
        return self

    def embed(self, examples: list[Tensor]) -> Tensor:
        """What the layer reads, and in the last column the probability of an attack."""
        ids = pad_sequence(examples, batch_first=True, padding_value=self.tokenizer.pad_token_id)
        mask = ids != self.tokenizer.pad_token_id
        output = self.body(input_ids=ids, attention_mask=mask, output_hidden_states=True)
        middle = (output.hidden_states[_MIDDLE] * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
        attack = output.logits[:, self.attacks].amax(1, keepdim=True).sigmoid()
        return torch.cat([middle, output.hidden_states[-1][:, 0], attack], 1)

    def probabilities(self, examples: list[Tensor]) -> Tensor:
        # In fp32 whatever the device: the layer magnifies directions in which the states hardly vary.
        with autocast(examples[0].device, torch.float32):
            features = self.embed(examples)
            odds: Tensor = self.head(features[:, :-1]) + ATTACK_WEIGHT * features[:, -1:]
        return odds.sigmoid()
