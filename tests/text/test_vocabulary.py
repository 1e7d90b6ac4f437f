import unicodedata

import pytest

from levtprobe import limits
from levtprobe.errors import InputError
from levtprobe.text.ids import PLACEHOLDER, UNK
from levtprobe.text.vocabulary import SPECIALS, Vocabulary


def test_an_overwrite_row_adds_an_id_and_repoints_the_token(write):
    vocabulary = Vocabulary.read(write("dict", ["a 5", "b 4", "a 3 #fairseq:overwrite"]))
    assert len(vocabulary) == 7
    assert vocabulary.encode(["a", "b"]) == (6, 5)
    assert vocabulary.decode([4, 6]) == ["a", "a"]
    assert vocabulary.dumps() == "a 5\nb 4\na 3 #fairseq:overwrite\n"


def test_rows_keep_their_order_and_split_at_the_last_space(write):
    rows = ["z 1", "new york 9", "\u00a0 3", "\u2028 2", "1 1", "madeupword0000 0"]
    assert Vocabulary.read(write("dict", rows)).symbols[4:] == (
        "z",
        "new york",
        "\u00a0",
        "\u2028",
        "1",
        "madeupword0000",
    )


def test_a_byte_order_mark_in_the_corpus_is_a_token(write):
    vocabulary = Vocabulary.read(write("dict", ["\ufeffThe 9", "\ufeffThe 2", "\ufeff 1"]))
    assert vocabulary.symbols[4:] == ("The", "\ufeffThe", "\ufeff")


def test_another_encoding_is_refused_without_pointing_to_an_option(tmp_path):
    (tmp_path / "dict").write_bytes("a 5\né 4\n".encode("latin-1"))
    with pytest.raises(InputError, match=r"line 2: this is not utf-8 text\. Save it as UTF-8\.$"):
        Vocabulary.read(tmp_path / "dict")


def test_a_file_saved_on_windows_is_the_same_dictionary(write, tmp_path):
    (tmp_path / "windows").write_bytes("\ufeff\r\na 5 \r\né 4\r\n\r\n".encode())
    assert Vocabulary.read(tmp_path / "windows") == Vocabulary.read(write("clean", ["a 5", "é 4"]))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["a 5", "b"], "line 2: a dictionary row is"),
        (["a\t5"], "line 1: a dictionary row is"),
        (["a 5", "a 4"], "line 2: 'a' is already"),
        (["<unk> 5"], "line 1: '<unk>' is already"),
        (["a 5", "", "b 4"], "line 2: a blank line"),
        (["a " + "9" * 5000], "line 1: a dictionary row is"),
        ([], "is empty"),
    ],
)
def test_bad_dictionaries_are_refused(write, rows, message):
    with pytest.raises(InputError, match=message):
        Vocabulary.read(write("dict", rows))


def test_the_row_limit(write, monkeypatch):
    monkeypatch.setattr(limits, "DICTIONARY_ROWS", 1)
    with pytest.raises(InputError, match="more than 1 rows"):
        Vocabulary.read(write("dict", ["a 1", "b 1"]))


def test_encoding_never_gives_a_marker_and_retries_composed():
    vocabulary = Vocabulary.from_counts({"b": 1, "é": 2, "a": 1, "</s>": 9})
    assert vocabulary.symbols == (*SPECIALS, "é", "a", "b")
    assert vocabulary.encode([*SPECIALS, "z", unicodedata.normalize("NFD", "é")]) == (*[UNK] * 5, 4)
    assert vocabulary.decode([PLACEHOLDER, UNK, 4]) == ["<pld>", "<unk>", "é"]
