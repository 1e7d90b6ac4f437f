import errno
import json
import math
import shutil
import struct
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from levtprobe.checkpoint.load import load_model
from levtprobe.files.writing import exclusive
from levtprobe.model.model import Model
from levtprobe.model.runtime import Runtime
from levtprobe.train import objectives
from levtprobe.train.data import open_dataset, save_with_targets
from levtprobe.train.initialization import first_weights
from levtprobe.train.run_folder import RunFolder, spread
from levtprobe.train.trainer import Trainer
from levtprobe.train.validation import Validation


def stored(run):
    return [Path(run, "last", name).read_bytes() for name in ("model.safetensors", "optimizer.safetensors")]


def logged(run, event):
    records = [json.loads(line) for line in Path(run, "log.jsonl").read_text().splitlines()]
    return [record | {"tokens_per_second": 0} for record in records if record["event"] == event]


def listing(folder):
    return sorted(path.name for path in Path(folder).iterdir())


@pytest.fixture
def nan_at(monkeypatch):
    """Make the losses of some updates NaN."""

    def call(updates):
        update, cross_entropy = Trainer.update, objectives.cross_entropy

        def spoilt(self):
            with monkeypatch.context() as patch:
                if self.updates + 1 in updates:
                    patch.setattr(objectives, "cross_entropy", lambda x, *more: cross_entropy(x * math.nan, *more))
                return update(self)

        monkeypatch.setattr(Trainer, "update", spoilt)

    return call


@pytest.mark.parametrize("more", [[], ["--with-memory", "--precision", "bf16"], ["--arch", "transformer"]])
def test_ten_updates_equal_five_and_five(train_cli, more):
    train_cli("whole", 10, *more, dropout=0.2).ok()
    train_cli("halves", 5, *more, dropout=0.2).ok()
    assert stored("halves") != stored("whole")
    assert "Resuming after update 5" in train_cli("halves", 10, *more, dropout=0.2).err
    assert stored("halves") == stored("whole")
    assert [logged("halves", event) for event in ("train", "valid")] == [logged("whole", e) for e in ("train", "valid")]
    assert "10 updates already" in train_cli("halves", 10, *more, dropout=0.2).err


def test_a_stop_at_any_write_leaves_a_run_that_resumes(train_cli, monkeypatch):
    """Each change to the disk during a save fails in turn, as it would on a full disk."""
    settings = {"checkpoint_every": 1, "keep_checkpoints": 2, "valid_sentences": 1}
    train_cli("whole", 3, **settings).ok()
    train_cli("before", 2, **settings).ok()
    for failing in range(100):
        run, calls = shutil.copytree("before", f"run-{failing}", symlinks=True), []
        with monkeypatch.context() as patch:
            for name in ("write_bytes", "replace", "rename", "symlink_to"):
                real = getattr(Path, name)

                def change(path, *arguments, real=real, calls=calls, failing=failing, **options):
                    calls.append(path)
                    if len(calls) > failing:
                        raise OSError(errno.ENOSPC, "No space left on device", str(path))
                    return real(path, *arguments, **options)

                patch.setattr(Path, name, change)
            outcome = train_cli(run, 3, **settings)
        if outcome.status == 0:
            break
        outcome.refused("No space left")
        assert load_model(Path(run, "last")).updates in (2, 3)
        assert load_model(run).updates in (1, 2, 3)
        with Path(run, "log.jsonl").open("a") as log:
            log.write('{"format": 1, "event": "tra' * (not Path(run, "update-3").exists()))
        train_cli(run, 3, **settings).ok()
        assert (stored(run), listing(run)) == (stored("whole"), listing("whole"))
        assert logged(run, "valid") == logged("whole", "valid")
    assert 10 < failing < 99


def test_one_nan_is_skipped(train_cli, nan_at):
    train_cli("clean", 5).ok()
    nan_at({6})
    assert "Update 6 is skipped" in train_cli("run", 6).err
    assert stored("run") == stored("clean")
    train_cli("run", 8).ok()
    assert stored("run") != stored("clean")
    assert [record["update"] for record in logged("run", "skipped")] == [6]


def test_divergence_stops_the_run_and_spares_the_checkpoint(train_cli, nan_at):
    train_cli("run", 5).ok()
    before = stored("run")
    nan_at(range(7, 99))
    train_cli("run", 50, checkpoint_every=50).refused("diverged at update 16", "--init-from run/last")
    assert stored("run") == before


def test_broken_weights_are_never_saved(train_cli, monkeypatch):
    train_cli("run", 5).ok()
    monkeypatch.setattr("levtprobe.train.recipe.Recipe.rate", lambda *_: math.inf)
    train_cli("run", 6).refused("diverged at update 6")
    assert load_model("run").updates == 5


def test_checkpoints_stay_few_and_best_is_the_best(train_cli, monkeypatch):
    monkeypatch.setattr(Validation, "bleu", lambda _, model, __: 50 - abs(model.updates - 3))
    train_cli("run", 12, checkpoint_every=1, keep_checkpoints=4).ok()
    assert (load_model("run").updates, load_model("run/last").updates) == (3, 12)
    assert len(RunFolder(Path("run")).checkpoints()) == 4
    assert [str(path.parent) for path in Path("run").glob("update-*/optimizer*")] == ["run/update-12"]


