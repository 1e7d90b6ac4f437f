"""`post-edit`, `speed` and `blame --against`."""

import json
from itertools import count

import pytest
import sacrebleu

from levtprobe import Decoding, Translator
from tests.probes.test_systems import as_log, lines_of


def bleu(outputs, references):
    return pytest.approx(sacrebleu.corpus_bleu(outputs, [references]).score)


def texts(model, few, decoding=None, init=None, beam=None):
    return [own.text for own in Translator(model, decoding, beam=beam).translate(lines_of(few["en"]), init)]


def test_post_editing_equals_translating_from_the_file(probe, few, write):
    references, starts = lines_of(few["fr"]), texts("teacher", few)
    starts[:4] = [" ".join(line.split()[:2]) for line in references[:4]]
    starts[8:] = references[8:]
    edited = texts("levt-tm", few, init=starts)
    found = probe("post-edit", "-m", "levt-tm", "--init", write("other.fr", starts), field=None)
    before, after = (found["levt-tm", condition, "bleu"] for condition in ("unedited", "default"))
    assert (before["value"], after["value"]) == (bleu(starts, references), bleu(edited, references))
    assert (after["baseline"], before["baseline"]) == ("unedited", None) and 0 < after["p_value"] <= 1
    assert after["difference"] == pytest.approx(found["levt-tm", "default", "gain"]["value"])
    scores = [
        [sacrebleu.sentence_bleu(text, [ref]).score for text in pair]
        for *pair, ref in zip(starts, edited, references, strict=True)
    ]
    expected = {"improved": sum(a < b for a, b in scores), "worse": sum(a > b for a, b in scores)}
    expected["unchanged"] = 12 - sum(expected.values())
    assert min(expected.values()) > 0
    assert {name: found["levt-tm", "default", name]["value"] * 12 for name in expected} == pytest.approx(expected)


def test_post_editing_reads_a_log_and_needs_a_file(probe, cli, few, write):
    found = Translator("teacher").translate(lines_of(few["en"]))
    log = write("teacher.log", as_log([" ".join(own.tokens) for own in found]))
    values = probe("post-edit", "--init", log, "--metrics", "chrf")
    assert values["levt", "unedited", "bleu"] == bleu([own.text for own in found], lines_of(few["fr"]))
    cli("probe", "post-edit").refused("--init")
    cli("probe", "post-edit", "--init", write("long", ["a " * 2000] * 200)).refused("line 1", "1,022")


def test_speed_times_each_setting_afresh(probe, cli, few, monkeypatch):
    references, clock = lines_of(few["fr"]), count()
    for tick in (0.5, 2.0):  # Every timed call now takes one tick.
        monkeypatch.setattr("levtprobe.probes.experiments.speed.perf_counter", lambda tick=tick: tick * next(clock))
        values = probe("speed", "-m", "levt", "-m", "teacher", "--max-rounds", 3, "--latency-lines", 2)
        assert {value for (_, _, metric), value in values.items() if metric == "latency"} == {tick}
        assert {value for (_, _, metric), value in values.items() if metric == "throughput"} == {12 / tick}
    expected = {
        ("levt", name): texts("levt", few, Decoding(n)) for n, name in enumerate(("rounds-1", "rounds-2", "default"), 1)
    }
    expected |= {("teacher", f"beam-{size}"): texts("teacher", few, beam=size) for size in (1, 2, 4)}
    scores = {key[:2]: value for key, value in values.items() if key[2] == "bleu"}
    assert scores == {key: bleu(outputs, references) for key, outputs in expected.items()}
    cli("report").ok()
    assert "Timed on " in (few["en"].parent / "reports/tables/speed.md").read_text(encoding="utf-8")


def test_speed_is_not_part_of_all(cli, few):
    outcome = cli("probe", "all", "-m", "teacher", "--src", few["en"], "--ref", few["fr"], "--format", "json")
    assert "speed" not in {record["probe"] for record in json.loads(outcome.ok())} and "speed" not in outcome.err


def test_blame_against_the_teacher_splits_the_gap_to_its_output(probe, few, write):
    references, outputs = lines_of(few["fr"]), texts("teacher", few)
    values = {key[1:]: value for key, value in probe("blame", "--against", "teacher").items()}
    assert values["target", "bleu"] == values["all-oracles", "bleu"] == bleu(outputs, references)
    gains = [values[head, "gain"] for head in ("deletion", "placeholder", "token")]
    assert sum(gains) == pytest.approx(values["target", "bleu"] - values["default", "bleu"])
    assert values["token", "gain-alone"] == pytest.approx(values["oracle-token", "bleu"] - values["default", "bleu"])
    tokens = [" ".join(own.tokens) for own in Translator("teacher").translate(lines_of(few["en"]))]
    from_file = probe("blame", "--against", "t", "--hyp", f"t={write('t', tokens)}")
    assert {key[1:]: value for key, value in from_file.items()} == values


def test_blame_against_the_references_is_plain_blame(probe, few):
    plain, aimed = probe("blame"), probe("blame", "--against", "r", "--hyp", f"r={few['fr']}")
    assert plain.items() <= aimed.items()


def test_blame_follows_the_targets_own_settings_and_names_its_total(probe, cli, few):
    references = lines_of(few["fr"])
    for beam in (4, 1):
        values = probe("blame", "-m", "levt", "-m", "t=teacher", "--against", "t", "--beam", beam)
        assert values["levt", "target", "bleu"] == bleu(texts("teacher", few, beam=beam), references)
    data = "-m", "levt", "--src", few["en"], "--ref", few["fr"]
    assert "What each head's oracle gains, against teacher" in " ".join(
        cli("probe", "blame", *data, "--against", "teacher").ok().split()
    )
    cli("probe", "blame", *data, "--against", "tutor").refused("tutor", "levt")
    cli("probe", "quality", *data, "--against", "teacher").refused("--against")
