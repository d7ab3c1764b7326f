import json
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from detoxy.config.schema import Training
from detoxy.errors import UserError
from detoxy.models.classifier import VectorClassifier
from detoxy.models.device import choose_device
from detoxy.models.encoder import load_encoder
from detoxy.models.examples import Examples
from detoxy.training import trainer as module
from detoxy.training.means import absorb
from detoxy.training.trainer import Labelled, Trainer, rate_factor
from tests import toys
from tests.models.encoders import tuned

FP32 = choose_device("fp32", 0)
CONFIG = Training(learning_rate=0.05, max_epochs=30, patience=3)


class Killed(Exception):
    pass


def clouds(seed, flipped=False, shape=()):
    """Two classes that the first channel tells apart."""
    labels = torch.arange(24) % 2
    points = torch.randn(24, *shape, 16, generator=torch.Generator().manual_seed(seed))
    for point, label in zip(points, labels, strict=True):
        point[..., 0] += 8 * label - 4
    return Labelled(Examples.held(list(points)), (1 - labels if flipped else labels).float()[:, None])


def killed_after(data, loads):
    left = iter(range(loads))

    def load(index):
        if next(left, None) is None:
            raise Killed
        return data.examples.load(index)

    return replace(data, examples=replace(data.examples, load=load))


def history(folder):
    return json.loads((folder / "history.json").read_text())


def test_it_learns_and_logs_to_tensorboard(tmp_path):
    model = VectorClassifier(16)
    Trainer(model, replace(CONFIG, max_epochs=4), FP32, tmp_path, 1).fit(clouds(0), clouds(1))
    test = clouds(2)
    assert (
        model([test.examples.load(index) for index in range(24)]).argmax(1).tolist()
        == test.targets[:, 0].tolist()
    )
    events = EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("dev_macro_f1")
    assert [event.step for event in events] == [3, 6, 9, 12]
    assert events[-1].value == 1


def test_an_example_of_weight_two_counts_as_two_and_one_of_no_weight_as_none(tmp_path):
    data, config = clouds(0), replace(CONFIG, max_epochs=1, batch_size=24)
    weighted = replace(data, weights=torch.tensor([2.0] * 12 + [0.0] * 12))
    doubled = Labelled(Examples.joined([data.examples.subset(range(12))] * 2), data.targets[:12].repeat(2, 1))
    models = [VectorClassifier(16) for _ in range(3)]
    for at, (model, train) in enumerate(zip(models, (weighted, doubled, data), strict=True)):
        Trainer(model, config, FP32, tmp_path / str(at), 1).fit(train, data)
    torch.testing.assert_close(models[0].state_dict(), models[1].state_dict())
    assert not torch.allclose(models[0].head.weight, models[2].head.weight)


def test_classes_are_balanced_by_their_weight_and_not_by_their_rows(tmp_path):
    """Each class has half of the weight already, though one has a third of the rows."""
    labels = torch.tensor([[1.0]] * 8 + [[0.0]] * 16)
    data = Labelled(clouds(0).examples, labels, torch.tensor([1.5] * 8 + [0.75] * 16))
    models = {balance: VectorClassifier(16) for balance in (False, True)}
    for balance, model in models.items():
        config = replace(CONFIG, max_epochs=1, balance_classes=balance)
        Trainer(model, config, FP32, tmp_path / str(balance), 1).fit(data, data)
    torch.testing.assert_close(models[True].state_dict(), models[False].state_dict())


def test_it_stops_early_and_keeps_the_best_epoch(tmp_path):
    stopped, once = VectorClassifier(16), VectorClassifier(16)
    Trainer(stopped, CONFIG, FP32, tmp_path, 1).fit(clouds(0), clouds(0, flipped=True))
    assert (history(tmp_path)["best_epoch"], len(history(tmp_path)["epochs"])) == (1, 4)
    Trainer(once, replace(CONFIG, max_epochs=1), FP32, tmp_path / "once", 1).fit(clouds(0), clouds(1))
    torch.testing.assert_close(stopped.state_dict(), once.state_dict())


