import pytest

from levtprobe.corpus.parts import find_langs
from levtprobe.errors import InputError


@pytest.mark.parametrize(
    "header",
    [
        "FR\tEN",
        "Fr\tEn",
        "fra\teng",
        "fra_Latn\teng_Latn",
        "French\tEnglish",
        "Français\tAnglais",
        "法语\t英语",
        "French (France)\tEnglish (US)",
        "French - Canada\tEnglish (reviewed)",
        "text_fr\ttext_en",
        "translation.fr\ttranslation.en",
        "Source (French)\tTarget (English)",
        "Target\tSource text",
        "Translation\tEnglish",
    ],
)
def test_a_header_chooses_the_columns(part, translated, header):
    assert translated(part("a.tsv", f"{header}\nOui\tYes\n")) == [("Yes", "Oui")]


@pytest.mark.parametrize("first", ["In\tEn", "As\tEn", "Even\tEn", "French\tFrançais", "French fries\tEnglish muffin"])
@pytest.mark.parametrize("columns", [None, (1, 2)])
def test_a_pair_that_resembles_a_header_is_a_pair(part, translated, first, columns):
    found = part("a.tsv", f"{first}\nYes\tOui\n", columns=columns)
    assert translated(found) == [tuple(first.split("\t")), ("Yes", "Oui")]
    assert found.declared_langs() is None


@pytest.mark.parametrize("first", ["de\ten", "German\tSpanish"])
def test_a_header_of_other_languages_is_refused_unless_columns_are_given(part, translated, first):
    with pytest.raises(InputError, match=r"holds de, e., not en and fr.*--columns"):
        translated(part("a.tsv", f"{first}\n"))
    assert translated(part("a.tsv", f"{first}\n", columns=(1, 2))) == [tuple(first.split("\t"))]


@pytest.mark.parametrize(
    ("header", "langs", "pair"),
    [
        ("en\tfr-FR\tfr-CA", ("en", "fr_CA"), ("1", "3")),
        ("英語\t中文（繁體）\tChinese (Simplified)", ("en", "zh_CN"), ("1", "3")),
        ("English\tChinese (Simplified)\tChinese (Traditional)", ("en", "zh_TW"), ("1", "3")),
        ("ID\tEnglish\tIndonesian", ("en", "id"), ("2", "3")),
        ("id\ten\tscore", ("en", "id"), ("2", "1")),
    ],
)
def test_the_closest_of_several_columns_is_taken(part, translated, header, langs, pair):
    assert translated(part("a.tsv", f"{header}\n1\t2\t3\n"), langs) == [pair]


def test_a_header_gives_the_languages(part):
    assert find_langs([part("a.tsv", "id\tFrançais\ttext_eng\n1\tOui\tYes\n")]) == ("fr", "eng")


def test_source_and_target_are_those_of_the_file_name(part, translated):
    assert translated(part("a.fra-eng.tsv", "source\ttarget\nOui\tYes\n")) == [("Yes", "Oui")]
