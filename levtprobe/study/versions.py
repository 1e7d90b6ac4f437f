"""The code and the libraries that made a result. A stored result is reused only if they have not changed."""

import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path

import levtprobe

_LIBRARIES = (
    "torch",
    "numpy",
    "sacrebleu",
    "sacremoses",
    "subword-nmt",
    "sentencepiece",
    "icu4py",
    "pyspellchecker",
)
# No measurement depends on these. A probe's file has its own hash, so editing it invalidates no other probe.
_NOT_SHARED = ("cli/", "report/", "train/", "verify/", "probes/experiments/", "probes/registry.py")


@cache
def versions() -> dict[str, str]:
    package = Path(levtprobe.__file__).parent
    shared = (p for p in sorted(package.rglob("*.py")) if not p.relative_to(package).as_posix().startswith(_NOT_SHARED))
    code = hashlib.sha256(b"".join(path.read_bytes() for path in shared)).hexdigest()[:12]
    return {"levtprobe": levtprobe.__version__, "code": code} | {name: version(name) for name in _LIBRARIES}
