import math
from dataclasses import replace
from typing import get_args, get_type_hints

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from detoxy.config.schema import EndToEnd
from detoxy.errors import UserError
from detoxy.models.design import design_of
from detoxy.models.device import choose_device
from detoxy.models.losses import cross_entropy, to_probabilities
from detoxy.models.pooling import POOLINGS
from detoxy.models.register import build_architecture, encoder_for

FP32 = choose_device("fp32", 0)
OWN = """
from detoxy import Architecture

class Own(Architecture):
    def __init__(self, setup, top: int, scale: float = 1.0):
        super().__init__(setup)

    def forward(self, examples):
        return super().forward(examples)[:, 1]

class Plain:
    pass
"""


def build(config):
    design = design_of(config, "e2e.x")
    return build_architecture(design, encoder_for(design, None, FP32))


@pytest.mark.parametrize(
    ("keys", "kind", "architecture"),
    [
        ({}, "fbank", "linear"),
        ({"frozen": True}, "fbank", "linear"),
        ({"model": "m", "frozen": True, "layer": 2}, "frozen", "linear"),
        ({"model": "m", "frozen": True, "pooling": "attention"}, "frozen", "pooled"),
        ({"model": "m", "standardise": True}, "wav2vec", "pooled"),
    ],
)
def test_a_profile_that_names_no_architecture_gets_that_of_its_keys(keys, kind, architecture):
    design = design_of(EndToEnd(**keys))
    assert (design.kind, design.architecture) == (kind, architecture)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"file": None, "architecture": "framwise"}, "did you mean 'framewise'"),
        ({"file": None, "architecture": "linear", "pooling": "attention"}, "use 'pooled'"),
        ({"file": None, "architecture": "pooled", "options": {"top": 1}}, "top is not one of its options"),
        ({"layer": 2}, "e2e.x has a layer but no model"),
        ({"architecture": "own"}, "did you mean 'Own'"),
        ({"architecture": "Plain"}, "no subclass of detoxy.Architecture"),
        ({"options": {}}, "options.top is missing"),
        ({"options": {"top": "many"}}, "expected a whole number"),
        ({"options": {"top": 1, "scael": 2}}, "did you mean 'scale'"),
        ({}, r"Own.forward gave a tensor of shape \[1\]; expected \[1, 2\]"),
    ],
)
def test_a_mistake_is_named(tmp_path, keys, message):
    (tmp_path / "own.py").write_text(OWN)
    config = EndToEnd(architecture="Own", file=tmp_path / "own.py", options={"top": 3})
    with pytest.raises(UserError, match=message):
        build(replace(config, **keys))([torch.ones(5, 80)])


def test_a_profile_can_name_every_pooling():
    assert set(get_args(get_type_hints(EndToEnd)["pooling"])) == set(POOLINGS)


@given(st.sampled_from(sorted(POOLINGS)), st.integers(1, 40), st.integers(0, 99))
def test_pooling_stays_within_the_frames_and_ignores_order_and_repeats(name, length, seed):
    torch.manual_seed(seed)
    frames, pooling = 5 * torch.randn(length, 3), POOLINGS[name](3)
    pooled, twice = pooling(frames, frames), frames.flip(0).repeat(2, 1)
    assert ((frames.amin(0) - 1e-4 <= pooled) & (pooled <= frames.amax(0) + 1e-4)).all()
    torch.testing.assert_close(pooling(twice, twice), pooled, atol=1e-4, rtol=0)


def test_log_sum_exp_has_its_textbook_value():
    frames = torch.tensor([[1.0], [3.0]]).log()
    assert POOLINGS["logsumexp"](1)(frames, frames).item() == pytest.approx(math.log(2))


@given(st.integers(0, 99))
def test_the_loss_is_the_sum_of_pytorchs_over_the_labels_that_a_row_has(seed):
    torch.manual_seed(seed)
    names, logits, targets = ["kind:a", "insult", "kind:b"], 9 * torch.randn(6, 5), torch.rand(6, 4)
    targets[:, 3] = 1 - targets[:, 1]
    terms = torch.stack(
        [
            functional.binary_cross_entropy_with_logits(
                logits[:, 1] - logits[:, 0], targets[:, 0], reduction="none"
            ),
            functional.binary_cross_entropy_with_logits(logits[:, 3], targets[:, 2], reduction="none"),
            functional.cross_entropy(logits[:, [2, 4]], targets[:, [1, 3]], reduction="none"),
        ],
        1,
    )
    known = torch.rand(6, 3) < 0.6
    found = cross_entropy(logits, targets.where(known[:, [0, 2, 1, 2]], math.nan), names)
    torch.testing.assert_close(found, (terms * known).sum(1))
    torch.testing.assert_close(to_probabilities(logits, names)[:, [1, 3]].sum(1), torch.ones(6))
