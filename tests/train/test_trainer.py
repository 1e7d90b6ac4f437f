from dataclasses import replace

import pytest
import torch

from levtprobe.model.config import StackConfig
from levtprobe.model.model import Model
from levtprobe.model.runtime import Runtime
from levtprobe.train.data import Split
from levtprobe.train.databin import Sentences
from levtprobe.train.initialization import first_weights
from levtprobe.train.trainer import Trainer
from levtprobe.train.validation import Validation


def gradients(trainer):
    return torch.cat([parameter.grad.flatten() for parameter in trainer.parameters.values()])


@pytest.mark.parametrize("settings", [{}, {"with_memory": True}, {"arch": "transformer"}])
def test_an_update_does_not_depend_on_how_it_is_divided(toy, micro_recipe, settings):
    whole, *divided = (Trainer(micro_recipe(batch_tokens=n, **settings), toy.splits["train"]) for n in (96, 32, 1))
    step = whole.update()
    for trainer in divided:
        assert trainer.update().losses == pytest.approx(step.losses, abs=1e-5)
        torch.testing.assert_close(gradients(trainer), gradients(whole), atol=1e-5, rtol=0)


@pytest.mark.parametrize("half", ["bf16", "fp16"])
def test_half_precision_gives_nearly_the_same_gradient(toy, micro_recipe, half):
    dropouts = {"dropout": 0.1, "attention_dropout": 0.1} if half == "bf16" else {}  # fp16 draws other masks.
    trainers = [
        Trainer(micro_recipe(precision=precision, **dropouts), toy.splits["train"]) for precision in ("fp32", half)
    ]
    exact, rough = (trainer.update() and gradients(trainer) for trainer in trainers)
    assert not torch.equal(exact, rough)
    assert torch.cosine_similarity(exact, rough, 0) > 0.98
    assert rough.norm().item() == pytest.approx(exact.norm().item(), rel=0.02)


def test_an_overflow_in_fp16_is_tried_again_at_a_lower_scale(toy, micro_recipe, monkeypatch):
    trainers = [Trainer(micro_recipe(precision="fp16", dropout=0.1), toy.splits["train"]) for _ in range(2)]
    for trainer, scales in zip(trainers, [(2.0**40, 256.0), (256.0,)], strict=True):
        monkeypatch.setattr("levtprobe.train.trainer._FP16_SCALES", scales)
        assert trainer.update().applied
    assert torch.equal(*map(gradients, trainers))


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_threads_give_the_gradients_of_one_batch_after_another(toy, micro_recipe, precision):
    recipe = micro_recipe(batch_tokens=16, precision=precision, dropout=0.2, attention_dropout=0.2)
    stack = StackConfig(64, 64, 1, 2)
    recipe = replace(recipe, model=replace(recipe.model, encoder=stack, decoder=stack))
    threaded, plain = (Trainer(recipe, toy.splits["train"]) for _ in range(2))
    assert threaded.in_threads
    plain.in_threads, threads = False, torch.get_num_threads()
    try:
        torch.set_num_threads(1)
        expected = plain.update()
        torch.set_num_threads(3)
        assert threaded.update().losses == expected.losses
    finally:
        torch.set_num_threads(threads)
    assert torch.equal(gradients(threaded), gradients(plain))


def test_gradients_are_clipped(toy, micro_recipe):
    trainer = Trainer(micro_recipe(clip_norm=0.01), toy.splits["train"])
    assert trainer.update().gradient_norm > 0.1
    assert gradients(trainer).norm().item() == pytest.approx(0.01, rel=1e-3)


def test_blank_lines_and_batches_with_no_placeholder_are_learnt_from(micro_recipe):
    split = Split(Sentences.of([[], [4]]), Sentences.of([[], []]))
    step = Trainer(micro_recipe(), split).update()
    assert step.applied
    assert step.losses["token"] == 0 < step.losses["gap"]


def test_a_warm_start_takes_the_teachers_weights(toy, micro_recipe):
    recipe = micro_recipe("transformer", seed=5)
    teacher = Model(recipe.model, first_weights(recipe), toy.pipeline)
    student = micro_recipe()
    student = replace(student, model=replace(student.model, delete_stack="delete"))
    weights = first_weights(student, teacher)
    assert all(torch.equal(weights[name], tensor) for name, tensor in teacher.weights.items())
    assert torch.equal(weights["stacks.delete.0.up.weight"], teacher.weights["stacks.decoder.0.up.weight"])
    assert torch.equal(weights["gap_head.weight"], first_weights(student)["gap_head.weight"])


@pytest.fixture
def learn(toy, micro_recipe):
    """Train on the toy language, and return the BLEU on unseen sentences: from nothing, and from the matches."""

    def call(updates, **settings):
        recipe = micro_recipe(update_tokens=256, warmup_updates=40, learning_rate=0.01, valid_sentences=100, **settings)
        stack = replace(recipe.model.encoder, dim=32, ffn_dim=64, heads=4, positions="learned")
        recipe = replace(recipe, model=replace(recipe.model, encoder=stack, decoder=stack))
        trainer = Trainer(recipe, toy.splits["train"])
        for _ in range(updates):
            trainer.update()
        model = Model(recipe.model, trainer.network.weights(), toy.pipeline)
        starts = (False, True) if recipe.model.arch == "levt" else (False,)
        return [Validation(toy, replace(recipe, with_memory=start)).bleu(model, Runtime()) for start in starts]

    return call


def test_a_teacher_learns(learn):
    assert learn(400, arch="transformer")[0] > 90


@pytest.mark.slow
def test_a_levt_learns_and_a_memory_teaches_it_to_edit_matches(learn):
    plain, with_memory = learn(400), learn(400, with_memory=True)
    assert plain[0] > 80
    assert with_memory[1] > plain[1] + 5
