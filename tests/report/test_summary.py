"""The findings, on planted cases."""

import html
import re
from dataclasses import replace

import pytest
import sacrebleu
from markdown_it import MarkdownIt

import levtprobe
from levtprobe import BLEU, Claim, Decoding, Findings, InputError, Row, TestSet
from levtprobe.results.output_check import OutputCheck
from levtprobe.results.training import RECIPE_PARTS, Training, summarize_recipe

LENGTH = "Output minus reference length (%)"
ONE_ROUND = Decoding(max_rounds=1)


def parse_row(summary, label):
    """Return {system: cell} for the row of the findings' table with this label."""
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in summary.splitlines() if line.startswith("|")]
    return dict(zip(rows[0][1:], next(row[1:] for row in rows if row[0] == label), strict=True))


def parse_outcomes(summary):
    """Return {system: outcome} from the headline."""
    lists = re.findall(
        r"(Better|Worse|The same score|Inconclusive): (.*?)\.", summary.partition("**Quality.**")[2].split("\n")[0]
    )
    return {label: outcome.lower() for outcome, labels in lists for label in labels.split(", ")}


def shorten_lines(lines, step):
    return [" ".join(line.split()[:3]) if index % step == 0 else line for index, line in enumerate(lines)]


@pytest.fixture(scope="module")
def test_set(sample):
    return TestSet(sample["en"], sample["fr"])


def test_length_row_gives_the_measured_ratio(test_set):
    systems = {
        label: ("levt", Decoding(max_rounds=1, first_length="source", first_scale=scale))
        for label, scale in (("short", 0.8), ("long", 1.4))
    }
    findings = levtprobe.probe("quality", systems, test_set)
    ratios = {record.system: record.value for record in findings.records if record.metric == "length-ratio"}
    assert ratios["short"] < 1 < ratios["long"]
    assert parse_row(findings.summary(), LENGTH) == {
        label: f"{100 * (ratio - 1):+.1f}" for label, ratio in ratios.items()
    }
    assert "**short**: Levenshtein Transformer, decoded with" in findings.summary()


def test_two_copies_of_one_model_are_identical(test_set):
    summary = levtprobe.probe("quality", dict.fromkeys(("one", "two"), ("levt", ONE_ROUND)), test_set).summary()
    assert parse_outcomes(summary) == {"two": "the same score"}
    assert parse_row(summary, "BLEU minus one's") == {"one": "–", "two": "0.0?"}


@pytest.mark.parametrize("metric", ["bleu", "ter"])
def test_headline_sorts_systems_by_their_interval(test_set, sample, metric):
    base = shorten_lines(sample["fr"], 4)
    hyps = {
        "base": base,
        "good": sample["fr"],
        "bad": shorten_lines(base, 5),
        "near": [*base[:190], *sample["fr"][190:]],
    }
    summary = levtprobe.probe("quality", test=test_set, hyps=hyps, langs="en-fr", metrics=metric).summary()
    assert parse_outcomes(summary) == {"good": "better", "bad": "worse", "near": "inconclusive"}
    assert f"base, scores {getattr(sacrebleu, f'corpus_{metric}')(base, [sample['fr']]).score:.1f}" in summary


@pytest.mark.slow
def test_five_sentences_are_inconclusive_in_every_format(cli, sample, write, tmp_path):
    data = "--src", write("en", sample["en"][:5]), "--ref", write("fr", sample["fr"][:5])
    printed = cli("probe", "all", "-m", "levt", "-m", "levt-kd", "-m", "cmlm", *data).ok()
    cli("report", "--latex", "--html").ok()
    texts = [(tmp_path / f"reports/report.{suffix}").read_text() for suffix in ("md", "tex", "html")]
    for text in (printed, *texts):
        assert "every difference is inconclusive" in " ".join(text.split())
        assert not re.search("(Better|Worse|The same score):|raises|lowers", text)
    findings = texts[0].partition("## Tables and figures")[0]
    assert findings.startswith("## Findings\n")
    assert all(cell.endswith("?") for cell in re.findall(r"\| ([-+]\S+)", findings))
    # No advice, no threshold of ours, and nothing from `blame` or from a CMLM's intermediate states.
    assert not re.search(r"tune|rare|under 1%|oracle|loses|rounds after|[Hh]olds", findings)
    for target in re.findall(r"\[Table \w+.*?\]\((.*?)\)", texts[0]):
        assert (tmp_path / "reports" / target).is_file()
    assert "BLEU gained alone" in texts[0].partition("## Appendix")[0]
    assert "Shapley" not in texts[0].partition("## Appendix")[0]


@pytest.mark.parametrize("copy_count", [1, 5])
def test_repeated_lines_add_no_evidence(sample, copy_count):
    test = TestSet(sample["en"] * copy_count, sample["fr"] * copy_count)
    hyps = {"a": shorten_lines(sample["fr"], 4) * copy_count, "b": shorten_lines(sample["fr"], 5) * copy_count}
    findings = levtprobe.probe("quality", test=test, hyps=hyps, langs="en-fr")
    assert parse_outcomes(findings.summary()) == {"b": "inconclusive"}
    assert findings.compare("quality", "bleu", "b", "a").p_value > 0.05


