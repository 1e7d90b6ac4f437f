"""The probes that read the network itself give the CPU's values on another device, with few waits in each pass."""

import pytest

import levtprobe
from levtprobe import Decoding, TestSet

pytestmark = [
    pytest.mark.parametrize("name", ["layers", "source-use"]),
    pytest.mark.parametrize("untrained", ["levt", "cmlm"], indirect=True),
]


@pytest.fixture
def values(name, untrained, sample):
    """A function of a `Runtime`. It probes 16 sentences, so one wait for each would break the bounds below."""
    pairs = [(en, fr) for en, fr in zip(sample["en"], sample["fr"], strict=True) if max(len(en), len(fr)) < 45]
    test = TestSet(*map(list, zip(*pairs[:16], strict=True)))

    def call(runtime):
        found = levtprobe.probe(name, untrained, test, decoding=Decoding(max_rounds=2), runtime=runtime)
        return {(record.condition, record.metric): record.value for record in found.records}

    return call


def test_the_values_are_the_cpus(on_both, values):
    found, expected = on_both(values)
    assert found == pytest.approx(expected, abs=1e-4, nan_ok=True)
    assert any(expected.values())


def test_a_pass_waits_a_few_times(simulated, values):
    simulated(values)
    simulated.assert_waits_for_each_pass(reads=6, uploads=1)
