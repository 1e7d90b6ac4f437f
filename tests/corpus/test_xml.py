import zipfile

import pytest

from levtprobe import limits
from levtprobe.corpus.parts import Part, find_langs
from levtprobe.errors import InputError


def xliff1(body, header="", languages='source-language="en" target-language="fr"'):
    return (
        '<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2" xmlns:mq="MQXliff" '
        f'xmlns:sdl="http://sdl.com/FileTypes/SdlXliff/1.0"><file {languages}><header>{header}</header>'
        f"<body>{body}</body></file></xliff>"
    )


def xliff2(body, file=""):
    return (
        '<xliff version="2.0" xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="en" trgLang="fr">'
        f"<file {file}>{body}</file></xliff>"
    )


def trans_unit(unit="", target="", text="Oui"):
    return f"<trans-unit {unit}><source>Yes</source><target {target}>{text}</target></trans-unit>"


def unit(unit="", segment="", text="Oui", data=""):
    return f"<unit {unit}>{data}<segment {segment}><source>Yes</source><target>{text}</target></segment></unit>"


def tmx(*units):
    variants = ("".join(f'<tuv xml:lang="{k}"><seg>{v}</seg></tuv>' for k, v in unit.items()) for unit in units)
    return f'<tmx><header srclang="en"/><body>{"".join(f"<tu>{each}</tu>" for each in variants)}</body></tmx>'


def test_trados_gives_its_confirmed_segments_with_changes_accepted(cases, translated):
    assert translated(Part(cases / "trados.sdlxliff")) == [
        ("Switch off the pump.", "Arrêtez la pompe."),
        ("Open the lid.", "Ouvrez le couvercle."),
        ("Remove the filter.", "Retirez le filtre."),
        ("Wait five minutes.", "Attendez cinq minutes."),
    ]


def test_segments_are_paired_by_their_ids(part, translated):
    source = (
        '<source>One. Two.</source><seg-source><g id="1"><mrk mtype="seg" mid="1_x0020_a">One.</mrk></g> '
        '<mrk mtype="seg" mid="2">Two.</mrk></seg-source>'
    )
    target = '<target><mrk mtype="seg" mid="2">Deux.</mrk><mrk mtype="seg" mid="1_x0020_a">Un.</mrk></target>'
    rejected = '<sdl:seg-defs><sdl:seg id="1 a" conf="RejectedTranslation"/><sdl:seg id="2"/></sdl:seg-defs>'
    for rest, expected in (
        (target, [("One.", "Un."), ("Two.", "Deux.")]),
        (target + rejected, [("Two.", "Deux.")]),
        (target.replace("Deux", "Two") + rejected, []),
        ("<target>Un. Deux.</target>", [("One. Two.", "Un. Deux.")]),
    ):
        assert translated(part("a.sdlxliff", xliff1(f"<trans-unit>{source}{rest}</trans-unit>"))) == expected


def test_segments_in_the_initial_state_are_untranslated(cases, translated):
    assert translated(Part(cases / "initial-state.xlf")) == [
        ("Save your work.", "Enregistrez votre travail."),
        ("Open the door.", "Ouvrez la porte."),
        ("Come in.", "Entrez."),
    ]


@pytest.mark.parametrize(
    ("text", "target"),
    [
        (xliff1(trans_unit(target='state="new"')), ""),
        (xliff1(trans_unit(target='state="needs-l10n"')), ""),
        (xliff1(trans_unit(target='state="needs-review-translation"')), "Oui"),
        (xliff1(trans_unit(target='state="needs-review-translation" state-qualifier="fuzzy-match"')), ""),
        (xliff1(trans_unit(target='state="final" state-qualifier="fuzzy-match"')), "Oui"),
        (xliff1(trans_unit(target='equiv-trans="no"')), ""),
        (xliff1(trans_unit(text="Yes")), "Yes"),
        (xliff1(f'<group translate="no"><group>{trans_unit()}</group></group>'), ""),
        (xliff1('<group translate="no">' + trans_unit('translate="yes"') + "</group>"), "Oui"),
        (xliff1(trans_unit('mq:status="PreTranslated"')), ""),
        (xliff1(trans_unit('mq:status="ManuallyConfirmed"')), "Oui"),
        (xliff1(trans_unit(text='<mrk mq:tctype="del">Non</mrk><mrk mq:tctype="ins">Oui</mrk>')), "Oui"),
        (xliff2(unit()), "Oui"),
        (xliff2(unit(text="Yes")), ""),
        (xliff2(unit(segment='state="final"', text="Yes")), "Yes"),
        (xliff2(unit(segment='state="initial"')), ""),
        (xliff2(unit(), 'translate="no"'), ""),
        (xliff2(f'<group translate="yes">{unit()}</group>', 'translate="no"'), "Oui"),
    ],
)
def test_only_a_finished_translation_is_a_target(part, text, target):
    assert list(part("a.mqxliff", text).rows(("en", "fr"))) == [("Yes", target, "corpus")]


def test_a_line_break_in_a_tmx_separates_words(cases, translated):
    assert translated(Part(cases / "line-break.tmx")) == [
        ("Press Start now.", "Appuyez sur Démarrer."),
        ("Keep the room well aired.", "Gardez la pièce bien aérée."),
    ]


