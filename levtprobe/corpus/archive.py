"""Zip archives: a set of TMX or XLIFF files, or OPUS's Moses format with NAME.en and NAME.fr."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from zipfile import BadZipFile, ZipFile, ZipInfo

from levtprobe import limits
from levtprobe.corpus import units
from levtprobe.corpus.markup import Unit
from levtprobe.corpus.pairs import Langs, aligned, closest_codes, warn_of_scripts
from levtprobe.errors import InputError
from levtprobe.files.reading import decode_lines, reading
from levtprobe.text.languages import closeness, language_in, pair_in

_INFLATION = 200  # Text shrinks to a tenth at best.


def declared_langs(path: Path, encoding: str) -> Langs | None:
    with _archive(path) as archive:
        stated = units.first_langs(_units(archive, path, encoding, None))
        return stated or next(filter(None, (pair_in(Path(member.filename).name) for member in _files(archive))), None)


def read(path: Path, langs: Langs, encoding: str) -> Iterator[tuple[str, ...]]:
    with _archive(path) as archive:
        if _xml_files(archive):
            yield from units.pairs(lambda: _units(archive, path, encoding, langs), langs, path)
            return
        members = _moses_files(archive, langs, path)
        _check_size(members, path)
        with archive.open(members[0]) as source, archive.open(members[1]) as target:
            names = [f"{path}: {member.filename}" for member in members]
            handles = zip(names, (source, target), strict=True)
            yield from aligned({name: decode_lines(handle, name, encoding) for name, handle in handles})


def _units(archive: ZipFile, path: Path, encoding: str, langs: Langs | None) -> Iterator[Unit]:
    members = _xml_files(archive)
    _check_size(members, path)
    for member in members:
        with archive.open(member) as handle:
            yield from units.parse(handle, f"{path}: {member.filename}", encoding, langs)


def _files(archive: ZipFile) -> list[ZipInfo]:
    """The members, without the metadata files that macOS adds."""
    return [member for member in archive.infolist() if not Path(member.filename).name.startswith("._")]


def _xml_files(archive: ZipFile) -> list[ZipInfo]:
    return [member for member in _files(archive) if member.filename.lower().endswith(units.SUFFIXES)]


def _moses_files(archive: ZipFile, langs: Langs, path: Path) -> list[ZipInfo]:
    """The source's file and the target's."""
    files = _files(archive)
    codes = [language_in(member.filename) or "" for member in files]
    chosen = []
    for lang, index in zip(langs, closest_codes(codes, langs), strict=True):
        equals = 0 if index is None else sum(closeness(code, lang) == closeness(codes[index], lang) for code in codes)
        if index is None or equals > 1:
            raise InputError(
                f"{path} holds no TMX or XLIFF file, and {equals} files that end in .{lang} where an OPUS Moses "
                "archive holds one. Check --langs, or unpack it and name the two files."
            )
        chosen.append(index)
    warn_of_scripts((codes[index] for index in chosen), langs, path)
    return [files[index] for index in chosen]


def _check_size(members: Sequence[ZipInfo], path: Path) -> None:
    size, packed = sum(member.file_size for member in members), sum(member.compress_size for member in members)
    if size > min(limits.ARCHIVE_BYTES, 2**26 + _INFLATION * packed):
        raise InputError(
            f"{path} unpacks to {size:,} bytes. The limit is {limits.ARCHIVE_BYTES:,}, and {_INFLATION} times the "
            "archive's size. If it is a real corpus, unpack it and name its files."
        )


@contextmanager
def _archive(path: Path) -> Iterator[ZipFile]:
    with reading(path) as handle:
        try:
            with ZipFile(handle) as archive:
                yield archive
        except (BadZipFile, RuntimeError, UnicodeError) as error:  # RuntimeError: a password, or a rare method.
            raise InputError(f"{path} cannot be unpacked ({error}). Download it again, or unpack it.") from None
