import pytest

from levtprobe.corpus.parts import Part, find_langs
from levtprobe.errors import InputError
from levtprobe.text.languages import language_in, pair_in


@pytest.mark.parametrize(
    ("name", "language", "pair"),
    [
        ("news2019-ref.zho-CN.txt", "zho_CN", None),
        ("a.fr-CA.txt.gz", "fr_CA", None),
        ("a.zho_Hans", "zho_Hans", None),
        ("a.zh_cn", "zh_cn", None),
        ("a.EN", "en", None),
        ("a.src", None, None),
        ("a.txt", None, None),
        ("a.en-fr.txt", None, ("en", "fr")),
        ("a.en-zh-CN.tsv", None, ("en", "zh_CN")),
        ("eng-fra.tsv", None, ("eng", "fra")),
        ("new-old.tsv", None, None),
        ("Books.en-pt_br.pt_br", "pt_br", ("en", "pt_br")),
    ],
)
def test_languages_in_file_names(name, language, pair):
    assert (language_in(name), pair_in(name)) == (language, pair)


def test_file_names_give_the_languages_and_must_agree_with_them(write):
    found = Part(write("news-src.eng.txt", ["Horse"]), write("news-ref.zho-CN.txt", ["马"]))
    assert find_langs([found]) == ("eng", "zho_CN")
    assert list(found.rows(("en", "zh"))) == [("Horse", "马", "corpus")]
    for langs in (("zh", "en"), ("en", "fra"), ("en", "zh_TW")):
        with pytest.raises(InputError, match="named as eng-zho_CN"):
            found.rows(langs)


def test_a_suffix_that_is_a_rare_language_by_chance_is_no_obstacle(write):
    assert list(Part(write("a.old", ["Yes"]), write("a.new", ["Oui"])).rows(("en", "fr"))) == [("Yes", "Oui", "corpus")]


def test_blank_lines_make_no_domain(write):
    names = ["", *(f"d{number}" for number in range(200)), ""]
    found = Part(write("a.en", names), write("a.fr", names), domains=write("a.domain", names))
    assert [domain for _, _, domain in found.rows(("en", "fr"))] == ["d0", *names[1:-1], "d199"]