def test_kept_checkpoints_are_well_spread():
    kept = []
    for update in range(1, 1001):
        kept = spread([*kept, update], 10, [update])
        assert len(kept) == min(update, 10)
        assert max(b - a for a, b in zip([0, *kept], kept, strict=False)) <= max(1, update / 4)


def test_a_file_system_without_links_gets_copies(train_cli, monkeypatch):
    def unsupported(*_, **__):
        raise OSError(errno.EOPNOTSUPP, "Operation not supported")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "symlink_to", unsupported)
        train_cli("run", 10).ok()
    assert load_model("run/last").updates == 10
    train_cli("run", 11).ok()
    assert load_model("run/last").updates == 11


def test_another_run_is_refused(train_cli, toy_folder, tmp_path):
    train_cli("run", 2).ok()
    before = stored("run")
    dataset = open_dataset(toy_folder)
    save_with_targets(dataset, dataset.splits["train"].source, tmp_path / "other", {})
    train_cli("run", 4, learning_rate=0.5).refused("learning_rate was 0.003, and is now 0.5")
    train_cli("run", 4, "--seed", 2).refused("seed was 1")
    train_cli("run", 4, "--arch", "transformer").refused("model.arch")
    train_cli("run", 4, "--init-from", "run").refused("init_from was null")
    train_cli("run", 4, data="other").refused("data was")
    with exclusive(tmp_path / "run"):
        train_cli("run", 4).refused("Another levtprobe command")
    assert stored("run") == before
    train_cli("run", 4, "--batch-tokens", 50, checkpoint_every=3).ok()


def test_an_output_that_holds_something_else_is_left_alone(train_cli, toy_folder, write):
    train_cli("run", 2).ok()
    for folder in ("run/update-2", toy_folder, write("notes/log.jsonl", ["{}"]).parent):
        before = listing(folder)
        train_cli(folder, 4).refused("already holds")
        assert listing(folder) == before
    train_cli(write("file", ["x"]), 4).refused("is a file")


def test_damaged_optimiser_state_is_named(train_cli):
    train_cli("run", 2).ok()
    path = Path("run/update-2/optimizer.safetensors")
    whole = path.read_bytes()
    newer = whole.replace(b'"format":"1"', b'"format":"2"')
    spoilt = whole[:-4] + struct.pack("<f", math.nan)
    for data, words in ((whole[:-9], "damaged"), (newer, "Upgrade"), (spoilt, "NaN")):
        path.write_bytes(data)
        train_cli("run", 4).refused(path, words)
    path.unlink()
    train_cli("run", 4).refused("cannot be resumed", "--init-from")


def test_options_that_cannot_apply(cli, train_cli, toy, toy_folder, tmp_path, write):
    split = replace(toy.splits["valid"], matches=None)
    save_with_targets(replace(toy, splits={"train": split}), split.target, tmp_path / "bare", {})
    train_cli("run", 2, "--with-memory", data="bare").refused("prepare --matches")
    train_cli("run", 2, "--with-memory", "--arch", "transformer").refused("LevT only")
    train_cli("run", 2, "--init-from", "levt").refused("another source vocabulary")
    train_cli("run", 2, "--dict", ".").refused("--dict")
    train_cli("run", 2, "--langs", "en-fr").refused("--langs")
    cli("train", "--data", toy_folder).refused("-o MODEL")
    assert not Path("run").exists()
    assert "no validation set" in train_cli("run", 2, data="bare").err
    assert listing("run") == [".lock", "last", "log.jsonl", "update-2"]
    config = write("deep.toml", ["model.decoder.layers = 5"])
    cli("train", "--data", "bare", "--init-from", "run", "--config", config, "-o", "b").refused("model.decoder")


def test_empty_output_scores_zero(toy, micro_recipe):
    recipe = micro_recipe()
    weights = first_weights(recipe)
    weights["gap_head.weight"].zero_()
    assert Validation(toy, recipe).bleu(Model(recipe.model, weights, toy.pipeline), Runtime()) == 0


def test_no_arguments_train_on_the_sample(cli):
    outcome = cli("train", "--max-updates", 1)
    assert "only shows the workflow" in outcome.err
    assert "Resuming" in cli("train", "--max-updates", 2).err
    assert load_model("runs/sample/last").config.encoder.dim == 128


@pytest.mark.slow
def test_two_processes_equal_one(train_cli, torchrun, toy_folder, micro_config):
    """The two resume a run that one began. With the same four batches an update, even the dropout is the same."""
    settings = {"dropout": 0.1, "batch_tokens": 24, "with_memory": True}
    train_cli("one", 7, **settings).ok()
    train_cli("two", 1, **settings).ok()
    config = micro_config(**settings)
    messages = torchrun("train", "--data", toy_folder, "--config", config, "-o", "two", "--max-updates", 7)
    assert messages.count("2 processes") == 1
    one, two = (load_model(f"{run}/last").weights for run in ("one", "two"))
    for name in one:
        if not name.endswith("key_value.bias"):  # A key's bias has no effect, so Adam follows rounding noise there.
            torch.testing.assert_close(two[name], one[name], atol=1e-5, rtol=0, msg=name)
    assert logged("two", "train")[-1] == pytest.approx(logged("one", "train")[-1], abs=1e-5)
