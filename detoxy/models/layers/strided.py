"""A strided convolution over time as matrix products, on frames by channels."""

from collections.abc import Iterator
from typing import Any, cast

import torch
from torch import Tensor

_FEWEST_TO_PAIR = 400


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
            if rows.start:
                view.add_(gradient @ matrix[rows].T)
            else:
                torch.mm(gradient, matrix[rows].T, out=view)
        for view, rows in _windows(values, *context.shape):
            torch.mm(view.contiguous().T, gradient, out=of_matrix[rows])
        return of_values, of_matrix, None, None


def _phases(values: Tensor, frames: int) -> tuple[Tensor, ...]:
    """For each pair of outputs, the five inputs that it sees. The last pair may lack its second half."""
    first, second = (frames + 1) // 2, frames // 2
    return tuple(values[tap::4][:count] for tap, count in enumerate((first, first, first, second, second)))


class _Paired(torch.autograd.Function):
    """Three taps at a stride of two, in five products for two outputs instead of six (Winograd's method).

    With inputs a to e and taps u, v, w, both a u + b v + c w and c u + d v + e w are made from c (u + w).
    """

    @staticmethod
    def forward(context: Any, values: Tensor, matrix: Tensor) -> Tensor:
        context.save_for_backward(values, matrix)
        frames = (len(values) - 1) // 2
        (a, _, c, _, e), (u, v, w) = _phases(values, frames), matrix.chunk(3)
        output, shared = values[1::2][:frames] @ v, c @ (u + w)
        output[0::2].add_(shared).addmm_(a - c, u)
        output[1::2].add_(shared[: len(e)]).addmm_(e - c[: len(e)], w)
        return output

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        values, matrix = context.saved_tensors
        frames, first, second = len(gradient), gradient[0::2], gradient[1::2]
        (a, _, c, _, e), (u, v, w) = _phases(values, frames), matrix.chunk(3)
        both = first.clone()
        both[: len(e)] += second
        of_values = torch.empty_like(values)
        of_values[2 * frames :].zero_()
        of_a, _, of_c, _, of_e = _phases(of_values, frames)
        torch.mm(gradient, v.T, out=of_values[1::2][:frames])
        torch.mm(first, u.T, out=of_a)
        torch.mm(both, (u + w).T, out=of_c).sub_(of_a)
        # One pair's e is the next pair's a, so this comes last.
        through_w = second @ w.T
        of_c[: len(e)] -= through_w
        of_e += through_w
        of_sum = c.T @ both
        of_u, of_w = of_sum.addmm((a - c).T, first), of_sum.addmm((e - c[: len(e)]).T, second)
        return of_values, torch.cat([of_u, values[1::2][:frames].T @ gradient, of_w])


def convolve(values: Tensor, matrix: Tensor, kernel: int, stride: int) -> Tensor:
    """`matrix` is taps and inputs, by outputs."""
    # Only where products are dear: in fp32 on a CPU, and for enough frames to repay the sum of two taps.
    is_dear = values.is_cpu and values.dtype == torch.float32 and len(values) >= _FEWEST_TO_PAIR
    if is_dear and (kernel, stride) == (3, 2):
        return cast(Tensor, _Paired.apply(values.contiguous(), matrix))  # type: ignore[no-untyped-call]
    return cast(Tensor, _Direct.apply(values.contiguous(), matrix, kernel, stride))  # type: ignore[no-untyped-call]
