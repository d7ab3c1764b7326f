"""fairseq's two criteria, with their metrics left on the device until the update is done.

They keep fairseq's class names, because a checkpoint resumes only under the name that it holds.
"""

from typing import Any

import torch
from fairseq.criterions import ctc, wav2vec_criterion
from torch import Tensor
from torch.nn import functional

# The loss, what its gradient is divided by, and the metrics.
Losses = tuple[Tensor, int, dict[str, Any]]


class Wav2vecCriterion(wav2vec_criterion.Wav2vecCriterion):
    xla = False

    def forward(self, model: Any, sample: dict[str, Any], reduce: bool = True) -> Losses:
        output = model(**sample["net_input"])
        logits = model.get_logits(output)
        size = len(logits)
        losses = [-logits.log_softmax(1)[:, 0].sum()]
        if self.loss_weights is not None:
            extras = model.get_extra_losses(output)
            weights = list(self.loss_weights) * (len(extras) if len(self.loss_weights) == 1 else 1)
            losses += [weight * size * extra for weight, extra in zip(weights, extras, strict=True) if weight]
        loss = torch.stack(losses).sum()
        metrics = {"loss": loss, "ntokens": size, "nsentences": sample["id"].numel(), "sample_size": size}
        metrics |= {key: output[key] for key in self.log_keys if key in output}
        if len(losses) > 1:
            metrics |= {f"loss_{index}": part for index, part in enumerate(losses)}
        metrics |= {"correct": ((logits.argmax(1) == 0) & (logits.argmin(1) != 0)).sum(), "count": size}
        # Copies, since fairseq zeroes the loss of a dummy batch in place.
        kept = {
            key: each.detach().clone() if torch.is_tensor(each) else each for key, each in metrics.items()
        }
        return loss, size, kept


class CtcCriterion(ctc.CtcCriterion):
    def forward(self, model: Any, sample: dict[str, Any], reduce: bool = True) -> Losses:
        if not model.training:
            # Error rates are counted on the host in any case.
            validated: Losses = super().forward(model, sample, reduce)
            return validated
        output = model(**sample["net_input"])
        # With targets that are padded and in 64 bits, PyTorch does not turn to cuDNN's CTC.
        loss = functional.ctc_loss(
            output["encoder_out"].log_softmax(2),
            sample["target"].long(),
            (~output["padding_mask"]).sum(1).tolist(),
            sample["target_lengths"].tolist(),
            self.blank_idx,
            "sum",
            self.zero_infinity,
        )
        clips, units = sample["id"].numel(), sample["ntokens"]
        size = clips if self.sentence_avg else units
        return (
            loss,
            size,
            {"loss": loss.detach().clone(), "ntokens": units, "nsentences": clips, "sample_size": size},
        )
