"""Inspection against fairseq, on tiny checkpoints of every family that fairseq builds."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
import torch

from levtprobe import Inspector, State
from levtprobe.checkpoint.load import LoadOptions
from levtprobe.text.ids import BOS, EOS, UNK
from levtprobe.verify.process import SCRIPT
from tests.verify.test_other_parity import VARIANTS as OTHERS
from tests.verify.test_parity import SUPPORTED

pytestmark = pytest.mark.slow

VARIANTS = {name: SUPPORTED[name] for name in ("plain", "exits", "own-stacks", "teacher-all")}
VARIANTS |= {name: OTHERS[name] for name in ("cmlm-offset-args", "nat", "iterative", "insertion-second")}
SOURCE, TOKENS = (5, 9, 12, 7, 20), (8, UNK, 11, UNK, 6, 15)


def test_hidden_states_attention_weights_and_scores_equal_fairseqs(built, fairseq_python, tmp_path):
    requests, ours = [], []
    for name in VARIANTS:
        model, dictionaries = LoadOptions().read_file(built / f"{name}.pt")
        (data := tmp_path / name).mkdir()
        for language, dictionary in zip(("src", "tgt"), dictionaries, strict=True):
            shutil.copyfile(dictionary, data / f"dict.{language}.txt")
        for stage in [own for own in model.config.architecture.stages if own not in ("mask", "length")] or ["token"]:
            state = State(SOURCE, stage, (EOS, *TOKENS) if name.startswith("teacher") else (BOS, *TOKENS, EOS))
            requests.append([str(built / f"{name}.pt"), str(data), stage, SOURCE, TOKENS])
            ours.append((Inspector(model).activations(state), state.places(model.config)))
    command = fairseq_python, Path(__file__).with_name("fairseq_activations.py"), SCRIPT.parent
    done = subprocess.run(command, input=json.dumps(requests), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    for request, (found, places), line in zip(requests, ours, done.stdout.splitlines(), strict=True):
        expected = {name: torch.tensor(value) for name, value in json.loads(line).items()}
        assert expected.keys() - {"log_probs"} == {name for name in found if name.count(".") == 2}, request
        if len(places) == TOKENS.count(UNK):
            expected["log_probs"] = expected["log_probs"][[place - 1 for place in places]]
        for name, value in expected.items():
            allowed = found[name].isfinite()
            assert found[name].shape == value.shape and allowed.float().mean() > 0.8
            torch.testing.assert_close(found[name][allowed], value[allowed], atol=1e-5, rtol=0, msg=f"{request} {name}")
