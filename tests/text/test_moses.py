import random

import pytest
from sacremoses import MosesDetokenizer, MosesTokenizer

from levtprobe.files.reading import read_lines
from levtprobe.text.moses import Detokenizer, Tokenizer

LETTERS = "a s l é Z M No Mr etc p U.S 1 23 ² я 中 한 ª DOTMULTI ... &amp; \x01 \x1c \xa0"
FRAGMENTS = [*LETTERS.split(" "), *".,'-" * 4, *'"`?!:;()[]<>&|$%@«„“’\\', *" " * 22]
TOKENS = """a cats l' qu' 's 't 1 1' 1a a1 é я ª ² 中 a中 한 $ € ( ) [ ] ¿ , . ... ?! ? : ; % \\ « » ” _x -a <pld>
&quot; &quot; &quot; " " " &amp;lt; l&apos; &#91; &apos; “ ``"""
WORDS = TOKENS.split()


@pytest.mark.parametrize("lang", ["en", "fr", "de", "zh"])
@pytest.mark.parametrize(("escape", "hyphens"), [(True, False), (False, True)])
def test_tokenising_equals_the_library_on_random_text(lang, escape, hyphens):
    rng, ours, library = random.Random(1), Tokenizer(lang, escape, hyphens), MosesTokenizer(lang)
    for _ in range(200 if lang == "zh" else 1500):
        line = "".join(rng.choices(FRAGMENTS, k=rng.randrange(14)))
        assert ours(line) == library.tokenize(line, escape=escape, aggressive_dash_splits=hyphens), line


@pytest.mark.parametrize("lang", ["en", "fr", "it", "de", "fi", "cs", "ko"])
def test_detokenising_equals_the_library_on_random_words(lang):
    rng, ours, library = random.Random(2), Detokenizer(lang), MosesDetokenizer(lang)
    for _ in range(3000):
        words = rng.choices(WORDS, k=rng.randrange(9))
        if words and rng.random() < 0.2:
            words.insert(rng.randrange(len(words) + 1), "@-@")
        assert ours(words) == library.detokenize(words), words


@pytest.mark.parametrize("name", ["news.en", "medical.fr"])
def test_both_equal_the_library_on_real_text(shared, name):
    lang = name[-2:]
    ours, library = Tokenizer(lang, True, False), MosesTokenizer(lang)
    our_inverse, inverse = Detokenizer(lang), MosesDetokenizer(lang)
    for line in read_lines(shared / "corpus" / name):
        assert (words := ours(line)) == library.tokenize(line)
        assert our_inverse(words) == inverse.detokenize(words)


def test_no_hyphen_mark_is_left():
    assert "@" not in Detokenizer("fr")(["@-@", "a", "@-@", "@-@", "b", "@-@"])


def test_a_region_does_not_hide_the_language():
    assert Tokenizer("fr_CA", False, False)("l'ami") == ["l'", "ami"]
