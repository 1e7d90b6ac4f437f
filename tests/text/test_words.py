import hashlib

import pytest

from levtprobe.errors import InputError
from levtprobe.text.words import is_invalid, is_stop_word, lexicon, stop_words


def test_standard_stop_words_are_function_words():
    french, english = stop_words("fr_CA"), stop_words("en")
    assert all(is_stop_word(word, french) for word in ["Le", "l'", "L’", "qu'", "À", "de", "est"])
    assert not any(is_stop_word(word, french) for word in ["chat", "valeur", "pièce", ",", "'"])
    assert all(is_stop_word(word, english) for word in ["The", "'s", "'ll", "we"])


@pytest.mark.parametrize("lang", ["da", "de", "es", "it", "ko", "nl", "no", "pt", "ru", "sv", "tr", "zh"])
def test_each_listed_language_has_stop_words(lang):
    assert len(stop_words(lang)) > 40


def test_a_language_without_lists():
    assert (stop_words("xx"), lexicon("xx")) == (None, None)


@pytest.mark.parametrize(
    "word",
    [
        "Mangeaient",
        "chevaux",
        "l'",
        "lorsqu'",
        "aujourd'",
        "aujourd'hui",
        "a-t-il",
        "chat-chien",
        "cœur",
        "Zorglub",
        "3x",
        "?",
        "-",
    ],
)
def test_valid_words(word):
    assert not is_invalid(word, lexicon("fr"), {"zorglub"})


@pytest.mark.parametrize("word", ["mangaient", "chat-chiien", "chiien'", "l'chiien", "Zorglub"])
def test_invalid_words(word):
    assert is_invalid(word, lexicon("fr"), set())


def test_a_file_replaces_the_list(tmp_path):
    path = tmp_path / "words"
    path.write_bytes("# Mine\r\nÉté \r\n\r\nL’ | article\r\nparce que".encode("cp1252"))
    assert stop_words("fr", path, "cp1252") == lexicon("xx", path, "cp1252") == {"été", "l'", "parce que"}


@pytest.mark.parametrize("line", ["le, la, les", "chat/S.", "chat 12", "le la les un une des", ""])
def test_a_file_of_another_shape_is_refused(write, line):
    with pytest.raises(InputError, match="one word on each line"):
        lexicon("fr", write("words", [line]))


@pytest.mark.parametrize(
    ("lang", "checksum"),
    {
        "da": "c5b03c4a", "de": "04efa4ce", "en": "63c081f9", "es": "ab3e8f63", "fr": "d6c46dcf", "it": "05233e32",
        "ko": "ad589980", "nb": "05c2fe68", "nl": "cb335cbd", "no": "05c2fe68", "pt": "5ca9ecc8", "ru": "290ed692",
        "sv": "1b6134d3", "tr": "04f56075", "zh": "56b1047f",
    }.items(),
)  # fmt: skip
def test_stop_words_equal_the_lists_of_bm25s(lang, checksum):
    """Stored results depend on these lists. The checksums were computed from bm25s 0.3.19."""
    assert hashlib.sha256("\n".join(sorted(stop_words(lang))).encode()).hexdigest()[:8] == checksum
