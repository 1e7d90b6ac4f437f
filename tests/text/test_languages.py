import pytest

from levtprobe import InputError
from levtprobe.text.languages import base_language, parse_langs, resolve
from levtprobe.text.unspaced import split_unspaced


@pytest.mark.parametrize(
    ("standard", "spellings"),
    [("zh", "zh-CN zh_cn zho chi cmn zho_Hans ZH"), ("fr", "fra fre fra-CA fr_FR"), ("en", "eng en_XX eng_Latn")],
)
def test_every_spelling_of_a_language_resolves_to_its_standard_code(standard, spellings):
    assert set(map(base_language, spellings.split())) == {standard}


@pytest.mark.parametrize("name", ["src", "tgt", "source", "target", "l1", ""])
def test_a_stand_in_is_no_language(name):
    assert resolve(name) is None
    assert base_language(name) == name


@pytest.mark.parametrize(
    ("langs", "pair"),
    [
        ("src-tgt", "src tgt"),
        ("en-pt_BR", "en pt_BR"),
        ("en-zh-CN", "en zh_CN"),
        ("en-zh-cn", "en zh_cn"),
        ("en-fr-CA", "en fr_CA"),
        ("eng-zho-CN", "eng zho_CN"),
        ("pt-BR-en-US", "pt_BR en_US"),
    ],
)
def test_a_pair_may_have_regions(langs, pair):
    assert parse_langs(langs) == tuple(pair.split())


@pytest.mark.parametrize("langs", ["en", "en-", "en-fr-de", "en,fr", "../a-fr"])
def test_anything_else_is_not_a_pair(langs):
    with pytest.raises(InputError, match="not a language pair"):
        parse_langs(langs)


def test_only_unspaced_scripts_are_split_further():
    assert split_unspaced(["l'ami,", "今天天气很好。"]) == ["l'ami,", "今天", "天气", "很好", "。"]
    assert split_unspaced(["แมวกินปลา"]) == ["แมว", "กิน", "ปลา"]
