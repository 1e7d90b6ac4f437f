"""Writing files so that a crash never leaves half of one, and never at the cost of a user's data."""

import os
import re
import secrets
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from levtprobe.errors import InputError
from levtprobe.files.reading import STANDARD_INPUT, open_bytes

_MODEL_FILE = re.compile(
    r".*\.(pt|safetensors|model)|config\.json|dict\..*\.txt|(.*\.|bpe)?codes?"
    r"|(truecase-model|bpe-vocabulary|subword-model)\.(source|target)"
)
_DESCRIPTORS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")


def is_stream(path: Path) -> bool:
    """`-`, devices and pipes are written to, never replaced."""
    return str(path) == "-" or str(path).startswith(_DESCRIPTORS) or path.is_char_device() or path.is_fifo()


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a scratch path to make a file or a folder at. It becomes `path` only if the block succeeds.

    A file replaces an older file in one step. A folder can only take a free name or an empty folder's.
    """
    if str(path) == "-":
        yield from _then_to_standard_output()
        return
    if is_stream(path):
        yield path
        return
    path = Path(os.path.realpath(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial-{secrets.token_hex(4)}-{path.name}")
    try:
        yield scratch
        for written in (scratch, *scratch.rglob("*")):
            if written.is_file():
                with written.open("rb+") as handle:
                    os.fsync(handle.fileno())
        if path.is_file():
            shutil.copymode(path, scratch)
        move(scratch, path)
    except OSError as error:
        if error.filename is None or str(error.filename).startswith(str(scratch)):
            error.filename = str(path)
        raise
    finally:
        if scratch.is_dir():
            shutil.rmtree(scratch, ignore_errors=True)
        else:
            scratch.unlink(missing_ok=True)


def _then_to_standard_output() -> Iterator[Path]:
    """Yield a scratch path, and then print the file that was made there. Windows has no path for standard output."""
    with TemporaryDirectory() as folder:
        yield (scratch := Path(folder, "output"))
        if scratch.is_dir():
            raise InputError("A folder cannot be written to standard output. Choose another output path.")
        sys.stdout.flush()
        with scratch.open("rb") as written, open(1, "wb", closefd=False) as output:
            shutil.copyfileobj(written, output)


def move(source: Path, target: Path) -> None:
    """Rename a file over an older file, or a folder or a link to one over an empty folder or a link."""
    try:
        source.replace(target)
    except PermissionError:  # Windows replaces only files, so it takes two steps.
        if not source.is_dir() or not os.path.lexists(target):
            raise
        target.unlink() if target.is_symlink() else target.rmdir()
        source.replace(target)


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as scratch, scratch.open("ab") as handle:  # A stream is added to, and a scratch file is new.
        handle.write(text.encode())


def write_lines(path: Path, lines: Iterable[str]) -> None:
    """Write lines as UTF-8, compressed if the name ends in .gz, .xz or .bz2."""
    with atomic_path(path) as scratch, open_bytes(scratch, "ab") as handle:
        handle.writelines(f"{line}\n".encode() for line in lines)


def claim_output(path: Path, inputs: Iterable[Path | None] = (), overwrite: bool = False) -> None:
    """Refuse an output path that is one of the inputs, or that holds something and was not asked to be replaced."""
    if is_stream(path):
        return
    above = next(folder for folder in (path.absolute().parent, *path.absolute().parent.parents) if folder.exists())
    if not above.is_dir() or not os.access(above, os.W_OK):
        raise InputError(f"{path} cannot be written: {above} is not a folder open to you. Choose another output path.")
    if not path.exists():
        return
    if any(_is_same_file(one, path) for one in inputs if one is not None):
        raise InputError(f"{path} is also an input of this command. Choose another output path.")
    if path.is_dir():
        if any(path.iterdir()):
            raise InputError(f"{path} is a folder that already holds files. Choose another output path.")
    elif path.stat().st_size and not overwrite:
        raise InputError(f"{path} already exists. Choose another output path, or pass --overwrite.")


def _is_same_file(given: Path, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(0) if given == STANDARD_INPUT else given.stat(), path.stat())
    except OSError:
        return False


def claim_file(path: Path, inputs: Iterable[Path | None] = (), overwrite: bool = False) -> None:
    """`claim_output` for a file of text. It also refuses to replace a model's file."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    claim_output(path, inputs, overwrite)
    if path.is_file() and _MODEL_FILE.fullmatch(path.resolve().name):
        raise InputError(f"{path} belongs to a model, so it is never replaced. Choose another output path.")


@contextmanager
def exclusive(folder: Path) -> Iterator[Callable[[], None]]:
    """Lock a folder for one writer, and delete what a killed writer left in it. A second writer is refused.

    Yields a function that deletes the whole folder, for a writer that has finished with it.
    """
    from filelock import FileLock, Timeout

    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(lock_file := folder / ".lock")

    def delete_folder() -> None:
        with suppress(OSError):  # What is left does no harm, and an error here would hide the writer's own.
            for path in set(folder.iterdir()) - {lock_file}:
                _delete(path)
            try:
                lock_file.unlink()
            except PermissionError:  # Windows cannot delete an open file. That also protects the next writer's lock.
                lock.release()
                lock_file.unlink(missing_ok=True)
            folder.rmdir()

    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another levtprobe command is writing to {folder}. Wait for it to finish.") from None
    try:
        for leftover in folder.glob(".partial-*"):
            _delete(leftover)
        yield delete_folder
    finally:
        lock.release()


def _delete(path: Path) -> None:
    shutil.rmtree(path) if path.is_dir() else path.unlink()
