"""The one place where files become lines of text."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from levtprobe import limits
from levtprobe.errors import InputError, counted

COMPRESSORS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".xz": lzma.open, ".bz2": bz2.open}
STANDARD_INPUT = Path("-")

_NOT_TEXT = re.compile("[\x00\udc80-\udcff]")  # A NUL, or a byte that the codec could not decode.


def name_of(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def suffix_of(path: Path) -> str:
    """The suffix that names the format: .tmx for a.TMX.gz."""
    return (Path(path.stem) if path.suffix.lower() in COMPRESSORS else path).suffix.lower()


def open_bytes(path: Path, mode: str = "rb") -> IO[bytes]:
    """Open a file, through the compressor that its suffix names."""
    handle: IO[bytes] = COMPRESSORS.get(path.suffix.lower(), open)(path, mode)
    return handle


@contextmanager
def reading(path: Path) -> Iterator[IO[bytes]]:
    """Open a plain or compressed file, or `-`. A failure to open or unpack it becomes an InputError."""
    try:
        with open(0, "rb", closefd=False) if path == STANDARD_INPUT else open_bytes(path) as handle:
            yield handle
    except FileNotFoundError:
        raise InputError(f"{path}: no such file. Check the path.") from None
    except IsADirectoryError:
        raise InputError(f"{path} is a folder. Name a file.") from None
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"{name_of(path)} cannot be read: {error}.") from None


def decode_lines(
    handle: IO[bytes], name: str, encoding: str = "utf-8", max_line_length: int = limits.LINE_CHARACTERS
) -> Iterator[str]:
    """Lines without their endings or byte-order marks. Only LF ends a line, as in `wc -l`."""
    try:
        text = io.TextIOWrapper(handle, encoding, errors="surrogateescape", newline="\n")
    except LookupError:
        raise InputError(f"--encoding {encoding} is not a text encoding. Try utf-8, cp1252 or utf-16.") from None
    advice = "Name the file's encoding with --encoding (such as cp1252 or utf-16), or save it as UTF-8."
    number = 0
    try:
        while raw := text.readline(max_line_length + 2):
            number += 1
            line = raw.rstrip("\r\n").lstrip("\ufeff")
            if _NOT_TEXT.search(line):
                if number == 1 and line.startswith(("\x1f\udc8b", "\udcfd7zXZ", "BZh", "PK\x03\x04")):
                    raise InputError(f"{name} is compressed. Unpack it, or end its name in .gz, .xz or .bz2.")
                raise InputError(f"{name}, line {number}: this is not {encoding} text. {advice}")
            if number == 1 and "\r" in line and not raw.endswith("\n"):
                raise InputError(f"{name}, line 1: lines end in a lone carriage return. Save it with LF or CRLF.")
            if len(raw.removesuffix("\n").removesuffix("\r")) > max_line_length:
                raise InputError(
                    f"{name}, line {number}: longer than {max_line_length:,} characters. Put one sentence on each line."
                )
            if line or raw.endswith("\n"):
                yield line
    except UnicodeError:
        raise InputError(f"{name}, line {number + 1}: this is not {encoding} text. {advice}") from None


def iter_lines(path: Path, encoding: str = "utf-8", max_line_length: int = limits.LINE_CHARACTERS) -> Iterator[str]:
    with reading(path) as handle:
        yield from decode_lines(handle, name_of(path), encoding, max_line_length)


def read_lines(
    path: Path,
    encoding: str = "utf-8",
    limit: int = limits.TEST_SET_LINES,
    max_line_length: int = limits.LINE_CHARACTERS,
) -> list[str]:
    lines, characters, most = [], 0, max(limit, limits.TEST_SET_LINES) * limits.MEAN_LINE_CHARACTERS
    for line in iter_lines(path, encoding, max_line_length):
        lines.append(line)
        characters += len(line)
        if len(lines) > limit or characters > most:
            raise InputError(f"{name_of(path)} has more than {limit:,} lines or {most:,} characters. Split it.")
    return lines


def check_parallel(counts: Mapping[str, int]) -> None:
    """Refuse files that should line up and do not. `counts` maps each file's name to its number of lines."""
    if len(set(counts.values())) > 1:
        sizes = ", ".join(f"{name} has {counted(count, 'line')}" for name, count in counts.items())
        raise InputError(f"The files do not line up: {sizes}. They need one line for each sentence.")
