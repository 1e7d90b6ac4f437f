"""The commands that write, under Windows' rules for files. Windows itself is not needed, and is not tested."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from levtprobe import bundled, load_model
from levtprobe.train.data import open_dataset
from levtprobe.train.validation import Validation
from tests.test_stored_formats import STORED
from tests.train.test_loop import listing
from tests.windows_rules import windows_rules

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the simulation of Windows reads Linux's /proc")


@pytest.fixture(params=[True, False], ids=["with links", "without links"])
def links(request):
    return request.param


@pytest.fixture
def windows():
    with windows_rules(links=False):
        yield


def test_the_simulation_refuses_what_windows_refuses(tmp_path, write, windows):
    file, other, empty = write("folder/file", ["text"]), write("other", ["text"]), tmp_path / "empty"
    empty.mkdir()
    changes = file.unlink, lambda: other.replace(file), lambda: file.parent.rename(tmp_path / "new")
    for hold in (file.open, lambda: np.memmap(file, mode="r").base):
        with hold():
            for change in (*changes, lambda: shutil.rmtree(file.parent)):
                with pytest.raises(PermissionError, match="being used"):
                    change()
    with pytest.raises(PermissionError, match="denied"):
        file.parent.replace(empty)
    with pytest.raises(OSError, match="privilege"):
        (tmp_path / "link").symlink_to(empty)
    shutil.rmtree(file.parent)
    assert listing(tmp_path) == ["empty", "other"]


def test_best_and_last_follow_a_run_that_is_resumed(train_cli, monkeypatch, links):
    monkeypatch.setattr(Validation, "bleu", lambda _, model, __: 50 - abs(model.updates - 3))
    with windows_rules(links):
        for updates in (2, 5):
            train_cli("run", updates, checkpoint_every=1, keep_checkpoints=2).ok()
    assert [load_model(name).updates for name in ("run", "run/best", "run/last")] == [3, 3, 5]
    assert Path("run/last").is_symlink() == links
    assert set(listing("run")) - {".lock"} == {"best", "last", "log.jsonl", "update-3", "update-5"}


def test_a_released_run_resumes(cli, links):
    shutil.copytree(STORED / "run", "run", symlinks=True)
    with windows_rules(links):
        cli("train", "--data", STORED / "data", "--config", STORED / "micro.toml", "-o", "run", "--max-updates", 4).ok()
    assert load_model("run/last").updates == 4


def test_a_checkpoint_in_use_stops_training_and_a_rerun_goes_on(train_cli, windows):
    train_cli("run", 2).ok()
    with Path("run/last/model.safetensors").open("rb"):
        train_cli("run", 3).refused("run/last", "being used")
    train_cli("run", 3).ok()
    assert load_model("run/last").updates == 3


def test_distill_fills_an_empty_folder_and_leaves_no_work_behind(cli, train_cli, toy_folder, windows):
    train_cli("run", 1, "--arch", "transformer").ok()
    Path("out/kd").mkdir(parents=True)
    cli("distill", "-m", "run", "--data", toy_folder, "-o", "out/kd", "--text").ok()
    assert listing("out") == ["kd"]
    assert len(open_dataset(Path("out/kd")).splits["train"]) == 40


def test_prepare_fills_an_empty_folder_and_leaves_no_work_behind(cli, windows):
    Path("out/data").mkdir(parents=True)
    corpus = "--src", bundled.SAMPLE_SOURCE, "--ref", bundled.SAMPLE_REFERENCE, "--merges", 50
    cli("prepare", *corpus, "--valid-size", 5, "--test-size", 5, "--matches", "-o", "out/data").ok()
    assert listing("out") == ["data"]
    assert len(open_dataset(Path("out/data")).splits["valid"]) == 5


def test_training_on_the_sample_ends_without_an_error(cli, windows):
    cli("train", "--max-updates", 1).ok()
    assert load_model("runs/sample/last").updates == 1


def test_results_and_reports_are_written_and_replaced(cli, few, windows):
    for label in ("first", "second"):
        cli("probe", "subwords", "-m", f"{label}=levt", "--src", few["en"], "--ref", few["fr"]).ok()
        cli("report").ok()
        assert label in Path("reports/report.md").read_text(encoding="utf-8")


def test_a_dash_is_standard_output(cli, few, windows):
    command = "perturb", "no-fluency", "-m", "levt", "--ref", few["fr"], "-o"
    cli(*command, "file").ok()
    assert cli(*command, "-").ok() == Path("file").read_text(encoding="utf-8") != ""
    cli("import", "-m", "levt", "-o", "-").refused("A folder cannot be written to standard output")
    assert not Path("-").exists()
