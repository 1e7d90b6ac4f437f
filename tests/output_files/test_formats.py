"""Every format of an output file gives sacrebleu's score for its plain text, or an error that names the cause."""

import csv
import gzip
import io
import json
from pathlib import Path

import pytest
import sacrebleu

import levtprobe
from levtprobe import InputError, OutputFile, TestSet

CASE_FILES = [
    "outputs.jsonl",
    "submission.xml",
    "no-score.log",
    "characters.log",
    "language-tag.log",
    "wordpiece.log",
    "source-output.tsv",
    "score-output.txt",
    "rank-prefix.log",
    "trailing-blank-line.fr",
]


def format_lines(template, six):
    rows = enumerate(zip(six["sources"], six["references"], six["outputs"], strict=True))
    return [
        template.format(index=index, number=index + 1, source=source, reference=reference, output=output)
        for index, (source, reference, output) in rows
    ]


def format_submission(documents, sources=None):
    """Return WMT XML. `documents` maps each document's id to its lines by system, and `sources` to its sources."""

    def format_segments(lines):
        return "".join(f'<seg id="{number}">{line}</seg>' for number, line in enumerate(lines, 1))

    yield "<dataset>"
    for document_id, systems in documents.items():
        yield f'<doc id="{document_id}">' + (f"<src>{format_segments(sources[document_id])}</src>" if sources else "")
        yield from (f'<hyp system="{name}">{format_segments(lines)}</hyp>' for name, lines in systems.items())
        yield "</doc>"
    yield "</dataset>"


@pytest.mark.parametrize("name", CASE_FILES)
def test_case_file_as_hyp(run_quality, get_scores, cases, expected_bleu, name):
    assert get_scores(run_quality("--hyp", cases / "outputs" / name)) == {name: expected_bleu}


@pytest.mark.parametrize("name", CASE_FILES)
def test_case_file_as_init(cli, get_scores, cases, expected_bleu, name):
    init_options = "-m", "levt-tm", "--init", cases / "outputs" / name
    data_options = "--src", cases / "six.en", "--ref", cases / "six.fr"
    outcome = cli("probe", "post-edit", *init_options, *data_options, "--format", "json")
    assert get_scores(outcome, condition="unedited") == {"levt-tm": expected_bleu}
    command = "translate", "-i", cases / "six.en", "--format", "jsonl", *init_options[:-1]
    assert cli(*command, init_options[-1]).ok() == cli(*command, cases / "outputs/plain.fr").ok()


def test_case_files_from_python_and_a_systems_file(cases, write, expected_bleu):
    paths = [cases / "outputs" / name for name in CASE_FILES]
    tables = [f"[[system]]\nlabel = 'toml {path.name}'\nhyp = '{path}'" for path in paths]
    hyps = {path.name: path for path in paths}
    hyps |= {f"lines {path.name}": path.read_text(encoding="utf-8").splitlines() for path in paths}
    test_set = TestSet(cases / "six.en", cases / "six.fr")
    findings = levtprobe.probe("quality", None, test_set, hyps=hyps, systems=write("s.toml", tables), langs="en-fr")
    assert [record.value for record in findings.records if record.metric == "bleu"] == [expected_bleu] * 3 * len(paths)


def test_our_own_jsonl(cli, run_quality, get_scores, cases, six):
    command = "translate", "-i", cases / "six.en", "--init", cases / "six.second.fr"
    cli(*command, "--format", "jsonl", "-o", "out").ok()
    expected = sacrebleu.corpus_bleu(cli(*command).ok().splitlines(), [six["references"]]).score
    assert get_scores(run_quality("--hyp", "out")) == {"out": pytest.approx(expected)}


@pytest.mark.parametrize(
    "template",
    [
        '{{"id": {index}, "src": "{source}", "mt": "{output}", "score": -0.5}}',
        '{{"lp": "en-fr", "result": {{"text": "{output}"}}}}',
        '{{"translation": {{"en": "{source}", "fr": "{output}"}}}}',
        '{{"choices": [{{"message": {{"role": "assistant", "content": "{output}"}}}}]}}',
        '[{{"translation_text": "{output}"}}]',
        "{index}\t{output}",
        "doc-{number}\t{output}\t-0.25",
        "{output}\t{source}",
        "{source} ||| {output}",
        "{index} ||| {output} ||| F0= -1.5 LM0= -3 -2 ||| -0.25\n{index} ||| Non merci. ||| F0= -9 LM0= -9 -9 ||| -2",
        "[rank0]: S-{index}\t{source}\n[rank0]: H-{index}\t{output}",
        "2025-01-01 12:00:00 | INFO | generate | H-{index}\t-1e-05\t{output}",
        "H-{index}    -0.25    {output}",
        "H-{index}\t-inf\t{output}",
        "__fr__ {output}",
        "<2fr> {output}",
        ">>fr<< {output}",
        "</s>fra_Latn {output}</s>",
        "<pad> {output}</s><pad><pad>",
        "[CLS] {output} [SEP]",
        "{output}\t",
    ],
)
def test_line_formats_are_detected(run_quality, get_scores, write, six, expected_bleu, template):
    assert get_scores(run_quality("--hyp", write("out", format_lines(template, six)))) == {"out": expected_bleu}


