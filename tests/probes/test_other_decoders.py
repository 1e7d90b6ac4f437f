"""The probes, `trace` and `translate` on CMLM, the NATs and the Insertion Transformer."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import levtprobe
from levtprobe import Decoding, MaskScores, Sentence, TestSet, TokenScores, Translator, load_model, save_model
from levtprobe.decode import trace_json
from levtprobe.decode.mask_predict import mask_count
from levtprobe.probes.common import oracles
from levtprobe.text.ids import PAD, PLACEHOLDER
from tests.probes.test_systems import lines_of

FAMILIES = ["cmlm", "nat", "iterative-nat", "insertion"]


@pytest.fixture(scope="module")
def models():
    """The bundled CMLM's weights under each architecture. The others translate badly, but they do edit."""
    cmlm = load_model("cmlm")
    found = {arch: replace(cmlm, config=replace(cmlm.config, arch=arch)) for arch in FAMILIES[:3]}
    weights = {name: tensor.float() for name, tensor in cmlm.weights.items() if name != "length_head.weight"}
    padding = weights["target_embedding"][PAD]
    weights["gap_projection.weight"] = torch.eye(256).repeat(1, 2) / 2
    weights["gap_projection.bias"] = 3 * padding / padding.square().sum()
    stack = replace(cmlm.config.decoder, max_positions=48)
    config = replace(cmlm.config, arch="insertion", length_offset=False, decoder=stack)
    return found | {"insertion": replace(cmlm, config=config, weights=weights)}


@pytest.fixture
def test(few):
    return TestSet(few["en"], few["fr"], few["tm"])


def values(findings):
    return {(r.probe, r.system, r.condition, r.metric): r.value for r in findings.records}


def documented_probes():
    """The manual's table, as the probes that it gives to each kind of system."""
    text = (Path(__file__).parents[2] / "docs/decoders.md").read_text(encoding="utf-8")
    header, _, *rows = (line.split("|")[1:-1] for line in text[text.index("| Probe |") :].split("\n\n")[0].splitlines())
    return {
        kind.strip(" `"): {name for row in rows if row[place].strip() for name in re.findall("`(.*?)`", row[0])}
        for place, kind in enumerate(header)
        if place
    }


@pytest.mark.slow
def test_each_system_gets_the_probes_that_the_manual_lists(models, few, tmp_path, cli):
    test = TestSet(lines_of(few["en"])[:3], lines_of(few["fr"])[:3], init=lines_of(few["fr"])[:3])
    systems = models | {"levt": "levt", "transformer": "teacher"}
    hyps = {"--hyp": test.references.lines}
    names = ["all", "speed", "layers", "attention-heads"]
    found = levtprobe.probe(names, systems, test, hyps=hyps, results=tmp_path / "reports")
    probes = {label: {own.probe for own in found.results if own.system.label == label} for label in systems | hyps}
    assert probes == documented_probes()
    cli("report", "--html", "--latex").ok()


@pytest.mark.parametrize("arch", FAMILIES)
def test_all_oracles_reach_the_reference_and_the_shares_add_up(models, test, arch):
    found = {
        key[2:]: value
        for key, value in values(levtprobe.probe("blame", {arch: models[arch]}, test)).items()
        if key[1] == arch
    }
    assert found["all-oracles", "bleu"] == pytest.approx(100)
    gains = {head: value for (head, metric), value in found.items() if metric == "gain"}
    assert gains.pop("all-heads") == pytest.approx(sum(gains.values())) == pytest.approx(100 - found["default", "bleu"])
    assert len(gains) == (3 if arch == "cmlm" else 2)


def test_the_oracles_on_worked_examples():
    sentence, slot = Sentence((4,), reference=(10, 11, 12, 13, 14)), PLACEHOLDER
    scores = MaskScores(np.array([-0.9, -0.1, -0.5, -0.2], np.float32), 2)
    assert oracles.oracle_mask(sentence, (10, 99, 12, 13), scores) == [1, 0]
    assert oracles.oracle_insert(sentence, (slot,), TokenScores([99])) == [12]
    assert oracles.oracle_insert(sentence, (slot, 10, slot, 14), TokenScores([99, 98])) == [99, 12]
    too_short = TokenScores([10, 99, 12, 98])
    assert oracles.oracle_fill_fixed_length(sentence, (slot,) * 4, too_short) == [10, 11, 12, 98]


