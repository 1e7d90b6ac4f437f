"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

import levtprobe

ROOT = Path(__file__).parent.parent


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("code", blocks("python.md", "python"), ids=["translating", "a notebook", "the engine"])
def test_the_python_page_runs(code, capsys):
    exec(code, {"__name__": "__main__"})
    assert capsys.readouterr().out.strip()


def test_the_inspection_page_runs_and_prints_what_it_shows(cli, capfd):
    exec(blocks("inspection.md", "python")[0], {})
    assert "torch.Size([4, 14, 12]) [0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0]" in capfd.readouterr().out
    command, *shown = blocks("inspection.md", "console")[0].splitlines()
    printed = cli(*shlex.split(command)[2:]).ok()
    assert [line for line in shown if line != "..." and line not in printed] == []


@pytest.mark.parametrize("page", ["README.md", "docs/findings.md"])
def test_quoted_findings_are_the_example_reports(page):
    def without_links(path):
        return re.sub(r"\]\(.*?\)", "]", (ROOT / path).read_text(encoding="utf-8"))

    quoted = re.findall(r"^> (.+)", without_links(page), re.MULTILINE)
    assert quoted and not set(quoted) - set(without_links("reports/example/report.md").splitlines())


def test_the_probe_on_the_plugins_page_runs(cli, write):
    plugin = write("mine.py", blocks("plugins.md", "python")[0].splitlines())
    printed = cli("probe", "no-repeats", "--plugin", plugin, "--repeat-round", "3", "-m", "levt").ok()
    bleu = dict(re.findall(r"^(Plain|Every round) +([0-9.]+)‡? +\[", printed, re.MULTILINE))
    assert bleu["Plain"] != bleu["Every round"]
    assert blocks("plugins.md", "python")[1] in (ROOT / "examples/mixed_roll_in.py").read_text(encoding="utf-8")


@pytest.mark.slow
def test_the_tutorial_prints_what_it_shows(cli, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    for program, *arguments in map(str.split, blocks("tutorial.md", "sh")[0].splitlines()):
        shutil.copyfile(ROOT / arguments[0], arguments[1]) if program == "cp" else cli(*arguments).ok()
    for command, *shown in map(str.splitlines, blocks("tutorial.md", "console")):
        printed = cli(*command.split()[2:]).ok()
        assert [line for line in shown if line.removesuffix("...").strip() not in printed] == []
    assert (tmp_path / "reports/figures/penalty-sweep.pdf").exists()


def test_the_docs_import_only_public_names():
    code = "".join(block for page in ROOT.glob("docs/*.md") for block in blocks(page.name, "python"))
    assert not re.search(r"(from|import) levtprobe\.", code)
    imported = {name for names in re.findall(r"from levtprobe import (.*)", code) for name in names.split(", ")}
    assert imported | set(re.findall(r"\blevtprobe\.(\w+)", code)) <= set(levtprobe.__all__)


def test_every_public_name_imports():
    assert all(getattr(levtprobe, name) for name in levtprobe.__all__)
    with pytest.raises(AttributeError):
        _ = levtprobe.nonsense


def test_links_lead_somewhere():
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "checkpoints/README.md"):
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings], (
                    page.name,
                    anchor,
                )
