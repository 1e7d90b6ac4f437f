from argparse import Namespace

import pytest
import torch

from levtprobe.checkpoint.fairseq_settings import settings_for
from levtprobe.checkpoint.fairseq_tensors import to_fairseq
from levtprobe.model.config import ModelConfig, StackConfig
from levtprobe.model.model import Model
from levtprobe.model.network import Network
from levtprobe.text.pipeline import Pipeline
from levtprobe.text.vocabulary import Vocabulary

STACK = StackConfig(dim=8, ffn_dim=12, layers=1, heads=2, max_positions=32)


@pytest.fixture
def tiny():
    """Make a random English-French model. Its dictionaries are e0, e1... and f0, f1..."""

    def make(seed=0, words=(10, 14), letters="ef", **settings):
        vocabularies = [
            Vocabulary.from_counts({f"{letter}{row}": 99 - row for row in range(size)})
            for letter, size in zip(letters, words, strict=True)
        ]
        config = ModelConfig(*map(len, vocabularies), **{"encoder": STACK, "decoder": STACK, "tied": "none"} | settings)
        rng = torch.Generator().manual_seed(seed)
        weights = {name: torch.randn(like.shape, generator=rng) for name, like in Network(config).weights().items()}
        return Model(config, weights, Pipeline.infer("en", "fr", *vocabularies, None), updates=seed + 1)

    return make


@pytest.fixture
def checkpoint(tiny, tmp_path):
    """Save a model in one of fairseq's two layouts, beside its dictionaries. `edit` changes what is saved."""

    def save(name="run/model.pt", model=None, old=False, edit=None, protocol=2, **settings):
        model, path = model or tiny(), tmp_path / name
        values = settings_for(model.config) | {"source_lang": "en", "target_lang": "fr", "data": "data-bin"} | settings
        state = {"model": to_fairseq(model.weights, model.config), "optimizer_history": [{"num_updates": 12}]}
        task = {name: values[name] for name in ("source_lang", "target_lang", "data")} | {"_name": values["task"]}
        args = Namespace(**values)
        state |= {"args": args} if old else {"args": None, "cfg": {"model": args, "task": task}}
        if edit:
            edit(state)
        model.pipeline.save(path.parent)
        torch.save(state, path, pickle_protocol=protocol, _use_new_zipfile_serialization=not old)
        return path

    return save