def test_five_lines_repeated_twenty_times_get_no_interval(sample):
    test = TestSet(sample["en"][:5] * 20, sample["fr"][:5] * 20)
    hyps = {"a": shorten_lines(sample["fr"][:5], 3) * 20, "b": sample["fr"][:5] * 20}
    findings = levtprobe.probe("quality", test=test, hyps=hyps, langs="en-fr")
    assert {(record.low, record.p_value) for record in findings.records} == {(None, None)}
    assert "100 sentences (5 distinct)" in findings.summary()


@pytest.mark.parametrize(
    ("gap", "defect"), [(0, "120 are empty"), (255, "cut at the length limit|mostly repeated tokens")]
)
@pytest.mark.parametrize("probe", ["quality", "no-accuracy"])
def test_degenerate_output_comes_first_and_gets_no_other_finding(rigged, sample, probe, gap, defect):
    test = TestSet(sample["en"][:120], sample["fr"][:120])
    findings = levtprobe.probe(probe, {"broken": rigged(gap, positions=128), "levt": ("levt", ONE_ROUND)}, test)
    first, *rest = findings.summary().removeprefix("## Findings\n\n").split("\n\n")
    assert re.match(
        rf"- \*\*Warning for broken.\*\* The output is degenerate. Of 120 translations, .*({defect})", first
    )
    assert not [paragraph for paragraph in rest[2:] if "broken" in paragraph]
    assert "degenerate" in findings.markdown()
    assert not re.search(r"\| broken +\|.*\*\*", findings.markdown())


def test_one_output_for_every_source_is_degenerate(test_set, sample):
    hyps = {"constant": ["Je ne sais pas du tout ce que cela veut dire."] * 200, "good": sample["fr"]}
    summary = levtprobe.probe("quality", test=test_set, hyps=hyps, langs="en-fr").summary()
    assert "are the same as for another source" in summary
    assert "leave out constant." in summary
    assert "good scores 100.0 BLEU" in summary


def test_a_few_empty_or_cut_outputs_are_reported_without_excluding_the_system(result):
    check = OutputCheck(200, {"empty": 9, "cut": 1, "short": 20})
    summary = Findings([result({("default", "bleu"): 30.0}, output_check=check)]).summary()
    assert "Of 200 translations, 9 are empty and 1 is cut at the length limit." in summary
    assert "base scores 30.0 BLEU" in summary


@pytest.fixture
def summarize_pair(result):
    """Return the findings for a distilled system and a plain one. Keywords change the plain one."""

    def summarize(**changes):
        recipe = dict.fromkeys(RECIPE_PARTS, "same")
        plain = {"training": Training(None, False, False), "recipe": recipe} | changes
        distilled = {"training": Training(None, True, False), "recipe": recipe}
        results = [result({("default", "bleu"): 30.0}, "plain", system=plain)]
        return Findings([*results, result({("default", "bleu"): 40.0}, "kd", system=distilled)]).summary()

    return summarize


def test_a_controlled_pair_gets_a_cause(summarize_pair):
    assert "distillation raises BLEU: kd minus plain is +10.0 [" in summarize_pair()


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        *(
            ({"recipe": dict.fromkeys(RECIPE_PARTS, "same") | {part: "x"}}, f"differ in {part},")
            for part in RECIPE_PARTS
        ),
        ({"recipe": {"size": "same", "vocabulary": "same"}}, "do not both record training data"),
        ({"options": {"eos_penalty": 2.0}}, "differ in decoding options"),
        ({"training": Training(None, False, None)}, "do not both record memory training"),
    ],
)
def test_an_uncontrolled_pair_gets_its_difference_and_what_else_differs(summarize_pair, changes, reason):
    summary = summarize_pair(**changes)
    assert "kd minus plain is +10.0 [" in summary
    assert reason in summary
    assert "raises" not in summary


def test_of_the_bundled_models_only_equal_recipes_get_a_cause(test_set):
    summary = levtprobe.probe("quality", ["levt", "levt-kd", "levt-kd-tm"], test_set).summary()
    assert "distillation raises BLEU: levt-kd minus levt is" in summary
    assert re.search(
        "levt-kd-tm minus levt-kd is .* differ in training data, initial weights, number of updates", summary
    )


def test_a_systems_file_can_declare_a_pair(test_set, sample, write):
    write("kd.fr", sample["fr"])
    write("base.fr", shorten_lines(sample["fr"], 3))
    base = ["[[system]]", "label='base'", "hyp='base.fr'", "distilled=false", "description='Our old model'"]
    distilled = ["[[system]]", "label='kd'", "hyp='kd.fr'", "distilled=true"]

    def summarize(*lines):
        return levtprobe.probe(
            "quality", test=test_set, systems=write("s.toml", [*base, *distilled, *lines]), langs="en-fr"
        ).summary()

    assert "no cause is claimed" in summarize()
    assert "**base**: Our old model." in summarize()
    assert "In a declared pair, distillation raises BLEU: kd minus base" in summarize("control='base'")
    with pytest.raises(InputError, match="Did you mean base"):
        summarize("control='bsae'")


