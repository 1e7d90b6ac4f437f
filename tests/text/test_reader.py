import bz2
import gzip
import lzma

import pytest

from levtprobe import InputError, limits
from levtprobe.files.reading import read_lines


@pytest.fixture
def read(tmp_path):
    def call(data, name="text", **options):
        (tmp_path / name).write_bytes(data)
        return read_lines(tmp_path / name, **options)

    return call


def test_only_a_line_feed_ends_a_line(read):
    assert read("a\u2028b\nc\rd\ne\x85f\n".encode()) == ["a\u2028b", "c\rd", "e\x85f"]


def test_marks_and_endings_are_dropped(read):
    assert read(b"\xef\xbb\xbfa\r\n\r\n\xef\xbb\xbfb") == ["a", "", "b"]
    assert read(b"\xef\xbb\xbf") == read(b"") == []


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("xz", lzma), ("bz2", bz2)])
def test_compressed_files(read, suffix, module):
    packed = module.compress("é\nb\n".encode())
    assert read(packed, f"text.{suffix}") == ["é", "b"]
    for damaged in (packed[:-6], b"plain text"):
        with pytest.raises(InputError, match="cannot be read"):
            read(damaged, f"text.{suffix}")


@pytest.mark.parametrize(("encoding", "line"), [("latin-1", 2), ("utf-16", 1), ("utf-16-le", 1), ("utf-32", 1)])
def test_another_encoding_is_named_or_refused_with_its_line(read, encoding, line):
    data = "a\nété\n".encode(encoding)
    assert read(data, encoding=encoding) == ["a", "été"]
    with pytest.raises(InputError, match=f"line {line}: .*--encoding"):
        read(data)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (b"a\rb\rc\r", {}, "carriage return"),
        (b"a\n" + b"x" * (limits.LINE_CHARACTERS + 1), {}, "line 2: longer"),
        (b"a\nb\nc\n", {"limit": 2}, "more than 2 lines"),
        (b"a\n", {"encoding": "klingon"}, "not a text encoding"),
        (gzip.compress(b"a\n", mtime=0), {}, "is compressed"),
        (b"abc", {"encoding": "utf-16"}, "--encoding"),
    ],
)
def test_refusals(read, data, options, message):
    with pytest.raises(InputError, match=message):
        read(data, **options)


def test_the_named_encoding_is_believed(read):
    """These two bytes of cp1252 also happen to be valid UTF-8."""
    assert read("NESTLÉ® is a brand.".encode("cp1252"), encoding="cp1252") == ["NESTLÉ® is a brand."]
