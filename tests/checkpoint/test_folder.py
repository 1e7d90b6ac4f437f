import json
import subprocess
import sys
from dataclasses import replace

import pytest
import safetensors.torch
import torch

from levtprobe import bundled
from levtprobe.checkpoint.folder import save_model
from levtprobe.checkpoint.load import LoadOptions, load_model
from levtprobe.errors import InputError
from levtprobe.text.lengths import LengthFit
from levtprobe.text.pipeline import Pipeline


@pytest.fixture
def folder(tiny, tmp_path):
    save_model(tiny(), tmp_path / "model")
    return tmp_path / "model"


def test_saving_then_loading_changes_nothing(tiny, tmp_path):
    model = replace(tiny(exits=(2, 1, 1), delete_stack="delete"), lengths=LengthFit(1.1, 0.9, 2), provenance={"é": [1]})
    save_model(model, tmp_path / "new" / "model")
    again = load_model(tmp_path / "new" / "model")
    for name in ("config", "fingerprint", "lengths", "updates", "provenance"):
        assert getattr(again, name) == getattr(model, name)


def test_a_model_is_never_replaced(folder, tiny):
    for taken in (folder, folder / "config.json"):
        with pytest.raises(InputError, match="another output path"):
            save_model(tiny(1), taken)
    assert load_model(folder).fingerprint == tiny().fingerprint


def test_a_full_disk_leaves_nothing(tiny, tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Pipeline, "save", fail)
    with pytest.raises(OSError, match="No space"):
        save_model(tiny(), tmp_path / "model")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda config: config.update(format=2), "Upgrade"),
        (lambda config: config.pop("format"), "no format version"),
        (lambda config: config["model"]["encoder"].pop("heads"), "encoder.heads is missing"),
        (lambda config: config["model"].pop("activation"), "activation is missing"),
        (lambda config: config["text"].pop("escape"), "escape is missing"),
        (lambda config: config["model"]["decoder"].update(layers=2), "lacks"),
        (lambda config: config["model"].update(tied="decoder"), "token_head.weight"),
        (lambda config: config["model"]["decoder"].update(ffn_dim=13), "shape"),
        (lambda config: config["text"].update(source_lang="../x"), "language"),
    ],
)
def test_a_wrong_config(cli, folder, edit, words):
    config = json.loads((folder / "config.json").read_text())
    edit(config)
    (folder / "config.json").write_text(json.dumps(config))
    cli("inspect", folder).refused(folder, words)


def test_wrong_weights(cli, folder, tiny):
    path = folder / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-1])
    cli("inspect", folder).refused(path, "truncated")
    path.write_bytes(b"version https://git-lfs.github.com/spec/v1\n")
    cli("inspect", folder).refused(path, "Git LFS")
    safetensors.torch.save_file(tiny().weights | {"delete_head.weight": torch.full((2, 8), torch.inf)}, path)
    cli("inspect", folder).refused("delete_head.weight", "infinite")
    cli("inspect", path).refused("Name the folder")
    path.unlink()
    cli("inspect", folder).refused("no model.safetensors")


def test_wrong_dictionaries(cli, folder, write):
    write("model/dict.fr.txt", [f"f{row} 1" for row in range(11)])
    cli("inspect", folder).refused("15 symbols", "18")
    write("model/dict.fr.txt", [f"f{13 - row} 1" for row in range(14)])
    cli("inspect", folder).refused("not the one")


def test_places_with_no_model(cli, tmp_path, checkpoint):
    cli("inspect", "absent.pt").refused("absent.pt", "no such model", "levt-kd")
    cli("inspect", "").refused("empty")
    (tmp_path / "empty").mkdir()
    cli("inspect", "empty").refused("folder with no model")
    checkpoint("run/checkpoint_best.pt")
    cli("inspect", "run").refused("run/checkpoint_best.pt")


@pytest.mark.parametrize("option", ["--dict", "--bpe-codes", "--langs"])
def test_fairseq_options_do_not_apply_to_a_folder(cli, folder, option):
    cli("inspect", folder, option, "en-fr").refused(option, "for fairseq files")


def test_among_several_models_they_go_to_the_fairseq_files(folder, checkpoint):
    assert len(list(LoadOptions(langs="en-fr").load_each([str(folder), str(checkpoint())]))) == 2
    with pytest.raises(InputError, match="--langs"):
        list(LoadOptions(langs="en-fr").load_each([str(folder)]))


def test_a_run_stands_for_its_best_else_its_last(tiny, tmp_path):
    save_model(tiny(1), tmp_path / "last")
    assert load_model(tmp_path).updates == 2
    save_model(tiny(0), tmp_path / "update-1")
    (tmp_path / "best").symlink_to("update-1")
    assert load_model(tmp_path).updates == 1


def test_a_local_model_with_a_bundled_name(cli, tiny, tmp_path):
    (tmp_path / "levt").mkdir()
    assert "8,000" in cli("inspect", "levt").ok()
    save_model(tiny(), tmp_path / "levt")
    cli("inspect", "levt").refused("./levt", bundled.MODELS / "levt")
    assert "14 source" in cli("inspect", "./levt").ok()


@pytest.mark.parametrize("name", bundled.MODEL_NAMES)
def test_the_bundled_models_are_whole(cli, name):
    facts = json.loads(cli("inspect", "-m", name, "--format", "json").ok())
    assert facts["stored_as"] == ["float16"]
    assert 1 < facts["lengths"]["ratio"] < 1.2


def test_loading_does_not_import_torchs_compiler():
    code = "import sys; from levtprobe.checkpoint.load import *; load_model('levt'); print('sympy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_a_local_model_called_teacher_comes_before_the_bundled_one(cli, tiny, tmp_path):
    assert "8,000" in cli("inspect", "teacher").ok()
    save_model(tiny(), tmp_path / "teacher")
    assert "14 source" in cli("inspect", "teacher").ok()
