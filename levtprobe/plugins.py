"""Loading users' probes, metrics and training objectives from a Python file or from an installed package."""

import sys
import traceback
from collections.abc import Iterable
from importlib.metadata import entry_points
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from levtprobe.errors import InputError
from levtprobe.files.hashing import digest

ENTRY_POINT_GROUP = "levtprobe.plugins"


def installed_plugins() -> list[str]:
    return sorted(entry_points(group=ENTRY_POINT_GROUP).names)


def plugin_classes[T](plugins: Iterable[str | Path], base: type[T]) -> list[type[T]]:
    """The subclasses of `base` that these plugins offer. Each plugin is a file, or the name of an installed one."""
    found = (value for plugin in plugins for name, value in vars(_load(plugin)).items() if not name.startswith("_"))
    classes = (value for value in found if isinstance(value, type) and issubclass(value, base))
    return list(dict.fromkeys(kind for kind in classes if not is_built_in(kind)))


def is_built_in(kind: type) -> bool:
    return kind.__module__.startswith("levtprobe.")


def code_hash(kind: type) -> str:
    """A hash of the file that defines a class. A class from a notebook has no file, so its methods are hashed."""
    file = Path(getattr(sys.modules.get(kind.__module__), "__file__", ""))
    if file.is_file():
        return digest(file.read_text("utf-8-sig", errors="replace").splitlines())
    return digest([_serialize_code(value.__code__) for value in vars(kind).values() if isinstance(value, FunctionType)])


def _serialize_code(code: CodeType) -> list[Any]:
    constants = [_serialize_code(value) if isinstance(value, CodeType) else repr(value) for value in code.co_consts]
    return [code.co_code.hex(), code.co_names, constants]


def _load(plugin: str | Path) -> Any:
    path, is_installed = Path(plugin).resolve(), str(plugin) in installed_plugins()
    if not is_installed and not (path.is_file() and path.suffix == ".py"):
        raise InputError(f"--plugin {plugin} is neither a Python file nor the name of an installed plugin.")
    try:
        if is_installed:
            return entry_points(group=ENTRY_POINT_GROUP)[str(plugin)].load()
        name = f"levtprobe_plugin_{digest([str(path), path.read_bytes().hex()])}"
        if name not in sys.modules:
            spec: Any = spec_from_file_location(name, path)
            sys.modules[name] = module_from_spec(spec)  # Dataclasses look their module up while it is being run.
            spec.loader.exec_module(sys.modules[name])
        return sys.modules[name]
    except Exception as error:
        if not is_installed:
            sys.modules.pop(name, None)
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        where = f", line {lines[-1]}" if lines else ""
        raise InputError(f"The plugin {plugin}{where} cannot be loaded: {type(error).__name__}: {error}") from error