def test_patience_survives_a_kill_in_every_epoch(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    for _ in range(3):
        with pytest.raises(Killed):
            Trainer(VectorClassifier(16), CONFIG, FP32, tmp_path, 1).fit(
                killed_after(clouds(0), 26), clouds(0, True)
            )
    Trainer(VectorClassifier(16), CONFIG, FP32, tmp_path, 1).fit(killed_after(clouds(0), 26), clouds(0, True))
    assert len(history(tmp_path)["epochs"]) == 4


@pytest.mark.parametrize("loads", [12, 24, 41])
def test_a_resumed_run_equals_an_undisturbed_one_dropout_included(tmp_path, monkeypatch, loads):
    monkeypatch.setattr(module, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    toys.wav2vec(tmp_path / "init", layers=1)
    config = Training(learning_rate=1e-3, max_epochs=2, schedule="linear", warmup=0.3)
    train, dev = clouds(0, shape=[5]), clouds(1, shape=[5])

    def fit(name, data, seed=1):
        model = tuned(load_encoder(tmp_path / "init", FP32, dropout=0.3))
        Trainer(model, config, FP32, tmp_path / name, seed).fit(data, dev)
        return model.state_dict()

    with pytest.raises(Killed):
        fit("killed", killed_after(train, loads))
    # It may load only what was left to do, so it cannot pass by starting again.
    resumed, whole = fit("killed", killed_after(train, 48 - loads // 8 * 8)), fit("whole", train)
    torch.testing.assert_close(resumed, whole, atol=0, rtol=0)
    assert history(tmp_path / "killed") == history(tmp_path / "whole")
    assert not torch.equal(fit("other", train, seed=2)["head.weight"], whole["head.weight"])


def test_a_kill_while_saving_leaves_the_last_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    save = torch.save

    def die_on_the_third(value, stream):
        if value["state"]["updates"] == 3:
            stream.write(b"half a file")
            raise Killed
        save(value, stream)

    monkeypatch.setattr(torch, "save", die_on_the_third)
    with pytest.raises(Killed):
        Trainer(VectorClassifier(16), CONFIG, FP32, tmp_path, 1).fit(clouds(0), clouds(1))
    assert torch.load(tmp_path / "checkpoint.pt", weights_only=True)["state"]["updates"] == 2


def test_it_learns_shares_exclusive_classes_and_a_category_that_most_rows_lack(tmp_path):
    nan, names = float("nan"), ["insult", "kind:hate", "kind:neither", "kind:rude", "threat"]
    wanted = torch.tensor([[0.75, 0.3, 1, 0, 0, 1], [0, 0.9, 0, 0.5, 0.5, 0], [1, 0, 0, 0, 1, 1]])
    targets = wanted.repeat(4, 1)
    targets[3:, 5], targets[9:, 2:5], targets[:3, 0] = nan, nan, nan
    data, model = Labelled(Examples.held(list(torch.eye(3)) * 4), targets), VectorClassifier(3, names)
    config = Training(0.3, batch_size=3, max_epochs=40, patience=40, schedule="linear")
    Trainer(model, config, FP32, tmp_path, 1).fit(
        data, replace(data, targets=targets.where(targets != 0.5, nan))
    )
    torch.testing.assert_close(model.probabilities(list(torch.eye(3))), wanted, atol=0.06, rtol=0)


def test_balancing_weighs_both_parts_of_a_share(tmp_path):
    data, model = Labelled(Examples.held([torch.ones(1)] * 4), torch.full((4, 1), 0.25)), VectorClassifier(1)
    Trainer(model, replace(CONFIG, max_epochs=2, balance_classes=True), FP32, tmp_path, 1).fit(data, data)
    assert model.probabilities([torch.ones(1)]).item() == 0.5


def test_frozen_weights_are_neither_trained_nor_kept_in_the_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    model = VectorClassifier(16)
    model.head.bias.requires_grad_(False)
    Trainer(model, replace(CONFIG, max_epochs=2), FP32, tmp_path, 1).fit(clouds(0), clouds(1))
    saved = torch.load(tmp_path / "checkpoint.pt")
    assert list(saved["model"]) == list(saved["best"]) == ["head.weight"]
    assert model.head.weight.any() and not model.head.bias.any()


def test_one_class_is_refused(tmp_path):
    harmless = replace(clouds(0), targets=torch.zeros(24, 1))
    with pytest.raises(UserError, match="every training row is non-toxic"):
        Trainer(VectorClassifier(16), CONFIG, FP32, tmp_path, 1).fit(harmless, clouds(1))


def test_the_schedule_warms_up_and_decays():
    config = Training(schedule="linear", warmup=1 / 3)
    assert [rate_factor(config, update, 6) for update in range(6)] == [0.5, 1, 1, 0.75, 0.5, 0.25]


def test_standardising_is_folded_into_the_head():
    model, vectors = VectorClassifier(2), torch.tensor([[12.0, 1.0]])
    model.head.weight.data = torch.tensor([[1.0, 0.0], [1.0, 1.0]])
    absorb(model.head, mean=torch.tensor([10.0, 0.0]), deviation=torch.tensor([2.0, 0.5]))
    assert model(list(vectors)).tolist() == [[1.0, 3.0]]


@given(st.lists(st.integers(1, 99), min_size=1, max_size=200), st.integers(1, 9), st.booleans())
def test_an_epoch_has_every_example_once_in_passes_within_the_budget(sizes, batch_size, padded):
    examples = Examples(sizes, torch.zeros, padded)
    batches = examples.batches(batch_size, seed=1, epoch=0)
    assert sum(len(batch) != batch_size for batch in batches) <= 1
    passes = [group for batch in batches for group in examples.passes(batch, 150)]
    assert sorted(index for group in passes for index in group) == list(range(len(sizes)))
    assert all(sum(sizes[index] for index in group) <= 150 for group in passes)


class Cramped(VectorClassifier):
    """With room for `most` examples. In training it fails late, with the head's gradients made."""

    def __init__(self, most):
        super().__init__(16)
        self.most = most

    def embed(self, examples):
        def check(*_):
            if len(examples) > self.most:
                raise torch.OutOfMemoryError("CUDA out of memory")

        vectors = super().embed(examples).requires_grad_()
        vectors.register_hook(check) if self.training else check()
        return vectors


def test_a_lack_of_memory_changes_nothing_but_the_size_of_a_pass(tmp_path, caplog):
    models = {most: Cramped(most) for most in (100, 3)}
    for most, model in models.items():
        Trainer(model, replace(CONFIG, max_epochs=2), FP32, tmp_path / str(most), 1).fit(clouds(0), clouds(1))
    assert "Out of memory on 8 examples" in caplog.text
    torch.testing.assert_close(models[3].state_dict(), models[100].state_dict())
    assert history(tmp_path / "3")["epochs"][-1] == pytest.approx(
        history(tmp_path / "100")["epochs"][-1], abs=1e-5
    )
    with pytest.raises(UserError, match="out of memory on a single example"):
        Trainer(Cramped(0), CONFIG, FP32, tmp_path / "0", 1).fit(clouds(0), clouds(1))