@pytest.mark.parametrize("name", ["out.json", "out.txt"])
@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    "build_document",
    [
        list,
        lambda lines: [{"id": index, "text": line} for index, line in enumerate(lines)],
        lambda lines: {"model": "my model", "translations": lines},
    ],
)
def test_json_documents(run_quality, get_scores, write, six, expected_bleu, build_document, indent, name):
    path = write(name, [json.dumps(build_document(six["outputs"]), indent=indent)])
    assert get_scores(run_quality("--hyp", path)) == {name: expected_bleu}


def test_json_array_may_exceed_the_line_length_limit(write, six):
    path = write("out.json", [json.dumps(six["outputs"] * 500)])
    assert TestSet(six["sources"] * 500, six["references"] * 500, init=path).init.lines == six["outputs"] * 500


@pytest.mark.parametrize(("name", "delimiter"), [("out.csv", ","), ("out.csv", ";"), ("out.tsv", "\t")])
@pytest.mark.parametrize("header", [[], [["", "source", "system output"]]])
def test_spreadsheet_quoting_and_header(tmp_path, six, name, delimiter, header):
    outputs = ['Il dit "oui", puis; non.', *six["outputs"][1:]]
    content = io.StringIO()
    csv.writer(content, delimiter=delimiter).writerows([*header, *zip(range(6), six["sources"], outputs, strict=True)])
    (tmp_path / name).write_bytes(content.getvalue().encode("utf-8-sig"))
    assert TestSet(six["sources"], six["references"], init=tmp_path / name).init.lines == outputs


@pytest.mark.parametrize("name", CASE_FILES)
def test_compressed_windows_files(cases, tmp_path, six, name):
    original_path = cases / "outputs" / name
    path = tmp_path / f"{name}.gz"
    path.write_bytes(gzip.compress(b"\xef\xbb\xbf" + original_path.read_bytes().replace(b"\n", b"\r\n")))
    actual, expected = (TestSet(six["sources"], six["references"], init=file).init for file in (path, original_path))
    assert actual.lines == expected.lines


@pytest.mark.parametrize(
    ("template", "field", "listed"),
    [
        ('{{"hypothesis": "{output}", "draft": "{reference}"}}', "hypothesis", ["hypothesis (", "draft ("]),
        ('{{"a": {{"b": ["{reference}", "{output}"]}}}}', "a.b.1", ["a.b.0 (", "a.b.1 ("]),
        ("{source}\t{reference}\t{output}", 3, ["2 ('Vous", "3 ('Vous"]),
    ],
)
def test_several_candidate_fields(run_quality, get_scores, write, six, expected_bleu, template, field, listed):
    path = write("out", format_lines(template, six))
    run_quality("--hyp", path).refused("--hyp-field", *listed)
    run_quality("--hyp", path, "--hyp-field", "absent").refused("no field or column 'absent'", *listed)
    assert get_scores(run_quality("--hyp", path, "--hyp-field", field)) == {"out": expected_bleu}
    write("s.toml", [f'[[system]]\nlabel = "a"\nhyp = "out"\nhyp_field = {field!r}'])
    assert get_scores(run_quality("--systems", "s.toml")) == {"a": expected_bleu}
    assert TestSet(six["sources"], six["references"], init=OutputFile(path, field)).init.lines == six["outputs"]


def test_systems_of_one_xml_file(run_quality, get_scores, write, cases, six, expected_bleu):
    write("all.xml", format_submission({"d": {"Online-A": six["outputs"], "human": six["references"]}}))
    run_quality("--hyp", "all.xml").refused("2 systems", "--hyp-field: Online-A, human")
    run_quality("--hyp", "all.xml", "--hyp-field", "B").refused("no system 'B'")
    options = ["--hyp", "a=all.xml", "--hyp", "b=all.xml", "--hyp", f"c={cases / 'outputs/plain.fr'}"]
    scores = get_scores(run_quality(*options, "--hyp-field", "a=Online-A", "--hyp-field", "b=human"))
    assert scores == {"a": expected_bleu, "b": pytest.approx(100), "c": expected_bleu}
    run_quality(*options, "--hyp-field", "human").refused("plain.fr has no fields", "LABEL=FIELD")


def test_xml_segments_follow_the_test_sets_ids(run_quality, get_scores, write, cases, six, expected_bleu):
    sources = {"d1": six["sources"][:3], "d2": six["sources"][3:]}
    source_path = write("src.xml", format_submission({"d1": {}, "d2": {}}, sources))
    documents = {"d2": {"mine": six["outputs"][3:]}, "d1": {"mine": six["outputs"][:3]}}
    write("reordered.xml", format_submission(documents, sources))
    assert get_scores(run_quality("--hyp", "reordered.xml", src=source_path)) == {"reordered.xml": expected_bleu}
    run_quality("--hyp", "reordered.xml").refused("sources do not fit")
    write("short.xml", format_submission(documents | {"d1": {"mine": six["outputs"][:2]}}))
    run_quality("--hyp", "short.xml", src=source_path).refused("lacks segment 3 of document d1")


