import os
import signal
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent

# A run in the background ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    def ok(self):
        assert self.status == 0, self.err
        return self.out

    def refused(self, *words):
        """The command failed with one message that holds all these words."""
        assert self.status != 0, self.out
        assert "Traceback" not in self.err
        for word in words:
            assert str(word) in self.err, self.err


@pytest.fixture
def cli(capfd, tmp_path, monkeypatch):
    """Run the command line in this process, in an empty folder."""
    from levtprobe.cli.app import run

    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        capfd.readouterr()
        status = run([str(argument) for argument in arguments])
        return Outcome(status, *capfd.readouterr())

    return call


@pytest.fixture
def write(tmp_path):
    """Write lines to a file in the test's folder."""

    def call(name, lines):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes("".join(f"{line}\n" for line in lines).encode())
        return path

    return call


@pytest.fixture(scope="session")
def shared():
    """Real text and fairseq's answers on it. They keep their own licences, so they live outside the repository."""
    folder = Path(os.environ.get("LEVTPROBE_SHARED", ROOT.parent / "shared"))
    if not (folder / "reference").is_dir():
        pytest.skip("no reference data (set LEVTPROBE_SHARED)")
    return folder


@pytest.fixture(scope="session")
def fairseq_python():
    python = Path(os.environ.get("FAIRSEQ_PYTHON", ROOT / ".fairseq" / "bin" / "python"))
    if not python.exists():
        pytest.skip("no fairseq environment (run `make fairseq`, or set FAIRSEQ_PYTHON)")
    return python


@pytest.fixture(scope="session")
def levt():
    from levtprobe import load_model

    return load_model("levt")


@pytest.fixture(scope="session")
def sample():
    """The bundled sample's columns, as lists of lines."""
    from levtprobe import bundled

    paths = {
        "en": bundled.SAMPLE_SOURCE,
        "fr": bundled.SAMPLE_REFERENCE,
        "tm": bundled.SAMPLE_MATCHES,
        "domain": bundled.SAMPLE_DOMAINS,
    }
    return {name: path.read_text(encoding="utf-8").splitlines() for name, path in paths.items()}


@pytest.fixture
def few(sample, write):
    """Twelve short lines of the sample, as the files few.en, few.fr, few.tm and few.domain."""
    chosen = [line for line, text in enumerate(sample["en"]) if 5 <= len(text.split()) <= 11][::7][:12]
    return {name: write(f"few.{name}", [lines[line] for line in chosen]) for name, lines in sample.items()}


@pytest.fixture(scope="session")
def rigged(levt):
    """Make a tiny untrained LevT whose heads always give the same answers."""
    from dataclasses import replace

    import torch

    from levtprobe.model.config import StackConfig
    from levtprobe.model.network import Network

    def make(gap, delete=False, token=10, positions=64):
        stack = StackConfig(dim=8, ffn_dim=8, layers=1, heads=1, max_positions=positions)
        config = replace(levt.config, encoder=stack, decoder=stack, tied="none", exits=None)
        weights = {name: torch.zeros_like(tensor) for name, tensor in Network(config).weights().items()}
        weights["stacks.decoder.0.norm.bias"] += 1  # Every feature is now a vector of ones.
        weights["gap_head.weight"][gap] = weights["delete_head.weight"][int(delete)] = 2
        weights["token_head.weight"][10] = 1
        weights["token_head.weight"][token] = 2
        return replace(levt, config=config, weights=weights, lengths=None)

    return make


@pytest.fixture(scope="session")
def cases():
    """A folder of small, model-written files in the formats that users bring."""
    return ROOT / "tests" / "cases"


@pytest.fixture
def any_size_is_enough(monkeypatch):
    """Give intervals and tests to the few lines that keep a test quick."""
    monkeypatch.setattr("levtprobe.results.significance.FEWEST_FOR_INTERVAL", 1)
