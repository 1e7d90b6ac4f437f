import os
import shutil

import pytest

from levtprobe.report.options import ReportOptions
from levtprobe.report.writing import write_report
from levtprobe.results.result import DataInfo

FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync"  # noqa: E501

# Round 1 drafts "le le chien"; round 2 deletes a "le", opens two places and fills them and the unknown word.
ROUNDS = [
    {
        "deleted": [],
        "delete_p": [],
        "gaps": [3],
        "gap_p": [0.5],
        "filled": ["le", "le", "<unk>"],
        "fill_p": [0.9, 0.4, 0.7],
    },
    {
        "deleted": [0, 1, 0],
        "delete_p": [0.01, 0.88, 0.2],
        "gaps": [0, 0, 2],
        "gap_p": [0.99, 0.6, 0.75],
        "filled": ["chat", "dort", "."],
        "fill_p": [0.55, 0.66, 1.0],
    },
]


@pytest.fixture(scope="session")
def sentence():
    """Make what `quality` stores about one line."""
    return _sentence


def _sentence(line, **changes):
    usual = {"source": f"Source {line}", "reference": "Le chat dort.", "output": "le chat dort.", "bleu": 50.0}
    return (
        usual | {"line": line, "duplicates": 0, "invalid": [], "domain": "law", "start": [], "rounds": ROUNDS} | changes
    )


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    chromium, driver = shutil.which("chromium") or shutil.which("chromium-browser"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("no chromium and chromedriver")
    webdriver = pytest.importorskip("selenium.webdriver")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    profile = f"--user-data-dir={tmp_path_factory.mktemp('profile')}"
    for flag in (*FLAGS.split(), "--window-size=1300,900", profile, *["--no-sandbox"] * as_root):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chrome:
        yield chrome


class Page:
    def __init__(self, browser, folder):
        write_report(folder, ReportOptions(html=True))
        self.browser = browser
        self.emulate(1300)
        self.address = (folder / "report.html").as_uri()
        self.open("#explorer")

    def open(self, fragment):
        """Load the page afresh, as a link from elsewhere does."""
        self.browser.get("about:blank")
        self.browser.get(self.address + fragment)

    def run(self, script, *arguments):
        return self.browser.execute_script(script, *arguments)

    def is_in_view(self, selector):
        """Whether the middle of the element is on the screen, with nothing over it."""
        script = """const own = document.querySelector(arguments[0]), box = own.getBoundingClientRect();
            return own.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2))"""
        return self.run(script, selector)

    def emulate(self, width, theme="light"):
        size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        scheme = {"name": "prefers-color-scheme", "value": theme}
        self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [scheme]})

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        return self.browser.execute_script(script, selector)

    def lines(self):
        return list(map(int, self.texts("#list small:first-child")))

    def click(self, selector):
        self.browser.find_element("css selector", selector).click()

    def press(self, *keys):
        from selenium.webdriver import ActionChains, Keys

        ActionChains(self.browser).send_keys(*(getattr(Keys, key, key) for key in keys)).perform()


@pytest.fixture
def page(browser, result, stored):
    """Open the page of some systems' sentences, by label, and of any other results."""

    def call(sentences, *others):
        data = DataInfo("h", "test", len(next(iter(sentences.values()), ())))
        results = [result({("default", "bleu"): 1.0}, label, data=data) for label in sentences]
        return Page(browser, stored([*results, *others], sentences))

    yield call
    assert browser.get_log("browser") == []  # A script's error, or an attempt to load anything, is logged.
