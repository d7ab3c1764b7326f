"""The fast parts against fairseq's own. A seed gives both the same masks, noise and distractors."""

import copy
from contextlib import chdir, nullcontext

import numpy as np
import pytest
import torch
from fairseq import checkpoint_utils, optim, tasks, utils
from fairseq.data.data_utils import compute_mask_indices
from fairseq.trainer import Trainer
from hypothesis import given
from hypothesis import strategies as st
from omegaconf import OmegaConf
from torch.utils._python_dispatch import TorchDispatchMode

from detoxy.models.device import Device
from detoxy.models.layers import cnn
from detoxy.training import ranks
from detoxy.wav2vec import pretrain
from detoxy.wav2vec.fast import model as fast_model
from detoxy.wav2vec.fast.masks import draw_spans
from detoxy.wav2vec.fast.registers import choose_parts, fast_parts
from detoxy.wav2vec.fast.trainer import FastTrainer
from detoxy.wav2vec.settings import RunOptions, build_config
from tests.models.meta import LikeGpu
from tests.wav2vec.sets import last, pretraining, shaken

DROPOUTS = ("dropout", "attention_dropout", "activation_dropout", "dropout_input", "dropout_features")
OTHER_MASKS = {"mask_selection": "poisson", "mask_channel_selection": "uniform"}


def load(out, precision=None, **options):
    """The model and criterion of a run, without dropout: the fast ones in `precision`, or else fairseq's."""
    options = dict.fromkeys(DROPOUTS, 0.0) | options
    with fast_parts(precision) if precision else nullcontext():
        (model,), config, task = checkpoint_utils.load_model_ensemble_and_task([str(last(out))], options)
        criterion = task.build_criterion(config.criterion)
    assert any(isinstance(each, fast_model.FastWav2Vec2) for each in model.modules()) == bool(precision)
    assert type(criterion).__module__.startswith("detoxy" if precision else "fairseq")
    return shaken(model).train(), criterion


def crops(clips=3, samples=12000):
    source = 0.1 + torch.randn(clips, samples, generator=torch.Generator().manual_seed(0))
    return {"id": torch.arange(clips), "net_input": {"source": source}}


def transcribed(*lengths):
    batch, units = crops(len(lengths), max(lengths)), torch.tensor([5, 3, 4][: len(lengths)])
    padding = torch.arange(max(lengths)) >= torch.tensor(lengths)[:, None]
    batch["net_input"]["source"][padding] = 0
    batch["net_input"]["padding_mask"] = padding
    target = torch.tensor([[5, 6, 6, 7, 4], [7, 5, 4, 1, 1], [6, 5, 7, 4, 1]])[: len(lengths)]
    return batch | {"target": target, "target_lengths": units, "ntokens": int(units.sum())}


def learn(model, criterion, *batches, seed=0):
    """The metrics of the last batch, and the gradients of the mean loss."""
    model.zero_grad()
    torch.manual_seed(seed)
    np.random.seed(seed)
    total = 0
    for batch in batches:
        loss, size, metrics = criterion(model, batch)
        loss.backward()
        total += size
    gradients = {name: each.grad / total for name, each in model.named_parameters() if each.grad is not None}
    return {key: float(value) for key, value in metrics.items()}, gradients


def assert_same_gradients(found, expected):
    """Within 1e-4, as a share of each tensor's largest gradient if that is above 1."""
    assert found.keys() == expected.keys()
    for name, gradient in expected.items():
        margin = 1e-4 * max(float(gradient.abs().max()), 1)
        torch.testing.assert_close(found[name], gradient, atol=margin, rtol=0, msg=f"{name}: {{}}".format)


def assert_learn_alike(ours, theirs, batch, seed=0):
    (metrics, gradients), (expected_metrics, expected) = (
        learn(*each, batch, seed=seed) for each in (ours, theirs)
    )
    assert metrics == pytest.approx(expected_metrics, rel=1e-5)
    assert_same_gradients(gradients, expected)
    return gradients


def test_pretraining_has_the_loss_and_gradients_of_fairseq(published, monkeypatch):
    monkeypatch.setattr(cnn, "_FRAMES_IN_TRAINING", 16)
    ours, theirs = (load(published[1], each, encoder_layerdrop=0.5) for each in (torch.float32, None))
    reached = {len(assert_learn_alike(ours, theirs, crops(), seed)) for seed in range(5)}
    assert len(reached) > 1
    assert max(reached) == len(list(theirs[0].parameters()))
    for model, _ in (ours, theirs):
        model.eval()
    assert_learn_alike(ours, theirs, crops())


