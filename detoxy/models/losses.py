"""A classifier's logits as probabilities, and their loss.

Logits have two columns, harmless and toxic, and then one for each category. Targets and probabilities
have one for toxicity, and then one for each category. A target is a share from 0 to 1, or NaN if unknown.
"""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from detoxy.datadir.categories import exclusive_classes


def to_probabilities(logits: Tensor, categories: Sequence[str]) -> Tensor:
    columns = [
        logits[:, :2].softmax(1)[:, 1],
        *(logits[:, 2 + at].sigmoid() for at in range(len(categories))),
    ]
    for places in exclusive_classes(categories).values():
        classes = logits[:, 2:][:, places].softmax(1)
        for at, place in enumerate(places):
            columns[1 + place] = classes[:, at]
    return torch.stack(columns, 1)


def _outcomes(logits: Tensor, targets: Tensor, categories: Sequence[str]) -> Iterator[tuple[Tensor, Tensor]]:
    """For each label, the log-probabilities of its outcomes and their shares, which are 0 if unknown."""

    def no_and_yes(share: Tensor) -> Tensor:
        return torch.cat([1 - share, share], 1).nan_to_num()

    yield logits[:, :2].log_softmax(1), no_and_yes(targets[:, :1])
    logits, targets, exclusive = logits[:, 2:], targets[:, 1:], exclusive_classes(categories).values()
    for places in exclusive:
        yield logits[:, places].log_softmax(1), targets[:, places].nan_to_num()
    if apart := sorted(set(range(len(categories))).difference(*exclusive)):
        odds = logits[:, apart]
        yield functional.logsigmoid(torch.cat([-odds, odds], 1)), no_and_yes(targets[:, apart])


def cross_entropy(logits: Tensor, targets: Tensor, categories: Sequence[str]) -> Tensor:
    terms = [logs * shares for logs, shares in _outcomes(logits, targets, categories)]
    return -torch.cat(terms, 1).sum(1)
