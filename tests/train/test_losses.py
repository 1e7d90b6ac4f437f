import json
import os
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from levtprobe.checkpoint.fairseq_export import export_model
from levtprobe.checkpoint.fairseq_tensors import to_fairseq
from levtprobe.model.model import Model
from levtprobe.model.packing import Packed
from levtprobe.text.ids import BOS, EOS, PAD, UNK
from levtprobe.train.data import Split
from levtprobe.train.databin import Sentences
from levtprobe.train.objectives import LevenshteinObjective
from levtprobe.train.rollin import Batch, roll_in
from levtprobe.train.trainer import Trainer


def rows(packed):
    return [part.tolist() for part in np.split(packed.tokens, packed.spans.starts[1:])]


def watch_decoder(network):
    """The list to which each decoder pass will add its head and its input."""
    passes, decode = [], network.decode

    def watched(head, state, *more, **options):
        passes.append((head, rows(state)))
        return decode(head, state, *more, **options)

    network.decode = watched
    return passes


def variants(micro_recipe):
    levt = micro_recipe(update_tokens=4096, batch_tokens=4096)
    stack = replace(levt.model.encoder, layers=2, max_positions=320)
    prenorm = replace(levt.model, encoder=stack, decoder=stack)
    stack = replace(stack, prenorm=False, final_norm=False, positions="learned")
    postnorm = replace(levt.model, encoder=stack, decoder=stack)
    apart = replace(prenorm, tied="none", exits=(1, 2, 2), delete_stack="delete", gap_stack="gap")
    configs = [postnorm, apart, *(replace(postnorm, arch=arch) for arch in ("transformer", "cmlm", "nat", "insertion"))]
    configs += [replace(prenorm, arch="nat", copy_source=True, length_offset=True, tied="none")]
    configs += [replace(prenorm, arch="iterative-nat")]
    detached = replace(levt, model=replace(prenorm, arch="cmlm", length_offset=True), detach_length=True)
    return [*(replace(levt, model=config) for config in configs), detached]


@pytest.mark.slow
def test_losses_and_gradients_equal_fairseqs(fairseq_python, toy, micro_recipe, tmp_path):
    rng = np.random.default_rng(0)  # Few words, so that alignments tie; and one gap of more than 255.
    lengths = [[9, 1, 30, 17, 5, 40], [12, 1, 25, 3, 33, 300]]
    split = Split(*(Sentences.of(rng.integers(4, 9, length) for length in side) for side in lengths))
    ours = {}
    for number, recipe in enumerate(variants(micro_recipe)):
        while len(rows((batch := roll_in(split, np.arange(6), recipe, 1)).starts)[5]) > 2:
            recipe = replace(recipe, seed=recipe.seed + 1)
        trainer, folder = Trainer(recipe, split), tmp_path / str(number)
        trainer.network.target_embedding.data[PAD] = 0  # As in fairseq, so that no pass writes padding.
        export_model(Model(recipe.model, trainer.network.weights(), toy.pipeline), folder / "model.pt")
        passes = watch_decoder(trainer.network)
        step = trainer.update()
        gradients = {name: parameter.grad for name, parameter in trainer.parameters.items()}
        ours[folder] = list(step.losses.values()), to_fairseq(gradients, recipe.model)

        order = np.argsort(lengths[1])  # As the trainer sorted its batch.
        batch, states = trainer.objective.roll_in(split, order, 1), dict(passes)
        case = {"sources": rows(Packed.of(batch.sources, BOS, EOS)), "targets": rows(batch.targets)}
        if recipe.model.arch == "levt":
            case |= {"starts": rows(batch.starts), "filled": states["delete"]}
        elif recipe.model.arch in ("nat", "iterative-nat"):
            case["starts"] = [[BOS, *[UNK] * (len(row) - 2), EOS] for row in case["targets"]]
            for step, tokens in enumerate(getattr(batch, "later_inputs", ())):
                case[f"later-{step}"] = rows(replace(batch.targets, tokens=tokens))
        elif recipe.model.arch != "transformer":
            case |= {"starts": rows(batch.starts)} | ({"detached": [[0]]} if recipe.detach_length else {})
        else:
            case = {name: [row[1:] for row in part] for name, part in case.items()}
            case["starts"] = [[EOS, *row[:-1]] for row in case["targets"]]
        (folder / "case.json").write_text(json.dumps(case))

    command = [fairseq_python, Path(__file__).with_name("fairseq_losses.py"), *ours]
    environment = os.environ | {"TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
    for folder, (losses, gradients) in ours.items():
        answer = torch.load(folder / "answer.pt", weights_only=True)
        assert losses == pytest.approx(answer["losses"], abs=1e-5)
        assert len(answer["gradients"]) > 80
        for name, expected in answer["gradients"].items():
            torch.testing.assert_close(gradients[name], expected, atol=1e-5, rtol=0, msg=name)


@pytest.mark.parametrize(("verdict", "kept"), [(0, [4, 6]), (1, [])])
def test_a_match_loses_the_oracles_deletions_and_the_models(toy, micro_recipe, verdict, kept):
    recipe = micro_recipe(with_memory=True)
    network = Trainer(recipe, toy.splits["train"]).network
    network.delete_head.register_forward_hook(lambda _, __, logits: logits * 0 + torch.eye(2)[verdict])
    passes = watch_decoder(network)
    batch = Batch([[4]], Packed.of([[4, 5, 6]], BOS, EOS), Packed.of([[4, 9, 6]], BOS, EOS), np.zeros(5))
    terms = LevenshteinObjective(network, recipe)(batch)
    placed = [word if word in kept else 3 for word in (4, 5, 6)]
    assert passes[:3] == [("delete", [[0, 4, 9, 6, 2]]), ("token", [[0, *placed, 2]]), ("placeholder", [[0, *kept, 2]])]
    counts = {"start_delete": 5, "gap": len(kept) + 1, "token": 3 - len(kept), "delete": 5}
    assert {name: count for name, (_, count) in terms.items()} == counts
    wrong = 4 if verdict else 1  # Each costs one nat more than a right verdict.
    assert terms["start_delete"][0].item() == pytest.approx(5 * np.log1p(np.exp(-1)) + wrong)


def test_the_deletion_head_never_sees_a_sampled_marker(toy, micro_recipe):
    for choice in ("sample", "argmax"):
        trainer = Trainer(micro_recipe(deletion_input=choice), toy.splits["train"])
        trainer.network.token_head.register_forward_hook(lambda _, __, logits: logits + 9 * (torch.arange(28) < 3))
        passes = watch_decoder(trainer.network)
        trainer.update()
        assert min(token for row in dict(passes)["delete"] for token in row[1:-1]) >= 3
