"""`source-use`, `layers` and `attention-heads`, on planted models."""

from dataclasses import replace

import pytest
import sacrebleu

import levtprobe
from levtprobe import Decoding, InputError, Inspector, TestSet, Translator


def values(name, model, test, **options):
    records = levtprobe.probe(name, {"model": model}, test, **options).records
    return {(record.condition, record.metric): record.value for record in records}


def bleu(model, test, decoding=None):
    outputs = [own.text for own in Translator(model, decoding).translate(test.sources.lines)]
    return pytest.approx(sacrebleu.corpus_bleu(outputs, [test.references.lines]).score)


def test_a_model_without_source_attention_shows_no_use_of_the_source(levt, zeroed, short_set):
    deaf = zeroed(levt, [f"stacks.decoder.{n}.source.out.weight" for n in range(3)])
    found = values("source-use", deaf, short_set)
    assert {found[stage, "changed"] for stage in ("delete", "placeholder", "token", "no-accuracy/delete")} == {0}
    assert found["token", "moved"] < 1e-5 and values("source-use", levt, short_set)["token", "changed"] > 0.5


def test_source_use_equals_a_count_by_hand(levt):
    sources, references = ["Open the file now.", "The vote is tomorrow."], ["Ouvrez le fichier.", "Le vote est demain."]
    inspector = Inspector("levt-tm")
    own, matching = (inspector.translate(order, init=references[::-1]) for order in (sources, sources[::-1]))
    before, after = ([flag for one in both for flag in one.trace.round(1).deleted] for both in (own, matching))
    found = values("source-use", "levt-tm", TestSet(sources, references))
    changed = sum(a != b for a, b in zip(before, after, strict=True))
    assert found["no-accuracy/delete", "changed"] == changed / len(before) > 0
    assert found["no-accuracy/delete", "deleted-swapped"] == sum(after) / len(after)
    with pytest.raises(InputError, match="source-use cannot run"):
        values("source-use", levt, TestSet(sources[:1], references[:1]))


def test_each_depth_equals_the_same_weights_with_that_early_exit(levt, short_set):
    found = values("layers", levt, short_set)
    for depth in (1, 2, 3):
        exits = {
            "bleu": (depth,) * 3,
            "bleu-delete": (depth, 3, 3),
            "bleu-placeholder": (3, depth, 3),
            "bleu-token": (3, 3, depth),
        }
        for metric, own in exits.items():
            assert found[f"depth-{depth}", metric] == bleu(
                replace(levt, config=replace(levt.config, exits=own)), short_set
            )
    assert found["depth-3", "bleu"] == bleu(levt, short_set)
    assert found["depth-2", "gain-token"] == found["depth-2", "bleu-token"] - found["depth-3", "bleu"]
    assert found["depth-3", "agreement-token"] == 1 > found["depth-1", "agreement-token"]


def test_a_model_agrees_with_the_oracle_where_its_output_is_the_reference(levt):
    [own] = Translator(levt).translate(["Thank you."])
    assert own.rounds == 2
    found = values("layers", levt, TestSet(["Thank you."], [own.text]))
    assert [found["depth-3", f"oracle-{stage}"] for stage in ("delete", "placeholder", "token")] == [1, 1, 1]
    found = values("layers", levt, TestSet(["Thank you."], [" ".join(["le"] * len(own.trace.at(1, "token")))]))
    assert found["depth-3", "oracle-delete"] == found["depth-3", "oracle-token"] == 0


@pytest.mark.slow
def test_masking_a_head_that_is_already_zero_changes_nothing(levt, zeroed, short_set):
    model = zeroed(levt, ["encoder.1.own.out.weight", "stacks.decoder.2.source.out.weight"], slice(64, 128))
    found = values("attention-heads", model, short_set)
    for silent in ("encoder.2.self_attention.head.2", "decoder.3.source_attention.head.2"):
        assert [found[silent, name] for name in ("gain", "changed-delete", "changed-placeholder", "changed-token")] == [
            0
        ] * 4
    for name in (
        "encoder.3.self_attention.head.1",
        "decoder.1.self_attention.head.3",
        "decoder.3.source_attention.head.1",
    ):
        assert (
            found[name, "bleu"] == bleu(Inspector(model, {name: 0}).model, short_set) and found[name, "changed-token"]
        )
    assert len({condition for condition, _ in found}) == 1 + 36


def test_every_family_is_probed_and_reported(untrained, cli, tmp_path):
    names, test = (
        ["source-use", "layers", "attention-heads"],
        TestSet(["Open it.", "Yes.", ""], ["Ouvrez.", "Oui.", "Non."]),
    )
    if untrained.config.architecture.autoregressive:
        with pytest.raises(InputError, match="has no rounds"):
            levtprobe.probe(names, {"model": untrained}, test)
        return
    findings = levtprobe.probe(
        names, {"model": untrained}, test, decoding=Decoding(2), results=tmp_path / "reports", force=True
    )
    found = {(own.condition, own.metric): own.value for own in findings.records}
    assert found["depth-2", "bleu"] == found["default", "bleu"] == bleu(untrained, test, Decoding(2))
    if untrained.config.arch in ("cmlm", "levt"):
        cli("report").ok()
        assert (tmp_path / "reports/figures/attention-heads.png").exists()