@pytest.mark.parametrize(
    ("provenance", "expected"),
    [
        ({"data": {"pairs": {}, "distilled": {"beam": 4}}, "training": {"with_memory": True}}, (True, True)),
        ({"data": {"pairs": {}}, "training": {"with_memory": False}}, (False, False)),
        ({"data": {"data": "a fairseq data-bin folder"}, "training": {"with_memory": False}}, (None, False)),
        ({"imported_from": "checkpoint.pt", "data": "mine", "distilled": "yes"}, (None, None)),
    ],
)
def test_training_facts_come_from_the_provenance(provenance, expected):
    assert Training.from_provenance(provenance) == Training(None, *expected)


def test_a_run_on_distilled_data_has_the_recipe_of_a_run_on_its_source():
    run = {"data": "raw", "init_from": None, "learning_rate": 0.001, "seed": 1}
    plain = summarize_recipe({"training": run, "data": {"pairs": {}}}, "size", "vocabulary", 100)
    provenance = {"training": run | {"data": "kd", "seed": 2}, "data": {"distilled": {"data": "raw"}}}
    assert summarize_recipe(provenance, "size", "vocabulary", 100) == plain
    assert plain.keys() == set(RECIPE_PARTS)
    provenance["training"]["learning_rate"] = 0.002
    assert summarize_recipe(provenance, "size", "vocabulary", 100)["training settings"] != plain["training settings"]


def test_a_question_names_its_condition_and_a_reversal(result):
    recalls = {
        "subword-paired": 0.4,
        "word-paired": 0.6,
        "subword-5": 0.7,
        "word-5": 0.5,
        "subword-10": 0.5,
        "word-10": 0.6,
    }
    summary = Findings(
        [result({(name, "recall"): value for name, value in recalls.items()}, probe="token-match")]
    ).summary()
    assert "With equally many tokens removed" in summary
    assert parse_row(summary, "Recall, subwords minus whole words (points)") == {"base": "-20.0"}
    assert "reverses the sign at 5% for base." in summary


def test_one_label_with_different_options_never_shares_a_column(result):
    results = [
        result({("default", "bleu"): 30.0}, system={"options": {"eos_penalty": 2.0}}),
        result({("default", "bleu"): 20.0, ("sampled", "bleu"): 10.0}, probe="sampled-length"),
    ]
    assert parse_row(Findings(results).summary(), "BLEU") == {
        "base (eos penalty 2.0)": "30.0",
        "base (default options)": "–",
    }


def add_claims(result, *claims):
    numbers = replace(result.numbers(), sentences=10_000)
    return replace(result, layout=replace(result.layout, claims=claims), numbers=lambda: numbers)


def test_more_tests_can_only_make_a_claim_inconclusive(result):
    """The resamples have a standard deviation of 1.73, and the normal quantiles are 2.24 and 3.49."""
    measured = result({("default", "bleu"): 30.0, **{(str(n), "bleu"): 10.0 for n in range(50)}}, probe="mine")
    high = Claim("BLEU is high.", [Row("default")], BLEU, 25)
    advice = Claim("Try `this`.", [Row(str(n)) for n in range(50)], BLEU, "default", topic="advice")
    assert "**Holds:** base 30.0 [26.1, 33.9]" in Findings([add_claims(measured, high)]).summary()
    summary = Findings([add_claims(measured, high, advice)]).summary()
    assert "**Inconclusive:** base 30.0 [23.9, 36.1]" in summary
    assert "corrected for 51 tests" in summary
    assert "Try" not in summary
    assert "**Try** `this`" in Findings([add_claims(measured, replace(advice, direction="below"))]).summary()


def test_text_stays_text_in_the_findings(result, awkward):
    for text in [*awkward[:8], "[1, 2](x)", " x "]:
        claim = Claim(text.replace("`", ""), [Row("default")], BLEU, effect=text)
        summary = Findings([add_claims(result({("default", "bleu"): 1.0}, text), claim)]).summary()
        page = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(summary)
        table_tags = {"table", "thead", "tbody", "tr", "th", "td", "em"}
        assert set(re.findall(r"<(\w+)", page)) == {"h2", "p", "ul", "li", "strong"} | table_tags
        assert f"<strong>{text.strip()}</strong>" in html.unescape(page)


def test_a_label_given_to_blame_stays_text(cli, few, tmp_path):
    label = "\x1b[31m`x`"
    data = "--src", few["en"], "--ref", few["fr"], "--hyp", f"{label}={few['fr']}"
    outcome = cli("probe", "blame", "-m", "levt", *data, "--against", label)
    cli("report", "--html").ok()
    texts = [(tmp_path / f"reports/report.{suffix}").read_text() for suffix in ("md", "html")]
    assert not any("\x1b" in text for text in (outcome.ok(), outcome.err, *texts))
    assert "<code>" not in MarkdownIt("commonmark").render(texts[0])
