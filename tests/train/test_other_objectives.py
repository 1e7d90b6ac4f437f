"""Training CMLM, the NATs and the Insertion Transformer. test_losses.py compares their losses with fairseq's."""

import json
from collections import Counter

import numpy as np
import pytest
import torch

from levtprobe import Condition, Engine, Model, Sentence, Trainer, load_model
from levtprobe.model.packing import Packed
from levtprobe.text.ids import BOS, EOS, PAD, UNK
from levtprobe.train.insertion_objective import gap_labels
from levtprobe.train.length_objectives import OWN_OUTPUT, damage
from levtprobe.train.rollin import markers

ARCHITECTURES = ["cmlm", "nat", "iterative-nat", "insertion"]


def test_damage_on_a_worked_example():
    targets = Packed.of([[4, 5, 6, 7, 8], [9]], BOS, EOS)
    keep, substitute, repeat, swap = 0.9, 0.05, 0.15, 0.25
    choices = np.array([substitute, swap, keep, repeat, keep, swap, swap, repeat, substitute, substitute])
    assert damage(targets, choices, np.full(10, 20)).tolist() == [BOS, 5, 4, 6, 6, 8, EOS, BOS, 20, EOS]


def test_gap_labels_on_a_worked_example():
    missing, lengths = np.array([7, 8, 9, 5, 5]), np.array([3, 0, 2])
    gaps, tokens, weights = gap_labels(missing, lengths, None)
    assert [*zip(gaps, tokens, strict=True)] == [(0, 7), (0, 8), (0, 9), (1, PAD), (2, 5)]
    assert weights == pytest.approx([1 / 3, 1 / 3, 1 / 3, 1, 1 / 2])
    edge = np.exp(-1 / 0.5)
    assert gap_labels(missing, lengths, 0.5)[2][:3] == pytest.approx(np.array([edge, 1, edge]) / (1 + 2 * edge))


def test_a_cmlm_masks_from_one_to_all_tokens_equally_often(toy, micro_recipe):
    split = toy.splits["train"]
    pairs = np.flatnonzero(split.target.lengths == 4)
    objective, counts = Trainer(micro_recipe("cmlm"), split).objective, Counter()
    for update in range(10):
        batch = objective.roll_in(split, pairs, update)
        assert not (batch.starts.tokens == UNK)[markers(batch.targets)].any()
        counts.update((batch.starts.tokens == UNK).reshape(-1, 6).sum(1).tolist())
    assert sorted(counts) == [1, 2, 3, 4]
    assert [count / counts.total() for count in counts.values()] == pytest.approx([0.25] * 4, abs=0.03)


def test_half_of_an_iterative_nats_later_inputs_are_damaged_targets(toy, micro_recipe):
    split = toy.splits["train"]
    batch = Trainer(micro_recipe("iterative-nat"), split).objective.roll_in(split, np.arange(len(split)), 1)
    chosen = [tokens[batch.targets.spans.starts] != OWN_OUTPUT for tokens in batch.later_inputs]
    assert [own.mean() for own in chosen] == pytest.approx([0.5] * 3, abs=0.05)
    assert (chosen[0] != chosen[1]).mean() == pytest.approx(0.5, abs=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_it_learns_the_toy_language(toy, micro_recipe, arch):
    settings = {"iterative-nat": {"train_rounds": 2}, "insertion": {"label_temperature": 0.5}}.get(arch, {})
    recipe = micro_recipe(arch, update_tokens=256, learning_rate=1e-2, warmup_updates=50, decay_until=2500, **settings)
    trainer, valid = Trainer(recipe, toy.splits["train"]), toy.splits["valid"]
    for _ in range(700):
        trainer.update()
    engine = Engine(Model(recipe.model, trainer.network.weights(), toy.pipeline))
    plain = Condition(max_rounds=engine.architecture.rounds)
    traces = engine.decode([Sentence(tuple(source.tolist())) for source in valid.source], [plain])
    assert (
        sum(list(trace.output) == target.tolist() for (trace,), target in zip(traces, valid.target, strict=True)) > 50
    )


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_a_run_resumes_exactly_and_can_start_from_a_levt(train_cli, cli, tmp_path, arch):
    train_cli("levt-run", 2).ok()
    for name, stops in (("whole", [6]), ("parts", [3, 6])):
        for updates in stops:
            train_cli(name, updates, "--arch", arch, "--init-from", "levt-run").ok()
    assert load_model(tmp_path / "whole/last").fingerprint == load_model(tmp_path / "parts/last").fingerprint
    train_cli("further", 1, "--init-from", "whole").ok()
    assert json.loads(cli("inspect", "further", "--format", "json").ok())["model"]["arch"] == arch


def test_the_gradient_does_not_depend_on_the_batch_size(toy, micro_recipe):
    for arch in ARCHITECTURES:
        whole, parts = (Trainer(micro_recipe(arch, batch_tokens=size), toy.splits["train"]) for size in (96, 20))
        assert whole.update().losses == pytest.approx(parts.update().losses, abs=1e-5)
        for name, parameter in whole.parameters.items():
            torch.testing.assert_close(parameter.grad, parts.parameters[name].grad, atol=1e-5, rtol=0)


def test_a_setting_of_another_architecture_is_refused(train_cli):
    train_cli("run", 1, "--arch", "cmlm", train_rounds=2).refused("train_rounds", "iterative-nat")
    train_cli("run", 1, "--arch", "insertion", "--with-memory").refused("--with-memory")
