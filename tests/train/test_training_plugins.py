"""Roll-ins and losses that users add without changing levtprobe."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from levtprobe import InputError, LevenshteinObjective, Trainer
from levtprobe.model.packing import Packed
from levtprobe.text.ids import BOS, EOS

MIXED = Path(__file__).parents[2] / "examples" / "mixed_roll_in.py"


def weights(run):
    return Path(run, "last", "model.safetensors").read_bytes()


def test_the_mixed_roll_in_is_trained_on_logged_and_needed_to_resume(train_cli, write):
    train_cli("plain", 4).ok()
    train_cli("whole", 4, "--plugin", MIXED).ok()
    assert weights("whole") != weights("plain")
    records = map(json.loads, Path("whole/log.jsonl").read_text().splitlines())
    assert all(record["own_gap_loss"] > 0 for record in records if record["event"] == "train")

    train_cli("parts", 2, "--plugin", MIXED).ok()
    train_cli("parts", 4).refused("MixedRollIn", "--plugin")
    edited = write("edited.py", [*MIXED.read_text().splitlines(), "MixedRollIn.note = 1"])
    train_cli("parts", 4, "--plugin", edited).refused("--plugin")
    train_cli("plain", 6, "--plugin", MIXED).refused("plugin")
    train_cli("parts", 4, "--plugin", write("moved.py", MIXED.read_text().splitlines())).ok()
    assert weights("parts") == weights("whole")


def test_a_loss_that_a_subclass_adds_gets_its_gradient(toy, micro_recipe):
    class WithPenalty(LevenshteinObjective):
        def counts(self, batch):
            return super().counts(batch) | {"penalty": 1}

        def forward(self, batch):
            return super().forward(batch) | {"penalty": (3 * self.network.delete_head.weight.sum(), 1)}

    gradients = []
    for objective in (None, WithPenalty):
        trainer = Trainer(micro_recipe(), toy.splits["train"], objective=objective)
        trainer.update()
        gradients.append(trainer.network.delete_head.weight.grad)
    torch.testing.assert_close(gradients[1], gradients[0] + 3)


def test_a_subclass_replaces_the_roll_in(toy, micro_recipe):
    class FromNothing(LevenshteinObjective):
        def roll_in(self, split, pairs, update):
            return replace(super().roll_in(split, pairs, update), starts=Packed.of([[]] * len(pairs), BOS, EOS))

        def forward(self, batch):
            losses = super().forward(batch)
            counts.append((losses["gap"][1], len(batch.sources)))
            return losses

    counts = []
    Trainer(micro_recipe(), toy.splits["train"], objective=FromNothing).update()
    assert counts and all(gaps == sentences for gaps, sentences in counts)


def test_an_objective_must_fit_the_architecture(train_cli, toy, micro_recipe, write):
    with pytest.raises(InputError, match="NextTokenObjective"):
        Trainer(micro_recipe("transformer"), toy.splits["train"], objective=LevenshteinObjective)
    train_cli("run", 2, "--plugin", write("empty.py", ["x = 1"])).refused("one training objective")
