"""What only a real process shows: pipes, signals, a full disk and what start-up imports."""

import json
import re
import resource
import signal
import subprocess
import sys

import pytest

from levtprobe.cli import app

COMMAND = [sys.executable, "-m", "levtprobe"]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


@pytest.mark.parametrize("command", ["", "translate", "train", "prepare", "report", "probe"])
def test_help_imports_nothing_heavy(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "levtprobe", *command.split(), "--help"]
    done = subprocess.run(arguments, **PIPES, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert not imported & {"torch", "matplotlib", "sacremoses"}
    if command == "probe":  # Its options come from the probes' own files, which import the three libraries below.
        assert "--thresholds" in done.stdout
    else:
        assert not imported & {"numpy", "numba", "sacrebleu"}


def test_standard_input_is_answered_line_by_line_and_ctrl_c_is_quiet(cli, write):
    expected = cli("translate", "-i", write("in", ["Open the file.", "Thank you."])).ok().splitlines(keepends=True)
    with subprocess.Popen([*COMMAND, "translate"], **PIPES) as process:
        for source, output in zip(["Open the file.", "Thank you."], expected, strict=True):
            print(source, file=process.stdin, flush=True)
            assert process.stdout.readline() == output
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
        assert process.stderr.read() == ""


def test_training_prints_nothing_at_exit(tmp_path):
    arguments = "train", "--preset", "tiny", "--max-updates", "1", "-o", tmp_path / "run"
    assert subprocess.run([*COMMAND, *arguments], **PIPES, check=True).stderr.splitlines()[-1].startswith("Done.")


def test_a_closed_pipe_is_quiet(write):
    with subprocess.Popen([*COMMAND, "translate", "-i", write("in", ["Yes."] * 3)], **PIPES) as process:
        process.stdout.close()
        assert process.stderr.read() == ""


@pytest.mark.slow
def test_a_full_disk_keeps_earlier_results_and_two_runs_at_once_agree(cli, few, tmp_path):
    data = ["-m", "levt", "--src", few["en"], "--ref", few["fr"], "--format", "json"]
    cli("probe", "subwords", *data).ok()
    before = {path: path.read_bytes() for path in (tmp_path / "reports/results").iterdir()}

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    assert "TMPDIR" in subprocess.run([*COMMAND, "probe", "length", *data], **PIPES, preexec_fn=fill_disk).stderr
    failed = subprocess.run([*COMMAND, "probe", "length", *data, "--force"], **PIPES, preexec_fn=fill_disk)
    assert failed.returncode == 1
    assert "Traceback" not in failed.stderr
    assert "reports" in failed.stderr
    assert {path: path.read_bytes() for path in (tmp_path / "reports/results").iterdir()} == before

    both = [subprocess.Popen([*COMMAND, "probe", "length", *data], **PIPES) for _ in range(2)]
    expected = json.loads(cli("probe", "length", *data, "--results", "elsewhere").ok())
    assert [json.loads(process.communicate()[0]) for process in both] == [expected] * 2


def test_running_out_of_memory_suggests_a_smaller_batch(cli, write, monkeypatch):
    import torch

    monkeypatch.setattr("levtprobe.model.network.Network.encode", lambda *_: torch.empty(2**60, dtype=torch.int8))
    cli("translate", "-i", write("in", ["Yes."])).refused("--batch-tokens")


def test_every_command_has_help(cli):
    for modules in app.COMMANDS.values():
        for module in modules:
            assert "Usage" in cli(module.rstrip("_"), "--help").ok()


@pytest.mark.parametrize("command", ["", *(name.rstrip("_") for names in app.COMMANDS.values() for name in names)])
def test_help_shows_no_python_types(cli, command):
    assert not re.search(r"<(bool|int|float|str|path|list)|list\[", cli(*command.split(), "--help").ok(), re.IGNORECASE)
