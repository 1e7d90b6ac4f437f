"""Windows' rules for files, imposed on Linux by an audit hook that sees each of Python's file operations."""

import errno
import os
import sys
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

_active = []


@contextmanager
def windows_rules(links):
    """`links` says whether the user may make symbolic links. On Windows that takes a special right."""
    _install()
    _active.append(links)
    try:
        yield
    finally:
        _active.pop()


@cache
def _install():
    sys.addaudithook(_check)  # A hook cannot be removed, so it does nothing outside `windows_rules`.


def _check(event, arguments):
    if not _active:
        return
    if event == "os.symlink" and not _active[-1]:
        raise OSError(errno.EINVAL, "A required privilege is not held by the client")
    if event == "open" and str(arguments[0]).startswith("/dev/std"):
        raise FileNotFoundError(errno.ENOENT, "No such file or directory", arguments[0])
    if event == "os.remove":
        _refuse_if_in_use(_absolute(*arguments))
    if event == "os.rename":
        source, target = _absolute(*arguments[::2]), _absolute(*arguments[1::2])
        if target.is_dir():  # Even an empty folder, or a link to a folder.
            raise PermissionError(errno.EACCES, "Access is denied", str(target))
        _refuse_if_in_use(source)
        _refuse_if_in_use(target)


def _absolute(name, folder_descriptor):
    path = Path(f"/proc/self/fd/{folder_descriptor}" if folder_descriptor >= 0 else ".", os.fsdecode(name))
    return path.parent.resolve() / path.name


def _refuse_if_in_use(path):
    """An open or memory-mapped file cannot be deleted, renamed or replaced, and nor can a folder that holds one."""
    used = [line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()]
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(OSError):
            used += [str(descriptor.readlink())] if descriptor.is_file() else []
    if any(f"{name}/".startswith(f"{path}/") for name in used):
        raise PermissionError(errno.EACCES, "The file is being used by another process", str(path))