TRADOS_TAG = '<sdl:tag-defs><sdl:tag id="7"><sdl:ph name="br">&lt;w:br/></sdl:ph></sdl:tag></sdl:tag-defs>'
DATA = '<originalData><data id="d">&lt;br /></data></originalData>'


@pytest.mark.parametrize(
    ("text", "target"),
    [
        (xliff1(trans_unit(text='a<x id="1" ctype="lb"/>b')), "a b"),
        (xliff1(trans_unit(text='a<x id="1" equiv-text="&#10;"/>b')), "a b"),
        (xliff1(trans_unit(text='a<x id="1" equiv-text="&lt;b>"/>b')), "ab"),
        (xliff1(trans_unit(text='a<x id="7"/>b<x id="8"/>c'), TRADOS_TAG), "a bc"),
        (xliff1(trans_unit(text='a<ph id="1">&lt;mq:ch val="&#10;" /></ph>b')), "a b"),
        (xliff2(unit(text='a<ph id="1" type="fmt" subType="xlf:lb"/>b')), "a b"),
        (xliff2(unit(text='a<ph id="1" equiv=" "/>b')), "a b"),
        (xliff2(unit(text='a<ph id="1" dataRef="d"/>b', data=DATA)), "a b"),
        (xliff2(unit(text='a<cp hex="000B"/>b<cp hex="0007"/><cp hex="0000"/><cp hex="D800"/>')), "a b\a"),
        (tmx({"en": "Yes", "fr": r"a<ph>\line </ph>b<ph>&lt;BR></ph>c<ph>&lt;img/></ph>d"}), "a b cd"),
    ],
)
def test_inline_codes_for_breaks_become_spaces(part, translated, text, target):
    assert translated(part("a.xlf", text)) == [("Yes", target)]


def test_an_xliff_without_a_target_language_is_read_in_either_direction(part, translated):
    found = part("a.xlf", xliff1(trans_unit(), languages='source-language="en"'))
    assert (translated(found), translated(found, ("fr", "en"))) == ([("Yes", "Oui")], [("Oui", "Yes")])


def test_regional_variants_are_one_language(cases, translated):
    found = Part(cases / "mixed-regions.tmx")
    assert find_langs([found]) == ("en_us", "fr_fr")
    for langs in (("en_us", "fr_fr"), ("eng", "fra")):
        pairs = translated(found, langs)
        assert len(pairs) == 6
        assert pairs[1] == ("The meeting starts at noon.", "La réunion commence à midi.")


def test_the_region_that_was_asked_for_is_preferred(part, translated):
    found = part("a.tmx", tmx({"en": "Email", "fr-FR": "Mail", "fr-CA": "Courriel"}, {"en": "Yes", "fr-FR": "Oui"}))
    assert translated(found, ("en", "fr_CA")) == [("Email", "Courriel"), ("Yes", "Oui")]
    assert translated(found, ("fr_FR", "fr_CA")) == [("Mail", "Courriel")]


@pytest.mark.parametrize(("simplified", "traditional"), [("zh-CN", "zh-TW"), ("zh-Hans", "zh-Hant"), ("zh", "zh-CHT")])
def test_scripts_are_never_mixed(part, translated, caplog, simplified, traditional):
    found = part("a.tmx", tmx({"en": "Book", traditional: "書"}, {"en": "Horse", simplified: "马"}))
    assert translated(found, ("en", "zh")) == [("Horse", "马")]
    assert f"1 unit in {traditional.lower()} left out" in caplog.text
    assert translated(found, ("en", "zh_HK")) == translated(found, find_langs([found])) == [("Book", "書")]


def test_a_bare_code_takes_the_only_script_that_there_is(part, translated, caplog):
    found = part("a.tmx", tmx({"en": "Book", "zh-TW": "書"}))
    assert translated(found, ("en", "zh")) == [("Book", "書")]
    assert "zh-tw is read as zh" in caplog.text
    with pytest.raises(InputError, match="holds en, zh-tw, not en and zh_CN"):
        translated(found, ("en", "zh_CN"))


def test_a_zip_of_tmx_files(tmp_path, monkeypatch, translated):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("one/1.tmx", tmx({"EN-GB": "Yes", "FR-FR": "Oui"}).encode("utf-16"))
        archive.writestr("__MACOSX/one/._1.tmx", "x")
        archive.writestr("README.txt", "x")
        archive.writestr("2.tmx", tmx({"en": "Yes", "de": "Ja"}))
        archive.writestr("3.TMX", tmx({"fr": "Non", "en": "No"}))
    found = Part(tmp_path / "a.zip")
    assert translated(found, find_langs([found])) == [("Yes", "Oui"), ("No", "Non")]
    with pytest.raises(InputError, match="not en and ja"):
        translated(found, ("en", "ja"))
    with zipfile.ZipFile(tmp_path / "a.zip", "a") as archive:
        archive.writestr("4.tmx", "<tmx>")
    with pytest.raises(InputError, match=r"a\.zip: 4\.tmx is not well-formed"):
        translated(found)
    monkeypatch.setattr(limits, "ARCHIVE_BYTES", 10)
    with pytest.raises(InputError, match="unpacks to"):
        translated(found)
