"""Structure in most output lines is refused or removed. Ordinary and degenerate text is scored as it stands."""

import pytest
import sacrebleu

from levtprobe import OutputFile, TestSet


def format_lines(template, sources, texts):
    pairs = enumerate(zip(sources, texts, strict=True), 1)
    return [template.format(number=number, source=source, text=text) for number, (source, text) in pairs]


@pytest.mark.parametrize(
    ("template", "marker"),
    [
        ("{number}. {text}", "number"),
        ("{number} {text}", "number"),
        ("{number},{text}", "number"),
        ("seg_{number}: {text}", "number"),
        ("[{number}] {text}", "tag"),
        ("-0.2{number} {text}", "score"),
        ("{text} (0.9{number})", "score"),
        ("<fr> {text}", "tag"),
        ("{text}<|im_end|>", "tag"),
        ('<seg id="{number}">{text}</seg>', "tag"),
        ("Translation: {text}", "label"),
        ("Voici la traduction : {text}", "label"),
        ("- {text}", "bullet"),
        ("\x1b[32m{text}\x1b[0m", "ansi"),
        ('"{text}"', "quotes"),
        ("**{text}**", "quotes"),
    ],
)
def test_removable_structure(run_quality, get_scores, write, six, expected_bleu, template, marker):
    lines = format_lines(template, six["sources"], six["outputs"])
    run_quality("--hyp", write("out", lines)).refused("6 of 6 lines", f"--hyp-marker {marker}.")
    assert get_scores(run_quality("--hyp", "out", "--hyp-marker", marker)) == {"out": expected_bleu}
    as_given = sacrebleu.corpus_bleu(lines, [six["references"]]).score
    assert get_scores(run_quality("--hyp", "out", "--force")) == {"out": pytest.approx(as_given)}


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{source},{text}", "their source"),
        ("{source} => {text}", "their source"),
        ("{text}|news", "column separator"),
        ("{{'mt': '{text}'}}", "brackets of a record"),
        ("Le Ġchat Ġdort {text}", "byte-level BPE"),
        ("d'ab~~ ord {text}", "subword marker"),
        ("V o i c i _ d o n c {text}", "spaces between the letters"),
    ],
)
def test_other_structure_is_refused(run_quality, write, six, template, message):
    run_quality("--hyp", write("out", format_lines(template, six["sources"], six["outputs"]))).refused(message)


def test_structure_in_init_is_refused(cli, write, cases, six):
    write("out", format_lines("{number}. {text}", six["sources"], six["outputs"]))
    for probe in ("post-edit", "no-fluency"):
        data_options = "--src", cases / "six.en", "--ref", cases / "six.fr"
        cli("probe", probe, "-m", "levt", "--init", "out", *data_options).refused("--hyp-marker number")
    cli("translate", "-i", cases / "six.en", "--init", "out").refused("--hyp-marker number")
    cli("translate", "-i", cases / "six.en", "--init", "out", "--hyp-marker", "init=number").ok()


def test_removing_a_leading_score_keeps_a_final_number(six):
    expected = ["Installez la version 3.12", *six["outputs"][1:]]
    file = OutputFile([f"-0.25 {line}" for line in expected], markers="score")
    assert TestSet(six["sources"], six["references"], init=file).init.lines == expected


def test_removing_numbers_checks_their_order(run_quality, write, six):
    lines = format_lines("{number}. {text}", six["sources"], six["outputs"])
    run_quality("--hyp", write("out", lines[::-1]), "--hyp-marker", "number").refused("ascending order")


@pytest.mark.parametrize(
    ("line", "markers"),
    [
        ("L ￭'￭ an￭ née finit peut ￭-￭ être ￭.", ()),
        ("L ￭ ' ￭ année finit peut ￭ - ￭ être ￭ .", ()),
        ("L ' ann ##ée finit peut - être.", ()),
        ("L'an~~ née fi~~ nit peut-être.", "~~"),
        ("L'an ++née finit peut-être.", "++"),
        ("L'an née</w> fi nit</w> peut- être.</w>", "</w>"),
        ("<fr> L'année finit peut-être.<eos> <eos>", ["<fr>", "<eos>"]),
    ],
)
def test_subword_markers(line, markers):
    text = "L'année finit peut-être."
    assert TestSet(["The year may end."], [text], init=OutputFile([line], markers=markers)).init.lines == [text]


def test_wordpiece_in_few_lines_is_joined(six):
    lines = [six["outputs"][0].replace("fichier", "fich ##ier"), *six["outputs"][1:]]
    assert TestSet(six["sources"], six["references"], init=lines).init.lines == six["outputs"]


def test_markers_in_a_systems_file(run_quality, get_scores, write, six, expected_bleu):
    write("out", format_lines("{number}. {text} <eos>", six["sources"], six["outputs"]))
    write("s.toml", ['[[system]]\nlabel = "a"\nhyp = "out"\nhyp_marker = ["number", "<eos>"]'])
    assert get_scores(run_quality("--systems", "s.toml")) == {"a": expected_bleu}


@pytest.mark.parametrize("index", [0, 5])
@pytest.mark.parametrize(
    "line",
    [
        '{"hypothesis": "Oui."}',
        '["a", "b"]',
        '<?xml version="1.0"?>',
        "# Titre",
        "Voir ##sujet ici.",
        "__fr__ Bonjour </s>",
        "H-1\t-0.5\tvisa",
        "Nom\tValeur",
        "0 ||| a ||| b",
        "1. Introduction",
    ],
)
def test_one_line_that_resembles_a_format_is_text(run_quality, get_scores, write, six, line, index):
    six["outputs"][index] = line
    expected = sacrebleu.corpus_bleu(six["outputs"], [six["references"]]).score
    assert get_scores(run_quality("--hyp", write("out", [*six["outputs"], ""]))) == {"out": pytest.approx(expected)}


@pytest.mark.parametrize(
    "template",
    ["{number}. {text}", '{{"text": "{text}"}}', "{number}\t{text}", "<b>{text}</b>", "<s> {text} </s>", "« {text} »"],
)
def test_structure_that_the_references_share_is_text(run_quality, get_scores, write, six, template):
    outputs, references = (format_lines(template, six["sources"], six[name]) for name in ("outputs", "references"))
    scores = get_scores(run_quality("--hyp", write("out", outputs), ref=write("ref", references)))
    assert scores == {"out": pytest.approx(sacrebleu.corpus_bleu(outputs, [references]).score)}


@pytest.mark.parametrize(
    "template",
    [
        "de de de de",
        "{number} {number} {number} {number}",
        "1. Le Parlement:",
        "<unk> {text}",
        "- - - {number}",
        "{number}",
    ],
)
def test_degenerate_output_is_scored(run_quality, get_scores, write, six, template):
    outputs = format_lines(template, six["sources"], six["outputs"])
    expected = sacrebleu.corpus_bleu(outputs, [six["references"]]).score
    assert get_scores(run_quality("--hyp", write("out", outputs))) == {"out": pytest.approx(expected)}
