"""The names of the devices and precisions. They are apart from `runtime` so that `--help` need not import torch."""

from typing import Literal

DeviceName = Literal["auto", "cpu", "cuda"]
Precision = Literal["fp32", "bf16", "fp16", "int8", "fast"]
TrainingPrecision = Literal["auto", "fp32", "bf16", "fp16"]