def test_sgml_submission(run_quality, get_scores, write, cases, six, expected_bleu):
    segments = format_lines('<seg id="{number}">{output}</seg>', six)
    write("out.sgm", ['<tstset trglang="fr">', '<doc sysid="mine" docid="d1">', *segments, "</doc></tstset>"])
    outcome = run_quality("--hyp", "out.sgm", src=cases / "six-src.en.sgm", ref=cases / "six-ref.fr.sgm")
    assert get_scores(outcome) == {"out.sgm": expected_bleu}


@pytest.mark.parametrize(
    ("template", "edit", "message"),
    [
        ('{{"hyp": "{output}"}}', lambda lines: [*lines[:5], lines[5][:-3]], "line 6"),
        ('{{"hyp": "{output}"}}', lambda lines: [*lines[:5], '{"hyp": null}'], "record 6"),
        ('{{"hyp": "{output}"}}', lambda lines: lines[:5], "5 lines"),
        ('{{"id": {index}, "hyp": "{output}"}}', reversed, "not in ascending order"),
        ("{number}\t{output}", reversed, "not in ascending order"),
        ("{source}\t{output}", reversed, "not in the test set's order"),
        ("{index}\t{output}", lambda lines: [lines[0] + "\tsuite", *lines[1:]], "row 1: 3 columns"),
        ("{output}", lambda lines: ["", *lines], "7 lines"),
        ("{index}\t{output}", lambda lines: lines * 2, "12 lines"),
        ("{source}\t{output}", lambda lines: [lines[0], "", *lines[1:]], "7 lines"),
    ],
)
def test_malformed_files_are_refused(run_quality, write, six, template, edit, message):
    run_quality("--hyp", write("bad", edit(format_lines(template, six)))).refused("bad", message)


def test_python_outputs_must_be_strings():
    with pytest.raises(InputError, match="not strings"):
        OutputFile(["Oui.", None])


def test_unused_output_options_are_refused(cli):
    cli("probe", "quality", "--hyp-field", "mt").refused("--hyp and --init")
    cli("translate", "--hyp-marker", "tag").refused("--hyp and --init")


def test_label_and_path_may_contain_equals_signs(run_quality, get_scores, write, six, expected_bleu):
    write("lr=1/out", format_lines("{output} <eos>", six))
    scores = get_scores(run_quality("--hyp", "beam=4=lr=1/out", "--hyp-marker", "beam=4=<eos>"))
    assert scores == {"beam=4": expected_bleu}


@pytest.mark.parametrize("padded", ["sources", "references"])
def test_trailing_blank_line_in_the_test_set(run_quality, get_scores, write, six, expected_bleu, padded):
    paths = {name: write(name, [*lines, ""] if name == padded else lines) for name, lines in six.items()}
    outcome = run_quality("--hyp", "outputs", src=paths["sources"], ref=paths["references"])
    assert get_scores(outcome) == {"outputs": expected_bleu}


def test_header_is_not_a_record_when_the_sources_end_in_a_blank_line(six):
    lines = ["id\thypothesis", *format_lines("{index}\t{output}", six)]
    assert TestSet([*six["sources"], ""], six["references"], init=lines).init.lines == [*six["outputs"], ""]


def test_trailing_blank_line_in_constraints(cli, write, cases):
    command = "translate", "-i", cases / "six.en", "--constraints"
    terms = ["effacer", "", "", "", "sauvegarder", ""]
    assert cli(*command, write("padded", [*terms, ""])).ok() == cli(*command, write("terms", terms)).ok()
    cli(*command, write("longer", [*terms, "gare"])).refused("7 lines")


def test_outputs_in_an_unspaced_script(run_quality, get_scores, write):
    references = ["我喜欢喝茶。", "会议中午开始。", "明天早上我们去车站。"]
    outputs = ["我喜欢喝咖啡。", "会议中午开始。", "明天我们去车站。"]
    write("a", (json.dumps({"doc_id": f"d{index}", "译文": line}) for index, line in enumerate(outputs)))
    write("b", (f"H-{index}\t-0.5\t▁ {' '.join(line)} [zh_CN]" for index, line in enumerate(outputs)))
    data = {
        "src": write("src", ["I like tea.", "It starts at noon.", "We go tomorrow."]),
        "ref": write("ref", references),
    }
    expected = pytest.approx(sacrebleu.corpus_bleu(outputs, [references], tokenize="zh").score)
    assert get_scores(run_quality("--hyp", "a", "--hyp", "b", langs="en-zh", **data)) == {"a": expected, "b": expected}


def test_removed_markers_are_noted_in_the_report(cli, run_quality, cases):
    run_quality("--hyp", cases / "outputs/language-tag.log").ok()
    cli("report").ok()
    assert "before scoring: language tags" in Path("reports/report.md").read_text(encoding="utf-8")
