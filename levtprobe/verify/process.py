"""Real fairseq as a child process."""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from levtprobe.errors import InputError

SCRIPT = Path(__file__).with_name("fairseq_side.py")
_INTERPRETERS = ("bin/python", "python.exe", "Scripts/python.exe")  # The last two are conda's and venv's on Windows.
_ADVICE = "Name the Python of an environment that has fairseq, such as one made from environment-fairseq.yml."


class Fairseq:
    """Calls the methods of `fairseq_side.Session`."""

    def __init__(self, process: "subprocess.Popen[bytes]", errors: IO[bytes], python: Path) -> None:
        self._process, self._errors, self._python = process, errors, python

    def load(self, checkpoints: Sequence[Path], dictionaries: Sequence[Path]) -> dict[str, Any]:
        """Load one model or an ensemble. The answer holds fairseq's `version` and both dictionaries' `symbols`."""
        with tempfile.TemporaryDirectory() as data:
            for language, dictionary in zip(("src", "tgt"), dictionaries, strict=True):
                shutil.copyfile(dictionary, Path(data, f"dict.{language}.txt"))
            paths = [str(path.absolute()) for path in checkpoints]
            answer: dict[str, Any] = self.call("load", paths=paths, data=data, source_lang="src", target_lang="tgt")
        return answer

    def call(self, method: str, **arguments: Any) -> Any:
        assert self._process.stdin and self._process.stdout
        with suppress(BrokenPipeError, ValueError):
            self._process.stdin.write(json.dumps([method, arguments]).encode() + b"\n")
            self._process.stdin.flush()
            return json.loads(self._process.stdout.readline())
        self._process.kill()
        self._errors.seek(0)
        lines = self._errors.read().decode(errors="replace").strip().splitlines()
        last = next((line for line in reversed(lines) if "Error" in line or "Exception" in line), "it gave no reason")
        advice = f" {_ADVICE}" if method == "load" else ""
        raise InputError(f"fairseq failed under {self._python} ({last.strip():.300}).{advice}")


@contextmanager
def start_fairseq(python: Path) -> Iterator[Fairseq]:
    """`python` is an interpreter, or the folder of its environment."""
    places = [python / name for name in _INTERPRETERS] if python.is_dir() else [python]
    program = next(filter(None, (shutil.which(str(place)) for place in places)), None)
    if program is None:
        raise InputError(f"--fairseq-python {python} is not a program. {_ADVICE}")
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    with tempfile.TemporaryFile() as errors:
        pipe = subprocess.PIPE
        process = subprocess.Popen([program, str(SCRIPT)], stdin=pipe, stdout=pipe, stderr=errors, env=environment)
        try:
            yield Fairseq(process, errors, python)
        finally:
            process.kill()
            process.communicate()
