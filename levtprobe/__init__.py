"""Train Levenshtein Transformers and see how their decoder behaves.

The public API is in `api.py`. It is imported when it is first used, so that the command line starts quickly.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from levtprobe.api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    if not find_spec(f"{__name__}.{name}") and hasattr(public := import_module("levtprobe.api"), name):
        return getattr(public, name)
    raise AttributeError(f"module 'levtprobe' has no attribute {name!r}")
