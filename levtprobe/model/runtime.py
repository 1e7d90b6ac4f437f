"""The device, the precision and the batch size with which a network runs."""

import logging
import platform
from dataclasses import dataclass
from functools import cache
from typing import get_args

import torch

from levtprobe.errors import InputError, counted
from levtprobe.kernels import onednn
from levtprobe.model.precisions import DeviceName, Precision

log = logging.getLogger(__name__)

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def faster_precisions(device: torch.device) -> tuple[Precision, ...]:
    """The precisions that this hardware runs faster than fp32, with the fastest first."""
    has: dict[Precision, bool]
    if device.type == "cpu":
        has_avx2 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
        has = {"int8": has_avx2 and onednn.is_available(), "bf16": onednn.has_bf16_instructions()}
    elif device.type == "cuda":
        generation = torch.cuda.get_device_capability(device)[0]
        has = {"bf16": generation >= 8, "fp16": generation >= 7}
    else:
        has = {}
    return tuple(filter(has.__getitem__, has))


@cache
def warn_if_slower(precision: str, device: torch.device) -> None:
    """Each warning is given once."""
    if precision != "fp32" and precision not in faster_precisions(device):
        hardware = "processor" if device.type == "cpu" else "GPU"
        log.warning(f"This {hardware} has no fast instructions for {precision}, so expect it to be slower than fp32.")


@dataclass(frozen=True)
class Runtime:
    """The precision `fast` is replaced at once by the one that it stands for here, so that results record that."""

    device: DeviceName = "auto"
    precision: Precision = "fp32"
    batch_tokens: int | None = None  # Tokens in one pass of the network; None suits the device.

    def __post_init__(self) -> None:
        for name, given, kind in (("device", self.device, DeviceName), ("precision", self.precision, Precision)):
            if given not in get_args(kind):
                raise InputError(f"The {name} should be one of {', '.join(get_args(kind))}, not {given!r}.")
        if self.batch_tokens is not None and self.batch_tokens < 1:
            raise InputError("--batch-tokens must be at least 1.")
        if self.device == "cuda" and not torch.cuda.is_available():
            raise InputError("--device cuda: torch finds no GPU here. Use --device cpu.")
        if self.precision == "fast":
            object.__setattr__(self, "precision", next(iter(faster_precisions(self.torch_device)), "fp32"))
        if self.precision == "int8" and self.torch_device.type != "cpu":
            raise InputError("--precision int8 does not run on a GPU. Use --precision fast, or add --device cpu.")
        if self.precision == "int8" and not onednn.is_available():
            raise InputError(
                "--precision int8 needs an x86-64 processor and torch's oneDNN operators. Use --precision fast."
            )
        if self.precision != "fp32":
            warn_if_slower(self.precision, self.torch_device)

    @property
    def torch_device(self) -> torch.device:
        if self.device == "cpu" or not torch.cuda.is_available():
            return torch.device("cpu")
        return torch.device("cuda", torch.cuda.current_device())

    @property
    def hardware(self) -> str:
        """What a timing was taken on."""
        if self.torch_device.type == "cuda":
            return str(torch.cuda.get_device_name(self.torch_device))
        name = torch.cpu.get_capabilities().get("cpu_name") or platform.processor() or platform.machine()
        return f"{name} ({torch.backends.cpu.get_cpu_capability()}), {counted(torch.get_num_threads(), 'thread')}"

    @property
    def dtype(self) -> torch.dtype:
        """The type of the activations. In int8 they are fp32 between the matrix products."""
        return DTYPES.get(self.precision, torch.float32)

    @property
    def pass_tokens(self) -> int:
        return self.batch_tokens or (2048 if self.torch_device.type == "cpu" else 16_384)
