"""Two ranks on one node: the path of two GPUs, with gloo on the CPU in their place."""

import os
import signal
from functools import partial

import pytest
import torch

from detoxy.config.schema import Training
from detoxy.errors import UserError
from detoxy.models.classifier import VectorClassifier
from detoxy.models.device import choose_device
from detoxy.models.examples import Examples
from detoxy.training import ranks
from detoxy.training.trainer import Labelled, Trainer

pytestmark = pytest.mark.slow
# The last batch and the dev set have one example each, which leaves a rank with none.
CONFIG = Training(
    0.05, weight_decay=0.5, batch_size=3, max_epochs=3, max_gradient_norm=0.5, balance_classes=True
)


@pytest.fixture(autouse=True)
def _loopback(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")


def train(out, stop=False):
    vectors = torch.randn(10, 4, generator=torch.Generator().manual_seed(0))
    labels = (torch.arange(10) < 3).float()[:, None]

    def load(index):
        if stop and ranks.rank() == 1:
            signal.raise_signal(signal.SIGTERM)
        return vectors[index]

    model = VectorClassifier(4)
    # Like BERT's pooler, it gets no gradient.
    model.unused = torch.nn.Parameter(torch.ones(2, 2))
    trainer = Trainer(model, CONFIG, choose_device("fp32", 0), out, 1)
    trainer.fit(Labelled(Examples([1] * 10, load), labels), Labelled(Examples.held([vectors[0]]), labels[:1]))
    torch.save((model.state_dict(), trainer.state.history), out / f"rank{ranks.rank()}.pt")


def train_and_fail(out):
    train(out)
    if ranks.rank() == 1:
        raise UserError("the second rank has a fault")


def test_ranks_stop_together_resume_to_the_result_of_one_and_share_a_fault(tmp_path):
    """One test, because starting the ranks is what takes the time."""
    two, one = tmp_path / "two", tmp_path / "one"
    with pytest.raises(SystemExit) as ending:
        ranks.run_ranks(partial(train, two, stop=True), 2, cuda=False)
    assert ending.value.code == os.EX_TEMPFAIL
    assert torch.load(two / "checkpoint.pt")["state"]["updates"] in (1, 2)

    with pytest.raises(UserError, match="the second rank has a fault"):
        ranks.run_ranks(partial(train_and_fail, two), 2, cuda=False)
    train(one)
    for rank in (0, 1):
        found, expected = torch.load(two / f"rank{rank}.pt"), torch.load(one / "rank0.pt")
        torch.testing.assert_close(found, expected, atol=1e-5, rtol=0)
        assert found[0]["unused"].eq(1).all()
