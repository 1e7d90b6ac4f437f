"""Each test here runs on the simulated device. Those that compare results with the CPU's also run on a real GPU."""

from collections import Counter

import pytest
import torch

from levtprobe.decode.beam_cache import BeamCache
from levtprobe.inspection.network import InspectedNetwork
from levtprobe.model.network import Network
from levtprobe.model.runtime import Runtime
from tests.devices.simulator import CPU, DEVICE, simulate
from tests.inspection.conftest import untrained  # noqa: F401
from tests.train.conftest import micro_config, micro_recipe, toy  # noqa: F401

_PASSES = {Network: ("encode", "decode"), InspectedNetwork: ("encode", "decode"), BeamCache: ("step",)}


class Simulated:
    """Runs a function of a `Runtime` on the simulated device, and keeps the waits that follow each pass."""

    def __init__(self, monkeypatch):
        self.monkeypatch, self.reads, self.uploads = monkeypatch, [], []

    def __call__(self, work):
        with self.monkeypatch.context() as patch, simulate() as waits:

            def end_stretch():
                self.reads.append(waits.reads.copy())
                self.uploads.append(waits.uploads.copy())
                waits.clear()

            def counted(method):
                return lambda *args, **kwargs: end_stretch() or method(*args, **kwargs)

            def load(network, weights, real=Network.load):
                real(network, weights)
                waits.clear()  # Each weight is copied once, however much work follows.

            patch.setattr(Runtime, "torch_device", property(lambda own: CPU if own.device == "cpu" else DEVICE))
            patch.setattr(Network, "load", load)
            for kind, names in _PASSES.items():
                for name in names:
                    patch.setattr(kind, name, counted(getattr(kind, name)))
            result = work(Runtime("auto"))
            end_stretch()
        assert any(self.reads), "Nothing came from the simulated device, so it was not used."
        return result

    def assert_waits_for_each_pass(self, reads, uploads):
        for kind, stretches, limit in (("reads", self.reads, reads), ("uploads", self.uploads, uploads)):
            worst = max(stretches, key=Counter.total)
            assert worst.total() <= limit, f"Too many {kind} between two passes: {dict(worst)}"


@pytest.fixture
def simulated(monkeypatch):
    return Simulated(monkeypatch)


@pytest.fixture(params=["simulated", pytest.param("cuda", marks=pytest.mark.gpu)])
def on_both(request, simulated):
    """Run a function of a `Runtime` on the other device and then on the CPU, and return both results."""
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    on_device = simulated if request.param == "simulated" else lambda work: work(Runtime("cuda"))
    return lambda work: (on_device(work), work(Runtime("cpu")))
