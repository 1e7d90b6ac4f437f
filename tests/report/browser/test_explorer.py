import pytest

from levtprobe.report.formats import explorer


def test_stepping_through_the_edits(page, sentence):
    shown = page(
        {"a": [sentence(1)], "b": [sentence(1, rounds=sentence(1)["rounds"][:1])], "teacher": [sentence(1, rounds=[])]}
    )
    shown.press("HOME")
    steps = []
    for _ in range(7):
        tokens = shown.texts(".card:first-child .token")
        steps.append(
            (*shown.texts("#stage"), tokens, shown.texts(".card:first-child :is(.deleted, .gap, .filled) span"))
        )
        shown.press("RIGHT")
    assert steps == [
        ("Start", [], []),
        ("Round 1, deletion", [], []),
        ("Round 1, placeholders", ["□□□50"], ["□□□"]),
        ("Round 1, fill", ["le90", "le40", "<unk>70"], ["le", "le", "<unk>"]),
        ("Round 2, deletion", ["le1", "le88", "<unk>20"], ["le"]),
        ("Round 2, placeholders", ["le", "|60", "<unk>", "□□75"], ["□□"]),
        ("Round 2, fill", ["le", "chat55", "dort66", ".100"], ["chat", "dort", "."]),
    ]
    assert shown.texts(".card:nth-child(2) .token") == ["le", "le", "<unk>"]
    assert "fills a placeholder" in shown.texts("#legend")[0]
    assert shown.texts(".card bdi") == ["le chat dort."] * 3


def test_filters_search_and_keys(page, sentence):
    first = [sentence(1), sentence(2, duplicates=1), sentence(3, bleu=5.0), sentence(4)]
    second = [sentence(1, output="L’été"), sentence(2, bleu=20.0), sentence(3, bleu=6.0), sentence(4, invalid=["zz"])]
    first[3]["domain"] = second[3]["domain"] = "news"
    shown = page({"a": first, "b": second})
    shown.press("DOWN", "DOWN", "UP")
    assert shown.texts("#source") == ["Source 2"]
    for on, off, lines in [
        ("#duplicates", "#duplicates", [2]),
        ("#invalid", "#invalid", [4]),
        ("#domain [value=news]", "#domain [value='']", [4]),
        ("#order [value=worst]", "#order [value=line]", [3, 2, 1, 4]),
        ("#order [value=spread]", "#order [value=line]", [2, 3, 1, 4]),
    ]:
        shown.click(on)
        assert shown.lines() == lines
        shown.click(off)
    shown.click("#count")
    shown.press("/", "l'ete", "ENTER")
    assert shown.lines() == [1]
    shown.click("#system [value=a]")
    assert shown.texts("#count") == ["0 of 4 sentences"]
    shown.click("#count")
    shown.press("RIGHT", "DOWN")


def test_text_stays_text(page, sentence, result, awkward):
    texts = awkward[:8]
    own = [sentence(n, source=t, output=t, domain=t, start=[t], rounds=[], invalid=[t]) for n, t in enumerate(texts)]
    shown = page(dict.fromkeys(texts, own), result({(texts[0], texts[7]): 1.0}, probe=texts[7], caption=texts[0]))
    assert shown.texts("#list .text") == texts == shown.texts("#system option")[1:]
    assert shown.texts(".card:first-child :is(bdi, .token)") == [texts[0]] * 2
    assert set(texts) < set(shown.texts("th")) and "x" not in shown.texts("b")


def test_a_large_set_is_listed_a_page_at_a_time_and_capped(page, sentence, monkeypatch):
    monkeypatch.setattr(explorer, "SENTENCES", 2200)
    sentences = [sentence(line) for line in range(1, 2301)]
    shown = page(dict.fromkeys("abc", sentences))
    assert len(shown.lines()) < 500 and shown.texts("#count") == ["2200 of 2200 sentences"]
    assert "Only the first 2,200 sentences" in shown.texts("#note")[0]
    shown.press("/", "source 2199")
    assert shown.lines() == [2199]


