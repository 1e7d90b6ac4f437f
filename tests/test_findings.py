"""The Python API, as a script or a notebook uses it."""

import numpy as np
import pytest

import levtprobe
from levtprobe import Decoding, Findings, InputError, TestSet
from levtprobe.checkpoint.fairseq_export import export_model


@pytest.fixture(scope="module")
def pairs(sample):
    return sample["en"][::8], sample["fr"][::8]


@pytest.fixture(scope="module")
def findings(pairs):
    systems = {"plain": "levt", "longer": ("levt", Decoding(eos_penalty=3.0))}
    return levtprobe.probe(["quality", "convergence"], systems, TestSet(*pairs))


def bleu(findings):
    return {r.system: r for r in findings.records if (r.probe, r.metric) == ("quality", "bleu")}


def test_paths_and_plain_lists_are_accepted(levt, tmp_path, write):
    export_model(levt, tmp_path / "levt.pt")
    lists, files = TestSet(["Hello."], ["Bonjour."]), TestSet(write("s", ["Hello."]), str(write("r", ["Bonjour."])))
    from_path = levtprobe.probe("quality", {"A": str(tmp_path / "levt.pt")}, lists)
    assert from_path.records == levtprobe.probe("quality", {"A": levt}, files).records != []
    [ours], [theirs] = (levtprobe.Translator(model).translate(["Yes."]) for model in (tmp_path / "levt.pt", levt))
    assert ours.text == theirs.text


def test_each_system_has_its_own_decoding(findings, pairs):
    alone = levtprobe.probe("quality", "levt", TestSet(*pairs), decoding=Decoding(eos_penalty=3.0))
    assert bleu(findings)["longer"].value == bleu(alone)["levt"].value != bleu(findings)["plain"].value
    assert "For longer: Decoded with eos penalty 3.0." in findings.markdown()


def test_another_baseline_reverses_the_difference(findings):
    forward, backward = bleu(findings)["longer"], bleu(findings.against("longer"))["plain"]
    assert (backward.baseline, backward.difference) == ("longer", -forward.difference)
    assert backward.p_value == forward.p_value
    with pytest.raises(InputError, match="Did you mean longer"):
        findings.against("longr")


def test_a_slice_equals_a_run_on_those_lines(findings, pairs):
    alone = levtprobe.probe("quality", {"plain": "levt"}, TestSet(*(lines[5:20] for lines in pairs)))
    sliced = bleu(findings.on_lines(range(5, 20)))["plain"]
    assert (sliced.value, sliced.n) == (pytest.approx(bleu(alone)["plain"].value), 15)


def test_two_conditions_of_one_system_can_be_compared(findings):
    found = {r.condition: r.value for r in findings.records if (r.system, r.metric) == ("plain", "bleu")}
    record = findings.compare("convergence", "bleu", ("plain", "round-3"), ("plain", "round-1"))
    assert record.difference == found["round-3"] - found["round-1"] > 10
    assert record.p_value < 0.01
    with pytest.raises(InputError, match="round-99"):
        findings.compare("convergence", "bleu", ("plain", "round-99"), ("plain", "round-1"))


def test_a_notebook_gets_a_frame_a_figure_and_tables(findings):
    frame = findings.to_pandas()
    assert frame.query("probe == 'quality' and metric == 'bleu'").value.tolist() == [
        record.value for record in bleu(findings).values()
    ]
    figure = findings.plot()
    curve = next(axes for axes in figure.axes if axes.get_xlabel() == "Round").lines[0]
    assert curve.get_ydata()[-1] == pytest.approx(bleu(findings)["plain"].value)
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert "<table" in findings._repr_html_() and f"{bleu(findings)['plain'].value:.1f}" in findings._repr_html_()


def test_stored_results_load_as_findings(pairs, tmp_path):
    made = levtprobe.probe("length", "levt", TestSet(*pairs), results=tmp_path)
    assert Findings.load(tmp_path).records == made.records != []


@pytest.mark.parametrize("lines", [[], [True, False], np.arange(25) > 3, [25], [-1], [0.5]])
def test_a_slice_takes_only_the_sets_line_numbers(findings, lines):
    with pytest.raises(InputError, match="line"):
        findings.on_lines(lines)


def test_a_probe_is_a_class_or_an_object_with_options(pairs):
    kind, test = levtprobe.PROBES["top-lengths"], TestSet(pairs[0][:1], pairs[1][:1])
    found = levtprobe.probe([kind, kind(k=2)], "levt", test)
    assert [result.settings["k"] for result in found.results] == [5, 2]
    assert found.to_pandas().low.dtype == float


def test_a_label_alone_means_plain_decoding(findings):
    assert findings.compare("quality", "bleu", "longer", "plain").p_value == bleu(findings)["longer"].p_value
