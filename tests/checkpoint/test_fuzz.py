"""Damaged files either load as a usable model or raise InputError. LEVTPROBE_FUZZ sets the number of tries."""

import json
import os
import random
import zipfile
from collections import Counter
from dataclasses import replace

import pytest
import torch

from levtprobe.checkpoint.describe import describe
from levtprobe.checkpoint.fairseq_export import export_model
from levtprobe.checkpoint.folder import save_model
from levtprobe.checkpoint.load import load_model
from levtprobe.errors import InputError
from levtprobe.model.runtime import Runtime
from levtprobe.text.lengths import PAPER_FIT

pytestmark = pytest.mark.filterwarnings("ignore:.*escape sequence")  # pickletools, on damaged names.

TRIES = int(os.environ.get("LEVTPROBE_FUZZ", "60"))
ODD = [
    None,
    True,
    0,
    -1,
    1,
    3,
    2**31,
    2**64,
    10**400,
    0.5,
    float("nan"),
    "",
    "x",
    "\0",
    "../a",
    "/",
    "\ud800",
    "9" * 5000,
]
ODD += [[], [1], [[]], [1, 2, 3], {}, {"a": 1}, "${model.x}", "1,1,1", "transformer", "learned", "all", "gap"]
ODD_TENSORS = [torch.ones(()), torch.ones(0), torch.ones(0, 8), torch.ones(1, 1, 1), torch.ones(3, dtype=torch.bool)]


def damage_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at = rng.randrange(len(data))
        kept = rng.choice([1, 1, 1, 0, 4])
        other = rng.randrange(len(data))
        data[at : at + kept] = rng.choice([rng.randbytes(kept), b"\xff" * kept, b"", data[other : other + 3]])
    return bytes(data)


def damage_value(tree, rng, values):
    """Replace or drop one entry, at any depth."""
    tree = vars(tree) if hasattr(tree, "__dict__") else tree
    key = rng.choice(list(tree) if isinstance(tree, dict) else range(len(tree)))
    inner = tree[key]
    if not torch.is_tensor(inner) and (isinstance(inner, dict | list) or hasattr(inner, "arch")) and rng.random() < 0.9:
        if inner:
            damage_value(inner, rng, values)
    elif rng.random() < 0.2:
        del tree[key]
    else:
        tree[key] = rng.choice(values)


def survives(path, damage):
    outcomes = Counter()
    for seed in range(TRIES):
        damage(random.Random(seed))
        try:
            model = load_model(path)
        except InputError:
            outcomes["refused"] += 1
            continue
        outcomes["loaded"] += 1
        assert model.network(Runtime("cpu")).encode([(4,)]).states.shape[1] == model.config.encoder.dim
        assert describe(model)
    print(dict(outcomes))
    return outcomes["refused"] > 0


@pytest.mark.parametrize("kind", ["zip", "old", "config.json", "model.safetensors"])
def test_damaged_bytes(checkpoint, tiny, tmp_path, kind):
    if "." in kind:
        save_model(tiny(), model := tmp_path / "model")
        path = model / kind
    else:
        model = path = checkpoint(old=kind == "old")
    data = path.read_bytes()
    start, end = (len(data) - 5000, len(data)) if kind == "zip" else (0, 8000)  # Where the structure is.
    assert survives(model, lambda rng: path.write_bytes(data[:start] + damage_bytes(data[start:end], rng) + data[end:]))


def test_a_damaged_index_with_a_right_checksum(tiny, tmp_path):
    export_model(tiny(), path := tmp_path / "model.pt")
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}

    def damage(rng):
        with zipfile.ZipFile(path, "w") as archive:
            for name, data in entries.items():
                archive.writestr(name, damage_bytes(data, rng) if name.endswith(".pkl") else data)

    assert survives(path, damage)


@pytest.mark.parametrize("old", [False, True])
def test_odd_values_in_a_checkpoint(checkpoint, tiny, old):
    model = tiny()

    def damage(rng):
        checkpoint(model=model, old=old, edit=lambda state: damage_value(state, rng, ODD + ODD_TENSORS))

    assert survives(checkpoint(), damage)


def test_odd_values_in_a_config(tiny, tmp_path):
    save_model(replace(tiny(exits=(1, 1, 1)), lengths=PAPER_FIT, provenance={"a": "b"}), tmp_path / "model")
    path = tmp_path / "model" / "config.json"
    text = path.read_text()

    def damage(rng):
        damage_value(config := json.loads(text), rng, ODD)
        path.write_text(json.dumps(config))

    assert survives(path.parent, damage)