def test_distractors_with_the_codes_of_the_target_are_ruled_out_as_in_fairseq(published):
    ours, theirs = (load(published[1], each) for each in (torch.float32, None))
    for model, _ in (ours, theirs):
        model.quantizer.weight_proj.bias.data.view(2, -1)[:, :2] += 100
    assert 0.1 < ours[0](**crops()["net_input"])["x"].isinf().float().mean() < 0.9
    assert_learn_alike(ours, theirs, crops())


@pytest.mark.parametrize(
    "options", [{}, {"feature_grad_mult": 0.1, "mask_channel_before": True} | OTHER_MASKS]
)
def test_ctc_has_the_loss_and_gradients_of_fairseq(published, options):
    options = {"mask_channel_prob": 0.3, "mask_channel_length": 4} | options
    ours, theirs = (load(published[2], each, **options) for each in (torch.float32, None))
    # In BASE, fairseq's group norm takes in the padding. The next test has that case.
    batch = transcribed(12000, 7001, 9500) if published[0] == "large" else transcribed(9000, 9000, 9000)
    gradients = assert_learn_alike(ours, theirs, batch)
    assert list(gradients) == ["w2v_encoder.proj.weight", "w2v_encoder.proj.bias"] or published[0] == "base"
    for model, _ in (ours, theirs):
        model.set_num_updates(10_000)
    gradients = assert_learn_alike(ours, theirs, batch, seed=1)
    assert any("feature_extractor" in name for name in gradients) == ("feature_grad_mult" in options)
    for model, _ in (ours, theirs):
        model.eval()
    assert "w_errors" in learn(*ours, batch)[0]
    assert_learn_alike(ours, theirs, batch)


def test_a_padded_batch_teaches_what_its_clips_teach_fairseq_one_by_one(published, monkeypatch):
    options = {"apply_mask": False, "encoder_layerdrop": 0.0, "freeze_finetune_updates": 0}
    ours, theirs = (load(published[2], each, **options) for each in (torch.float32, None))
    lengths = (12000, 7001, 9500)
    batch = transcribed(*lengths)
    alone = [
        {key: batch[key][row, None] for key in ("id", "target", "target_lengths")}
        | {"net_input": {key: each[row, None, :length] for key, each in batch["net_input"].items()}}
        for row, length in enumerate(lengths)
    ]
    expected = learn(*theirs, *alone)[1]
    # Room for the frames of the first clip only.
    monkeypatch.setattr(fast_model, "CACHE_BYTES", 40 * 16 * 4)
    computed, packed = [], cnn.Cnn.packed
    monkeypatch.setattr(cnn.Cnn, "packed", lambda *given: computed.extend(given[2]) or packed(*given))
    for _ in range(2):
        assert_same_gradients(learn(*ours, batch)[1], expected)
    assert computed == [*lengths, *lengths[1:]]


def test_bf16_is_close_to_fp32(published):
    for out, batch in stages(published):
        results = []
        for precision in (torch.float32, torch.bfloat16):
            model, criterion = load(out, precision, freeze_finetune_updates=0)
            if hasattr(model, "quantizer"):
                # Or rounding would change a code now and then.
                model.quantizer.weight_proj.weight.data *= 1e-3
            metrics, gradients = learn(model, criterion, batch)
            results.append((metrics["loss"], torch.cat([each.flatten() for each in gradients.values()])))
        (loss, exact), (rough_loss, rough) = results
        assert rough_loss == pytest.approx(loss, rel=0.01)
        assert 0 < (rough - exact).norm() / exact.norm() < 0.1


