import json
import subprocess
from pathlib import Path

import pytest

from levtprobe.verify.process import start_fairseq


@pytest.fixture(scope="module")
def built(request, fairseq_python, tmp_path_factory):
    """A folder with a tiny random checkpoint for each of the test module's `VARIANTS`, built by fairseq."""
    folder = tmp_path_factory.mktemp("built")
    script = Path(__file__).with_name("build_checkpoints.py")
    subprocess.run([fairseq_python, script, folder, json.dumps(request.module.VARIANTS)], check=True)
    return folder


@pytest.fixture(scope="module")
def fairseq(fairseq_python):
    with start_fairseq(fairseq_python) as process:
        yield process
