import json
import os
import subprocess
import sys
from dataclasses import replace

import pytest

from levtprobe import bundled
from levtprobe.checkpoint.load import load_model
from levtprobe.files.reading import read_lines
from levtprobe.verify import run
from tests.verify.record_answers import ANSWERS

LINES = ["The cat is sleeping.", "", "Could not open the file."]


@pytest.mark.slow
def test_an_ensemble_from_drafts_agrees(cli, write, fairseq_python):
    files = "-i", write("in.en", LINES), "--init", write("draft.fr", ["Le chien dort.", "", ""])
    out = cli("verify", "-m", "levt", "-m", "levt-tm", *files, "--eos-penalty", 1, "--fairseq-python", fairseq_python)
    assert out.ok().startswith("2 of 2 sentences are identical to fairseq")


@pytest.mark.slow
def test_a_disagreement_shows_its_step_and_fails(cli, write, fairseq_python, monkeypatch):
    export = run.export_model

    def export_damaged(model, path):
        gaps = model.weights["gap_head.weight"].roll(1, 0)
        export(replace(model, weights=model.weights | {"gap_head.weight": gaps}), path)

    monkeypatch.setattr(run, "export_model", export_damaged)
    outcome = cli("verify", "-i", write("in.en", LINES), "--max-rounds", 1, "--fairseq-python", fairseq_python)
    assert outcome.status == 1
    assert "0 of 2" in outcome.out
    assert "Line 3, round 1, placeholder: a real disagreement (score margin" in outcome.out


@pytest.mark.slow
def test_fairseqs_own_command_decodes_an_export(cli, fairseq_python):
    cli("export", "levt", "-o", "out/model.pt").ok()
    tokens = " ".join(load_model("levt").pipeline.source.tokenize(read_lines(bundled.SAMPLE_SOURCE)[5]))
    expected = json.loads(read_lines(ANSWERS / "levt.jsonl")[6])["output"]
    options = "out --path out/model.pt --task translation_lev -s en -t fr --iter-decode-max-iter 9 --beam 1"
    printed = subprocess.run(
        [fairseq_python, "-m", "fairseq_cli.interactive", *options.split()],
        input=f"{tokens}\n",
        env=os.environ | {"TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert f"\t{expected}\n" in printed.stdout


def test_a_python_without_fairseq(cli):
    cli("verify", "--fairseq-python", "absent/python").refused("absent/python", "environment-fairseq.yml")
    cli("verify", "--fairseq-python", sys.executable).refused("No module named 'fairseq'", "environment-fairseq.yml")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--beam", 2], ["--beam"]),
        (["--eos-penalty", -1], ["--eos-penalty"]),
        (["--eos-penalty", "nan"], ["--eos-penalty"]),
        (["--max-rounds", 0], ["--max-rounds"]),
        (["--encoded"], ["-i"]),
        (["--langs", "en-fr"], ["--langs"]),
        (["-i", "in.en", "--init", "blank"], ["3 lines", "2 lines"]),
        (["-i", "blank"], ["no text"]),
    ],
)
def test_bad_options_and_input(cli, write, options, words):
    write("in.en", LINES)
    write("blank", ["", ""])
    cli("verify", "--fairseq-python", sys.executable, *options).refused(*words)
