"""How processes under torchrun choose a GPU and a backend, and what happens when one of them fails."""

from unittest.mock import Mock

import pytest
import torch

from levtprobe.errors import InputError
from levtprobe.processes import join_processes

# gloo's shutdown returns at once, and NCCL's waits for the other processes. This plugin makes gloo's wait too.
FAILING_PLUGIN = """
import atexit, os, pathlib, time
import torch.distributed
from levtprobe import InputError
from levtprobe.train.objectives import LevenshteinObjective

def hang():
    pathlib.Path("hung").touch()
    time.sleep(20)

torch.distributed.destroy_process_group = hang
atexit.register(hang)

class Failing(LevenshteinObjective):
    def roll_in(self, *arguments):
        if os.environ["RANK"] == "1":
            raise {error}("The second process failed.")
        return super().roll_in(*arguments)
"""


@pytest.mark.slow
@pytest.mark.parametrize(("error", "shown"), [("InputError", "Error"), ("ZeroDivisionError", "ZeroDivisionError")])
def test_a_failing_process_shows_its_error_and_ends_the_job(torchrun, toy_folder, micro_config, write, error, shown):
    plugin = write("failing.py", [FAILING_PLUGIN.format(error=error)])
    messages = torchrun(
        "train", "--data", toy_folder, "--config", micro_config(), "-o", "run", "--plugin", plugin, succeeds=False
    )
    assert f"{shown}: The second process failed." in messages
    assert not plugin.with_name("hung").exists()


@pytest.fixture
def machine(monkeypatch):
    """Pretend to be one of four processes on a machine with some GPUs. Returns a mock that records torch's calls."""

    def call(gpus, rank, nccl=True):
        for name, value in {"WORLD_SIZE": 8, "LOCAL_WORLD_SIZE": 4, "LOCAL_RANK": rank}.items():
            monkeypatch.setenv(name, str(value))
        calls = Mock()
        monkeypatch.setattr(torch.cuda, "is_available", lambda: gpus > 0)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
        monkeypatch.setattr(torch.cuda, "set_device", calls.set_device)
        monkeypatch.setattr(torch.distributed, "is_nccl_available", lambda: nccl)
        for name in ("init_process_group", "destroy_process_group", "get_rank", "get_world_size"):
            monkeypatch.setattr(torch.distributed, name, getattr(calls, name))
        return calls

    return call


@pytest.mark.parametrize(
    ("device", "training", "gpus", "nccl", "backend", "taken"),
    [
        ("auto", False, 1, True, "gloo", [0]),
        ("cuda", False, 2, True, "gloo", [1]),
        ("auto", True, 4, True, "nccl", [3]),
        ("auto", True, 4, False, "gloo", [3]),
        ("cpu", True, 1, True, "gloo", []),
        ("auto", True, 0, True, "gloo", []),
    ],
)
def test_only_training_on_gpus_uses_nccl(machine, device, training, gpus, nccl, backend, taken):
    calls = machine(gpus, rank=3, nccl=nccl)
    with join_processes(device, training):
        assert calls.init_process_group.call_args.args == (backend,)
        assert [call.args[0] for call in calls.set_device.call_args_list] == taken
    assert calls.destroy_process_group.call_count == 1


def test_an_error_does_not_wait_for_the_other_processes(machine):
    calls = machine(gpus=4, rank=1)
    with pytest.raises(InputError), join_processes("auto", training=True):
        raise InputError
    assert not calls.destroy_process_group.called


def test_training_with_too_few_gpus_is_refused_once(machine, cli):
    calls = machine(gpus=2, rank=0)
    cli("train").refused("2 GPUs for 4 processes", "--nproc-per-node 2")
    assert not calls.init_process_group.called
    calls = machine(gpus=2, rank=3)
    with join_processes("auto", training=True):
        assert calls.init_process_group.called
