"""A strided convolution over time as matrix products, on frames by channels."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor


def _windows(values: Tensor, frames: int, kernel: int, stride: int) -> Iterator[tuple[Tensor, slice]]:
    """Views of the input, each with the rows of the matrix that it meets.

    Whole windows overlap, which BLAS cannot read in place; `stride` taps at a time do not.
    """
    width = values.shape[1]
    for tap in range(0, kernel, stride):
        taps = min(stride, kernel - tap)
        view = values[tap:].as_strided((frames, taps * width), (stride * width, 1))
        yield view, slice(tap * width, (tap + taps) * width)


class _Direct(torch.autograd.Function):
    """Autograd's own backward pass would make a tensor of the input's size for each view."""

    @staticmethod
    def forward(context: Any, values: Tensor, matrix: Tensor, kernel: int, stride: int) -> Tensor:
        context.save_for_backward(values, matrix)
        context.shape = ((len(values) - kernel) // stride + 1, kernel, stride)
        (view, rows), *others = _windows(values, *context.shape)
        output = view @ matrix[rows]
        for view, rows in others:
            output.addmm_(view, matrix[rows])
        return output

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None]:
        values, matrix = context.saved_tensors
        frames, kernel, stride = context.shape
        of_values, of_matrix = torch.empty_like(values), torch.empty_like(matrix)
        # The first product fills all the rest.
        of_values[frames * stride if kernel >= stride else 0 :].zero_()
        for view, rows in _windows(of_values, *context.shape):
            view.addmm_(gradient, matrix[rows].T, beta=1 if rows.start else 0)
        for view, rows in _windows(values, *context.shape):
            torch.mm(view.T, gradient, out=of_matrix[rows])
        return of_values, of_matrix, None, None


def convolve(values: Tensor, matrix: Tensor, kernel: int, stride: int) -> Tensor:
    """`matrix` is taps and inputs, by outputs."""
    output: Tensor = _Direct.apply(values.contiguous(), matrix, kernel, stride)  # type: ignore[no-untyped-call]
    return output
