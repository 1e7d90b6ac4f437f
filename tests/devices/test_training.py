"""Training on another device gives the CPU's losses and gradients, and waits only a few times for each batch."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from levtprobe import load_model
from levtprobe.model.architectures import ARCHITECTURES
from levtprobe.train.loop import train
from levtprobe.train.trainer import Trainer

EXACT = {"dropout": 0.0, "attention_dropout": 0.0, "activation_dropout": 0.0, "precision": "fp32"}
KINDS = {arch: {"arch": arch} for arch in ARCHITECTURES} | {"levt with a memory": {"with_memory": True}}


@pytest.fixture(params=KINDS)
def trainer_on(request, toy, micro_recipe):
    """An update has two batches of about 25 pairs, so one wait for each pair would break the bounds below."""
    recipe = micro_recipe(update_tokens=320, batch_tokens=160, clip_norm=0.1, **EXACT, **KINDS[request.param])
    return lambda runtime: Trainer(recipe, toy.splits["train"], runtime)


def test_an_update_and_the_validation_losses_are_the_cpus(on_both, trainer_on, toy):
    def work(runtime):
        trainer = trainer_on(runtime)
        step = trainer.update()
        losses = {
            "training": step.losses | {"gradient norm": step.gradient_norm},
            "validation": trainer.losses(toy.splits["valid"], np.arange(40)),
        }
        return losses, {name: value.grad.cpu() for name, value in trainer.parameters.items()}

    (losses, gradients), (cpu_losses, cpu_gradients) = on_both(work)
    assert losses == {name: pytest.approx(own, rel=1e-4) for name, own in cpu_losses.items()}
    torch.testing.assert_close(gradients, cpu_gradients, atol=1e-6, rtol=1e-3)


def test_a_batch_waits_a_few_times(simulated, trainer_on, toy):
    def work(runtime):
        trainer = trainer_on(runtime)
        trainer.update()
        trainer.losses(toy.splits["valid"], np.arange(40))

    simulated(work)
    simulated.assert_waits_for_each_pass(reads=5, uploads=0)
    assert len(simulated.reads) < 25


def test_a_run_is_saved_and_resumed_as_on_the_cpu(on_both, micro_recipe, toy, tmp_path):
    recipe = micro_recipe(**EXACT)

    def work(runtime):
        for updates in (1, 2):
            train(toy, replace(recipe, max_updates=updates), tmp_path / runtime.device, runtime=runtime)
        return load_model(tmp_path / runtime.device / "last").provenance["validation"]

    found, expected = on_both(work)
    assert found == pytest.approx(expected, rel=1e-4)
