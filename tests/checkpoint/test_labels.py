import subprocess
import sys
from dataclasses import astuple

import pytest

from levtprobe.checkpoint.labels import resolve_models
from levtprobe.errors import InputError

FILES = [
    *("a/x/checkpoint_best.pt", "b/x/checkpoint_best.pt", "lr=0.1/m.pt", "odd[1].pt", "other/levt.pt"),
    *(f"fs/{name}" for name in ("checkpoint2.pt", "checkpoint10.pt", "checkpoint_last.pt", "dict.en.txt")),
    *(f"run/{name}/config.json" for name in ("update-900", "update-1000", "best", "last")),
    *("short/last/config.json", "v1.2/config.json"),
]


@pytest.fixture(autouse=True)
def _files(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in FILES:
        write(name, [])


@pytest.mark.parametrize(
    ("specs", "labels"),
    [
        (["levt", "v1.2/", "short", "odd[1].pt"], ["levt", "v1.2", "short", "odd[1]"]),
        (["a/x/checkpoint_best.pt", "b/x/checkpoint_best.pt"], ["a/x/checkpoint_best", "b/x/checkpoint_best"]),
        (["levt", "other/levt.pt"], ["levt", "other/levt"]),
        (["m=levt", "lr=0.1/m.pt"], ["m", "lr=0.1/m"]),
        (["one=levt", "two=levt"], ["one", "two"]),
        (["fs"], ["fs/checkpoint2", "fs/checkpoint10"]),
        (["s=fs/*"], ["s/checkpoint2", "s/checkpoint10", "s/checkpoint_last"]),
        (["s=?/x/*.pt"], ["s/a/x/checkpoint_best", "s/b/x/checkpoint_best"]),
    ],
)
def test_labels(specs, labels):
    assert [model.label for model in resolve_models(specs)] == labels


@pytest.mark.parametrize(
    ("label", "name"), [("=1+1", "levt"), ("a=b", "lr=0.1/m.pt"), (r"a_b & 50% | <b>x</b> \input{y}", "levt")]
)
def test_labels_and_paths_may_hold_anything(label, name):
    assert astuple(*resolve_models([f"{label}={name}"])) == (label, name, None)


def test_a_run_is_a_series():
    assert [astuple(model) for model in resolve_models(["run"])] == [
        ("run/update-900", "run/update-900", "run"),
        ("run/update-1000", "run/update-1000", "run"),
    ]


@pytest.mark.parametrize(
    ("specs", "words"),
    [
        (["levt-kd=levt", "levt-kd"], "label levt-kd"),
        (["levt", "levt"], "label levt"),
        (["v1.2", "./v1.2"], "label"),
        (["=levt"], "label is empty"),
        (["x="], "name is empty"),
        (["x=absent"], "absent: no such model"),
        (["fs/*.bin"], "matches no"),
    ],
)
def test_refusals(specs, words):
    with pytest.raises(InputError, match=words):
        resolve_models(specs)


def test_labels_need_no_torch():
    code = "import sys, levtprobe.checkpoint.labels; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
