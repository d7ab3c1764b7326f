"""PyTorch's `meta` device in place of a GPU. It has shapes and no values, so it needs no hardware."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from detoxy.models.device import Device

META = Device(torch.device("meta"), torch.float32)
aten = torch.ops.aten
# These take their indexes from the CPU as well.
_INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)


class LikeGpu(TorchDispatchMode):
    """Refuses what CUDA refuses, where `meta` alone lets a CPU's matrix into a product. Values read as 0."""

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        options, kind = options or {}, operator.overloadpacket
        if arguments and getattr(source := arguments[0], "is_meta", False):
            if kind is aten._local_scalar_dense:
                return torch.zeros((), dtype=source.dtype).item()
            if kind is aten._to_copy and options.get("device") == torch.device("cpu"):
                return torch.zeros(source.shape, dtype=options.get("dtype") or source.dtype)
        given = (arguments, options)
        if kind in _INDEXING and arguments[0].is_meta:
            given = (arguments[0], arguments[2:])
        tensors = [each for each in tree_leaves(given) if isinstance(each, torch.Tensor)]
        # A single number on the CPU goes with any device.
        devices = {each.device.type for each in tensors if each.ndim or not each.is_cpu}
        if len(devices) > 1 and kind is not aten.copy_:
            raise RuntimeError(f"{operator} was given tensors on both the CPU and the device")
        return operator(*arguments, **options)