def test_a_page_without_sentences_says_how_to_get_them(page, result):
    shown = page({}, result({("c", "m"): 1.0}, probe="mine"))
    assert "probe quality" in shown.texts("#explorer")[0] and len(shown.texts("table")) == 1
    shown.click("nav a[href='#figure-mine']")
    assert shown.is_in_view("#figure-mine img") and shown.browser.current_url.endswith("#figure-mine")


def test_another_decoders_card_says_what_the_step_stands_for(page, sentence):
    shown = page({"levt": [sentence(1)], "cmlm": [sentence(1, stages=["length", "mask", "token"])]})
    shown.press("RIGHT")
    levt, cmlm = shown.texts(".meaning")
    assert not levt and cmlm.startswith("Masks these tokens")


def test_the_arrow_keys_step_after_a_dropdown_was_used(page, sentence):
    shown = page({"a": [sentence(1), sentence(2, bleu=5.0)]})
    shown.click("#order [value=worst]")
    shown.press("RIGHT", "DOWN")
    assert shown.texts("#stage, #source") == ["Source 1", "Round 2, deletion"] and shown.lines() == [2, 1]
    shown.run("document.getElementById('order').focus()")
    shown.press("LEFT")
    assert shown.texts("#stage") == ["Round 1, fill"] and shown.lines() == [2, 1]


@pytest.mark.parametrize(
    ("typed", "marked"),
    [("coeur", "cœur"), ("CŒUR", "cœur"), ("strasse", "Straße"), ("ete", "e\u0301té"), ("🙂 e", "🙂 e\u0301")],
)
def test_search_ignores_ligatures_and_accents_and_marks_its_hits(page, sentence, typed, marked):
    shown = page({"a": [sentence(1), sentence(2, output="Le cœur, la Straße 🙂 e\u0301té")]})
    shown.open(f"#explorer&search={typed}")
    assert shown.lines() == [2] and shown.texts("#cards mark") == [marked]


def test_an_empty_result_offers_to_clear_the_filters(page, sentence):
    shown = page({"a": [sentence(1), sentence(2)]})
    shown.click("#duplicates")
    assert shown.is_in_view("#nothing") and "No sentence matches" in shown.texts("#nothing")[0]
    shown.click("#clear")
    assert shown.lines() == [1, 2] and not shown.run("return document.getElementById('duplicates').checked")


def test_differences_duplicates_and_invalid_words_are_marked(page, sentence):
    other = sentence(1, output="le le chien dorrt.", duplicates=1, invalid=["dorrt"])
    shown = page({"a": [sentence(1)], "b": [other]})
    assert shown.texts(".card:first-child bdi .differs") == ["chat", "dort"]
    assert shown.texts(".card:last-child bdi .differs") == ["le", "chien", "dorrt"]
    assert shown.texts("bdi .duplicate") == ["le"] and shown.texts("bdi .invalid") == ["dorrt"]
    assert shown.texts(".card:first-child .token.duplicate") == ["le40"]
    assert len(shown.texts("#key :is(.differs, .duplicate, .invalid, mark)")) == 4


def test_choosing_a_system_limits_the_steps_to_its_own(page, sentence):
    shown = page({"long": [sentence(1)], "short": [sentence(1, rounds=sentence(1)["rounds"][:1])]})
    shown.click("#system [value=short]")
    shown.press("END")
    assert shown.texts("#stage") == ["Round 1, fill"] and len(shown.texts(".tokens")) == 1
    assert shown.texts(".card h3")[0].startswith("short")


def test_the_source_and_the_step_controls_stay_in_view(page, sentence):
    shown = page({f"system {n}": [sentence(1)] for n in range(20)})
    shown.run("document.querySelector('.card:last-child').scrollIntoView({block: 'nearest'})")
    assert all(map(shown.is_in_view, (".card:last-child", "#source", "#reference", "#step")))
