"""The fast layers against PyTorch's plain ones, in value and in gradient."""

from unittest.mock import patch

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from detoxy.models.device import Device
from detoxy.models.layers import attention, strided
from detoxy.models.layers.cnn import Cnn
from detoxy.models.layers.dropout import Dropout
from detoxy.models.layers.position import PositionalConvolution

LENGTHS = st.lists(st.integers(1, 40), min_size=1, max_size=4)


def noise(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).requires_grad_()


def assert_same(found, expected, inputs, margin=1e-4):
    weights = noise(*expected.shape, seed=9)
    results = ([each, *torch.autograd.grad(each, inputs, weights.to(each))] for each in (found, expected))
    torch.testing.assert_close(*results, atol=margin, rtol=margin, check_dtype=False)


@given(st.sampled_from([(3, 2), (2, 2), (1, 1), (8, 4), (7, 3), (2, 3)]), st.integers(8, 30), st.booleans())
def test_a_strided_convolution(shape, frames, in_pairs):
    values, weight = noise(frames, 3), noise(5, 3, shape[0], seed=1)
    with patch.object(strided, "_FEWEST_TO_PAIR", 0 if in_pairs else 99):
        found = strided.convolve(values, weight.permute(2, 1, 0).flatten(0, 1), *shape)
    assert_same(found, functional.conv1d(values.T, weight, stride=shape[1]).T, [values, weight])


@given(LENGTHS, st.sampled_from([1, 2, 5, 16]))
def test_the_positional_convolution(lengths, kernel):
    layer, frames = PositionalConvolution(6, kernel, 2), noise(sum(lengths), 6)
    layer.load_state_dict({name: noise(*each.shape, seed=1) for name, each in layer.named_parameters()})
    weight = torch._weight_norm(layer.conv["weight_v"], layer.conv["weight_g"], 2)
    clips = (
        functional.conv1d(clip.T, weight, layer.conv["bias"], padding=kernel // 2, groups=2).T[: len(clip)]
        for clip in frames.split(lengths)
    )
    assert_same(
        layer(frames, lengths), functional.gelu(torch.cat(list(clips))), [frames, *layer.parameters()]
    )


@pytest.mark.parametrize("norm", ["group", "layer"])
@pytest.mark.parametrize("lengths", [[200, 200], [45, 213, 100], [40]])
def test_the_cnn_for_gpus_equals_that_for_cpus(norm, lengths):
    config = {"conv_kernel": [10, 3, 2], "conv_stride": [5, 2, 2], "feat_extract_norm": norm}
    weights = {}
    for index, kernel in enumerate(config["conv_kernel"]):
        weights[f"conv_layers.{index}.conv.weight"] = noise(4, 4 if index else 1, kernel, seed=index)
        for name in ("layer_norm.weight", "layer_norm.bias") if norm == "layer" or not index else ():
            weights[f"conv_layers.{index}.{name}"] = noise(4, seed=len(weights))
    waves = noise(len(lengths), max(lengths)).detach()
    first, second = (Cnn(config, weights, False, Device(waves.device, waves.dtype)) for _ in range(2))
    assert_same(first._together(waves, lengths), second.packed(waves, lengths), list(weights.values()), 1e-3)


def test_the_cnns_norms_get_their_gradients_in_bf16_over_thousands_of_frames():
    config = {"conv_kernel": [10, 3], "conv_stride": [5, 2], "feat_extract_norm": "layer"}
    weights = {"conv_layers.0.conv.weight": noise(8, 1, 10), "conv_layers.1.conv.weight": noise(8, 8, 3)}
    for name in ("0.layer_norm.weight", "0.layer_norm.bias", "1.layer_norm.weight", "1.layer_norm.bias"):
        weights[f"conv_layers.{name}"] = noise(8, seed=len(weights))
    wave, found = noise(1, 40_000).detach(), []
    for dtype in (torch.float32, torch.bfloat16):
        with patch("detoxy.models.layers.cnn._FRAMES_IN_TRAINING", 4000):
            frames = Cnn(config, weights, False, Device(wave.device, dtype)).packed(wave, [40_000])
        found.append(torch.autograd.grad(frames.float().sum(), list(weights.values())))
    for exact, rough in zip(*found, strict=True):
        assert (rough - exact).norm() < 0.03 * exact.norm()


def plain_attention(parts, lengths):
    clips = parts.float().transpose(1, 2).split(lengths, dim=2)
    return torch.cat([functional.scaled_dot_product_attention(*clip).transpose(0, 1) for clip in clips])


@given(LENGTHS | st.just([9, 9]), st.sampled_from([attention.attend_apart, attention.attend_padded]))
def test_attention(lengths, attend):
    parts = noise(3, sum(lengths), 2, 8)
    assert_same(attend(*parts, lengths), plain_attention(parts, lengths), [parts])


def test_attention_in_bf16_is_close_even_if_all_keys_share_a_large_part():
    """As they do in the last layers of wav2vec2-base-960h."""
    parts = (
        (noise(3, 51, 2, 8) + torch.tensor([0, 60, 0]).view(3, 1, 1, 1)).bfloat16().detach().requires_grad_()
    )
    found = attention.attend_apart(*parts, [16, 35])
    assert found.dtype == torch.bfloat16
    assert_same(found, plain_attention(parts, [16, 35]), [parts], 0.03)


def test_attention_dropout_drops_its_share_of_the_weights_and_follows_the_seed():
    query, key = noise(2, 100, 4, 100)

    def weights(dropout, seed):
        torch.manual_seed(seed)
        return attention.attend_apart(query, key, torch.eye(100)[:, None].expand_as(key), [100], dropout)

    whole, thinned = weights(0.0, 0), weights(0.2, 0)
    assert (thinned == 0).float().mean() == pytest.approx(0.2, abs=0.01)
    assert torch.equal(thinned, weights(0.2, 0))
    assert not torch.equal(thinned, weights(0.2, 1))
    assert_same(thinned, whole * (thinned != 0) / 0.8, [query, key])


def test_dropout_and_a_residual_in_one():
    dropout, residual, values = Dropout(0.3), noise(9, 7), noise(9, 7, seed=1)
    torch.manual_seed(0)
    found = dropout.add(residual, values)
    torch.manual_seed(0)
    assert_same(found, residual + dropout(values), [residual, values])


def test_flash_attention_takes_its_arguments_and_has_a_backward_pass():
    parts = torch.empty(3, 30, 2, 8, device="meta", dtype=torch.bfloat16, requires_grad=True)
    attention.attend_packed(*parts, [7, 23], 0.1).sum().backward()
    assert parts.grad.shape == parts.shape
    assert attention._edges((7, 23), torch.device("cpu")).tolist() == [0, 7, 30]