@pytest.mark.parametrize("most", [0.0, 0.5])
def test_adam_takes_the_steps_of_fairseqs_and_each_goes_on_from_the_other(most):
    config = {"_name": "adam", "adam_betas": [0.9, 0.98], "adam_eps": 1e-2, "weight_decay": 0.1}

    def train(*are_fast):
        torch.manual_seed(0)
        weights, state, norms = (
            [torch.randn(shape, requires_grad=True) for shape in ((7, 5), (33,))],
            None,
            [],
        )
        for step, is_fast in enumerate(are_fast):
            with fast_parts(torch.float32) if is_fast else nullcontext():
                adam = optim.build_optimizer(OmegaConf.create(config | {"lr": [0.1], "tpu": False}), weights)
            if state:
                adam.load_state_dict(copy.deepcopy(state))
            adam.zero_grad()
            # The second is a layer that is dropped in every other step.
            for weight in weights[: 1 + step % 2]:
                weight.grad = torch.randn_like(weight)
            adam.multiply_grads(0.25)
            norms.append(adam.clip_grad_norm(most))
            adam.step()
            state = adam.state_dict()
        return weights, norms, state["state"]

    torch.testing.assert_close(train(True, True, False, True, True), train(*[False] * 5))


@given(
    st.lists(st.integers(3, 200), min_size=1, max_size=5),
    st.floats(0.01, 1),
    st.integers(1, 20),
    st.booleans(),
)
def test_a_seed_gives_the_masks_of_fairseq(sizes, share, length, padded):
    shape, padding = (len(sizes), max(sizes)), torch.arange(max(sizes)) >= torch.tensor(sizes)[:, None]
    np.random.seed(length)
    expected = compute_mask_indices(shape, padding if padded else None, share, length, min_masks=2)
    after = np.random.rand()
    np.random.seed(length)
    assert np.array_equal(draw_spans(shape, sizes if padded else None, share, length, 2), expected)
    assert np.random.rand() == after


def test_each_dropout_of_the_config_is_applied_in_training_only(published):
    model = load(published[1], torch.float32, encoder_layerdrop=0.0)[0]

    def logits(training, **dropouts):
        changed = fast_model.FastWav2Vec2(OmegaConf.merge(model.cfg, dropouts), torch.float32).train(training)
        changed.load_state_dict(model.state_dict())
        torch.manual_seed(0)
        np.random.seed(0)
        # Without its noise, the quantiser does not show that random numbers were used up.
        changed.quantizer.eval()
        return changed(**crops(1)["net_input"])["x"][0]

    plain = logits(True)
    for name in DROPOUTS:
        assert not torch.allclose(logits(True, **{name: 0.3}), plain, atol=1e-3), name
    torch.testing.assert_close(logits(False, **dict.fromkeys(DROPOUTS, 0.3)), plain)


def resumed(kind, out, fp16=False):
    """A trainer that is built from nothing but a run's checkpoint."""
    config = checkpoint_utils.load_checkpoint_to_cpu(str(last(out)))["cfg"]
    config.common.fp16 = fp16
    with chdir(out):
        task = tasks.setup_task(config.task)
        trainer = kind(config, task, task.build_model(config.model), task.build_criterion(config.criterion))
    trainer.load_checkpoint(str(last(out)))
    return trainer


def stages(published):
    return (published[1], crops()), (published[2], transcribed(12000, 7001, 9500))


def test_fairseq_alone_goes_on_from_our_checkpoints(published):
    for out, batch in stages(published):
        assert b"detoxy" not in last(out).read_bytes()
        trainer = resumed(Trainer, out)
        parts = [*trainer.model.modules(), trainer.criterion, trainer.optimizer]
        assert {type(part).__module__.split(".")[0] for part in parts} == {"fairseq", "torch"}
        assert np.isfinite(trainer.train_step([batch])["loss"])
        assert max(each["step"] for each in trainer.optimizer.state_dict()["state"].values()) == 3


def test_a_gpu_without_bf16_goes_on_from_a_run_that_began_on_one_with_it(published, monkeypatch):
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    for out, _ in stages(published):
        trainer = resumed(FastTrainer, out, fp16=True)
        assert isinstance(trainer.optimizer, optim.FP16Optimizer)
        (flat,) = trainer.optimizer.state_dict()["state"].values()
        assert flat["step"] == trainer.get_num_updates() == 2
        saved = torch.load(last(out))["last_optimizer_state"]["state"]
        for key in ("exp_avg", "exp_avg_sq"):
            for index, part in enumerate(
                flat[key].split([each.numel() for each in trainer.model.parameters()])
            ):
                assert part.equal(saved[index][key].flatten()) if index in saved else not part.any()


def test_writing_over_one_checkpoint_as_fairseq_and_cp_do_leaves_the_others(published):
    files = list(last(published[2]).parent.glob("*.pt"))
    assert len({file.stat().st_ino for file in files}) == len(files) > 1


