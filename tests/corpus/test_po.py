import pytest

from levtprobe.corpus.parts import Part, find_langs
from levtprobe.errors import InputError


def catalogue(language, formula, forms):
    plural_forms = f'"Plural-Forms: nplurals={forms}; plural={formula}\\n"\n' if formula else ""
    targets = "".join(f'msgstr[{form}] "form {form}"\n' for form in range(forms))
    return (
        f'msgid ""\nmsgstr ""\n"Language: {language}\\n"\n{plural_forms}\nmsgid "one"\nmsgid_plural "many"\n{targets}'
    )


def test_arabic_plurals_skip_the_zero_and_dual_forms(cases, translated):
    assert translated(Part(cases / "plurals.ar.po"), ("en", "ar")) == [
        ("One book", "كتاب واحد"),
        ("%d books", "%d كتب"),
    ]


@pytest.mark.parametrize(
    ("language", "formula", "forms", "chosen"),
    [
        ("fr", "(n > 1);", 2, (0, 1)),
        ("ja", "0;", 1, (0, 0)),
        ("sl", "n%100==1 ? 1 : n%100==2 ? 2 : n%100==3 || n%100==4 ? 3 : 0", 4, (1, 3)),
        ("ar_EG", None, 6, (1, 3)),
        ("de", "EXPRESSION;", 2, (0, 1)),
    ],
)
def test_the_formula_chooses_the_forms(part, translated, language, formula, forms, chosen):
    found = part("a.po", catalogue(language, formula, forms))
    assert translated(found, ("en", language)) == [("one", f"form {chosen[0]}"), ("many", f"form {chosen[1]}")]


@pytest.mark.parametrize("formula", ["n >;", "n % 0;", "print(n);"])
def test_a_broken_formula_is_named(part, translated, formula):
    with pytest.raises(InputError, match="Plural-Forms"):
        translated(part("a.po", catalogue("fr", formula, 2)))


@pytest.mark.parametrize(("locale", "code"), [("sr@latin", "sr_Latn"), ("fr_FR.UTF-8", "fr_FR"), ("French", "fr")])
def test_the_language_header_is_a_locale(part, locale, code):
    assert find_langs([part("a.po", catalogue(locale, None, 2))]) == ("en", code)


@pytest.mark.parametrize(
    ("language", "form_count", "indices"), [("fr", 2, (0, 1)), ("ja", 1, (0, 0)), ("ga", 5, (0, 2))]
)
def test_without_a_formula_the_form_count_and_language_decide(part, translated, language, form_count, indices):
    actual = translated(part("a.po", catalogue(language, None, form_count)), ("en", language))
    assert actual == [("one", f"form {indices[0]}"), ("many", f"form {indices[1]}")]


def test_ambiguous_plural_forms_are_refused(part, translated):
    with pytest.raises(InputError, match="4 plural forms and no Plural-Forms header"):
        translated(part("a.po", catalogue("fr", None, 4)))


@pytest.mark.parametrize(
    "entries",
    [
        '#comment\nmsgid "Open"\nmsgstr "Ouvrir"\n#,\n',
        'msgid"Open" # comment\nmsgstr"Ouv"\n  "rir"\n',
        '#,fuzzy\nmsgid "Close"\nmsgstr "Clore"\n\nmsgid "Open"\nmsgstr "Ouvrir"\n',
        '#, fuzzy\n#~| msgid "Shut"\n#~msgid "Close"\n#~ msgstr ""\n#~ "Clore"\n\nmsgid "Open"\nmsgstr "Ouvrir"\n',
        'msgid "_: a verb\\nOpen"\nmsgstr "Ouvrir"\n',
        'msgid "Open\u2028"\nmsgstr "Ouvrir\x0c"\n',
    ],
)
def test_unusual_but_valid_syntax_is_read(part, translated, entries):
    assert [tuple(map(str.strip, pair)) for pair in translated(part("a.po", entries))] == [("Open", "Ouvrir")]


def test_a_truncated_string_is_refused(part, translated):
    with pytest.raises(InputError, match="line 2"):
        translated(part("a.po", 'msgid "Open"\nmsgstr "Ouvr'))
