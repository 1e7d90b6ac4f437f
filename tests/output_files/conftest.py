import json

import pytest
import sacrebleu


@pytest.fixture
def six(cases):
    """The six sources, their references and one system's translations, as lists of lines."""
    paths = {"sources": "six.en", "references": "six.fr", "outputs": "outputs/plain.fr"}
    return {name: (cases / path).read_text(encoding="utf-8").splitlines() for name, path in paths.items()}


@pytest.fixture
def expected_bleu(six):
    return pytest.approx(sacrebleu.corpus_bleu(six["outputs"], [six["references"]]).score)


@pytest.fixture
def run_quality(cli, cases):
    """Run `probe quality` without a model, on the six sentences unless `src` and `ref` name other files."""

    def run(*arguments, src=cases / "six.en", ref=cases / "six.fr", langs="en-fr"):
        return cli("probe", "quality", "--src", src, "--ref", ref, "--langs", langs, "--format", "json", *arguments)

    return run


@pytest.fixture
def get_scores():
    """Return one metric of a command's JSON records, by system."""

    def get(outcome, metric="bleu", condition="default"):
        key = metric, condition, "all"
        records = json.loads(outcome.ok())
        return {
            row["system"]: row["value"] for row in records if (row["metric"], row["condition"], row["domain"]) == key
        }

    return get