def test_the_passes_of_an_update_share_their_bf16_weights_and_the_next_update_has_new_ones(published):
    with fast_parts(torch.bfloat16):
        trainer = resumed(FastTrainer, published[1])
    trainer.model.encoder.layerdrop = 0
    weight, conversions = trainer.model.encoder.layers[0].fc1.weight, []

    class Counting(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, arguments=(), options=None):
            if operator is torch.ops.aten._to_copy.default and arguments[0].data_ptr() == weight.data_ptr():
                conversions.append(trainer.get_num_updates())
            return operator(*arguments, **options or {})

    with Counting():
        trainer.train_step([crops(1, 4000)] * 2)
        trainer.train_step([crops(1, 4000)])
    assert conversions == [2, 3]


class NeverWaiting(LikeGpu):
    """Also refuses whatever makes the host wait for a GPU: reading from it, or a copy to it that blocks."""

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        aten, kind, source = torch.ops.aten, operator.overloadpacket, arguments[0] if arguments else None
        if kind is aten._to_copy and (target := options.get("device", source.device)) != source.device:
            assert target.type == "meta", "a copy to the host"
            assert options.get("non_blocking"), "a blocking copy to the device"
        if kind is aten._ctc_loss_backward:
            # `meta` has no kernel for it.
            return torch.empty_like(arguments[1])
        if getattr(source, "is_meta", False):
            assert kind not in (aten._local_scalar_dense, aten.nonzero, aten.masked_select, aten.equal)
            if kind in (aten.index, aten.index_put, aten.index_put_):
                assert all(
                    each is None or (each.is_meta and each.dtype != torch.bool) for each in arguments[1]
                )
        return super().__torch_dispatch__(operator, types, arguments, options)


def test_nothing_in_a_pass_or_in_adam_waits_for_the_device(published, monkeypatch):
    def move(batch):
        return utils.apply_to_sample(lambda each: each.to("meta", non_blocking=True), batch)

    monkeypatch.setattr(utils, "move_to_cuda", move)
    for out, batch in stages(published):
        with fast_parts(torch.float32):
            trainer = resumed(FastTrainer, out)
            trainer.get_model().to("meta")
            trainer.reinitialize()
            adam, trainer.cuda = trainer.optimizer, True
        with NeverWaiting():
            trainer.task.train_step(
                trainer._prepare_sample(batch)[0], trainer.model, trainer.criterion, adam, 10_000
            )
            adam.multiply_grads(0.5)
            trainer.clip_grad_norm(1.0)
            adam.step()
        assert len(adam.state_dict()["state"]) > 20


def test_fairseqs_own_pass_does_wait(published):
    model, criterion = load(published[1])
    batch = utils.apply_to_sample(lambda each: each.to("meta"), crops())
    with NeverWaiting(), pytest.raises(AssertionError, match="blocking copy"):
        criterion(model.to("meta"), batch)


@pytest.mark.parametrize(
    ("ngpu", "precision", "has", "size", "expected", "flags"),
    [
        (0, "auto", torch.bfloat16, "base", torch.bfloat16, []),
        (0, "auto", torch.bfloat16, "tiny", torch.float32, []),
        (0, "auto", torch.float32, "base", torch.float32, []),
        (0, "bf16", torch.bfloat16, "tiny", torch.bfloat16, []),
        (1, "auto", torch.bfloat16, "tiny", torch.bfloat16, []),
        (1, "fp32", torch.float32, "base", torch.float32, []),
        (1, "auto", torch.float32, "base", None, ["fp16"]),
    ],
)
def test_the_precision(ngpu, precision, has, size, expected, flags):
    config = build_config(pretraining(size).fairseq, RunOptions(1, ngpu, precision), pretrain._DECIDED)
    assert choose_parts(config, config.model, Device(torch.device("cpu"), has), precision) == expected
    assert [name for name in ("fp16", "bf16") if config.common[name]] == flags


def test_one_rank_without_bf16_gives_all_ranks_fairseqs_own_parts(monkeypatch):
    monkeypatch.setattr(ranks, "gather", lambda has_bf16: [has_bf16, False])
    config = build_config(pretraining("base").fairseq, RunOptions(1, 2, "auto"), pretrain._DECIDED)
    assert choose_parts(config, config.model, Device(torch.device("cpu"), torch.bfloat16), "auto") is None
    assert config.common.fp16
