import base64
import shutil
import subprocess

import pytest

from levtprobe.results.result import DataInfo

VIEW = "return [...document.querySelectorAll('#filters :is(input, select)')].map(e => e.checked || e.value)"


def view(shown):
    return shown.run(VIEW), shown.lines(), shown.texts("#source, #stage")


@pytest.fixture
def wide(page, sentence, result):
    """A page whose tables have many systems and many rows."""
    values = {("default", metric, f"domain {n}"): 1234.5 for n in range(30) for metric in ("bleu", "chrf")}
    labels = [f"{letter}-a-long-system" for letter in "abcdefghijk"]
    data = DataInfo("other", "other", 10)
    return page({"a": [sentence(1)]}, *(result(values, label, data=data) for label in labels)), labels


def test_a_link_a_reload_and_back_restore_the_view(page, sentence):
    lines = [sentence(n, duplicates=n % 2, bleu=100.0 - n, domain="a & b") for n in range(1, 9)]
    shown = page({"a": lines, "b+tm": lines})
    views = [view(shown)]
    for selector in ("#duplicates", "#order [value=worst]", "#system [value='b+tm']", "#domain option:last-child"):
        shown.click(selector)
        views.append(view(shown))
    shown.press("DOWN", "RIGHT", "RIGHT")
    last, address = view(shown), shown.browser.current_url
    assert last[1:] == ([7, 5, 3, 1], ["Source 5", "Round 2, placeholders"])
    shown.browser.refresh()
    assert view(shown) == last
    for earlier in reversed(views):
        shown.browser.back()
        assert view(shown) == earlier
    shown.open(address.removeprefix(shown.address))
    assert view(shown) == last and shown.is_in_view("#source")


def test_back_from_another_page_and_from_a_table(page, sentence):
    shown = page({"a": [sentence(1), sentence(2), sentence(3)]})
    shown.press("/", "source 2", "ENTER")
    before = view(shown)
    shown.click("nav a[href='#table-quality']")
    assert shown.is_in_view("#table-quality table")
    shown.browser.get("about:blank")
    shown.browser.back()
    assert view(shown) == before
    shown.browser.back()
    assert view(shown) == before and before[1] == [2]
    shown.browser.back()
    assert shown.lines() == [1, 2, 3]


def test_an_address_that_names_nothing_shows_the_first_view(page, sentence):
    shown = page({"a": [sentence(1), sentence(2)]})
    first = view(shown)
    shown.open("#nowhere&set=9&system=x&domain=y&order=z&line=99&step=-1&%")
    assert view(shown) == first


def test_every_link_leads_to_something_and_the_contents_list_everything(page, sentence, result):
    data = DataInfo("h", "test", 1)
    shown = page({"a": [sentence(1)]}, result({("round-1", "bleu"): 1.0}, "a", "convergence", data))
    targets = shown.run(
        "return [...document.querySelectorAll('a')].map(a => !!document.getElementById(a.hash.slice(1)))"
    )
    assert all(targets) and shown.texts("#findings a") == ["Table 1"]
    listed = shown.texts("nav a:not(.chapter)")
    assert listed == ["Table 1 Quality", "Table A1 Convergence", "Figure A1 BLEU and changes by round"]
    shown.click("nav a[href='#provenance']")
    assert shown.is_in_view("nav a[href='#findings']")


def test_several_data_sets_and_a_series(page, sentence, result, stored):
    series = [
        result(
            {("default", "bleu"): n},
            f"run/{n}",
            data=DataInfo("g", "second", 2),
            system={"series": "run", "updates": n},
        )
        for n in range(1, 8)
    ]
    stored(series, {own.system.label: [sentence(n, source=f"Second {n}") for n in (1, 2)] for own in series})
    shown = page({"a": [sentence(1)]})
    [option] = [n for n, name in enumerate(shown.texts("#set option")) if "second" in name]
    shown.click(f"#set [value='{option}']")
    shown.press("DOWN")
    shown.browser.refresh()
    assert shown.texts("#source") == ["Second 2"]
    assert shown.texts("#system option") == ["all", "run/1", "run/4", "run/7"]
    assert len(shown.texts("#findings h3")) == 2 and "over training" in shown.texts("nav")[0]
    shown.click(f"#set [value='{1 - option}']")
    assert shown.texts("#source") == ["Source 1"]


def test_headers_and_row_labels_stay_in_view(wide):
    shown, _ = wide
    shown.emulate(390)
    table = "figure[id$=-domains] .scroll"
    shown.run("const own = document.querySelector(arguments[0]); own.scrollIntoView(); own.scrollTo(9999, 9999)", table)
    assert shown.run("return document.querySelector(arguments[0]).scrollLeft", table) > 0
    assert shown.is_in_view(f"{table} thead tr:last-child th:last-child")
    assert shown.is_in_view(f"{table} tbody tr:last-child th")


def test_a_phone_needs_no_sideways_scrolling(wide):
    shown, _ = wide
    shown.emulate(390)
    shown.open("")
    assert shown.run("return document.documentElement.scrollWidth <= innerWidth")
    shown.click("summary")
    shown.click("nav a[href='#explorer']")
    assert all(map(shown.is_in_view, ("summary", "#search", "#source", "#forward", ".card .token")))
    shown.click("#forward")
    assert shown.texts("#stage") == ["Round 2, deletion"]


def test_the_dark_theme_follows_the_system(page, sentence):
    shown, brightness = page({"a": [sentence(1)]}), []
    for theme in ("light", "dark"):
        shown.emulate(1300, theme)
        script = "return ['color', 'backgroundColor'].map(n => +getComputedStyle(document.body)[n].match(/\\d+/)[0])"
        brightness.append(shown.run(script))
    assert brightness[0][0] < 60 < 200 < brightness[0][1] and brightness[1][1] < 60 < 200 < brightness[1][0]


def test_printing_on_a4_keeps_every_value(wide, tmp_path):
    if not shutil.which("pdftotext"):
        pytest.skip("no pdftotext")
    shown, labels = wide
    printed = shown.browser.execute_cdp_cmd("Page.printToPDF", {"paperWidth": 8.27, "paperHeight": 11.69})
    (tmp_path / "page.pdf").write_bytes(base64.b64decode(printed["data"]))
    text = subprocess.run(["pdftotext", tmp_path / "page.pdf", "-"], capture_output=True, check=True).stdout.decode()
    assert text.count("1234.5") == shown.texts("main")[0].count("1234.5") >= 60 * len(labels)
