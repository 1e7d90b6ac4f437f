import random

import pytest

from levtprobe.errors import InputError
from levtprobe.text.codes import check_codes, read_codes
from levtprobe.text.subwords import Bpe
from levtprobe.text.vocabulary import Vocabulary


@pytest.mark.parametrize(
    "lines",
    [
        ["l o 9", "lo w</w> 5"],
        ["l o", "lo w</w>"],
        ["l o", "lo w", "low </w>"],
        ["#version: 0.1", "l o", "lo w", "low </w>"],
        ["\ufeff#version: 0.2", "l o", "lo w</w>"],
        ["", "#version: 0.2 \r", "l\to \r", "", "lo w</w>\r", ""],
    ],
)
def test_every_kind_of_codes_makes_low(write, lines):
    codes = read_codes(write("codes", lines))
    assert Bpe(codes).split(["low", "slow"]) == ["low", "s@@", "low"]
    assert read_codes(write("again", codes.decode().splitlines())) == codes


def test_a_merge_can_start_with_a_byte_order_mark(write):
    assert Bpe(read_codes(write("codes", ["#version: 0.2", "\ufeff a</w>"]))).split(["\ufeffa"]) == ["\ufeffa"]


def test_codes_without_merges_spell_words_out(write):
    assert Bpe(read_codes(write("codes", ["#version: 0.2"]))).split(["low"]) == ["l@@", "o@@", "w"]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([], "is empty"),
        (["#version: 0.3", "l o"], "line 1: only versions"),
        (["#version: 0.2", "l o", "lo"], "line 3: a BPE merge"),
        (["l o 9", "lo w"], "line 2: a BPE merge"),
        (["the 90", "cat 8"], "is a dictionary"),
        (["<unk>\t0", "▁the\t-3.5"], "is a dictionary"),
        (["version https://git-lfs.github.com/spec/v1", "oid sha256:4d7a", "size 78224"], "Git LFS"),
    ],
)
def test_bad_codes_are_refused(write, lines, message):
    with pytest.raises(InputError, match=message):
        read_codes(write("codes", lines))


def test_codes_must_make_the_dictionary(write):
    path = write("codes", ["#version: 0.2", *(f"a {number}</w>" for number in range(60))])
    check_codes([read_codes(path)], [*(f"a{number}" for number in range(60)), "x@@", "madeupword0000"], (path,))
    with pytest.raises(InputError, match=r"does not belong.*--bpe-codes"):
        check_codes([read_codes(path)], [f"b{number}" for number in range(60)], (path,))


def mutate(content, rng):
    content = bytearray(content)
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(content) + 1)
        pieces = [b"", b" ", b"\n", b"\r", b"\t", b"\xef\xbb\xbf", b"</w>", b"#version:", b"\xc2\x85", rng.randbytes(1)]
        content[start : start + rng.choice([0, 1, 3, 999])] = rng.choice([*pieces, b" #fairseq:overwrite"])
    return content


def fuzz(path, rounds, seed=1):
    """A damaged file is refused, or else it works and survives being saved. Returns how many were read."""
    rng, read = random.Random(seed), 0
    for _ in range(rounds):
        sample = rng.choice(
            ["#version: 0.2\nl o\nlo w</w>\né t\n", "l o 9\nlo w</w> 5\n", "a 5\né@@ 4\na 3 #fairseq:overwrite\n"]
        )
        path.write_bytes(mutate(sample.encode(), rng))
        for reader, dump in ((read_codes, bytes), (Vocabulary.read, lambda v: v.dumps().encode())):
            try:
                first = reader(path)
            except InputError:
                continue
            if reader is read_codes:
                assert Bpe(first).join(Bpe(first).split(["low", "été"])) == ["low", "été"], path.read_bytes()
            copy = path.with_name("copy")
            copy.write_bytes(dump(first))
            assert reader(copy) == first, path.read_bytes()
            read += 1
    return read


def test_damaged_codes_and_dictionaries(tmp_path):
    assert fuzz(tmp_path / "file", 1500) > 100
