"""A toy language for training tests: each source word has one translation, and word order stays."""

import json
import os
import random
import socket
import subprocess
import sys
from dataclasses import replace

import pytest

from levtprobe.text.config import TextConfig
from levtprobe.text.pipeline import Pipeline
from levtprobe.text.vocabulary import SPECIALS, Vocabulary
from levtprobe.train.data import Dataset, Split, save_with_targets
from levtprobe.train.databin import Sentences

WORDS = 12  # Source ids start at 4, and a word's translation is its id + WORDS.

MICRO = """
preset = "tiny"
update_tokens = 96
warmup_updates = 4
checkpoint_every = 5
log_every = 2
valid_sentences = 6
"""
MICRO_MODEL = """
[model]
encoder = {dim = 16, ffn_dim = 32, layers = 1, heads = 2, max_positions = 24}
decoder = {dim = 16, ffn_dim = 32, layers = 1, heads = 2, max_positions = 24}
"""


def toy_split(size, rng):
    """A match is the target with one word replaced and one added. One pair in five has none."""
    sources = [rng.sample(range(4, 4 + WORDS), rng.randint(3, 6)) for _ in range(size)]
    targets = [[word + WORDS for word in source] for source in sources]
    matches = [list(target) for target in targets]
    for match in matches:
        other = rng.sample([word for word in range(4 + WORDS, 4 + 2 * WORDS) if word not in match], 2)
        match[rng.randrange(len(match))] = other[0]
        match.insert(rng.randint(0, len(match)), other[1])
    matches[::5] = [[] for _ in matches[::5]]
    return Split(*map(Sentences.of, (sources, targets, matches)))


@pytest.fixture(scope="session")
def toy():
    vocabulary = Vocabulary((*SPECIALS, *"abcdefghijklmnopqrstuvwx"))
    pipeline = Pipeline(TextConfig("en", "fr"), vocabulary, vocabulary, None)
    rng = random.Random(0)
    return Dataset(pipeline, {"train": toy_split(1500, rng), "valid": toy_split(100, rng)}, None, "toy")


@pytest.fixture(scope="session")
def toy_folder(toy, tmp_path_factory):
    """Forty training pairs on disk: an epoch is three updates."""
    folder = tmp_path_factory.mktemp("toy") / "data"
    few = replace(toy, splits=toy.splits | {"train": toy_split(40, random.Random(1))})
    save_with_targets(few, few.splits["train"].target, folder, {})
    return folder


@pytest.fixture
def micro_config(tmp_path):
    """Write the config of a network that updates in milliseconds, with further settings."""

    def call(**settings):
        lines = [line for line in MICRO.splitlines() if line.split(" = ")[0] not in settings]
        lines += [f"{name} = {json.dumps(value)}" for name, value in settings.items()]
        path = tmp_path / "micro.toml"
        path.write_text("\n".join(lines) + MICRO_MODEL)
        return path

    return call


@pytest.fixture
def micro_recipe(micro_config, toy):
    from levtprobe.train.loop import fit_to
    from levtprobe.train.recipe import read_recipe

    return lambda arch="levt", **settings: fit_to(read_recipe(micro_config(**settings), options={"arch": arch}), toy)


@pytest.fixture
def train_cli(cli, toy_folder, micro_config):
    def call(output, updates, *more, data=toy_folder, **settings):
        config = micro_config(**settings)
        return cli("train", "--data", data, "--config", config, "-o", output, "--max-updates", updates, *more)

    return call


@pytest.fixture
def torchrun(tmp_path):
    """Run a command in two CPU processes that talk over the loopback interface."""

    def call(*arguments, succeeds=True):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        launcher = f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}"
        command = [sys.executable, *launcher.split(), "-m", "levtprobe", *map(str, arguments), "--device", "cpu"]
        loopback = "lo0" if sys.platform == "darwin" else "lo"
        environment = os.environ | {"GLOO_SOCKET_IFNAME": loopback, "OMP_NUM_THREADS": "1"}
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=600)
        assert (done.returncode == 0) == succeeds, done.stderr
        return done.stderr

    return call