def test_the_schedule_rounds_as_fairseq_does():
    for length in range(101):
        for done in range(1, 10):
            assert mask_count(length, done, 10) == int(torch.tensor(float(length)) * (1 - done / 10))


def test_a_cmlms_probes_agree_with_translating(models, test):
    found = values(levtprobe.probe(["convergence", "external-length", "top-lengths", "token-match"], "cmlm", test))
    one_round = values(levtprobe.probe("quality", "cmlm", test, decoding=Decoding(1)))
    assert found["convergence", "cmlm", "round-1", "bleu"] == one_round["quality", "cmlm", "default", "bleu"]
    assert found["external-length", "cmlm", "reference", "length-ratio"] == 1
    assert found["top-lengths", "cmlm", "top-1", "bleu"] == found["convergence", "cmlm", "round-10", "bleu"]
    recall = found["token-match", "cmlm", "random-20", "recall-true-gaps"]
    assert recall == found["token-match", "cmlm", "random-20", "precision-true-gaps"] > 0.4


@pytest.mark.parametrize("arch", FAMILIES)
def test_the_explorers_edits_replay_every_round(models, few, arch):
    translator = Translator(models[arch], Decoding(4), confidences=True)
    for translation in translator.translate(lines_of(few["en"])):
        tokens = []
        for played in translation.trace.history:
            edits = trace_json.edits(played, translation.vocabulary)
            kept = [token for token, deleted in zip(tokens, edits["deleted"], strict=True) if not deleted]
            placed = [
                own
                for gap, token in zip(edits["gaps"], [*kept, None], strict=True)
                for own in (*["<pld>"] * gap, token)
            ]
            words = iter(edits["filled"])
            tokens = [next(words) if token in ("<pld>", "<unk>") else token for token in placed[:-1]]
            assert tokens == translation.vocabulary.decode(played.after)
            assert len(edits["fill_p"]) in (0, len(edits["filled"]))
        assert tokens


def test_a_result_does_not_depend_on_the_batch(models, few):
    for arch, model in models.items():
        decoding = Decoding(3) if arch == "insertion" else Decoding(3, length_beam=3)
        translator, sources = Translator(model, decoding), [*lines_of(few["en"])[:5], ""]
        together = [own.tokens for own in translator.translate(sources)]
        assert together == [translator.translate([source])[0].tokens for source in sources]


def test_trace_and_the_options_of_each_architecture(cli, models, write, tmp_path):
    source = write("in", ["The meeting starts at noon."])
    for arch, model in models.items():
        save_model(model, tmp_path / f"my-{arch}")
    shown = cli("trace", "The meeting starts at noon.", "-m", "cmlm", "--max-rounds", 3).ok()
    assert re.findall(r"(?m)^(?:round \d)? +(length|mask|token) ", shown) == ["length", "token", *["mask", "token"] * 2]
    rounds = [
        cli("translate", "-m", "my-nat", "-i", source, "--format", "jsonl", *more)
        for more in ((), ("--max-rounds", 10))
    ]
    assert [min(2, json.loads(outcome.ok())["rounds"]) for outcome in rounds] == [1, 2]
    terms = write("terms", ["séance plénière"])
    assert "séance plénière" in cli("translate", "-m", "my-insertion", "-i", source, "--constraints", terms).ok()
    for model, option in [
        ("cmlm", ("--eos-penalty", 1)),
        ("cmlm", ("--init", source)),
        ("my-iterative-nat", ("--constraints", terms)),
        ("my-nat", ("--stop-early",)),
        ("my-insertion", ("--length-beam", 3)),
    ]:
        cli("translate", "-m", model, "-i", source, *option).refused(option[0], "does not apply")
    cli("translate", "-m", "cmlm", "-m", "levt", "-i", source).refused("one architecture")
