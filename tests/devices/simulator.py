"""A second device, simulated on the CPU. It refuses what CUDA refuses, and counts the times that CUDA would wait.

Its tensors report torch's `meta` device, which every build of torch knows, and keep their numbers in a CPU tensor.
It shows where data is and when it moves. It says nothing about CUDA's kernels, rounding, memory or speed.
"""

import traceback
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field
from unittest.mock import patch

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE, CPU = torch.device("meta"), torch.device("cpu")

aten = torch.ops.aten
_INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
_DEPENDS_ON_DATA = {torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output}


@dataclass
class Waits:
    """The times that the CPU would wait for a GPU, by the line of levtprobe that causes them."""

    reads: Counter = field(default_factory=Counter)  # Copies to the CPU, and values or shapes that depend on data.
    uploads: Counter = field(default_factory=Counter)  # Copies from the CPU without `non_blocking=True`.

    def clear(self):
        self.reads.clear()
        self.uploads.clear()


class DeviceTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, numbers):
        layout = {"strides": numbers.stride(), "storage_offset": numbers.storage_offset(), "dtype": numbers.dtype}
        tensor = torch.Tensor._make_wrapper_subclass(cls, numbers.shape, device=DEVICE, **layout)
        tensor.numbers = numbers
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        raise RuntimeError(f"{operation} used the simulated device outside `simulate`, or on another thread.")

    def __repr__(self):
        return f"DeviceTensor({tuple(self.shape)}, {self.dtype})"

    def numpy(self, force=False):
        if not force:
            raise TypeError("A tensor on the device cannot be converted to NumPy. Copy it to the CPU first.")
        return self.detach().cpu().numpy()

    def tolist(self):
        return self.cpu().tolist()


@contextmanager
def simulate():
    """Make DEVICE usable on this thread, and yield its `Waits`."""
    waits, autocast = Waits(), torch.autocast
    with (
        # torch has no autocast or fused optimiser for `meta`. The CPU's do the work.
        patch("torch.autocast", lambda kind, *args, **kwargs: autocast(kind.replace("meta", "cpu"), *args, **kwargs)),
        patch("torch.optim.optimizer._get_fused_kernels_supported_devices", lambda: ["cpu", "meta"]),
        # With this, `Module.to` keeps tied weights tied, as it does for CUDA.
        patch("torch.__future__._swap_module_params_on_conversion", True),
        _Constructors(),
        _Operations(waits),
    ):
        yield waits


class _Constructors(TorchFunctionMode):
    """torch drops the numbers of `torch.tensor(numbers, device="meta")`, so such a tensor starts on the CPU."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function is torch.Tensor.new_tensor:
            function, args, kwargs = torch.tensor, args[1:], {"device": args[0].device, "dtype": args[0].dtype} | kwargs
        makes_on_device = function in (torch.tensor, torch.as_tensor) and str(kwargs.get("device")) == "meta"
        if makes_on_device and not isinstance(args[0], DeviceTensor):
            return function(*args, **kwargs | {"device": CPU}).to(DEVICE)
        return function(*args, **kwargs)


class _Operations(TorchDispatchMode):
    def __init__(self, waits):
        super().__init__()
        self.waits = waits

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        leaves = tree_leaves((args, kwargs))
        tensors = [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]
        if any(tensor.is_meta and not isinstance(tensor, DeviceTensor) for tensor in tensors):
            raise NotImplementedError(f"{operation} got a tensor that was made in a way that is not simulated.")
        devices = [tensor.device for tensor in tensors] + [leaf for leaf in leaves if isinstance(leaf, torch.device)]
        if DEVICE not in devices:
            return operation(*args, **kwargs)
        if operation.has_kernel_for_dispatch_key(torch._C.DispatchKey.CompositeImplicitAutograd):
            with self:  # Inference mode passes on whole operations such as `to`. Their parts are what counts.
                return operation._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *args, **kwargs)

        self._check(operation, args, kwargs, tensors)
        given = {id(getattr(tensor, "numbers", tensor)): tensor for tensor in tensors}
        cpu_args, cpu_kwargs = tree_map_only(DeviceTensor, lambda tensor: tensor.numbers, (args, kwargs))
        result = operation(*cpu_args, **cpu_kwargs | ({"device": CPU} if "device" in kwargs else {}))
        if kwargs.get("device") == CPU:
            return result
        if operation._schema.is_mutable:
            return tree_map_only(torch.Tensor, lambda numbers: _changed(given, numbers), result)
        with torch.inference_mode(args[0].is_inference() if operation.is_view else torch.is_inference_mode_enabled()):
            return tree_map_only(torch.Tensor, DeviceTensor, result)

    def _check(self, operation, args, kwargs, tensors):
        """Refuse operands on different devices, and count the waits."""
        kind, name = operation.overloadpacket, operation.overloadpacket.__name__
        if kind is aten._to_copy:
            return self._count_copy(args[0].device, kwargs.get("device", args[0].device), kwargs.get("non_blocking"))
        if kind is aten.copy_:
            return self._count_copy(args[1].device, args[0].device, any(args[2:]))
        if kind in _INDEXING:
            indices = [index for index in args[1] if index is not None]
            self.waits.uploads.update(_cause() for index in indices if index.device == CPU)
            self.waits.reads.update(_cause() for index in indices if index.is_meta and index.dtype == torch.bool)
            tensors = [args[0], *args[2:3]]
        elif _DEPENDS_ON_DATA & set(operation.tags):
            self.waits.reads[_cause()] += 1
        changes_cpu_tensor = (kind in _INDEXING or name.endswith("_")) and tensors[0].device == CPU
        is_mixed = any(tensor.device == CPU and tensor.dim() for tensor in tensors) and "device" not in kwargs
        if changes_cpu_tensor or is_mixed:
            raise RuntimeError(f"Expected all tensors to be on the same device, but {operation} got some on the CPU.")
        return None

    def _count_copy(self, source, target, non_blocking):
        if (source, target) == (DEVICE, CPU):  # Even a non-blocking copy must be waited for before it is read.
            self.waits.reads[_cause()] += 1
        elif (source, target) == (CPU, DEVICE) and not non_blocking:
            self.waits.uploads[_cause()] += 1


def _cause():
    """The innermost line of levtprobe that is running."""
    places = ((frame.f_globals.get("__name__", ""), line) for frame, line in traceback.walk_stack(None))
    return next((f"{module}:{line}" for module, line in places if module.startswith("levtprobe.")), "elsewhere")


def _changed(given, numbers):
    """The operand that an in-place operation has written to."""
    tensor = given[id(numbers)] if id(numbers) in given else DeviceTensor(numbers)
    if (tensor.shape, tensor.stride()) != (numbers.shape, numbers.stride()):
        raise NotImplementedError("Changing a tensor's shape in place is not simulated.")
    return tensor
