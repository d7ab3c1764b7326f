"""Mistakes in a user's architecture that would otherwise give a worse model without a word."""

import pytest

from detoxy.config.schema import EndToEnd
from detoxy.errors import UserError
from detoxy.models.design import design_of
from detoxy.models.device import choose_device
from detoxy.models.register import build_architecture, encoder_for

CLASS = """\
from __future__ import annotations
import torch
from torch import nn
from detoxy import Architecture

class Mine(Architecture):
    def __init__(self, setup, size: int = 2):
        {}
"""
START = "super().__init__(setup); "


def build(folder, body, **options):
    (folder / "mine.py").write_text(CLASS.format(body))
    design = design_of(EndToEnd(file=folder / "mine.py", architecture="Mine", options=options))
    return build_architecture(design, encoder_for(design, None, choose_device("fp32", 0)))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("pass", r"must call super\(\)"),
        (START + "self.loss = nn.CrossEntropyLoss()", "self.loss, which the method `loss` hides"),
        (START + "self.pool = nn.AdaptiveMaxPool1d(1)", "self.pool, which the method"),
        (START + "self.encoder = nn.GRU(2, 2)", "assigns to self.encoder"),
        (START + "self.transformer = nn.Linear(2, 2)", "assigns to self.transformer"),
        (START + "self.blocks = [nn.Linear(2, 2)]", "plain list, blocks, where"),
        (START + "self.head.more = {'a': nn.Parameter(torch.ones(1))}", "plain dict, head.more, where"),
        (START + "import blocks", r"imports .*blocks\.py, but"),
    ],
)
def test_a_mistake_is_named(tmp_path, body, message):
    (tmp_path / "blocks.py").touch()
    with pytest.raises(UserError, match=message):
        build(tmp_path, body)


def test_a_sound_class_is_built_and_its_options_are_checked(tmp_path):
    (tmp_path / "torch.py").touch()
    body = START + "self.rnn = nn.LSTM(2, size); self.order = [self.rnn, nn.ReLU()]"
    assert build(tmp_path, body, size=3).rnn.hidden_size == 3
    with pytest.raises(UserError, match=r"options\.size"):
        build(tmp_path, body, size="three")
