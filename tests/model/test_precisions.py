from dataclasses import replace

import pytest
import torch

from levtprobe import InputError, Runtime, Translator, bundled, load_model
from levtprobe.files.reading import read_lines
from levtprobe.kernels import onednn
from levtprobe.model import runtime
from levtprobe.train.trainer import training_precision

CPU = torch.device("cpu")


@pytest.fixture
def warnings(monkeypatch):
    said = []
    monkeypatch.setattr(runtime.log, "warning", said.append)
    runtime.warn_if_slower.cache_clear()
    yield said
    runtime.warn_if_slower.cache_clear()


def pretend_gpu(monkeypatch, generation):
    monkeypatch.setattr(Runtime, "torch_device", torch.device("cuda"))
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (generation, 0))


def test_a_processor_without_bf16_gets_int8_for_fast_and_one_warning_for_bf16(monkeypatch, warnings):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX2")
    monkeypatch.setattr(onednn, "is_available", lambda dtype=None: True)
    assert (Runtime("cpu").precision, Runtime("cpu", "fast").precision) == ("fp32", "int8")
    assert training_precision("auto", CPU) == "fp32" and not warnings
    assert Runtime("cpu", "bf16").precision == training_precision("bf16", CPU) == "bf16"
    assert len(warnings) == 1 and "slower than fp32" in warnings[0]


def test_without_onednn_fast_is_fp32_and_int8_is_refused(monkeypatch):
    monkeypatch.setattr(onednn, "is_available", lambda dtype=None: False)
    assert Runtime("cpu", "fast").precision == "fp32"
    with pytest.raises(InputError, match="x86-64"):
        Runtime("cpu", "int8")


@pytest.mark.parametrize(("generation", "expected"), [(6, "fp32"), (7, "fp16"), (8, "bf16")])
def test_a_gpu_gets_the_precision_of_its_generation(monkeypatch, warnings, generation, expected):
    pretend_gpu(monkeypatch, generation)
    assert Runtime(precision="fast").precision == training_precision("auto", torch.device("cuda")) == expected
    assert not warnings
    with pytest.raises(InputError, match="does not run on a GPU"):
        Runtime(precision="int8")


def test_an_unknown_precision_is_refused():
    with pytest.raises(InputError, match="fp32, bf16, fp16, int8, fast, not 'int4'"):
        Runtime(precision="int4")


ON_GPU = pytest.param(
    "cuda", marks=[pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")]
)


@pytest.mark.parametrize("device", ["cpu", ON_GPU])
@pytest.mark.parametrize("precision", ["fast", "fp16"])
@pytest.mark.parametrize("name", ["levt", "cmlm", "teacher"])
def test_a_lower_precision_keeps_most_outputs(name, precision, device):
    lines, model = read_lines(bundled.SAMPLE_SOURCE)[:16], load_model(name)
    exact, rough = (Translator(model, runtime=Runtime(device, own)).translate(lines) for own in ("fp32", precision))
    assert sum(a.text == b.text for a, b in zip(exact, rough, strict=True)) >= 10


@pytest.mark.parametrize("precision", ["fp32", "bf16", "int8"])
@pytest.mark.parametrize("name", ["levt", "cmlm", "teacher"])
@pytest.mark.parametrize("stack", ["encoder.0", "stacks.decoder.1"])
@pytest.mark.parametrize("scale", [1e25, 1e38])
def test_an_overflow_in_any_precision_is_refused(precision, name, stack, scale):
    model, layer = load_model(name), f"{stack}.up.weight"
    model = replace(model, weights=model.weights | {layer: model.weights[layer].float() * scale})
    with pytest.raises(InputError, match="activations overflow"):
        Translator(model, runtime=Runtime("cpu", precision)).translate(["Open the door."])


@pytest.mark.parametrize("name", ["levt", "teacher"])
def test_an_overflow_in_fp16_is_refused(name):
    model, layer = load_model(name), "stacks.decoder.1.up.weight"
    model = replace(model, weights=model.weights | {layer: model.weights[layer].float() * 1e5})
    with pytest.raises(InputError, match="overflow in fp16"):
        Translator(model, runtime=Runtime("cpu", "fp16")).translate(["Open the door."])
