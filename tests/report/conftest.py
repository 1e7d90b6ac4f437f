import os
import shutil
import subprocess
from dataclasses import dataclass, replace

import numpy as np
import pytest

from levtprobe.probes.registry import PROBES, layout_of
from levtprobe.results.layout import Layout
from levtprobe.results.measurements import Measurements
from levtprobe.results.result import DataInfo, Result, SystemInfo
from levtprobe.results.significance import Estimate
from levtprobe.results.store import Store


@dataclass
class ChosenValues:
    """Stands in for measurements. Each interval is the value, give or take 10%."""

    values: dict
    sentences: int = 10

    def estimates(self, seed, keys=None, by_domain=None):
        found = {}
        for (condition, metric, *domain), value in self.values.items():
            bounds = (None, None) if value is None else sorted((0.9 * value, 1.1 * value))
            resamples = (np.nan if value is None else value) * np.linspace(0.9, 1.1, 1000, dtype=np.float32)
            found[condition, domain[0] if domain else "all", metric] = Estimate(
                value, *bounds, self.sentences, "", resamples
            )
        return found

    def measurements(self):
        """Ten sentences for each domain, which all have the chosen value."""
        domains = list(dict.fromkeys(key[2] for key in self.values if key[2:] not in ((), ("all",))))
        rows = {}
        for (condition, metric, *domain), value in self.values.items():
            if domain in ([], ["all"]) and any((condition, metric, own) in self.values for own in domains):
                continue
            first = 10 * domains.index(domain[0]) if domain and domain[0] in domains else 0
            rows.setdefault((condition, metric), []).extend([first + n, value, 1] for n in range(10))
        by_line = [domain for domain in domains for _ in range(10)] or None
        statistics = {metric: "ratio" for _, metric in rows}
        return Measurements({key: np.array(own, float) for key, own in rows.items()}, statistics, (), by_line)


@pytest.fixture(scope="session")
def awkward():
    """Texts that mean something to LaTeX, Markdown, HTML, a spreadsheet, matplotlib or a terminal."""
    return [
        r"a_b & 50% | <b>x</b> \input{y}",
        "=1+1",
        "[bold]x",
        '*star `q` #1 ~^"',
        "_hidden $x^2$ --",
        "Émile Žluť œß ąő",
        "模型 Русский αβ 🙂 عربى",
        "</script><!--",
        "\x1b[31mred\nline",
        "W" * 300,
        "長" * 300,
    ]


@pytest.fixture(scope="session")
def result():
    """Make a result from {(condition, metric[, domain]): value}. `probe` is a name or a probe."""

    def make(values, label="base", probe="quality", data=None, seed=1, settings=None, system=None, **more):
        probe = PROBES[probe]() if probe in PROBES else probe
        name, layout = (probe, Layout()) if isinstance(probe, str) else (probe.name, layout_of(probe))
        info = {"model": label.encode().hex()[:24].ljust(16, "0"), "vocabulary": "v1"} | (system or {})
        return Result(
            name,
            SystemInfo(label, **info),
            data or DataInfo("d1" * 8, "test.en and test.fr", 10),
            seed,
            settings or {},
            **{"title": name.capitalize(), "caption": "What it measures.", "versions": {"torch": "2.6"}} | more,
            layout=layout,
            numbers=lambda: ChosenValues(values),
        )

    return make


@pytest.fixture
def stored(tmp_path):
    """Store results, in this order, and return the folder."""

    def call(results, sentences=None):
        store = Store(tmp_path / "out")
        for place, own in enumerate(results):
            details = (sentences or {}).get(own.system.label, [])
            store.save(replace(own, order=(own.order[0], place)), own.numbers().measurements(), details)
        return store.folder

    return call


@pytest.fixture(scope="session")
def pdflatex():
    """Compile a file. Fail on a box that overflows, or on a font from outside texlive-base. Return the log."""

    def call(path):
        if not shutil.which("pdflatex"):
            pytest.skip("no pdflatex")
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", path.name]
        done = subprocess.run(
            command, cwd=path.parent, capture_output=True, env=os.environ | {"max_print_line": "9999"}
        )
        log = path.with_suffix(".log").read_text(errors="replace")
        assert done.returncode == 0, log[-2000:]
        faults = ("Overfull", "Float too large", "Missing character", "Font Warning", "multiply")
        assert not [line for line in log.splitlines() if any(fault in line for fault in faults)]
        fonts = [part.split(">")[0] for part in log.rpartition("TeX's memory")[2].split("<")[1:]]
        assert fonts and all("/amsfonts/" in font for font in fonts), fonts
        return log

    return call
